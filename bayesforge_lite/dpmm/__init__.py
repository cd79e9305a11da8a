"""`m.models.dpmm`: exact samplers for infinite mixtures."""
