"""Behind `m.models.dpmm`: from options and data to chains, and from their draws to a fit."""
