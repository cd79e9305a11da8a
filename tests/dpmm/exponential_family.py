"""An example of a new family: one column of waiting times, whose rate has a Gamma(1, 1) prior."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesforge_lite.dpmm.families import interface
from bayesforge_lite.dpmm.families.block import Block
from bayesforge_lite.dpmm.families.interface import implements
from bayesforge_lite.dpmm.partition import occupied
from bayesforge_lite.numerics.variates import draw_gamma
from bayesforge_lite.results.components import Components, Stored


class ExponentialSlots(NamedTuple):
    counts: np.ndarray
    totals: np.ndarray
    rates: np.ndarray


class Exponential(NamedTuple):
    waits: np.ndarray
    base: np.ndarray  # nothing of the prior is learned
    slots: ExponentialSlots


@implements(interface.clear, Exponential)
def clear(family, slot, variant):
    family.slots.counts[slot] = family.slots.totals[slot] = 0


@implements(interface.tally, Exponential)
def tally(family, slot, row, sign):
    family.slots.counts[slot] += sign
    family.slots.totals[slot] += sign * family.waits[row]


@implements(interface.pool, Exponential)
def pool(family, slot, source):
    family.slots.counts[slot] += family.slots.counts[source]
    family.slots.totals[slot] += family.slots.totals[source]


@implements(interface.refresh, Exponential)
def refresh(family, slot):
    """The statistics are the posterior."""


@implements(interface.log_normaliser, Exponential)
def log_normaliser(family, slot):
    shape = 1 + family.slots.counts[slot]
    return math.lgamma(shape) - shape * math.log(1 + family.slots.totals[slot])


@implements(interface.log_predictive, Exponential)
def log_predictive(family, slot, row, is_member):
    shape = 1 + family.slots.counts[slot] - is_member
    rate = 1 + family.slots.totals[slot] - is_member * family.waits[row]
    return math.log(shape / rate) - (shape + 1) * math.log1p(family.waits[row] / rate)


@implements(interface.draw_parameters, Exponential)
def draw_parameters(family, slot, rng):
    slots = family.slots
    slots.rates[slot] = draw_gamma(1 + slots.counts[slot], 1 + slots.totals[slot], rng)


@implements(interface.update_base, Exponential)
def update_base(family, partition, rng):
    for slot in occupied(partition):
        interface.draw_parameters(family, slot, rng)


@implements(interface.log_peaks, Exponential)
def log_peaks(family, slot):
    slots = family.slots
    return math.log(slots.rates[slot]), math.log(
        (1 + slots.counts[slot]) / (1 + slots.totals[slot])
    )


@implements(interface.subtract_misfit, Exponential)
def subtract_misfit(family, slot, start, values, floor):
    for row in range(len(values)):
        values[row] -= family.slots.rates[slot] * family.waits[start + row]
    return True


@dataclass(frozen=True, eq=False)
class ExponentialComponents(Components):
    stored = Stored("exponential", {"rate": ("rates", "component")})

    rates: np.ndarray

    def log_density(self, chosen, rows):
        return np.log(self.rates[chosen, None]) - self.rates[chosen, None] * rows.T

    def parameters(self, chosen, table):
        return {"rate": self.rates[chosen]}

    def simulate(self, chosen, given, rng):
        return rng.exponential(1 / self.rates[chosen, None])


class ExponentialBlock(Block):
    name, title, n_parameters = "exponential", "waiting times", 1

    @classmethod
    def read(cls, table, columns, base):
        return cls(columns, table.values)

    def points(self, rows):
        return np.log(self.values[rows])

    def new_family(self, rows, start):
        slots = ExponentialSlots(*np.zeros((3, 0)))
        return Exponential(self.values[rows, 0].copy(), np.zeros(0), slots)

    def drawn(self, family):
        return (family.slots.rates,)

    def components(self, rates):
        return ExponentialComponents(rates)

    def describe(self):
        return {"a cluster's rate": "Gamma(1, 1)"}
