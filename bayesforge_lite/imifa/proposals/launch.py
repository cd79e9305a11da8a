"""Guess how some rows fall into groups, for proposals and starts."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import betaln, expit

from bayesforge_lite.imifa.algebra import gather
from bayesforge_lite.imifa.analyser import (
    Analyser,
    project,
    rounding_distance,
    whitened_squares,
)
from bayesforge_lite.imifa.base import Base
from bayesforge_lite.imifa.proposals.approximation import Approximation, approximate, first_guess
from bayesforge_lite.imifa.proposals.spectrum import pool, summarise
from bayesforge_lite.imifa.tuning import (
    LAUNCH_ROUNDS,
    LLOYD_STEPS,
    MOST_LAUNCH_ROWS,
    MOST_LEVERAGE,
    URN_SHARE,
    URN_WEIGHT,
)
from bayesforge_lite.numerics.lean import allocating_kernel
from bayesforge_lite.numerics.linalg import log_product
from bayesforge_lite.numerics.variates import draw_index


class WeightedRows(NamedTuple):
    """A `(columns, rows)` block, and its rows' weights."""

    cells: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Allocation:
    """A distribution on the ways to part some rows in two. `chances` are those of one side."""

    chances: np.ndarray

    @staticmethod
    def near(chances: np.ndarray) -> "Allocation":
        """With these chances, but never quite sure of a row."""
        doubt = 0.25 / len(chances)
        return Allocation(doubt + (1 - 2 * doubt) * np.fmax(chances, 0.0))

    def draw(self, rng: Generator) -> np.ndarray:
        from_urn = rng.random() < URN_SHARE
        chances = rng.beta(URN_WEIGHT, URN_WEIGHT) if from_urn else self.chances
        return rng.random(len(self.chances)) < chances

    def log_probability(self, side: np.ndarray) -> float:
        """Of the unordered pair: `side` and the rest."""
        agreement, size = np.where(side, self.chances, 1 - self.chances), np.count_nonzero(side)
        fitted = np.logaddexp(np.log(agreement).sum(), np.log1p(-agreement).sum())
        urn = betaln(size + URN_WEIGHT, len(side) - size + URN_WEIGHT)
        urn += math.log(2 * URN_SHARE) - betaln(URN_WEIGHT, URN_WEIGHT)
        return np.logaddexp(math.log1p(-URN_SHARE) + fitted, urn)


def launch(
    rows: WeightedRows, side: np.ndarray, base: Base, tied: bool, rng: Generator
) -> Allocation:
    """Fit two analysers, of one supercluster if `tied`, from the rows of `side` and the rest."""
    count, labels, rounds = len(side), side.astype(np.int64), LAUNCH_ROUNDS
    if count > MOST_LAUNCH_ROWS:
        few = rng.choice(count, MOST_LAUNCH_ROWS, replace=False)
        sample, sampled = WeightedRows(gather(rows.cells, few), rows.weights[few]), labels[few]
        if sampled.min() < sampled.max():
            labels, rounds = np.full(count, -1), 2
            labels[few] = reassign(sample, sampled, base, tied, LAUNCH_ROUNDS)[0]
    first, second = reassign(rows, labels, base, tied, rounds)[1]
    return Allocation.near(expit(second - first))


def reassign(
    rows: WeightedRows, labels: np.ndarray, base: Base, tied: bool, rounds: int
) -> tuple[np.ndarray, np.ndarray]:
    """Move each row to the group that best predicts it, while no group empties.

    Returns the labels and the `(groups, rows)` log odds. A label of -1 is in no group yet.
    """
    groups = np.arange(labels.max() + 1)
    odds, fits = np.empty((len(groups), len(labels))), list[Approximation]()
    for _ in range(rounds):
        members = labels == groups[:, None]
        summaries = [summarise(*rows, own.nonzero()[0]) for own in members]
        fitted = [pool(summaries)] if tied else summaries
        starts = [(fit.noise, fit.spectrum.axes, 1) for fit in fits]
        starts = starts or [(*first_guess(summary, base), 2) for summary in fitted]
        fits = [approximate(each, base, *start) for each, start in zip(fitted, starts, strict=True)]
        for group, summary in enumerate(summaries):
            fit = fits[0 if tied else group]
            odds[group] = _held_out_odds(fit, summary.average, rows, members[group], base, tied)
        moved = odds.argmax(axis=0)
        if not (moved != labels).any() or not np.bincount(moved, minlength=len(groups)).all():
            break
        labels = moved
    return labels, odds


