"""What a model relies on, and why it gave a row its prediction."""
