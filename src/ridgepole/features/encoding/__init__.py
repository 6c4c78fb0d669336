"""Turning raw rows into the numbers and codes that a model takes, by what training showed."""
