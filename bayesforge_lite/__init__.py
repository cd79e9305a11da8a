"""Bayesian models that find how many clusters or factors the data hold."""
