"""Raw rows to the numbers and codes that a model takes, by what training rows showed."""
