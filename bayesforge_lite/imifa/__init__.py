"""The sampler of mixtures of factor analysers.

Kernels hold data as `(columns, rows)`, standardised, and loadings as `(factors, columns)`.
"""
