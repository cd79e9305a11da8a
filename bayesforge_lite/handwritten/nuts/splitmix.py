"""Keys of `jax.random` for the choices within one draw, by SplitMix64 (Steele, Lea & Flood 2014).

JAX's own generator is a loop on a CPU, and a tree holds five of them: a third of what there is to
compile. Each draw starts from a fresh key of NumPy's, so no stream here is long.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.random import define_prng_impl

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = ((30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB)))


def keys_from(words: Array) -> Array:
    """A key for each pair of 32-bit words. Without 64-bit numbers, it is JAX's own."""
    has_64_bits = jax.dtypes.canonicalize_dtype(np.uint64) == np.uint64
    return jax.random.wrap_key_data(words, impl=_SPLITMIX if has_64_bits else "threefry2x32")


def _stream(key: Array, shape: tuple[int, ...]) -> Array:
    state = key[0].astype(np.uint64) << 32 | key[1].astype(np.uint64)
    mixed = state + _GOLDEN_GAMMA * jnp.arange(1, math.prod(shape) + 1, dtype=np.uint64)
    for shift, factor in _ROUNDS:
        mixed = (mixed ^ mixed >> shift) * factor
    return (mixed ^ mixed >> 31).reshape(shape)


def _split(key: Array, shape: tuple[int, ...]) -> Array:
    return (_stream(key, shape)[..., None] >> np.array([32, 0], np.uint64)).astype(np.uint32)


def _random_bits(key: Array, width: int, shape: tuple[int, ...]) -> Array:
    return (_stream(key, shape) >> 64 - width).astype(f"uint{width}")


def _unused(*_: object) -> Array:
    raise NotImplementedError(
        "These keys come from `keys_from`, and are only split and drawn from."
    )


_SPLITMIX = define_prng_impl(
    key_shape=(2,), seed=_unused, split=_split, random_bits=_random_bits, fold_in=_unused
)
