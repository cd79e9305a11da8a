"""Small numba kernels that several samplers share."""
