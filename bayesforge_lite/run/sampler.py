"""What the run loop asks of a chain."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

Quantities = Mapping[str, np.ndarray]


class Sampler(ABC):
    """One chain. It owns its generator, and its draws do not depend on how they are chunked.

    Attributes:
        moves: The names of its Metropolis-Hastings moves.
        tally: `(moves, 2)`: how often each was tried, and accepted.
    """

    moves: tuple[str, ...] = ()
    tally: np.ndarray = np.zeros((0, 2))

    @abstractmethod
    def warm_up(self, count: int) -> None:
        """Run `count` sweeps that need not leave the posterior invariant."""

    @abstractmethod
    def sample(self, count: int, stops: Sequence[int]) -> tuple[Quantities, list[Any]]:
        """Quantities with one value for each of `count` sweeps, and a snapshot after each stop."""

    @property
    def has_moved(self) -> bool:
        """Whether the chain has ever left its starting point."""
        return True


class GibbsSampler(Sampler):
    """A sampler that can be stopped cheaply after any sweep."""

    @abstractmethod
    def sweep(self, count: int, warmup: bool) -> Quantities:
        """Run `count` sweeps, and return label-free quantities with one value a sweep."""

    @abstractmethod
    def snapshot(self) -> Any:
        """A copy of what the result needs of the present state."""

    def warm_up(self, count: int) -> None:
        self.sweep(count, True)

    def sample(self, count: int, stops: Sequence[int]) -> tuple[Quantities, list[Any]]:
        parts, snapshots, done = [], [], 0
        for stop in stops:
            parts.append(self.sweep(stop - done, False))
            snapshots.append(self.snapshot())
            done = stop
        if done < count:
            parts.append(self.sweep(count - done, False))
        return {
            name: np.concatenate([part[name] for part in parts]) for name in parts[0]
        }, snapshots
