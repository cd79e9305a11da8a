"""One chain's state, and the calls of the compiled sampler that move it."""

import threading
import time
from typing import Any, NamedTuple

import numpy as np

from bayesforge_lite.handwritten.mixtures.site import FREE
from bayesforge_lite.handwritten.nuts.adaptation import StepSize, estimate_scale
from bayesforge_lite.handwritten.nuts.executable import Chunk, Executable, Settings
from bayesforge_lite.handwritten.nuts.kernel import Point
from bayesforge_lite.handwritten.options import NutsOptions

CALL_SECONDS = 0.2


class Draws(NamedTuple):
    """Packed records and sampled labels, one row a draw."""

    records: np.ndarray
    labels: np.ndarray

    @staticmethod
    def join(parts: "list[Draws]") -> "Draws":
        return Draws(*map(np.concatenate, zip(*parts, strict=True)))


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
        self.rng, self._momentum_rng, self._seed_rng = rng.spawn(3)
        self._cancelled = cancelled
        self._seconds_per_draw = CALL_SECONDS
        self.scale = options.initial_scale(self.layout).astype(self.dtype)
        self.step_size = StepSize.starting_at(options.step_size, self.dtype)
        self.pinned = np.full(self.layout.mixture_rows, FREE, np.int32)
        self.fills_gaps = False

    @property
    def step(self) -> float:
        """The step size that tuning has settled on so far."""
        return float(np.exp(self.step_size.log_average))

    def look(self, position: np.ndarray) -> Chunk:
        """All about a position. A step of size zero from nowhere is always accepted."""
        position = position.astype(self.dtype)
        nowhere = Point(position, self.dtype.type(-np.inf), np.zeros_like(position))
        return self._call(nowhere, StepSize.starting_at(0, self.dtype), 1, 1, adapts=False)

    def record_at(self, position: np.ndarray) -> dict[str, Any]:
        """What a draw at this position would record."""
        return self.executable.unpack(self.look(position).records[0])

    def move_to(self, position: np.ndarray) -> bool:
        """Stand at a position, and say whether its density and gradient are finite."""
        self.point = self.look(position).point
        return bool(np.isfinite(self.point.log_density) and np.isfinite(self.point.gradient).all())

    def pin(self, labels: np.ndarray | int) -> bool:
        """Hold each row in a component, or with `FREE` let all go."""
        self.pinned = np.full(self.layout.mixture_rows, labels, np.int32)
        return self.move_to(self.point.position)

    def draw(self, count: int, max_depth: int, *, adapts: bool) -> Draws:
        """Take `count` draws, in calls short enough to be interrupted."""
        parts = []
        while count:
            if self._cancelled.is_set():
                raise KeyboardInterrupt
            affordable = max(1, int(CALL_SECONDS / self._seconds_per_draw))
            taken, start = min(count, affordable, self.executable.capacity), time.perf_counter()
            chunk = self._call(self.point, self.step_size, taken, max_depth, adapts=adapts)
            self._seconds_per_draw = max(time.perf_counter() - start, 1e-6) / taken
            self.point, self.step_size = chunk.point, chunk.step_size
            parts.append(Draws(chunk.records[:taken], chunk.labels[:taken]))
            count -= taken
        return Draws.join(parts)

    def guess_scale(self) -> None:
        """Before any draw, only the gradient tells how narrow each direction is."""
        guess = np.clip(np.abs(self.point.gradient), 1, 1e20) ** -0.5
        self.scale = guess if self.scale.ndim == 1 else np.diag(guess)

    def retune(self, draws: Draws) -> None:
        """Estimate the scale from draws, and tune the step size afresh."""
        points = self.read(draws)["point"]
        ridge = 1e-5 if self.options.regularize_mass_matrix else 1e-10
        blocks = self.options.dense_blocks(self.layout)
        self.scale = estimate_scale(points.position, points.gradient, self.scale, blocks, ridge)
        self.step_size = StepSize.starting_at(self.step, self.dtype)

    def restore_fixed_tuning(self) -> None:
        """Go back to the step size and the mass matrix that the user fixed, if any."""
        if not self.options.adapt_step_size:
            self.step_size = StepSize.starting_at(self.options.step_size, self.dtype)
        if not self.options.adapt_mass_matrix:
            self.scale = self.options.initial_scale(self.layout).astype(self.dtype)

    def read(self, draws: Draws) -> dict[str, Any]:
        return self.executable.unpack(draws.records)

    def _call(
        self, point: Point, step_size: StepSize, count: int, max_depth: int, *, adapts: bool
    ) -> Chunk:
        momenta = np.zeros((self.executable.capacity, self.layout.size), self.dtype)
        momenta[:count] = self._momentum_rng.standard_normal((count, self.layout.size))
        seeds = np.zeros(self.executable.capacity, np.uint32)
        seeds[:count] = self._seed_rng.random(count) * 2**32
        settings = Settings(
            np.int32(count),
            self.scale,
            np.int32(max_depth),
            np.bool_(adapts),
            self.dtype.type(self.options.target_accept_prob),
            self.pinned,
            np.bool_(self.fills_gaps),
        )
        return self.executable(point, step_size, settings, momenta, seeds)
