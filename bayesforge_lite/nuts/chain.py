"""One NUTS chain from its start to its last draw."""

from collections.abc import Callable

import numpy as np

from bayesforge_lite.nuts import mixture_starts
from bayesforge_lite.nuts.adaptation import window_ends
from bayesforge_lite.nuts.walker import Draws, Walker

FIRST_DEPTH = 5  # trees may deepen by one with each window, as the scale becomes known
SHORTEST_WINDOW_TO_REORDER = 40
WINDOW_LABEL_CELLS = 10_000_000


class NutsChain:
    """Warms up, then keeps every `thinning`-th draw and the labels of every `stride`-th of those."""

    def __init__(
        self,
        walker: Walker,
        warmup: int,
        thinning: int,
        stride: int,
        start_from_data: Callable[[Walker], Walker] | None,
    ) -> None:
        self.walker = walker
        self._warmup, self._thinning, self._stride = warmup, thinning, stride
        self._start_from_data = start_from_data
        self._window_ends = window_ends(warmup) if walker.options.adapt_mass_matrix else []
        self._window: list[Draws] = []
        self._clock = 0

    def advance(self, count: int) -> list[Draws]:
        if self._clock == 0:
            self._start()
        end = self._clock + count
        while self._clock < min(end, self._warmup):
            self._warm_up(min(end, self._warmup))
        return [self._sample(end - self._clock)] if self._clock < end else []

    def _start(self) -> None:
        walker, options = self.walker, self.walker.options
        if self._start_from_data:
            self.walker = self._start_from_data(walker)
            self._keep_fixed_tuning(walker)
        elif self._window_ends and options.inverse_mass_matrix is None:
            walker.guess_scale()

    def _warm_up(self, until: int) -> None:
        walker, options = self.walker, self.walker.options
        windows_done = sum(end <= self._clock for end in self._window_ends)
        later = self._window_ends[windows_done:]
        until = min([until, *later])
        depth = (
            min(options.depths[0], FIRST_DEPTH + windows_done) if later[2:] else options.depths[0]
        )
        draws = walker.walk(until - self._clock, depth, adapts=options.adapt_step_size)
        # Only the window's last labels are needed, and a million rows' would fill the memory.
        remembered = max(2, WINDOW_LABEL_CELLS // max(1, draws.labels.shape[1]))
        unneeded = max(0, later[0] - remembered - self._clock) if later else until
        self._window.append(draws._replace(labels=draws.labels[unneeded:].copy()))
        self._clock = until
        if until not in later:
            return
        window, self._window = Draws.join(self._window), []
        before = walker.step_size
        walker.retune(window)
        if (
            self._start_from_data
            and later[1:]
            and len(window.records) >= SHORTEST_WINDOW_TO_REORDER
        ):
            self.walker = mixture_starts.reorder(walker, window)
        if not options.adapt_step_size:
            self.walker.step_size = before

    def _keep_fixed_tuning(self, original: Walker) -> None:
        options = original.options
        if not options.adapt_step_size:
            self.walker.step_size = original.step_size
        if not options.adapt_mass_matrix:
            self.walker.scale = options.initial_scale(original.layout).astype(original.dtype)

    def _sample(self, count: int) -> Draws:
        draws = self.walker.walk(count, self.walker.options.depths[1], adapts=False)
        numbers = self._clock - self._warmup + 1 + np.arange(count)
        self._clock += count
        return Draws(
            draws.records[numbers % self._thinning == 0],
            draws.labels[numbers % (self._thinning * self._stride) == 0],
        )
