"""A pipeline and some rows in; plain results out."""
