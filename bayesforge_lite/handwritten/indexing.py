"""Find the indexes that a model takes from its data, so that their range can be checked."""

from collections.abc import Iterator
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import GatherScatterMode

from bayesforge_lite.handwritten.program import Program, Step, Values


class Lookup(NamedTuple):
    """The indexes in `slot` (in `column` of its last axis, if any) address `length` places."""

    slot: int
    column: int | None
    length: int

    def extremes(self, fixed: Values) -> Array:
        indexes = jnp.asarray(fixed[self.slot])
        indexes = indexes if self.column is None else indexes[..., self.column]
        return jnp.stack([indexes.min(), indexes.max()])


def find_lookups(program: Program, wanted: object) -> list[Lookup]:
    """Every lookup behind `wanted` whose indexes do not depend on the unknowns."""
    found = (lookup for step in program.steps_for(wanted) for lookup in _lookups(program, step))
    fixed = [lookup for lookup in found if lookup.slot not in program.varying]
    return [lookup for lookup in dict.fromkeys(fixed) if program.types[lookup.slot].size]


def _lookups(program: Program, step: Step) -> Iterator[Lookup]:
    if step.primitive.name not in ("gather", "dynamic_slice"):
        return
    shape, sizes = program.types[step.inputs[0]].shape, step.params["slice_sizes"]
    if step.primitive.name == "dynamic_slice":
        for axis, slot in enumerate(step.inputs[1:]):
            if sizes[axis] == 1:
                yield Lookup(slot, None, shape[axis])
        return
    fill = step.params["fill_value"]
    chose_a_fill = fill is not None and not np.isnan(fill)
    if step.params["mode"] != GatherScatterMode.CLIP and not chose_a_fill:
        for column, axis in enumerate(step.params["dimension_numbers"].start_index_map):
            yield Lookup(step.inputs[1], column, shape[axis] - sizes[axis] + 1)
