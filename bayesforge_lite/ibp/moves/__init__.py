"""Moves, and the sweeps that `variables.py` and `observations.py` make of them."""
