"""Refuse an index out of range, which JAX would silently clamp, drop or wrap.

JAX's `checkify` finds them. One is let through where it changes nothing that counts, as in a masked
row, or where the model itself said what to do with it, by `mode=`.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import numpy as np
from jax.experimental import checkify
from jax.extend.core import jaxprs_in_params
from jax.lax import GatherScatterMode

from bayesforge_lite.handwritten import cache, checks
from bayesforge_lite.handwritten.program import Constants, Inputs, Program, compile_for

LONGEST_TYPED = 3
_REPORT = re.compile(r"shape (\(.*?\)): index (-?\d+) .* with size (\d+)")


class CheckedProgram:
    """A program compiled to report its first index out of range, and what `pick` takes from it."""

    def __init__(self, program: Program, pick: Callable[[Any], Any], *example: Any) -> None:
        self._program, self._inputs = program, program.inputs()
        self._lookups = set(_lookups(program.traced))
        self._constants = program.numbers("biuf")
        wanted, self._structure = program.places(pick)

        def run(inputs: Inputs, *arguments: Any) -> list[jax.Array]:
            return jax.tree.leaves(program.bound(inputs, pick=pick)(*arguments))

        def unchecked(*arguments: Any) -> tuple[None, Any]:
            return None, run(*arguments)

        def build() -> Any:
            # `checkify` cannot pass a mutable reference through.
            is_checked = self._lookups and not _has_references(program.traced)
            checked = checkify.checkify(run, checkify.index_checks) if is_checked else unchecked
            lowered = jax.jit(checked).lower(self._inputs, *example)
            return compile_for(lowered, program.device, runs_often=False)

        purpose = "checked", jax.tree.structure(example), *wanted
        self._compiled = cache.reused([program], purpose, build)

    def __call__(self, replaced: Constants, *arguments: Any) -> Any:
        return self.run(replaced, arguments)[1]

    def check_indexes(
        self,
        inputs: list[tuple],
        is_harmless: Callable[[Any, Any], bool],
        arguments: Mapping[str, Any],
    ) -> Constants:
        """Raise for an index that matters, or return the constants with harmless ones mended.

        `is_harmless` compares the results before and after an index is moved into range.
        """
        mended: dict[int, np.ndarray] = {}
        fault, first = self.run(mended, inputs[0])
        while fault:
            shape, index, length = fault
            uses = {use for each, use in self._lookups if each == shape}
            is_meant = "chosen" in uses and "read" not in uses
            # JAX counts a lookup's index from the end first, but a negative segment drops a row.
            given = index - length * (index < 0 and "read" in uses)
            is_meant |= index < 0 and "read" not in uses
            for repair in self._repairs(mended, given, length):
                next_fault, after = self.run(mended | repair, inputs[0])
                if is_harmless(first, after) or (is_meant and next_fault != fault):
                    mended, fault, first = mended | repair, next_fault, after
                    break
                if next_fault != fault:
                    raise checks.out_of_range(given, length, arguments)
            else:
                # It is computed, and so a mistake only if it comes whatever the unknowns are.
                is_constant = all(self.run(mended, each)[0] == fault for each in inputs[1:])
                if is_constant and "read" in uses and not (index < 0 and "other" in uses):
                    raise checks.out_of_range(given, length, arguments)
                break
        return mended

    def _repairs(self, mended: Constants, index: int, length: int) -> Iterator[dict]:
        """Each array of the data that holds the index, with 0 for it and for those beyond."""
        for number, values in (self._constants | dict(mended)).items():
            if index and values.dtype.kind in "iu" and np.any(values == index):
                is_out = values >= min(index, length) if index > 0 else values <= index
                yield {number: np.where(is_out, 0, values)}

    def run(self, replaced: Constants, arguments: tuple) -> tuple[tuple | None, Any]:
        """The shape, index and length of the first fault, if any; and the results."""
        inputs = self._program.inputs(replaced) if replaced else self._inputs
        error, leaves = self._compiled(inputs, *arguments)
        results = jax.tree.unflatten(self._structure, map(np.asarray, leaves))
        found = _REPORT.search((error and error.get()) or "")
        return found and (found[1], int(found[2]), int(found[3])), results


def check_not_wrapped(
    program: Program,
    pick: Callable[[Any], Any],
    inputs: tuple,
    is_harmless: Callable[[Any, Any], bool],
    arguments: Mapping[str, Any],
) -> None:
    """Raise for a negative index in the data, which JAX would count from the end.

    It shows itself when it is moved far out of range. A typed index, such as `[0, -1]`, is meant.
    """
    given = [each for each in arguments.values() if checks.is_array_of(np.integer, each)]
    suspects = {
        number: values
        for number, values in program.numbers("i").items()
        if values.ndim and np.any(values < 0)
        if values.size > LONGEST_TYPED
        or any(np.array_equal(each.ravel(), values.ravel()) for each in given)
    }
    if not suspects or not has_lookups(program):
        return
    checked = CheckedProgram(program, pick, *inputs)
    fault, before = checked.run({}, inputs)
    for number, values in suspects.items():
        far = np.where(values < 0, max(np.iinfo(values.dtype).min, -(2**30)), values)
        next_fault, after = checked.run({number: far}, inputs)
        if next_fault != fault and not is_harmless(before, after):
            raise checks.wrapped(values, arguments)


def has_lookups(program: Program) -> bool:
    return any(_lookups(program.traced))


def is_unchanged(old: np.ndarray, new: np.ndarray, counted: Any = True) -> bool:
    return bool(np.all((old == new) | ((old != old) & (new != new)) | np.logical_not(counted)))


def _lookups(jaxpr: Any, is_looped: bool = False) -> Iterator[tuple[str, str]]:
    """The shape of each indexed array, and whether it is plainly read or its `mode=` was chosen."""
    for equation in jaxpr.eqns:
        name, options = equation.primitive.name, equation.params
        if name in ("gather", "dynamic_slice") or name.startswith("scatter"):
            fill = options.get("fill_value")
            has_fill = fill is not None and not np.isnan(fill)
            is_chosen = has_fill or options.get("mode") == GatherScatterMode.CLIP
            is_read = not is_looped and not name.startswith("scatter")
            is_read &= name == "gather" or 1 in options.get("slice_sizes", ())
            use = "chosen" if is_chosen else "read" if is_read else "other"
            yield str(equation.invars[0].aval.shape), use
        for inner in jaxprs_in_params(options):
            yield from _lookups(inner, is_looped or name != "jit")


def _has_references(jaxpr: Any) -> bool:
    return any(
        equation.primitive.name in ("get", "swap", "addupdate")
        or any(map(_has_references, jaxprs_in_params(equation.params)))
        for equation in jaxpr.eqns
    )
