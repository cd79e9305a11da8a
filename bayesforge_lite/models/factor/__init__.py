"""From the options of `m.models.ibp` to its result."""
