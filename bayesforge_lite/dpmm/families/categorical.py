"""Latent classes: independent categorical columns with Dirichlet priors."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from bayesforge_lite.data.table import Table
from bayesforge_lite.dpmm.families import hyperparameter, interface
from bayesforge_lite.dpmm.families.block import Block
from bayesforge_lite.dpmm.families.hyperparameter import update_hyperparameter
from bayesforge_lite.dpmm.families.interface import implements
from bayesforge_lite.dpmm.partition import Partition, occupied
from bayesforge_lite.numerics.linalg import log_product
from bayesforge_lite.numerics.steps import inlined_step
from bayesforge_lite.numerics.variates import draw_gamma
from bayesforge_lite.results.components import Components, Stored, blocks

# The upper limit keeps clusters apart a priori. Without it, data with no groups are fitted as well
# by many identical clusters as by one.
CONCENTRATION = {"median": 0.7, "log_sd": 1.0, "most": 1.5}
MAX_LEVELS = 1000


class CategoricalSlots(NamedTuple):
    """Each cluster's counts, by level and by column, and its drawn log probabilities."""

    counts: np.ndarray
    totals: np.ndarray
    log_probabilities: np.ndarray


class Categorical(NamedTuple):
    """Every column's levels lie end to end. A missing cell simply counts for nothing.

    Attributes:
        levels: Each cell's level, or -1 if it is missing.
        bounds: Where each column's levels begin, and where the last one's end.
        base: A hyperparameter. Times a level's entry in `prior_weights`, it is its prior count.
        prior_totals: The sum of those weights in each column.
    """

    levels: np.ndarray
    bounds: np.ndarray
    base: np.ndarray
    prior_weights: np.ndarray
    prior_totals: np.ndarray
    slots: CategoricalSlots
    terms: np.ndarray  # scratch space


def new_categorical(
    codes: np.ndarray,
    n_levels: np.ndarray,
    concentration: np.ndarray,
    prior_weights: np.ndarray | None = None,
) -> Categorical:
    bounds = np.r_[0, np.cumsum(n_levels)]
    levels = np.nan_to_num(codes + bounds[:-1], nan=-1).astype(np.int32, order="C")
    widths = bounds[-1], len(n_levels), bounds[-1]
    slots = CategoricalSlots(*(np.zeros((0, width)) for width in widths))
    weights = np.ones(bounds[-1]) if prior_weights is None else prior_weights
    totals = np.diff(np.r_[0, np.cumsum(weights)][bounds])
    return Categorical(
        levels, bounds, concentration, weights, totals, slots, np.zeros(len(n_levels))
    )


@implements(interface.clear, Categorical)
def clear(family: Categorical, slot: int, variant: int) -> None:
    family.slots.counts[slot].fill(0)
    family.slots.totals[slot].fill(0)


@implements(interface.tally, Categorical)
def tally(family: Categorical, slot: int, row: int, sign: float) -> None:
    for j in range(len(family.terms)):
        if family.levels[row, j] >= 0:
            family.slots.counts[slot, family.levels[row, j]] += sign
            family.slots.totals[slot, j] += sign


@implements(interface.pool, Categorical)
def pool(family: Categorical, slot: int, source: int) -> None:
    for level in range(family.bounds[-1]):
        family.slots.counts[slot, level] += family.slots.counts[source, level]
    for j in range(len(family.terms)):
        family.slots.totals[slot, j] += family.slots.totals[source, j]


@implements(interface.refresh, Categorical)
def refresh(family: Categorical, slot: int) -> None:
    """The counts are the posterior."""


@inlined_step
def _prior_total(family: Categorical, column: int) -> float:
    return family.base[0].value * family.prior_totals[column]


@inlined_step
def _posterior_count(family: Categorical, slot: int, level: int) -> float:
    return family.slots.counts[slot, level] + family.base[0].value * family.prior_weights[level]


@implements(interface.log_normaliser, Categorical)
def log_normaliser(family: Categorical, slot: int) -> float:
    total = 0.0
    for level in range(family.bounds[-1]):
        total += math.lgamma(_posterior_count(family, slot, level))
    for j in range(len(family.terms)):
        total -= math.lgamma(family.slots.totals[slot, j] + _prior_total(family, j))
    return total


@implements(interface.log_predictive, Categorical)
def log_predictive(family: Categorical, slot: int, row: int, is_member: bool) -> float:
    slots, own = family.slots, 1.0 if is_member else 0.0
    for j in range(len(family.terms)):
        level = family.levels[row, j]
        family.terms[j] = 1
        if level >= 0:
            agreeing = _posterior_count(family, slot, level) - own
            family.terms[j] = agreeing / (slots.totals[slot, j] - own + _prior_total(family, j))
    return log_product(family.terms)


