"""`from BayesForge import bf` for scripts written for BayesForge. A real BayesForge package wins."""

from bayesforge_lite import bf

__all__ = ["bf"]
