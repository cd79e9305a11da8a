"""The chains of the buffet models, in the form that `run_chains` takes."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.factors.buffet import observations, relevance, starts, variables
from bayesforge_lite.factors.buffet.model import BINARY, Hyper, Prior, count_takers
from bayesforge_lite.factors.buffet.row_algebra import allocating_kernel

QUANTITIES = ("log_density", "n_factors", "n_columns", "n_links", "alpha", "mean_noise")


class Snapshot(NamedTuple):
    """One draw, in standardised units.

    Attributes:
        loadings: `(columns, D)`.
        takers: How many customers take each column.
        matters: Which columns count as factors.
        redundant: Which others are strong but reproduced by those.
    """

    mean: np.ndarray
    loadings: np.ndarray
    noise: np.ndarray
    takers: np.ndarray
    matters: np.ndarray
    redundant: np.ndarray


class Chain(ABC):
    """What the chains share."""

    rows: Any
    state: Any
    prior: Prior
    rng: Generator
    verdicts: np.ndarray

    def sweep(self, count: int, warmup: bool) -> dict[str, np.ndarray]:
        record = np.empty((len(QUANTITIES), count))
        self.state, self.verdicts = self._run(self.rows, self.state, self.prior, record, self.rng)
        return dict(zip(QUANTITIES, record, strict=True))

    @staticmethod
    @abstractmethod
    def _run(rows: Any, state: Any, prior: Prior, record: np.ndarray, rng: Generator) -> tuple:
        """Fill `record`, and return the last state and the verdicts on its columns."""

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """The present draw."""


@allocating_kernel
def _record(
    record: np.ndarray,
    log_density: float,
    verdicts: np.ndarray,
    dishes: np.ndarray,
    noise: np.ndarray,
    alpha: float,
) -> None:
    factors, links, mean_noise = 0, 0, 0.0
    for verdict in verdicts:
        factors += verdict == relevance.MATTERS
    for dish in range(len(dishes)):
        links += count_takers(dishes, dish)
    for variance in noise:
        mean_noise += variance / len(noise)
    record[0], record[1], record[2] = log_density, factors, len(dishes)
    record[3], record[4], record[5] = links, alpha, mean_noise


class VariableChain(Chain):
    """A chain of the model in which variables choose factors."""

    def __init__(
        self, rows: variables.Rows, prior: Prior, alpha: float, factors: int | None, rng: Generator
    ) -> None:
        self.rows, self.prior, self.rng = rows._replace(filled=rows.filled.copy()), prior, rng
        root = np.vstack([rows.root.T, rows.centre * np.sqrt(rows.complete), rows.filled])
        weights, noise = starts.start_loadings(root, rows.complete + len(rows.filled), factors, rng)
        hyper = Hyper(alpha, 1.0, float(noise.min()))
        self.state = variables.State(weights, np.zeros(len(noise)), noise, hyper)

    @staticmethod
    @allocating_kernel
    def _run(rows: Any, state: Any, prior: Prior, record: np.ndarray, rng: Generator) -> tuple:
        verdicts, count = np.empty(0, np.int64), rows.complete + len(rows.filled)
        for sweep in range(record.shape[1]):
            state, log_density = variables.sweep(rows, state, prior, rng)
            weights, _, noise, hyper = state
            verdicts = relevance.judge_loadings(weights, noise, count)
            _record(record[:, sweep], log_density, verdicts, weights, noise, hyper.alpha)
        return state, verdicts

    def snapshot(self) -> Snapshot:
        weights, mean, noise, _ = self.state
        takers = np.count_nonzero(weights, axis=1)
        is_shared = takers > 1
        verdicts = self.verdicts[is_shared]
        return Snapshot(
            mean.copy(),
            weights[is_shared],
            noise + np.square(weights[~is_shared]).sum(axis=0),
            takers[is_shared],
            verdicts == relevance.MATTERS,
            verdicts == relevance.REDUNDANT,
        )


class ObservationChain(Chain):
    """A chain of a model in which rows choose factors."""

    def __init__(
        self,
        rows: observations.Rows,
        prior: Prior,
        alpha: float,
        factors: int | None,
        rng: Generator,
    ) -> None:
        if rows.is_missing.any():
            rows = rows._replace(filled=rows.filled.copy())
        self.rows, self.prior, self.rng = rows, prior, rng
        weights, noise = starts.start_scores(rows.filled, prior.kind == BINARY, factors, rng)
        signal = 4 * float(np.mean(1 / noise)) / len(weights)
        hyper = Hyper(alpha, signal, float(noise.min()))
        self.state = observations.State(weights, np.empty((0, 0)), noise, hyper)

    @staticmethod
    @allocating_kernel
    def _run(rows: Any, state: Any, prior: Prior, record: np.ndarray, rng: Generator) -> tuple:
        verdicts = np.empty(0, np.int64)
        for sweep in range(record.shape[1]):
            state, log_density = observations.sweep(rows, state, prior, rng)
            weights, latent, noise, hyper = state
            verdicts = relevance.judge_features(weights, latent, prior, hyper)
            _record(record[:, sweep], log_density, verdicts, weights[1:], noise, hyper.alpha)
        return state, verdicts

    def snapshot(self) -> Snapshot:
        latent = self.state.latent * np.sqrt(self.state.noise)
        verdicts = self.verdicts[1:]
        return Snapshot(
            latent[0],
            latent[1:],
            self.state.noise.copy(),
            np.count_nonzero(self.state.weights[1:], axis=1),
            verdicts == relevance.MATTERS,
            verdicts == relevance.REDUNDANT,
        )


def compress(values: np.ndarray) -> variables.Rows:
    """Standardised `(N, D)` values, with NaN where missing, as `VariableChain` takes them."""
    is_missing = np.isnan(values)
    is_complete = ~is_missing.any(axis=1)
    complete = values[is_complete]
    centre = complete.sum(axis=0) / max(len(complete), 1)
    # Reflecting the mean onto the first row leaves one row fewer with the same scatter.
    contrasts = complete[1:] - centre - (complete[:1] - centre) / (1 + np.sqrt(len(complete)))
    root = np.linalg.qr(contrasts, mode="r") if len(contrasts) > len(centre) else contrasts
    filled = np.nan_to_num(values[~is_complete])
    return variables.Rows(
        np.ascontiguousarray(root.T),
        centre,
        len(complete),
        np.ascontiguousarray(filled),
        np.ascontiguousarray(is_missing[~is_complete]),
    )
