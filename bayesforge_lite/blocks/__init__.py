"""Pieces for users' models: `m.effects`, `m.gaussian`, `m.bnn` and `m.ml`."""
