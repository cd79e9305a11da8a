"""Check a traced model against its data, before any draw and again at the last ones."""

from dataclasses import replace

import jax
import numpy as np

from bayesforge_lite.dist.gaussian_mixture import FREE
from bayesforge_lite.handwritten import checks
from bayesforge_lite.handwritten.density import Outputs, Target, site_densities
from bayesforge_lite.handwritten.indexing import CheckedProgram, check_not_wrapped, is_unchanged
from bayesforge_lite.handwritten.program import Constants
from bayesforge_lite.handwritten.tuning import INVALID_SHARE


class Inspector:
    """A model that has passed its checks at some points.

    Attributes:
        target: The model to sample, with numbers in the place of masked gaps and indexes.
        seen: The outputs at those points, from the data as they were given.
    """

    def __init__(self, target: Target, points: np.ndarray) -> None:
        self.target, self._points = target, points
        inputs = [(target.unpinned, point) for point in points]
        self._evaluate = CheckedProgram(target.program, _inspected, *inputs[0])
        self.seen: list[Outputs] = [self._evaluate({}, *each) for each in inputs]
        finite = [i for i, each in enumerate(self.seen) if np.isfinite(each.log_density)]

        for site, *parents in [
            k for i in finite for k, bad in self.seen[i].mismatches.items() if bad
        ]:
            raise checks.entangled(site, [each for each in parents if each != site] or parents)
        self._check_observations(is_final=bool(finite))
        inputs = [inputs[i] for i in finite] or inputs
        mended = self._evaluate.check_indexes(inputs, _is_harmless, target.model.arguments)
        check_not_wrapped(
            target.literal, _inspected, inputs[0], _is_harmless, target.model.arguments
        )
        self._check_arguments(self.seen)
        gaps = {
            number: np.where(np.isnan(values), 1, values)
            for number, values in target.program.numbers("f").items()
            if np.isnan(values).any()
        }
        # A masked NaN adds nothing to the density, but zero times NaN spoils its gradient.
        for repair in filter(None, (mended, gaps)):
            self._adopt_if_neutral(repair, inputs[0], self.seen[finite[0] if finite else 0])

    @property
    def observed(self) -> dict[str, np.ndarray]:
        """Each observed site's value, with NaN wherever that moves with the unknowns."""
        found = {}
        for name, first in self.seen[0].observations.items():
            values = np.array([each.observations[name].value for each in self.seen])
            moves = (values != first.value).any(axis=0) & ~np.isnan(first.value)
            found[name] = np.where(moves, np.nan, first.value) if moves.any() else first.value
        return found

    def outputs_at(self, position: np.ndarray, labels: int = FREE) -> Outputs:
        pinned = np.full_like(self.target.unpinned, labels)
        return self._evaluate({}, pinned, position.astype(self.target.dtype))

    def check_draws(self, positions: np.ndarray) -> list[Outputs]:
        """The outputs at some draws, once their arguments have passed."""
        seen = [self.outputs_at(each) for each in positions]
        self._check_arguments(seen)
        return seen

    def log_joint(self, positions: np.ndarray) -> np.ndarray:
        """The model's own joint density, without the Jacobian's term."""
        seen = [self.outputs_at(each) for each in positions]
        return np.array([each.log_density - each.log_jacobian for each in seen], self.target.dtype)

    def no_finite_start(self) -> ValueError:
        """Why no chain could start."""
        self._check_observations(is_final=True)
        densities = site_densities(self.target, self._points[0])
        failing = [name for name, density in densities.items() if not np.isfinite(density)]
        invalid = [each for each, is_invalid in self.seen[0].invalid.items() if is_invalid]
        return checks.no_finite_start(failing, invalid, self.target.model.arguments)

    def _adopt_if_neutral(self, repair: Constants, inputs: tuple, before: Outputs) -> None:
        if self._evaluate(repair, *inputs).log_density == before.log_density:
            program = self.target.program.with_constants(repair)
            self.target = replace(self.target, program=program)

    def _check_observations(self, is_final: bool) -> None:
        """A support that moves with the unknowns may yet be met elsewhere, unless `is_final`."""
        for name, found in self.seen[0].observations.items():
            distribution = self.target.distributions[name]
            bounds = jax.tree.leaves(distribution.support)
            if is_final or not any(isinstance(each, jax.core.Tracer) for each in bounds):
                refused = np.all([each.observations[name].refused for each in self.seen], axis=0)
                event_shape = found.value.shape[found.value.ndim - distribution.event_dim :]
                values = np.broadcast_to(found.value, refused.shape + event_shape)
                key = self.target.model.key_of(found.value) or name
                checks.check_observations(key, name, values, refused, distribution)

    @staticmethod
    def _check_arguments(seen: list[Outputs]) -> None:
        """An invalid argument distorts the posterior, or if it leaves no density just bounds it."""
        finite = [each.invalid for each in seen if np.isfinite(each.log_density)]
        for argument in finite[0] if finite else ():
            if np.mean([each[argument] for each in finite]) >= INVALID_SHARE:
                raise ValueError(checks.invalid_argument(argument))


def _inspected(outputs: Outputs) -> Outputs:
    mixture = outputs.mixture and outputs.mixture._replace(logits=None, counted=None, means=None)
    return outputs._replace(mixture=mixture)


def _is_harmless(before: Outputs, after: Outputs) -> bool:
    masks = {name: each.counted for name, each in before.observations.items()}
    if is_unchanged(before.log_density, after.log_density):
        has_mask = not all(mask.all() for mask in masks.values())
        return has_mask or jax.tree.all(jax.tree.map(is_unchanged, before.values, after.values))
    if not before.pointwise:
        return False
    # The mask may itself come from the index, so only the entries that counted at first are held.
    rests = [
        each.log_density - sum(map(np.sum, each.pointwise.values())) for each in (before, after)
    ]
    rounding = 100 * np.spacing(max(abs(before.log_density), abs(after.log_density)))
    held = jax.tree.map(is_unchanged, before.pointwise, after.pointwise, masks)
    return abs(rests[0] - rests[1]) <= rounding and all(held.values())
