"""One NUTS chain from its start to its last draw."""

from collections.abc import Callable, Sequence

import numpy as np

from bayesforge_lite.handwritten.mixtures import start as mixture_starts
from bayesforge_lite.handwritten.nuts.adaptation import StepSize, window_ends
from bayesforge_lite.handwritten.nuts.chain import Draws, NutsChain
from bayesforge_lite.handwritten.tuning import FIRST_DEPTH, LEAST_TRAVEL, SHORTEST_WINDOW_TO_REORDER
from bayesforge_lite.run.sampler import Quantities, Sampler

WINDOW_LABEL_CELLS = 10_000_000


class NutsSampler(Sampler):
    """Its quantities are each draw's packed record, and its snapshots a mixture's labels."""

    moves = ("nuts",)

    def __init__(
        self,
        chain: NutsChain,
        warmup: int,
        gradient_work: float,
        start_from_data: Callable[[NutsChain], NutsChain] | None,
    ) -> None:
        self.chain, self.tally = chain, np.zeros((1, 2))
        self._warmup, self._gradient_work = warmup, gradient_work
        self._start_from_data, self._origin = start_from_data, chain.point.position
        self._window_ends = window_ends(warmup) if chain.options.adapt_mass_matrix else []
        self._window: list[Draws] = []
        self._tuned_steps: list[float] = []
        self._clock = 0

    @property
    def has_moved(self) -> bool:
        return bool(np.abs(self.chain.point.position - self._origin).max() > LEAST_TRAVEL)

    def warm_up(self, count: int) -> None:
        if self._clock == 0:
            self._start()
        end = self._clock + count
        while self._clock < end:
            self._warm_up(end)

    def sample(self, count: int, stops: Sequence[int]) -> tuple[Quantities, list[np.ndarray]]:
        if self._clock == 0:
            self._start()
        draws = self.chain.draw(count, self.chain.options.depths[1], adapts=False)
        self._clock += count
        stats = self.chain.read(draws)["stats"]
        self.tally += count, stats["accept_prob"].sum(dtype=float)
        quantities = {"records": draws.records, "work": self._gradient_work * stats["num_steps"]}
        return quantities, list(draws.labels[np.array(stops, int) - 1])

    def _start(self) -> None:
        if self._start_from_data:
            self.chain = self._start_from_data(self.chain)
        elif self._window_ends and self.chain.options.inverse_mass_matrix is None:
            self.chain.guess_scale()
        self.chain.restore_fixed_tuning()

    def _warm_up(self, until: int) -> None:
        options = self.chain.options
        later = [end for end in self._window_ends if end > self._clock]
        until, depth = min([until, *later]), options.depths[0]
        if len(later) > 2:
            depth = min(depth, FIRST_DEPTH + len(self._window_ends) - len(later))
        draws = self.chain.draw(until - self._clock, depth, adapts=options.adapt_step_size)
        if later:
            # Only the window's last labels are needed, and a million rows' would fill the memory.
            remembered = max(2, WINDOW_LABEL_CELLS // max(1, draws.labels.shape[1]))
            unneeded = max(0, later[0] - remembered - self._clock)
            self._window.append(draws._replace(labels=draws.labels[unneeded:].copy()))
        self._clock = until
        if until in later:
            self._end_window()
        elif until == self._warmup and self.chain.layout.mixture:
            # A mixture's brief excursions to a narrower state must not set the step for good.
            steps = [*self._tuned_steps[-2:], self.chain.step]
            self.chain.step_size = StepSize.starting_at(
                sorted(steps)[len(steps) // 2], self.chain.dtype
            )

    def _end_window(self) -> None:
        window, self._window = Draws.join(self._window), []
        self._tuned_steps.append(self.chain.step)
        self.chain.retune(window)
        if self._start_from_data and len(window.records) >= SHORTEST_WINDOW_TO_REORDER:
            self.chain = mixture_starts.reorder(self.chain, window)
        self.chain.restore_fixed_tuning()
