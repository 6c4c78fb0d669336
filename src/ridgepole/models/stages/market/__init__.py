"""The stage that follows the market: one index of its level over time, and a forecast."""
