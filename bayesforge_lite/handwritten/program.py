"""A traced model as a flat list of JAX operations that can be pruned, split and replayed.

The user's function runs only while it is traced. Every array that it used, from its arguments or
from its closure, becomes an input of the compiled sampler, which can therefore serve refits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from bayesforge_lite.handwritten.rewrites import cheaper_form

Values = dict[int, Any]  # by slot


@dataclass(frozen=True)
class Step:
    """One operation, reading and writing numbered slots."""

    primitive: Any
    params: dict[str, Any]
    inputs: list[int]
    outputs: list[int]

    def run(self, values: Values) -> None:
        operands = [values[slot] for slot in self.inputs]
        result = cheaper_form(self.primitive.name, operands, self.params)
        if result is None:
            result = self.primitive.bind(*operands, **self.primitive.get_bind_params(self.params))
        results = (result or [None]) if self.primitive.multiple_results else [result]
        values.update(zip(self.outputs, results, strict=True))


class Program:
    """A function's operations, in order.

    Attributes:
        outputs: The function's result, with a slot in the place of each array.
        constants: The arrays that it closed over.
        effects: Empty slots that stand for steps with no result, such as `jax.debug.print`.
        varying: The slots that depend on its first argument.
    """

    def __init__(self, function: Callable[..., Any], *arguments: jax.ShapeDtypeStruct) -> None:
        traced, result = jax.make_jaxpr(function, return_shape=True)(*arguments)
        self.steps: list[Step] = []
        self.types: list[Any] = []
        self.constants: Values = {}
        self.literals: Values = {}
        self.effects: list[int] = []
        self.inputs = [self._slot(argument) for argument in arguments]
        slots = self._inline(traced, self.inputs)
        self.outputs = jax.tree.unflatten(jax.tree.structure(result), slots)
        self.varying = {self.inputs[0]}
        for step in self.steps:
            if not self.varying.isdisjoint(step.inputs):
                self.varying.update(step.outputs)

    def fixed_part(self, constants: Values, wanted: Any, *others: Any) -> Values:
        """What `wanted` needs that the first argument does not affect, to be computed only once."""
        values = self.literals | constants | dict(zip(self.inputs[1:], others, strict=True))
        for step in self.steps_for(wanted):
            if self.varying.isdisjoint(step.outputs):
                step.run(values)
        return values

    def evaluate(self, fixed: Values, wanted: Any, first: Any) -> Any:
        """`wanted`, a tree of slots, filled with its values."""
        values = fixed | {self.inputs[0]: first}
        for step in self.steps_for(wanted):
            if not self.varying.isdisjoint(step.outputs):
                step.run(values)
        return jax.tree.map(values.__getitem__, wanted)

    def compiled(self, wanted: Any) -> Callable[..., Any]:
        """A function that evaluates `wanted` at a stack of first arguments, outside the sampler."""

        @jax.jit
        def at_each(constants: Values, stack: jax.Array, *others: Any) -> Any:
            fixed = self.fixed_part(constants, wanted, *others)
            return jax.lax.map(lambda first: self.evaluate(fixed, wanted, first), stack)

        def call(*arguments: Any) -> Any:
            with jax.enable_x64(self.types[self.inputs[0]].dtype == np.float64):
                return jax.device_get(at_each(self.constants, *arguments))

        return call

    def steps_for(self, wanted: Any) -> list[Step]:
        """The steps that a tree of slots depends on."""
        needed, steps = set(jax.tree.leaves(wanted)), []
        for step in reversed(self.steps):
            if not needed.isdisjoint(step.outputs):
                needed.update(step.inputs)
                steps.append(step)
        return steps[::-1]

    def _slot(self, type_: Any) -> int:
        self.types.append(type_)
        return len(self.types) - 1

    def _inline(self, traced: Any, inputs: list[int]) -> list[int]:
        jaxpr = traced.jaxpr
        slots = dict(zip(jaxpr.invars, inputs, strict=True))
        for variable, value in zip(jaxpr.constvars, traced.consts, strict=True):
            slots[variable] = self._slot(variable.aval)
            # A copy, since the user may edit the array after the fit.
            own = value if isinstance(value, jax.Array) else np.array(value, variable.aval.dtype)
            self.constants[slots[variable]] = own

        def read(atom: Any) -> int:
            if not isinstance(atom, Literal):
                return slots[atom]
            slot = self._slot(atom.aval)
            self.literals[slot] = atom.val
            return slot

        for equation in jaxpr.eqns:
            operands = [read(atom) for atom in equation.invars]
            if equation.primitive.name == "jit":
                results = self._inline(equation.params["jaxpr"], operands)
            else:
                results = [self._slot(variable.aval) for variable in equation.outvars]
                written = results or [self._slot(None)]
                self.effects += [] if results else written
                self.steps.append(Step(equation.primitive, equation.params, operands, written))
            slots.update(zip(equation.outvars, results, strict=True))
        return [read(atom) for atom in jaxpr.outvars]
