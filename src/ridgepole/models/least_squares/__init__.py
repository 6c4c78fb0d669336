"""Linear, ridge and polynomial regression, on one solver."""
