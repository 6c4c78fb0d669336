"""Ratio studies, as the IAAO's standard describes them."""
