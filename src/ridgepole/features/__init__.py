"""Turning typed columns into the arrays that a model takes. Start at `dataset.py`.

`columns/` has the records that describe a table, and `roles/` decides them. `splitting/` holds rows
out. `encoders/` has a file for each kind of feature, and `encoding/` runs them all.
"""
