"""A valuer's work: ratio studies, the market index, comparable sales, and the evidence for them."""
