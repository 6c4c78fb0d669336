"""A quick additive model of numbers, levels and words, on which several stages and inputs rest."""
