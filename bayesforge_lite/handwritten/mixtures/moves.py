"""Metropolis-Hastings moves that swap, split and merge components, on the model's own density.

The swap is that of Papaspiliopoulos & Roberts (2008), with the weights. The split and the merge
follow Richardson & Green (1997), but K stays fixed: a split takes a spare component, and a merge
leaves one, which it draws near the prior. Sticks make the order matter, so the component that
was filled or emptied also moves to a place that suits its new weight.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.stats import norm

from bayesforge_lite.handwritten.mixtures.occupancy import Occupancy
from bayesforge_lite.handwritten.mixtures.slots import ComponentSlots
from bayesforge_lite.handwritten.nuts.kernel import Point
from bayesforge_lite.handwritten.tuning import MOVES_A_DRAW, SPLIT_FREEDOM

NAMES = ("swap", "split", "merge")
SWAP, SPLIT, MERGE = range(3)


class Chance(NamedTuple):
    """The random numbers of a move: its kind, four uniform ones, and one for each parameter.

    Those are normal for a merge, and multivariate t for a split.
    """

    kind: Any
    for_pair: Any
    for_place: Any
    for_share: Any
    for_acceptance: Any
    offsets: Any


class _Components(NamedTuple):
    parameters: Array
    log_weights: Array


def chances(slots: ComponentSlots, rng: np.random.Generator, count: int) -> np.ndarray:
    """For each of `count` draws and each move after it, a `Chance` end to end."""
    from scipy.special import gammaincinv, ndtri

    uniforms = np.maximum(rng.random((count, MOVES_A_DRAW, 6 + slots.shape[1])), 2.0**-53)
    # Under a Dirichlet the order of the components is of no account.
    kinds = (SWAP, SPLIT, MERGE) if slots.has_sticks else (SPLIT, MERGE)
    kind = np.take(kinds, (len(kinds) * uniforms[..., :1]).astype(int))
    narrowing = np.sqrt(gammaincinv(SPLIT_FREEDOM / 2, uniforms[..., 5:6]) * 2 / SPLIT_FREEDOM)
    offsets = ndtri(uniforms[..., 6:]) / np.where(kind == SPLIT, narrowing, 1)
    return np.concatenate([kind, uniforms[..., 1:5], offsets], axis=-1)


def sweep(
    slope: Callable[[Array], tuple[Array, Array]],
    slots: ComponentSlots,
    known: Occupancy,
    point: Point,
    order: Array,
    numbers: Array,
    count: Any,
) -> tuple[Point, Array, Array]:
    """Try `count` moves. Returns also the new order, and each kind's tries and acceptances.

    Args:
        order: The row of `known.information` that each component has.
        numbers: One draw's part of `chances`.
    """

    def move(number: Array, state: tuple) -> tuple:
        point, order, tally = state
        row = numbers[number]
        chance = Chance(row[0], row[1], row[2], row[3], row[4], row[5:])
        own = known._replace(information=known.information[order])
        position, sources, log_ratio = _propose(slots, own, point.position, chance)
        proposed = Point(position, *slope(position))
        log_ratio += proposed.log_density - point.log_density
        is_accepted = jnp.log(chance.for_acceptance) < log_ratio
        is_accepted &= jnp.isfinite(proposed.gradient.sum() + proposed.log_density)
        kept = jax.tree.map(
            lambda new, old: jnp.where(is_accepted, new, old),
            (proposed, order[sources]),
            (point, order),
        )
        is_kind = chance.kind == np.arange(len(NAMES))[:, None]
        return *kept, tally + (is_kind & (is_accepted | np.array([True, False])))

    return lax.fori_loop(0, count, move, (point, order, jnp.zeros((len(NAMES), 2), jnp.int32)))


def _propose(
    slots: ComponentSlots, known: Occupancy, position: Array, chance: Chance
) -> tuple[Array, Array, Array]:
    """A position, where each component's tuning comes from, and the ratio but for the density."""
    size = slots.shape[0]
    old = _Components(slots.parameters(position), slots.log_weights(position))
    forward = _pair_chances(chance.kind, old, known)
    first, second = jnp.divmod(_choose(forward.ravel(), chance.for_pair), size)
    is_swap, numbers = chance.kind == SWAP, jnp.arange(size)
    pair, log_ratio = _split_or_merge(old, first, second, known, chance)
    places = jnp.where(numbers == first, size, jnp.where(numbers == second, size + 1, numbers))
    places = jnp.where(is_swap, numbers, places)
    new = _Components(*(jnp.concatenate(each)[places] for each in zip(old, pair, strict=True)))

    sources, place = numbers, second
    if slots.has_sticks:
        orders = _insertions(size, second)
        there, back = (_order_chances(each.log_weights, orders) for each in (new, old))
        place = _choose(there, chance.for_place)
        log_ratio += _log_share(back, second) - _log_share(there, place)
        swapped = jnp.where(numbers == first, second, jnp.where(numbers == second, first, numbers))
        sources = jnp.where(is_swap, swapped, orders[place])
    new = _Components(*(each[sources] for each in new))
    known = known._replace(information=known.information[sources])
    backward = _pair_chances(SPLIT + MERGE - chance.kind, new, known)
    returning = jnp.argmax(sources == first), place
    log_ratio += _log_share(backward, returning) - _log_share(forward, (first, second))

    fractions = slots.fractions_for(new.log_weights).astype(position.dtype)
    # The moves are written for the weights themselves, and the density for their coordinates.
    log_jacobian = _log_volume(slots, slots.fractions(position), old.log_weights)
    log_jacobian -= _log_volume(slots, fractions, new.log_weights)
    return (
        slots.with_values(position, new.parameters, fractions),
        sources,
        jnp.where(is_swap, 0, log_ratio) + log_jacobian,
    )


