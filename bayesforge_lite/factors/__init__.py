"""Samplers of factor models."""
