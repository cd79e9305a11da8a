"""A function traced once, on the calling thread, which JAX can then replay on any.

The arrays that it used, from its arguments or from its closure, are copied, so later edits of them
change nothing.
"""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import jax
import numpy as np

from bayesforge_lite.handwritten.tuning import LARGEST_EMBEDDED

Constants = Mapping[int, Any]


class Program:
    """A function's trace.

    Attributes:
        shapes: The shape and type of each of its results.
        constants: The arrays that it closed over, by number.
    """

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        traced, self.shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        jaxpr: Any = traced.jaxpr
        self.jaxpr = jaxpr
        self.constants = {
            number: np.array(value, variable.aval.dtype) if _is_numpy(value) else value
            for number, (variable, value) in enumerate(
                zip(jaxpr.constvars, traced.consts, strict=True)
            )
        }
        self.dtype = np.dtype(jax.dtypes.canonicalize_dtype(float))
        self.device = jax.device_put(np.int32(0)).device

    def __call__(self, replaced: Constants, *arguments: Any) -> Any:
        """The function's results, with `replaced` in the place of those constants."""
        constants = [replaced.get(number, value) for number, value in self.constants.items()]
        results = jax.core.eval_jaxpr(self.jaxpr, constants, *jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(self.shapes), results)

    def numbers(self, kinds: str) -> dict[int, np.ndarray]:
        """The constants that are arrays of these NumPy kinds."""
        return {
            number: np.asarray(value)
            for number, value in self.constants.items()
            if isinstance(value, np.ndarray | jax.Array) and isinstance(value.dtype, np.dtype)
            if value.dtype.kind in kinds
        }

    def large_constants(self) -> Constants:
        """Those to pass to compiled code. The compiler works the others out in advance."""
        large = {n: v for n, v in self.numbers("biuf").items() if v.size > LARGEST_EMBEDDED}
        return jax.device_put(large, self.device)

    def with_constants(self, replaced: Constants) -> Self:
        twin = copy.copy(self)
        twin.constants = self.constants | dict(replaced)
        return twin

    @contextmanager
    def computing(self) -> Iterator[None]:
        """The precision and the device of the trace, whatever the thread and its settings."""
        with jax.enable_x64(self.dtype == np.float64), jax.default_device(self.device):
            yield


def _is_numpy(value: Any) -> bool:
    return not isinstance(value, jax.Array | jax.Ref)


def compile_for(lowered: Any, device: Any, runs_often: bool = True) -> Any:
    """The compiled function. Code that runs only a few times is not worth optimising."""
    if device.platform != "cpu":
        return lowered.compile()
    effort = {"xla_cpu_prefer_vector_width": 512} if runs_often else _LEAST_EFFORT
    # Eigen's threads would make sums depend on the number of cores.
    return lowered.compile({"xla_cpu_multi_thread_eigen": False} | effort)


_LEAST_EFFORT = {"xla_backend_optimization_level": 0}
