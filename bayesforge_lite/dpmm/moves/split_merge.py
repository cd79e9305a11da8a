"""Split and merge by sequential allocation (Dahl & Newcomb 2022).

Two clusters are drawn, not two rows, so that small ones get their turn: the same one twice is
split, and two different ones are merged. Most merges are refused from the pooled statistics alone,
without a look at their rows.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.families.interface import (
    Family,
    log_normaliser,
    log_predictive,
    pool,
    refresh,
    tally,
)
from bayesforge_lite.dpmm.moves.seating import reset_slot
from bayesforge_lite.dpmm.partition import (
    MERGE,
    SPLIT,
    Partition,
    draw_variant,
    free_slot,
    occupy,
    vacate,
)
from bayesforge_lite.dpmm.tuning import FEWEST_CHOICES, REFRESH_GROWTH
from bayesforge_lite.numerics.steps import inlined_step, section, step
from bayesforge_lite.numerics.variates import accepts, draw_index
from bayesforge_lite.partitions.priors import log_split_ratio
from bayesforge_lite.run.acceptance import tallied

SCRATCH_SLOTS = 3


@section
def split_or_merge(partition: Partition, family: Family, rng: Generator) -> None:
    n_clusters = partition.status[0].n_clusters
    choices = max(n_clusters, FEWEST_CHOICES)
    first, second = draw_index(choices, rng), draw_index(choices, rng)
    if max(first, second) >= n_clusters:
        return
    if first == second:
        _try_split(partition, family, partition.order[first], rng)
    elif n_clusters > partition.prior.fewest_clusters:
        _try_merge(partition, family, partition.order[first], partition.order[second], rng)


@section
def _try_split(partition: Partition, family: Family, whole: int, rng: Generator) -> None:
    size, n_clusters = partition.slots.sizes[whole], partition.status[0].n_clusters
    if size < 2 or n_clusters >= partition.prior.max_clusters:
        return
    members = partition.members[: _gather(partition, whole, whole)]
    for anchor in range(2):
        _swap(members, anchor, anchor + draw_index(size - anchor, rng))
    left, right = free_slot(partition, 0), free_slot(partition, 1)
    reset_slot(partition, family, left, partition.slots.variants[whole])
    reset_slot(partition, family, right, draw_variant(partition, rng))
    log_proposal = _allocate(partition, family, members, True, -math.inf, rng)
    refresh(family, left)
    refresh(family, right)

    log_ratio = _log_split_odds(partition, family, n_clusters, whole, left, right) - log_proposal
    if tallied(partition.tally, SPLIT, accepts(log_ratio, rng)):
        for row in members:
            partition.labels[max(row, ~row)] = left if row >= 0 else right
        occupy(partition, left)
        occupy(partition, right)
        vacate(partition, whole)


@section
def _try_merge(partition: Partition, family: Family, left: int, right: int, rng: Generator) -> None:
    sizes, variants = partition.slots.sizes, partition.slots.variants
    whole = free_slot(partition, 2)
    reset_slot(partition, family, whole, variants[left])
    sizes[whole] = sizes[left] + sizes[right]
    pool(family, whole, left)
    pool(family, whole, right)
    refresh(family, whole)
    n_merged = partition.status[0].n_clusters - 1
    # The merge is accepted if the split that undoes it has a log probability above this.
    needed = _log_split_odds(partition, family, n_merged, whole, left, right)
    needed -= rng.standard_exponential()
    if not needed < 0:
        tallied(partition.tally, MERGE, False)
        return

    members = partition.members[: _gather(partition, left, right)]
    for anchor, slot in enumerate((left, right)):
        position = anchor + draw_index(len(members) - anchor, rng)
        while partition.labels[members[position]] != slot:
            position = anchor + draw_index(len(members) - anchor, rng)
        _swap(members, anchor, position)
        reset_slot(partition, family, free_slot(partition, anchor), variants[slot])
    log_proposal = _allocate(partition, family, members, False, needed, rng)
    if tallied(partition.tally, MERGE, log_proposal > needed):
        for row in members:
            partition.labels[max(row, ~row)] = whole
        occupy(partition, whole)
        vacate(partition, left)
        vacate(partition, right)


@step
def _allocate(
    partition: Partition,
    family: Family,
    members: np.ndarray,
    is_free: bool,
    floor: float,
    rng: Generator,
) -> float:
    """Deal `members`, two anchors first, to the first two free slots; return the log probability.

    Unless `is_free`, rows follow their present labels. Those dealt to the second slot are marked
    by flipping their bits. The dealing stops once its log probability falls below `floor`.
    """
    sizes, labels = partition.slots.sizes, partition.labels
    parts = free_slot(partition, 0), free_slot(partition, 1)
    left_label = labels[members[0]]
    log_probability, due_left, due_right = 0.0, 0.0, 0.0
    for position in range(len(members)):
        goes_right = position == 1
        if position > 1:
            _swap(members, position, position + draw_index(len(members) - position, rng))
            log_odds = 0.0
            for side in range(2):
                seating = partition.log_join_weights[sizes[parts[side]]]
                fit = log_predictive(family, parts[side], np.int64(members[position]), False)
                log_odds = seating + fit - log_odds
            odds_against = math.exp(-abs(log_odds))
            if is_free:
                goes_right = (rng.random() * (1 + odds_against) < 1) == (log_odds > 0)
            else:
                goes_right = labels[members[position]] != left_label
            log_probability -= math.log(1 + odds_against)
            if goes_right != (log_odds > 0):
                log_probability -= abs(log_odds)
            if log_probability < floor:
                break
        part = parts[1] if goes_right else parts[0]
        sizes[part] += 1
        tally(family, part, np.int64(members[position]), 1.0)
        if goes_right:
            members[position] = ~members[position]
        if sizes[part] >= (due_right if goes_right else due_left):
            refresh(family, part)
            due = REFRESH_GROWTH * sizes[part]
            due_left, due_right = (due_left, due) if goes_right else (due, due_right)
    return log_probability


@step
def _log_split_odds(
    partition: Partition, family: Family, n_merged: int, whole: int, left: int, right: int
) -> float:
    """The log acceptance ratio of a split, but for the probability of its allocation."""
    sizes, alpha = partition.slots.sizes, partition.status[0].alpha
    n_rows = len(partition.labels)
    prior = log_split_ratio(partition.prior, alpha, n_rows, n_merged, sizes[left], sizes[right])
    # The left part keeps the whole's variant, so their empty slots cancel.
    likelihood = log_normaliser(family, left) - log_normaliser(family, whole)
    likelihood += log_normaliser(family, right)
    likelihood -= log_normaliser(family, partition.slots.variants[right])
    pairs = (max(n_merged, FEWEST_CHOICES) / max(n_merged + 1, FEWEST_CHOICES)) ** 2
    anchors = sizes[whole] * (sizes[whole] - 1.0) / (sizes[left] * sizes[right])
    return prior + likelihood + math.log(pairs * anchors)


@step
def _gather(partition: Partition, first: int, second: int) -> int:
    """List the rows of two clusters in `partition.members`, and return how many they are."""
    count = 0
    for row in range(len(partition.labels)):
        if partition.labels[row] == first or partition.labels[row] == second:
            partition.members[count] = row
            count += 1
    return count


@inlined_step
def _swap(members: np.ndarray, first: int, second: int) -> None:
    members[first], members[second] = members[second], members[first]
