"""The range around each prediction: how it is calibrated, and how it is read."""
