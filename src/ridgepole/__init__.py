"""Regression for tables: a tested model, an honest error and a range around each prediction."""
