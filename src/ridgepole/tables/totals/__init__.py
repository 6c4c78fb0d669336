"""Totals and subtotals, known by their sums.

A row is one if it equals the sum of a run of rows next to it more closely than chance allows. A run
begins at an end of the table or at another total. A label or a gap only adds to the odds.
"""
