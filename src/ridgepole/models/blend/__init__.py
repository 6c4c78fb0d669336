"""Several models, mixed by their errors on rows that they did not train on."""
