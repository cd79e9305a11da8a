"""Partitions: their priors, the point estimate, and agreement between chains."""
