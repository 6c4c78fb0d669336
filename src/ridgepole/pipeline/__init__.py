"""Features, a model and its ranges as one thing: fitting it, using it on a table, and its file."""
