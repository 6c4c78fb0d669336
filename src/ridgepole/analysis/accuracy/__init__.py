"""How close predictions are to the truth, and whether one model is closer than another."""
