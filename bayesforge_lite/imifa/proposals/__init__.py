"""Approximations that only shape proposals: an error here costs acceptance, never correctness."""