@implements(interface.draw_parameters, Categorical)
def draw_parameters(family: Categorical, slot: int, rng: Generator) -> None:
    drawn = family.slots.log_probabilities[slot]
    for j in range(len(family.terms)):
        total = 0.0
        for level in range(family.bounds[j], family.bounds[j + 1]):
            drawn[level] = draw_gamma(_posterior_count(family, slot, level), 1.0, rng)
            total += drawn[level]
        for level in range(family.bounds[j], family.bounds[j + 1]):
            drawn[level] = math.log(drawn[level] / total)


@implements(interface.update_base, Categorical)
def update_base(family: Categorical, partition: Partition, rng: Generator) -> None:
    n_parameters = family.bounds[-1] - len(family.terms)
    update_hyperparameter(family, family.base[0], n_parameters, partition, rng)
    for slot in occupied(partition):
        interface.draw_parameters(family, slot, rng)


@implements(interface.subtract_misfit, Categorical)
def subtract_misfit(
    family: Categorical, slot: int, start: int, values: np.ndarray, floor: float
) -> bool:
    for row in range(len(values)):
        total = 0.0
        for level in family.levels[start + row]:
            if level >= 0:
                total += family.slots.log_probabilities[slot, level]
        values[row] += total
    return True


@dataclass(frozen=True, eq=False)
class CategoricalComponents(Components):
    """Independent categorical columns.

    Attributes:
        log_probabilities: `(components, levels)`, with the columns' levels end to end.
        bounds: Where each column's levels begin, and where the last one's end.
    """

    stored: ClassVar[Stored] = Stored(
        "categorical",
        {
            "log_probability": ("log_probabilities", "component level"),
            "first_level": ("bounds", "bound"),
        },
    )

    log_probabilities: np.ndarray
    bounds: np.ndarray

    @property
    def is_discrete(self) -> bool:
        return True

    def log_density(self, chosen: np.ndarray, rows: np.ndarray) -> np.ndarray:
        row, column = np.nonzero(~np.isnan(rows))
        indicators = np.zeros((self.bounds[-1], len(rows)))
        indicators[self.bounds[column] + rows[row, column].astype(int), row] = 1
        return self.log_probabilities[chosen] @ indicators

    def parameters(self, chosen: np.ndarray, table: Table) -> dict[str, np.ndarray]:
        names = [
            f"p_{name}={level}"
            for name, levels in zip(table.names, table.levels, strict=True)
            for level in levels or ()
        ]
        return dict(zip(names, np.exp(self.log_probabilities[chosen]).T, strict=True))

    def simulate(
        self, chosen: np.ndarray, given: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        rows = np.empty(given.shape)
        for block in blocks(len(chosen), self.bounds[-1]):
            scores = self.log_probabilities[chosen[block]]
            rows[block] = self.best_guesses(scores + rng.gumbel(size=scores.shape))
        return rows

    def impute(self, chosen: np.ndarray, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return shares.T @ np.exp(self.log_probabilities[chosen])

    def imputed_width(self, n_columns: int) -> int:
        return self.bounds[-1]

    def best_guesses(self, expected: np.ndarray) -> np.ndarray:
        columns = np.split(expected, self.bounds[1:-1], axis=1)
        return np.stack([column.argmax(axis=1) for column in columns], axis=1).astype(float)


@dataclass(frozen=True, eq=False)
class CategoricalBlock(Block):
    name, title, takes_categories = "categorical", "latent classes", True

    n_levels: np.ndarray

    @classmethod
    def read(cls, table: Table, columns: np.ndarray, base: Any) -> Self:
        return cls(columns, table.values, check_levels(table))

    @property
    def n_parameters(self) -> int:
        return int(self.n_levels.sum())

    def points(self, rows: slice) -> np.ndarray:
        """Indicators of each column's first few levels."""
        shown = np.minimum(self.n_levels, 4)
        codes = np.repeat(self.values[rows], shown, axis=1)
        levels = np.concatenate([np.arange(count) for count in shown])
        return np.where(np.isnan(codes), np.nan, np.sqrt(2) * (codes == levels))

    def new_family(self, rows: slice, start: np.ndarray | None) -> Categorical:
        concentration = hyperparameter.log_normal(**CONCENTRATION)
        return new_categorical(self.values[rows], self.n_levels, concentration)

    def drawn(self, family: Categorical) -> tuple[np.ndarray, ...]:
        return (family.slots.log_probabilities,)

    def components(self, *drawn: np.ndarray) -> CategoricalComponents:
        return CategoricalComponents(drawn[0], np.r_[0, np.cumsum(self.n_levels)])

    def describe(self) -> dict[str, str]:
        prior = f"Dirichlet(c, ..., c), with c ~ {hyperparameter.describe(**CONCENTRATION)}"
        return {"a cluster's category probabilities": prior}


def check_levels(table: Table, most: int = MAX_LEVELS) -> np.ndarray:
    """Each column's number of categories, if none has too many."""
    n_levels = np.array([len(levels or ()) for levels in table.levels])
    if n_levels.max() > most:
        raise ValueError(
            f"Column {table.columns[n_levels.argmax()]!r} has {n_levels.max():,} categories, "
            f"and the limit is {most:,}. Group them, or leave it out with treat=."
        )
    return n_levels
