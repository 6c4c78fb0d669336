"""The records that describe a table's columns, and those columns as arrays."""
