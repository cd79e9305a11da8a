"""One chain's state, and the calls of the compiled sampler that move it."""

import copy
import threading
import time

import jax
import numpy as np

from bayesforge_lite.handwritten.mixtures import occupancy
from bayesforge_lite.handwritten.mixtures import step as mixture_step
from bayesforge_lite.handwritten.mixtures.occupancy import Occupancy
from bayesforge_lite.handwritten.mixtures.step import Moving
from bayesforge_lite.handwritten.nuts.adaptation import StepSize, estimate_scale
from bayesforge_lite.handwritten.nuts.executable import Executable, Records, Settings
from bayesforge_lite.handwritten.nuts.kernel import Point
from bayesforge_lite.handwritten.options import NutsOptions
from bayesforge_lite.handwritten.tuning import STEP_JITTER

CALL_SECONDS = 0.2


def joined(parts: list[Records]) -> Records:
    return jax.tree.map(lambda *each: np.concatenate(each), *parts)


class NutsChain:
    """A position with its tuning. Attributes are replaced, never edited, so `copy.copy` forks."""

    point: Point

    def __init__(
        self,
        executable: Executable,
        options: NutsOptions,
        rng: np.random.Generator,
        cancelled: threading.Event,
    ) -> None:
        self.executable, self.options = executable, options
        self.layout, self.dtype = executable.target.layout, executable.target.dtype
        # Separate streams, so that draws do not depend on how they are chunked.
        self.rng, self._momentum_rng, self._uniform_rng = rng.spawn(3)
        self._move_rngs = rng.spawn(2)
        self._cancelled = cancelled
        self._seconds_per_draw = CALL_SECONDS
        self.scale = options.initial_scale(self.layout)
        self.step_size = StepSize.starting_at(options.step_size, self.dtype)
        self.pinned = executable.target.unpinned
        self.moving = executable.not_moving

    @property
    def scale(self) -> np.ndarray:
        """A square root of the inverse mass matrix: a vector if that is diagonal."""
        return self._scale

    @scale.setter
    def scale(self, scale: np.ndarray) -> None:
        self._scale, is_dense = scale, scale.ndim == 2
        self._inverse_mass = (scale @ scale.T if is_dense else scale**2).astype(self.dtype)
        self._momentum_scale = np.linalg.inv(scale) if is_dense else 1 / scale

    @property
    def step(self) -> float:
        """The step size that tuning has settled on so far."""
        return float(np.exp(self.step_size.log_average))

    @property
    def is_moving(self) -> bool:
        """Whether a mixture's components swap, split and merge between its draws."""
        return bool(self.moving and self.moving.is_on)

    def record_at(self, position: np.ndarray) -> Records:
        """What a draw here would record. A step of size zero from nowhere is always accepted."""
        position = position.astype(self.dtype)
        nowhere = Point(position, self.dtype.type(-np.inf), np.zeros_like(position))
        still = copy.copy(self)
        still.moving = self.executable.not_moving
        records = still._call(nowhere, StepSize.starting_at(0, self.dtype), 1, 1, adapts=False)[2]
        return jax.tree.map(lambda each: each[0], records)

    def slope(self, position: np.ndarray) -> Point:
        """The log density at a position and its gradient, in 64 bits."""
        if self._cancelled.is_set():
            raise KeyboardInterrupt
        if found := self.executable.slope(position):
            return found
        return Point(*(np.asarray(each, float) for each in self.record_at(position)["point"]))

    def move_to(self, position: np.ndarray) -> bool:
        """Stand at a position, and say whether its density and gradient are finite."""
        self.point = Point(*(np.asarray(each, self.dtype) for each in self.slope(position)))
        return bool(np.isfinite(self.point.log_density) and np.isfinite(self.point.gradient).all())

    def pin(self, labels: np.ndarray | int) -> bool:
        """Hold each row in a component, or with `FREE` let all go."""
        self.pinned = np.full(self.layout.mixture_rows, labels, np.int32)
        return self.move_to(self.point.position)

    def draw(self, count: int, max_depth: int, *, adapts: bool) -> Records:
        """Take `count` draws, in calls short enough to be interrupted."""
        parts = []
        while count:
            if self._cancelled.is_set():
                raise KeyboardInterrupt
            affordable = max(1, int(CALL_SECONDS / self._seconds_per_draw))
            taken, start = min(count, affordable, self.executable.capacity), time.perf_counter()
            self.point, self.step_size, records = self._call(
                self.point, self.step_size, taken, max_depth, adapts=adapts
            )
            self._seconds_per_draw = max(time.perf_counter() - start, 1e-6) / taken
            if self.moving:
                self.moving = self.moving._replace(order=records["order"][-1])
            parts.append(records)
            count -= taken
        return joined(parts)

    def guess_scale(self) -> None:
        """Before any draw, only the gradient tells how narrow each direction is."""
        guess = np.clip(np.abs(self.point.gradient), 1, 1e20, dtype=float) ** -0.5
        self.scale = guess if self.scale.ndim == 1 else np.diag(guess)

    def retune(self, points: Point) -> None:
        """Estimate the scale from draws, and tune the step size afresh."""
        ridge = 1e-5 if self.options.regularize_mass_matrix else 1e-10
        blocks = self.options.dense_blocks(self.layout)
        self.scale = estimate_scale(points.position, points.gradient, self.scale, blocks, ridge)
        self.step_size = StepSize.starting_at(self.step, self.dtype)

    def retune_moves(self, prior: Occupancy, points: Point, orders: np.ndarray) -> None:
        """Learn from these draws how narrow rows make a component, and turn the moves on."""
        assert self.executable.slots
        known = occupancy.learned(self.executable.slots, prior, points, orders)
        known = Occupancy(*(np.asarray(each, self.dtype) for each in known))
        self.moving = Moving(np.bool_(True), known, orders[-1])

    def restore_fixed_tuning(self) -> None:
        """Go back to the step size and the mass matrix that the user fixed, if any."""
        if not self.options.adapt_step_size:
            self.step_size = StepSize.starting_at(self.options.step_size, self.dtype)
        if not self.options.adapt_mass_matrix:
            self.scale = self.options.initial_scale(self.layout)

    def _call(
        self, point: Point, step_size: StepSize, count: int, max_depth: int, *, adapts: bool
    ) -> tuple[Point, StepSize, Records]:
        noise = self.executable.blank_noise()
        normals = self._momentum_rng.standard_normal((count, self.layout.size))
        if self.scale.ndim == 1:
            noise.momenta[:count] = normals * self._momentum_scale
        else:  # row by row, since a matrix product rounds differently for each count
            noise.momenta[:count] = [row @ self._momentum_scale for row in normals]
        uniforms = self._uniform_rng.random((count, 5))
        noise.jitters[:count] = 1 + STEP_JITTER * (2 * uniforms[:, 0] - 1)
        noise.keys[:count] = uniforms[:, 1:].reshape(count, 2, 2) * 2**32
        if (slots := self.executable.slots) and self.is_moving:
            noise.moves[:count] = mixture_step.noise(slots, self._move_rngs, count)
        settings = Settings(
            np.int32(count),
            self._inverse_mass,
            np.int32(max_depth),
            np.bool_(adapts),
            self.pinned,
            self.moving,
        )
        return self.executable(point, step_size, settings, noise)
