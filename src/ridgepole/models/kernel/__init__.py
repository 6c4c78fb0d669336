"""Kernel ridge regression, with a learned weight for each column.

In reading order:

    similarity  the kernel and its derivative, compiled
    parameters  a kernel with its weights
    search      learning those weights
    leaves      splitting many rows into local problems
    centres     the averages that a model holds in place of rows
    solve       one leaf's solution, by way of `cholesky`
    problem     those steps, on one table
    fit         validating them, and choosing the target's transform
    predictor   the result
"""
