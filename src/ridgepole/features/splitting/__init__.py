"""Which rows are held out, and which must be held out together."""
