"""Linear, ridge and polynomial regression, on one solver.

In reading order:

    fit         the steps, from top to bottom
    basis       the terms: numbers, levels and products
    statistics  summaries of rows, which merge
    problem     one pass over the rows, and its solution
    solve       from a summary to weights
    choose      cross-validating the penalty and the degree
    wide        categories with too many levels to be terms
    signs       weights that are held to a sign
    precision   when rounding matters; `refine` then wins the digits back
    inference   standard errors
    predictor   the result
"""
