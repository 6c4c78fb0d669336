"""The sales comparison approach. Start at `approach.py`."""
