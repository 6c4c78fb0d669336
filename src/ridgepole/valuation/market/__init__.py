"""How the market moved over time."""
