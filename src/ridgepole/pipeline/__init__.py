"""An encoder, a model and its prediction intervals as one thing: using it on a table, and its file."""
