"""From the options of `m.models.imifa` to its result."""
