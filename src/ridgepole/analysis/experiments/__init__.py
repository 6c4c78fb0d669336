"""Experiments for learning from: data with a known answer, fitted curves and sweeps."""
