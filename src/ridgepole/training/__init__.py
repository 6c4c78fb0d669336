"""From a table to a tested pipeline. `train.py` has the steps in order."""
