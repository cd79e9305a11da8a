"""A function traced once, on the calling thread, which JAX can then replay on any.

The arrays that it used, from its arguments or from its closure, are copied, so later edits of them
change nothing. They and its plain numbers are passed to compiled code, which so serves other data.
"""

import copy
import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal

from bayesforge_lite.handwritten import cache
from bayesforge_lite.handwritten.fingerprint import Fingerprint
from bayesforge_lite.handwritten.tuning import LARGEST_PACKED

Constants = Mapping[int, Any]
Pick = Callable[[Any], Any]  # takes some leaves from a tree, and computes nothing


class Inputs(NamedTuple):
    """A program's constants: the small ones end to end by type, since each argument costs time."""

    packed: dict[str, Any]
    others: dict[int, Any]


class _Step(NamedTuple):
    """An equation, whose passed literals have become the numbers of constants."""

    equation: Any
    inputs: list[Any]


def _everything(results: Any) -> Any:
    return results


class Program:
    """A function's trace.

    Attributes:
        traced: Its equations.
        shapes: The shape and type of each of its results.
        constants: The arrays that it closed over, and then its plain numbers, by number.
    """

    def __init__(
        self, function: Callable[..., Any], *arguments: Any, passes_numbers: bool = True
    ) -> None:
        traced: Any
        traced, self.shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        self.traced = traced
        self.constants = {
            number: np.array(value, variable.aval.dtype) if _is_numpy(value) else value
            for number, (variable, value) in enumerate(
                zip(traced.constvars, traced.consts, strict=True)
            )
        }
        self._passed: set[tuple[int, int]] = set()
        self._steps = [_Step(each, list(each.invars)) for each in traced.eqns]
        for row, (equation, inputs) in enumerate(self._steps if passes_numbers else ()):
            for place, atom in enumerate(inputs):
                if _is_plain_number(atom, equation):
                    self._passed.add((row, place))
                    inputs[place] = len(self.constants)
                    self.constants[inputs[place]] = np.array(atom.val, atom.aval.dtype)
        self.dtype = np.dtype(jax.dtypes.canonicalize_dtype(float))
        self.device = jax.device_put(np.int32(0)).device

    @property
    def key(self) -> Hashable:
        """Equal for programs that differ only in their `inputs`."""
        return self._fingerprint.key, str(jax.tree.structure(self.shapes)), self.dtype, self.device

    @property
    def embedded_bytes(self) -> int:
        return self._fingerprint.embedded

    @cached_property
    def _fingerprint(self) -> Fingerprint:
        return Fingerprint(self.traced, self._passed)

    def inputs(self, replaced: Constants | None = None) -> Inputs:
        """What compiled code takes, with `replaced` in the place of those constants."""
        parts: dict[str, list[np.ndarray]] = {}
        others = {}
        for number, own in self.constants.items():
            value = (replaced or {}).get(number, own)
            if _is_packed(own):
                parts.setdefault(own.dtype.name, []).append(np.asarray(value, own.dtype).ravel())
            else:
                others[number] = value
        packed = {name: np.concatenate(each) for name, each in parts.items()}
        with self.computing():
            return jax.tree.map(self._on_device, Inputs(packed, others))

    def places(self, pick: Pick) -> tuple[list[int], Any]:
        """The numbers of the results that `pick` takes, and the tree that it makes of them."""
        structure = jax.tree.structure(self.shapes)
        return jax.tree.flatten(
            pick(jax.tree.unflatten(structure, range(len(self.traced.outvars))))
        )

    def bound(self, inputs: Inputs, *first: Any, pick: Pick = _everything) -> Callable[..., Any]:
        """The function of its arguments after the `first`, for what `pick` takes of its results.

        What those cannot change is worked out now, and so outside any loop that calls it.
        """
        outputs, (wanted, structure) = self.traced.outvars, self.places(pick)
        given = jax.tree.leaves(first)
        known = self._unpacked(inputs) | dict(zip(self.traced.invars, given, strict=False))
        free, later = self.traced.invars[len(given) :], []
        for step in _needed(self._steps, [outputs[place] for place in wanted]):
            is_fixed = all(isinstance(each, Literal) or each in known for each in step.inputs)
            if is_fixed and not step.equation.effects:
                _take(step, known)
                if not _is_free(step.equation):
                    continue
            later.append(step)

        def run(*arguments: Any) -> Any:
            values = known | dict(zip(free, jax.tree.leaves(arguments), strict=True))
            for step in later:
                _take(step, values)
            return jax.tree.unflatten(structure, [_read(outputs[i], values) for i in wanted])

        return run

    def once(self, *arguments: Any) -> Any:
        """The results, as NumPy arrays."""

        def run(inputs: Inputs, arguments: tuple) -> Any:
            return self.bound(inputs)(*arguments)

        return self._run("once", _everything, run, arguments)

    def at_each(self, *stacks: Any, first: tuple = (), pick: Pick = _everything) -> Any:
        """What `pick` takes of the results, for each row of the arguments after `first`."""

        def run(inputs: Inputs, arguments: tuple) -> Any:
            function = self.bound(inputs, *arguments[0], pick=pick)
            return jax.lax.map(lambda row: function(*row), arguments[1])

        return self._run("at each", pick, run, (first, stacks))

    def _run(self, name: str, pick: Pick, function: Callable[..., Any], arguments: tuple) -> Any:
        def build() -> Any:
            flat = jax.jit(lambda *each: jax.tree.leaves(function(*each)))
            return compile_for(flat.lower(inputs, arguments), self.device)

        wanted, structure = self.places(pick)
        with self.computing():
            inputs, (leaves, form) = self.inputs(), jax.tree.flatten(arguments)
            compiled = cache.reused([self], (name, form, *wanted, *map(jax.typeof, leaves)), build)
            return jax.tree.unflatten(structure, jax.device_get(compiled(inputs, arguments)))

    def numbers(self, kinds: str) -> dict[int, np.ndarray]:
        """The arrays of these NumPy kinds that it closed over."""
        return {
            number: np.asarray(self.constants[number])
            for number in range(len(self.traced.constvars))
            if _is_numbers(self.constants[number]) and self.constants[number].dtype.kind in kinds
        }

    def with_constants(self, replaced: Constants) -> Self:
        twin = copy.copy(self)
        twin.constants = self.constants | dict(replaced)
        return twin

    @contextmanager
    def computing(self) -> Iterator[None]:
        """The precision and the device of the trace, whatever the thread and its settings."""
        with jax.enable_x64(self.dtype == np.float64), jax.default_device(self.device):
            yield

    def _on_device(self, value: Any) -> Any:
        return value if isinstance(value, jax.Ref) else jax.device_put(value, self.device)

    def _unpacked(self, inputs: Inputs) -> dict[Any, Any]:
        """Each constant, by its variable or else by its number."""
        values: dict[Any, Any] = dict(inputs.others)
        ends = dict.fromkeys(inputs.packed, 0)
        for number, own in self.constants.items():
            if number not in values:
                kind = own.dtype.name
                start, ends[kind] = ends[kind], ends[kind] + own.size
                part = jax.lax.slice(inputs.packed[kind], [start], [ends[kind]])
                values[number] = jax.lax.reshape(part, own.shape)
        return values | {each: values[number] for number, each in enumerate(self.traced.constvars)}


