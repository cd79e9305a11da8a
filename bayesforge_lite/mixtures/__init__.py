"""Exact samplers for infinite mixtures: partition priors, component families and moves."""
