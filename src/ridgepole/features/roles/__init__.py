"""Deciding what each column is: from the options, then from the values, with names as a hint.

`find.py` gives a table's `Roles`, and `assign.py` then says how a model reads each column.
"""
