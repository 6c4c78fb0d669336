"""Kernel ridge regression: the kernel, learning its column weights, and local solves."""