def _is_numpy(value: Any) -> bool:
    return not isinstance(value, jax.Array | jax.Ref)


def _is_numbers(value: Any) -> bool:
    return isinstance(value, np.ndarray | jax.Array) and isinstance(value.dtype, np.dtype)


def _is_packed(value: Any) -> bool:
    return _is_numbers(value) and value.size <= LARGEST_PACKED


def _is_plain_number(atom: Any, equation: Any) -> bool:
    """Whether a literal could be a prior's. An index or a power is of more use to the compiler."""
    form = atom.aval
    if not isinstance(atom, Literal) or form.shape or equation.primitive.name == "pow":
        return False
    kind = getattr(form.dtype, "kind", None)
    becomes_real = jnp.issubdtype(equation.params.get("new_dtype", int), jnp.floating)
    is_amount = kind == "i" and (becomes_real or equation.primitive.name == "jit")
    return (kind == "f" or is_amount) and math.isfinite(atom.val)


def _is_free(equation: Any) -> bool:
    """Whether it costs less to repeat, fused with its uses, than to read from memory."""
    return equation.primitive.name in ("broadcast_in_dim", "iota")


def _needed(steps: list[_Step], outputs: list[Any]) -> list[_Step]:
    live, found = {each for each in outputs if not isinstance(each, Literal)}, []
    for step in reversed(steps):
        if step.equation.effects or not live.isdisjoint(step.equation.outvars):
            live.update(each for each in step.inputs if not isinstance(each, Literal))
            found.append(step)
    return found[::-1]


def _read(atom: Any, values: dict[Any, Any]) -> Any:
    return atom.val if isinstance(atom, Literal) else values[atom]


def _take(step: _Step, values: dict[Any, Any]) -> None:
    equation, primitive = step.equation, step.equation.primitive
    with equation.ctx.manager:
        operands = [_read(each, values) for each in step.inputs]
        results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
    results = results if primitive.multiple_results else [results]
    values.update(zip(equation.outvars, results, strict=True))


def compile_for(lowered: Any, device: Any, runs_often: bool = True) -> Any:
    """The compiled function. Code that runs only a few times is not worth optimising."""
    if device.platform != "cpu":
        return lowered.compile()
    effort = {"xla_cpu_prefer_vector_width": 512} if runs_often else _LEAST_EFFORT
    # Eigen's threads would make sums depend on the number of cores.
    return lowered.compile({"xla_cpu_multi_thread_eigen": False} | effort)


_LEAST_EFFORT = {"xla_backend_optimization_level": 0}
