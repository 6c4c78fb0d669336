"""From a request to its reply. Nothing here knows of sockets, threads or the web framework."""
