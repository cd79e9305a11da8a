"""Draws turned into answers. Nothing here knows a sampler."""
