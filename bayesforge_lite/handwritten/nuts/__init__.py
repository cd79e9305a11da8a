"""The No-U-Turn sampler and its tuning."""
