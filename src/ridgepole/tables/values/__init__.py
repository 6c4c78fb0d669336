"""Cells become numbers, dates or text.

`survey` tallies what each column's cells look like, `inference` turns the whole table's tally into
one `Rule` for the column, and the surveyed cells are then converted by that rule.
"""
