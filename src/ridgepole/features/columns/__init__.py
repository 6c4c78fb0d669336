"""A table's columns as arrays, and what is counted of them."""
