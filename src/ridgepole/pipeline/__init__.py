"""An encoder, a model and its ranges as one thing: using it on a table, and its file."""
