"""The decorators of the samplers' kernels: for those that allocate nothing, and for the rest."""

from typing import Any

from bayesforge_lite.numerics.compiled import kernel

# Without reference counts, a named tuple of arrays is cheap to pass and quick to compile. The
# rest is spelt out because numba would otherwise copy it from whichever caller compiles first.
LEAN_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": False,  # or rounding, and so a seed's draws, would follow what was inlined where
    "forceinline": False,
}

lean_kernel = kernel(**LEAN_OPTIONS)
allocating_kernel = kernel(**LEAN_OPTIONS | {"_nrt": True})