def _pair_chances(kind: Array, at: _Components, known: Occupancy) -> Array:
    """`(K, K)` relative chances of each ordered pair.

    A swap prefers neighbours. A split takes a heavy component and one of about one row. A merge
    takes a component and a lighter one that is near it.
    """
    counts = known.rows * jnp.exp(at.log_weights)
    apart = np.abs(np.subtract.outer(*[np.arange(len(counts))] * 2))
    gaps = at.parameters - at.parameters[:, None]
    nearness = (1 + (gaps**2 * known.information[:, None]).mean(axis=2)) ** -3
    of_merge = nearness * counts / (1 + counts) * (counts < counts[:, None])
    of_split = counts[:, None] * counts / (1 + counts) ** 3
    of_swap = (1 / np.maximum(apart, 1)).astype(counts.dtype)
    return jnp.asarray(apart > 0) * jnp.where(
        kind == SWAP, of_swap, jnp.where(kind == SPLIT, of_split, of_merge)
    )


def _insertions(size: int, moved: Array) -> Array:
    """`(K, K)`: for each place, the order of the components once `moved` is put there."""
    place, number = np.arange(size)[:, None], np.arange(size)
    others = number - (number > place)
    return jnp.where(number == place, moved, others + (others >= moved))


def _order_chances(log_weights: Array, orders: Array) -> Array:
    """Relative to each other, under uniform sticks: light components come late."""
    weights, size = jnp.exp(log_weights)[orders], len(orders)
    left = weights @ np.tri(size, size - 1, dtype=weights.dtype)
    logs = -jnp.log(left + jnp.finfo(left.dtype).tiny).sum(axis=1)
    return jnp.exp(logs - logs.max())


def _choose(chances: Array, uniform: Array) -> Array:
    cumulative = jnp.cumsum(chances)
    return (cumulative[:-1] < uniform * cumulative[-1]).sum()


def _log_share(chances: Array, chosen: Any) -> Array:
    return jnp.log(chances[chosen] / chances.sum())


def _split_or_merge(
    old: _Components, first: Array, second: Array, known: Occupancy, chance: Chance
) -> tuple[_Components, Array]:
    """The pair's new values, and the log density of the way back over that of the way there.

    The pair keeps its total weight. A split parts the first about its own parameters, and gives the
    second under half. That is a shear, whose Jacobian is 1.
    """
    is_split, one, other = chance.kind == SPLIT, old.parameters[first], old.parameters[second]
    log_total = jnp.logaddexp(old.log_weights[first], old.log_weights[second])
    old_share, count = jnp.exp(old.log_weights[second] - log_total), known.rows * jnp.exp(log_total)
    scale = 1 / jnp.sqrt(known.information[first] + known.precision / (1 + count))

    gap = jnp.where(is_split, scale * chance.offsets, other - one)
    spare = jnp.where(is_split, other, known.centre + known.spread * chance.offsets)
    spare_share = jnp.where(
        is_split, old_share, -jnp.expm1(jnp.log(chance.for_share) / (1 + count))
    )
    share = jnp.where(is_split, chance.for_share / 2, spare_share)
    parted = jnp.stack([one - share * gap, one + (1 - share) * gap])
    parameters = jnp.where(is_split, parted, jnp.stack([one + old_share * gap, spare]))
    log_weights = log_total + jnp.stack([jnp.log1p(-share), jnp.log(share)])

    log_merge = norm.logpdf(spare, known.centre, known.spread).sum()
    log_merge += _log_spare_share(spare_share, count)
    log_split = _log_gap(gap, scale) + math.log(2)
    return _Components(parameters, log_weights), jnp.where(is_split, 1, -1) * (
        log_merge - log_split
    )


def _log_spare_share(share: Array, count: Array) -> Array:
    """Beta(1, 1 + count): about one of the pair's rows."""
    return jnp.log1p(count) + count * jnp.log1p(-share)


def _log_gap(gap: Array, scale: Array) -> Array:
    """A multivariate t, whose tails let a merge undo a wide split."""
    power = (SPLIT_FREEDOM + len(gap)) / 2
    constant = math.lgamma(power) - math.lgamma(SPLIT_FREEDOM / 2)
    constant -= len(gap) / 2 * math.log(SPLIT_FREEDOM * math.pi)
    distance = jnp.square(gap / scale).sum()
    return constant - jnp.log(scale).sum() - power * jnp.log1p(distance / SPLIT_FREEDOM)


def _log_volume(slots: ComponentSlots, fractions: Array, log_weights: Array) -> Array:
    """The log determinant of the weights' derivatives by their coordinates."""
    return log_weights.sum() + slots.log_stretches(fractions).sum()
