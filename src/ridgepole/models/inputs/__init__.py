"""What networks and kernels see of a row, beyond its own numbers."""
