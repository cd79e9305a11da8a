"""Inspect, check, start, compile and run a model that a user wrote."""
