"""Getting requests in and replies out: the socket, who is admitted, uploads and queues."""
