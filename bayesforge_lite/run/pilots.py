"""Short runs that compete to be the chains' starts.

This is all before the warm-up, so it affects which modes the chains find, and never the moves.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
from numpy.random import Generator

from bayesforge_lite.run.loop import run_pilots
from bayesforge_lite.run.options import RunOptions

MARGIN = 4.0  # of merit, by which a pilot may trail the best and not be replaced

State = TypeVar("State")


@dataclass
class Pilot(Generic[State]):
    """It makes its state on the worker that first runs it.

    Attributes:
        step: Moves the state, and returns the terms of its log likelihood or evidence.
        merit: From `(steps, terms)` of those, the log evidence of the state's mode, or a stand-in.
        rng: The state's own generator, which it keeps when it becomes a copy of another.
    """

    begin: Callable[[], State]
    step: Callable[[State], np.ndarray]
    merit: Callable[[np.ndarray], float]
    rng: Generator

    @cached_property
    def state(self) -> State:
        return self.begin()

    def advance(self, count: int) -> np.ndarray:
        return np.array([self.step(self.state).copy() for _ in range(count)])


def rank(
    pilots: list[Pilot[State]], run: RunOptions, steps: int
) -> tuple[list[Pilot[State]], np.ndarray, float]:
    """After a round, best first; how far each trails; and how much the best one's fit wavers."""
    pilots, records = run_pilots(pilots, run, steps)
    records = [each[steps // 2 :] for each in records]
    merits = np.array([pilots[0].merit(each) for each in records])
    order = np.argsort(-merits)
    noise = float(records[order[0]].sum(axis=1).std())
    return [pilots[place] for place in order], merits.max() - merits[order], noise


def compete(
    pilots: list[Pilot[State]], run: RunOptions, steps: int, most_rounds: int
) -> list[Pilot[State]]:
    """Replace those that trail, round after round, until none does by more than chance."""
    for _ in range(most_rounds):
        pilots, gaps, noise = rank(pilots, run, steps)
        n_good = np.count_nonzero(gaps < MARGIN)
        for place in range(n_good, len(pilots)):
            leader, follower = pilots[place % n_good], pilots[place]
            follower.state = deepcopy(leader.state, {id(leader.rng): follower.rng})
        if gaps.max() < MARGIN + noise:
            break
    return pilots
