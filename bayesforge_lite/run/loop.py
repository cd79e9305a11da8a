"""Run a prebuilt model's chains until their diagnostics pass, or the budget is spent."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

import numpy as np

from bayesforge_lite.results.fit import RunRecord
from bayesforge_lite.run.options import RunOptions
from bayesforge_lite.run.pool import ChainPool

Snapshot = TypeVar("Snapshot", covariant=True)
Draws = dict[str, np.ndarray]


class Sampler(Protocol[Snapshot]):
    """One chain. It is picklable and owns its generator."""

    def sweep(self, count: int, warmup: bool) -> Mapping[str, np.ndarray]:
        """Run `count` sweeps, and return label-free quantities with one value a sweep."""

    def snapshot(self) -> Snapshot:
        """A copy of what the result needs of the present state."""


@dataclass(frozen=True, kw_only=True)
class RunLength:
    """A model's plan for each chain, in sweeps, so that a seed replays on any machine.

    Attributes:
        warmup: Sweeps before any is kept, unless the user sets `num_warmup`.
        sweeps: Sweeps before the first look at the diagnostics, unless the user sets `num_samples`.
        max_sweeps: The budget after the warm-up.
        snapshots: The most snapshots that a run of automatic length keeps.
        max_snapshots: The most that fit in memory, for a length that the user set.
    """

    warmup: int
    sweeps: int
    max_sweeps: int
    snapshots: int
    max_snapshots: int


@dataclass(frozen=True)
class Run(Generic[Snapshot]):
    """Quantities shaped `(chains, draws)`, and each chain's equally many snapshots."""

    draws: Draws
    snapshots: list[list[Snapshot]]
    record: RunRecord


@dataclass
class _Recorder:
    """Steps a sampler, with a snapshot after every `stride` sweeps past the warm-up."""

    sampler: Sampler
    stride: int
    clock: int  # sweeps since the warm-up ended; negative within it

    def advance(self, count: int) -> tuple[list[Mapping[str, np.ndarray]], dict[int, object]]:
        quantities, snapshots = [], {}
        end = self.clock + count
        if self.clock < 0:
            self.sampler.sweep(min(end, 0) - self.clock, True)
            self.clock = min(end, 0)
        while self.clock < end:
            sweeps = min(end - self.clock, self.stride - self.clock % self.stride)
            quantities.append(self.sampler.sweep(sweeps, False))
            self.clock += sweeps
            if self.clock % self.stride == 0:
                snapshots[self.clock] = self.sampler.snapshot()
        return quantities, snapshots


@dataclass
class _History:
    """All that one chain has recorded and that is still kept."""

    quantities: list[Mapping[str, np.ndarray]] = field(default_factory=list)
    snapshots: dict[int, object] = field(default_factory=dict)

    def series(self, name: str) -> np.ndarray:
        return np.concatenate([chunk[name] for chunk in self.quantities])

    def forget(self, up_to: int, stride: int) -> None:
        kept = [clock for clock in self.snapshots if clock > up_to and clock % stride == 0]
        self.snapshots = {clock: self.snapshots[clock] for clock in kept}


def run_chains(
    samplers: Sequence[Sampler[Snapshot]],
    options: RunOptions,
    length: RunLength,
    is_enough: Callable[[Draws], bool],
) -> Run[Snapshot]:
    """Warm up, then sample.

    Unless the user set `num_samples`, the kept run grows by half until `is_enough(draws)`: it is
    doubled, and its oldest quarter, which may still remember the start, joins the warm-up.
    """
    thinning = options.thinning
    warmup = length.warmup if options.num_warmup is None else options.num_warmup
    sweeps = options.num_samples or max(length.sweeps, 8 * thinning)
    budget = options.num_samples or length.max_sweeps
    most_snapshots = length.max_snapshots if options.num_samples else length.snapshots
    stride = thinning * -(-(sweeps // thinning) // most_snapshots)

    histories = [_History() for _ in samplers]
    recorders = [_Recorder(sampler, stride, -warmup) for sampler in samplers]
    dropped, steps = 0, warmup + sweeps
    with ChainPool(recorders, options, steps) as pool:
        while True:
            for history, records in zip(histories, pool.advance(steps), strict=True):
                for quantities, snapshots in records:
                    history.quantities += quantities
                    history.snapshots |= snapshots
            kept = slice(dropped + thinning - 1, None, thinning)
            draws = {
                name: np.stack([history.series(name)[kept] for history in histories])
                for name in histories[0].quantities[0]
            }
            if sweeps >= budget or is_enough(draws):
                break
            steps = min(sweeps - dropped, budget - sweeps)
            sweeps += steps
            dropped += steps // 2
            if (sweeps - dropped) // stride > most_snapshots:
                stride *= 2
            for recorder, history in zip(pool.chains, histories, strict=True):
                recorder.stride = stride
                history.forget(dropped, stride)

    record = RunRecord(
        seed=options.seed, warmup=warmup + dropped, sweeps=sweeps - dropped, thinning=thinning
    )
    stored: list[list] = [list(history.snapshots.values()) for history in histories]
    return Run(draws, stored, record)
