"""Moves. Each leaves the exact posterior invariant, whatever the prior and the family."""
