"""`from BayesForge import bf` for BayesForge's scripts. A real BayesForge package wins."""

from bayesforge_lite import bf

__all__ = ["bf"]
