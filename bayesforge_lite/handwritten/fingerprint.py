"""All that decides what a trace compiles to, as a key for the cache."""

import hashlib
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal

# Rules for derivatives are functions, which may close over anything. They are left out of the key,
# so a function that is compiled under a key must not differentiate the trace that gave it.
_WITH_RULES = ("custom_jvp_call", "custom_vjp_call")


class Fingerprint:
    """The key of a trace, apart from the values of its own constants and of `passed` literals.

    Attributes:
        key: Equal for two traces only if they compute the same function of those values.
        embedded: How many bytes of other constants it covers, which compiled code will hold.
    """

    def __init__(self, traced: Any, passed: Collection[tuple[int, int]] = ()) -> None:
        self.embedded = 0
        self.key = self._of_trace(traced, passed)

    def _of_trace(self, traced: Any, passed: Collection[tuple[int, int]] = ()) -> Hashable:
        numbers: dict[Any, int] = {}

        def declared(variables: Sequence[Any]) -> tuple:
            for variable in variables:
                numbers[variable] = len(numbers)
            return tuple(variable.aval for variable in variables)

        def read(atom: Any, is_passed: bool = False) -> Hashable:
            if not isinstance(atom, Literal):
                return numbers[atom]
            return atom.aval, None if is_passed else self._of_array(atom.val)

        parts: list[Hashable] = [declared(traced.constvars), declared(traced.invars)]
        for row, equation in enumerate(traced.eqns):
            options = equation.params
            if equation.primitive.name in _WITH_RULES:
                options = {"call_jaxpr": options["call_jaxpr"]}
            inputs = tuple(read(each, (row, i) in passed) for i, each in enumerate(equation.invars))
            outputs = declared(equation.outvars)
            parts.append((equation.primitive, inputs, self._of_option(options), outputs))
        return *parts, tuple(map(read, traced.outvars))

    def _of_option(self, value: Any) -> Hashable:
        if isinstance(value, ClosedJaxpr):
            return self._of_trace(value), tuple(map(self._of_array, value.consts))
        if isinstance(value, Jaxpr):
            return self._of_trace(value)
        if isinstance(value, dict):
            return tuple((name, self._of_option(each)) for name, each in sorted(value.items()))
        if isinstance(value, tuple | list):
            return type(value), *map(self._of_option, value)
        if isinstance(value, np.ndarray | np.generic | jax.Array | float | complex):
            return self._of_array(value)
        # Anything else, such as a callback, must be the same object or an equal one.
        return (type(value), value) if isinstance(value, Hashable) else object()

    def _of_array(self, value: Any) -> Hashable:
        if isinstance(value, jax.Ref) or jax.dtypes.issubdtype(
            getattr(value, "dtype", float), jax.dtypes.extended
        ):
            return object()  # equal to nothing, so it is compiled afresh
        array = np.asarray(value)
        if not array.ndim:
            return array.dtype, array.tobytes()
        self.embedded += array.nbytes
        return array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest()
