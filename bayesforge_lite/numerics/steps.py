"""Decorators for the parts of a kernel. They have no Python entry point, and no cache of their own.

numba optimises and compiles a function again inside each of its callers, so compile time grows
with the depth of the calls. A section adds no depth: it is pasted into its caller before typing.
"""

from typing import Any

from numba import njit
from numba.extending import register_jitable

from bayesforge_lite.numerics.lean import LEAN_OPTIONS

step: Any = register_jitable(**LEAN_OPTIONS)
allocating_step: Any = register_jitable(**LEAN_OPTIONS | {"_nrt": True})
inlined_step: Any = register_jitable(**LEAN_OPTIONS | {"forceinline": True})
section: Any = njit(inline="always")