def first_cut(
    block: np.ndarray, fit: Approximation, average: np.ndarray, rng: Generator
) -> np.ndarray:
    """One side of a rough split of a block, by one of several rules. Neither side is empty."""
    rule, count = rng.random(), block.shape[1]
    whitened = (block - average[:, None]) / np.sqrt(fit.noise)[:, None]
    if rule < 0.15:
        return _two_means(whitened, 1, rng)
    if rule < 0.3:
        return _two_means(whitened[rng.integers(len(block))][None], 1, rng)
    # Groups often differ along a weaker axis than their rows do, so the axes get equal spread.
    values = fit.spectrum.values[: fit.rank + 1, None]
    scores = fit.spectrum.axes[: fit.rank + 1] @ whitened / np.sqrt(np.maximum(values, 1))
    if rule < 0.75:
        return _two_means(
            scores[: 1 + rng.integers(2 * len(scores))], min(3 + len(block) // 6, 24), rng
        )
    if rule < 0.9:
        closeness = -np.square(scores - scores[:, rng.integers(count), None]).sum(axis=0)
    else:
        closeness = np.square(whitened).sum(axis=0) - (np.maximum(values - 1, 0) * scores**2).sum(0)
    side = np.zeros(count, bool)
    side[np.argsort(-closeness)[: int((count / 2) ** math.sqrt(rng.random()))]] = True
    return side


@allocating_kernel
def _held_out_odds(
    fit: Approximation,
    average: np.ndarray,
    rows: WeightedRows,
    members: np.ndarray,
    base: Base,
    tied: bool,
) -> np.ndarray:
    """Each row's log odds of joining a group, as if the fit had not seen that row.

    With many columns a plain fit favours its own rows so much that none would ever leave.
    """
    block, weights = rows
    width, count = len(block), 0
    own_fit = 0.0 if tied else 1.0  # a shared fit favours a row equally in every group
    for i in range(len(members)):
        count += members[i]
    axes = Analyser(average, fit.noise, fit.spectrum.axes[: fit.rank])
    odds, projected = whitened_squares(axes, block), project(axes, block)
    volume, added_distance = (
        log_product(fit.noise) - 2 * math.log(count),
        rounding_distance(fit.noise, base.rounding),
    )
    for h in range(fit.rank):
        volume += math.log(max(fit.spectrum.values[h], 1.0))
    for i in range(len(odds)):
        distance, leverage = odds[i], 1 / count
        for h in range(fit.rank):
            value = max(fit.spectrum.values[h], 1.0)
            explained = projected[h, i] ** 2 * (1 - 1 / value)
            distance -= explained
            leverage += own_fit * explained / (count * value)
        distance, leverage = weights[i] * (distance + added_distance), weights[i] * leverage
        inflation = 1 + leverage
        if members[i]:
            inflation = 1 / (1 - min(leverage, MOST_LEVERAGE))
            distance = distance * inflation**2 + own_fit * width / (base.noise_shape + count / 2)
        odds[i] = -(volume + width * math.log(inflation) + distance / inflation) / 2
    return odds


@allocating_kernel
def _two_means(points: np.ndarray, restarts: int, rng: Generator) -> np.ndarray:
    """The best of some runs of Lloyd's algorithm on centred `(dimensions, rows)` points."""
    size, count = points.shape
    best, best_gain = np.zeros(count, np.bool_), 0.0
    best[0] = True
    normal, heights = np.empty(size), np.empty(count)
    for _ in range(restarts):
        side, threshold, gain = np.zeros(count, np.bool_), 0.0, 0.0
        first, second = draw_index(count, rng), draw_index(count, rng)
        for d in range(size):
            normal[d] = points[d, first] - points[d, second]
            threshold += normal[d] * (points[d, first] + points[d, second]) / 2
        for _ in range(LLOYD_STEPS):
            members = 0
            for i in range(count):
                heights[i] = 0.0
            for d in range(size):
                for i in range(count):
                    heights[i] += normal[d] * points[d, i]
            for i in range(count):
                side[i] = heights[i] > threshold
                members += side[i]
            threshold, gain = 0.0, 0.0
            if not 0 < members < count:
                break
            for d in range(size):
                total = 0.0
                for i in range(count):
                    total += points[d, i] * side[i]
                normal[d] = total / members + total / (count - members)
                threshold += normal[d] * (total / members - total / (count - members)) / 2
                gain += total * normal[d]
        if gain > best_gain:
            best, best_gain = side, gain
    return best
