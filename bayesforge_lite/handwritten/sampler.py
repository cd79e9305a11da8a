"""One NUTS chain from its start to its last draw."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from bayesforge_lite.handwritten.mixtures import moves as mixture_moves
from bayesforge_lite.handwritten.mixtures import start as mixture_starts
from bayesforge_lite.handwritten.mixtures.occupancy import Occupancy
from bayesforge_lite.handwritten.nuts.adaptation import StepSize, window_ends
from bayesforge_lite.handwritten.nuts.chain import NutsChain, joined
from bayesforge_lite.handwritten.nuts.executable import Records
from bayesforge_lite.handwritten.tuning import (
    FIRST_DEPTH,
    LEAST_TRAVEL,
    SHORTEST_WINDOW_TO_REORDER,
    STEP_MARGIN,
)
from bayesforge_lite.run.sampler import Quantities, Sampler

WINDOW_LABEL_CELLS = 10_000_000


class WindowLevel(NamedTuple):
    """The later half of a window of the warm-up, its step size, and the log of its scale's size."""

    log_density: np.ndarray
    log_likelihood: np.ndarray | None
    step: float
    log_volume: float
    energy: np.ndarray | None = None  # a mixture has no use for it, since its steps divide


class NutsSampler(Sampler):
    """Its quantities are the leaves of each draw's record, and its snapshots a mixture's labels.

    With `prior`, a mixture's components swap, split and merge once the first window has ended.
    """

    moves = ("nuts", *mixture_moves.NAMES)
    last_window: WindowLevel

    def __init__(
        self,
        chain: NutsChain,
        warmup: int,
        gradient_work: float,
        starter: Callable[[NutsChain], NutsChain] | None,
        prior: Occupancy | None = None,
    ) -> None:
        self.chain, self.tally, self._prior = chain, np.zeros((len(self.moves), 2)), prior
        self._warmup, self._gradient_work, self._starter = warmup, gradient_work, starter
        self.window_ends = window_ends(warmup) if chain.options.adapt_mass_matrix else []
        self._window: list[Records] = []
        self._labels: list[np.ndarray] = []
        self._tuned_steps: list[float] = []
        self._clock = 0

    @property
    def has_moved(self) -> bool:
        scale = self.chain.scale
        sds = scale if scale.ndim == 1 else np.linalg.norm(scale, axis=1)
        travel = np.abs(self.chain.point.position - self._origin)
        return bool(np.any(travel > LEAST_TRAVEL * np.minimum(sds, 1)))

    def warm_up(self, count: int) -> None:
        if self._clock == 0:
            self.start()
        end = self._clock + count
        while self._clock < end:
            self._warm_up(end)

    def sample(self, count: int, stops: Sequence[int]) -> tuple[Quantities, list[np.ndarray]]:
        if self._clock == 0:
            self.start()
        records = self.chain.draw(count, self.chain.options.depths[1], adapts=False)
        self._clock += count
        self.tally[0] += count, records["stats"]["accept_prob"].sum(dtype=float)
        tries = records.pop("tally", np.zeros((count, 1, 2)))
        self.tally[1:] += tries.sum(axis=0)
        records.pop("order", None)
        labels = records.pop("labels", np.zeros((count, 0), np.int8))
        records["point"] = records["point"]._replace(gradient=None)
        leaves, self._structure = jax.tree.flatten(records)
        quantities = {str(number): leaf for number, leaf in enumerate(leaves)}
        gradients = records["stats"]["num_steps"] + tries[..., 0].sum(axis=1)
        quantities["work"] = self._gradient_work * gradients
        return quantities, list(labels[np.array(stops, int) - 1])

    def records(self, quantities: dict[str, Any]) -> Records:
        """The tree that `sample` took these from."""
        return jax.tree.unflatten(self._structure, quantities.values())

    def restart_from(self, donor: "NutsSampler") -> None:
        """Take another chain's place and tuning. Their own random numbers soon part them."""
        self.chain.point, self.chain.scale = donor.chain.point, donor.chain.scale
        self.chain.step_size, self._tuned_steps = donor.chain.step_size, [*donor._tuned_steps]
        self.chain.moving = donor.chain.moving

    def start(self) -> None:
        """Find a start, or in the warm-up another."""
        self.chain.moving = self.chain.executable.not_moving
        if self._starter:
            self.chain = self._starter(self.chain)
        elif self.window_ends and self.chain.options.inverse_mass_matrix is None:
            self.chain.guess_scale()
        self.chain.restore_fixed_tuning()
        self._origin = self.chain.point.position

    def _warm_up(self, until: int) -> None:
        options = self.chain.options
        later = [end for end in self.window_ends if end > self._clock]
        until, depth = min([until, *later]), options.depths[0]
        if len(later) > 2:
            depth = min(depth, FIRST_DEPTH + len(self.window_ends) - len(later))
        records = self.chain.draw(until - self._clock, depth, adapts=options.adapt_step_size)
        if later:
            kept = {name: records.get(name) for name in ("point", "log_likelihood", "order")}
            self._window.append(kept | {"energy": records["stats"]["energy"]})
        if later and "labels" in records and not self._prior:
            # Only the window's last labels are needed, and a million rows' would fill the memory.
            remembered = max(2, WINDOW_LABEL_CELLS // records["labels"].shape[1])
            unneeded = max(0, later[0] - remembered - self._clock)
            self._labels.append(records["labels"][unneeded:].copy())
        self._clock = until
        if until in later:
            self._end_window()
        elif until == self._warmup and options.adapt_step_size:
            self.chain.step_size = StepSize.starting_at(self._final_step(), self.chain.dtype)

    def _final_step(self) -> float:
        if not self.chain.layout.mixture:
            return STEP_MARGIN * self.chain.step
        # A mixture's brief excursions to a narrower state must not set the step for good.
        steps = [*self._tuned_steps[-2:], self.chain.step]
        return sorted(steps)[len(steps) // 2]

    def _end_window(self) -> None:
        window, labels, self._window, self._labels = joined(self._window), self._labels, [], []
        points, step = window["point"], self.chain.step
        self._tuned_steps.append(step)
        self.chain.retune(points)
        if self._prior:
            self.chain.retune_moves(self._prior, points, window["order"])
        scale = self.chain.scale
        log_volume = np.log(scale).sum() if scale.ndim == 1 else np.linalg.slogdet(scale)[1]
        whole = points.log_density, window["log_likelihood"], window["energy"]
        density, likelihood, energy = jax.tree.map(lambda each: each[len(each) // 2 :], whole)
        energy = None if self.chain.layout.mixture else energy
        self.last_window = WindowLevel(density, likelihood, step, log_volume, energy)
        if self._starter and labels and len(points.position) >= SHORTEST_WINDOW_TO_REORDER:
            level = self.last_window.log_density.mean()
            self.chain = mixture_starts.reorder(self.chain, np.concatenate(labels), level)
        self.chain.restore_fixed_tuning()
