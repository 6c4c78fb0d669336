"""One engine for `mlp` and `deep`. Backpropagation is in layers.py."""
