"""The moves of a truncated mixture keep the posterior, and do not with a planted error.

Parameters come from the prior and rows from them, so each pair is an exact draw of its own
posterior. After any number of right moves the parameters still follow the prior (Geweke 2004).
"""

import itertools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm
from numpyro.distributions.transforms import StickBreakingTransform
from scipy import special, stats

from bayesforge_lite.handwritten.mixtures import moves, occupancy, step
from bayesforge_lite.handwritten.mixtures.occupancy import Occupancy
from bayesforge_lite.handwritten.mixtures.slots import ComponentSlots
from bayesforge_lite.handwritten.nuts import kernel
from bayesforge_lite.handwritten.nuts.kernel import Point
from bayesforge_lite.run.diagnostics import mcse_mean
from tests.monte_carlo import Z_LIMIT

ALPHA, ROWS, SPREADS = 0.8, 5, np.array([1.5, 0.4])  # of a component's mean, and of its log sd
# Roughly right, as a warm-up leaves them, and different for each component.
KNOWN = Occupancy(
    rows=float(ROWS),
    centre=np.array([0.2, 0]),
    spread=np.array([1.3, 0.5]),
    precision=SPREADS**-2,
    break_precision=np.ones(2),
    information=np.array([[1, 2], [0.4, 1], [2.5, 3]]),
)


def slots_of(has_sticks):
    return ComponentSlots(((0, 1), (2, 3), (4, 5)), (6, 7), has_sticks)


def weights_and_prior(free, has_sticks):
    if has_sticks:
        hazards = jnp.exp(free)
        left = jnp.exp(-jnp.cumsum(jnp.r_[0, hazards]))
        return left * jnp.r_[-jnp.expm1(-hazards), 1], (free - ALPHA * hazards).sum()
    weights = StickBreakingTransform()(free)
    return weights, ALPHA * jnp.log(weights).sum()


def log_density(position, y, has_sticks):
    parts = position[:6].reshape(3, 2)
    weights, prior = weights_and_prior(position[6:], has_sticks)
    rows = weights @ norm.pdf(y, parts[:, :1], jnp.exp(parts[:, 1:]))
    return prior + norm.logpdf(parts, 0, SPREADS).sum() + jnp.log(rows).sum()


def joint_draws(rng, count, has_sticks):
    parts = rng.normal(0, SPREADS, (count, 3, 2))
    if has_sticks:
        free = np.log(rng.exponential(1 / ALPHA, (count, 2)))
    else:
        free = StickBreakingTransform().inv(rng.dirichlet(np.full(3, ALPHA), count))
    weights = jax.vmap(lambda each: weights_and_prior(each, has_sticks)[0])(free)
    labels = (np.cumsum(weights, axis=1)[:, None, :2] < rng.random((count, ROWS, 1))).sum(axis=2)
    own = np.take_along_axis(parts, labels[..., None], axis=1)
    return np.c_[parts.reshape(count, 6), free], rng.normal(own[..., 0], np.exp(own[..., 1]))


def largest_drift(advance, has_sticks, numbers_for, count):
    """In standard errors, of the statistics' means over `count` independent chains."""
    rng, slots = np.random.default_rng(0), slots_of(has_sticks)

    def statistics(point):
        parts, logs = slots.parameters(point.position), slots.log_weights(point.position)
        weights, gaps = jnp.exp(logs), jnp.abs(parts[:, 0] - parts[:, :1])
        shape = [weights @ weights, weights @ gaps @ weights, logs.min(), point.log_density]
        return jnp.r_[parts.mean(axis=0), (parts**2).mean(axis=0), weights, jnp.array(shape)]

    def drift(position, y, order, numbers):
        slope = jax.value_and_grad(partial(log_density, y=y, has_sticks=has_sticks))
        start = Point(position, *slope(position))
        return statistics(advance(slope, slots, start, order, numbers)) - statistics(start)

    orders = rng.random((count, 3)).argsort(axis=1)
    arguments = *joint_draws(rng, count, has_sticks), orders, numbers_for(slots, rng, count)
    drifts = np.asarray(jax.jit(jax.vmap(drift))(*arguments))
    assert np.mean(np.abs(drifts[:, -1]) > 1e-9) > 0.3  # the chains do move
    return np.abs(drifts.mean(axis=0) / (drifts.std(axis=0) / np.sqrt(count) + 1e-12)).max()


def drift_of_moves(is_swap, has_sticks):
    def numbers_for(slots, rng, count):
        drawn = np.concatenate(moves.chances(slots, rng, 10 * count))
        return drawn[(drawn[:, 0] == moves.SWAP) == is_swap][: 12 * count].reshape(count, 12, -1)

    def advance(slope, slots, start, order, numbers):
        return moves.sweep(
            slope, slots, jax.tree.map(jnp.asarray, KNOWN), start, order, numbers, 12
        )[0]

    return largest_drift(advance, has_sticks, numbers_for, 20_000)


def drift_of_whole_steps():
    def numbers_for(slots, rng, count):
        seeds = rng.integers(2**31, size=count)
        return step.noise(slots, rng.spawn(2), count), rng.standard_normal((count, 8)), seeds

    def advance(slope, slots, start, order, numbers):
        noise, momentum, seed = numbers
        options = {"step_size": 0.5, "depths": (3, 3), "tolerance": None}
        nuts = partial(kernel.transition, key=jax.random.key(seed), **options)
        moving = step.Moving(True, jax.tree.map(jnp.asarray, KNOWN), order)
        arguments = nuts, slope, start, momentum, jnp.ones(8)
        return step.step(*arguments, slots=slots, moving=moving, numbers=noise)[0]

    return largest_drift(advance, True, numbers_for, 60_000)


@pytest.mark.usefixtures("m")
@pytest.mark.parametrize(
    ("is_swap", "has_sticks"),
    [(False, True), *(pytest.param(each, each, marks=pytest.mark.slow) for each in (True, False))],
)
def test_each_move_keeps_the_posterior(is_swap, has_sticks):
    assert drift_of_moves(is_swap, has_sticks) < Z_LIMIT


@pytest.mark.slow
@pytest.mark.usefixtures("m")
@pytest.mark.parametrize(
    ("is_swap", "name", "slip"),
    [
        (True, "_log_volume", lambda slots, fractions, log_weights: log_weights.sum()),
        (False, "_log_share", lambda chances, chosen: jnp.log(chances[chosen])),
        (False, "_log_spare_share", lambda share, count: count * jnp.log1p(-share)),
    ],
)
def test_a_term_left_out_of_a_ratio_is_caught(monkeypatch, is_swap, name, slip):
    monkeypatch.setattr(moves, name, slip)
    assert drift_of_moves(is_swap, has_sticks=True) > Z_LIMIT


@pytest.mark.slow
@pytest.mark.usefixtures("m")
def test_a_mass_matrix_that_follows_the_counts_needs_its_tether(monkeypatch):
    assert drift_of_whole_steps() < Z_LIMIT
    right = occupancy.noisy_copy
    untethered = lambda *given: (right(*given)[0], lambda at: (0.0, 0 * at))  # noqa: E731
    monkeypatch.setattr(occupancy, "noisy_copy", untethered)
    assert drift_of_whole_steps() > Z_LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("has_sticks", [True, False])
def test_the_whole_sampler_gives_the_enumerated_posterior(m, has_sticks):
    y, size = np.array([-2.5, -2.0, -0.3, 1.9, 2.4, 3.1]), 4

    def model(y):
        if has_sticks:
            weights = m.models.dpmm.mix_weights(m.dist.beta(1, 0.5, shape=size - 1, name="beta"))
        else:
            weights = m.dist.dirichlet(np.full(size, 0.3))
        parts = m.dist.normal(m.dist.normal(0, 3, shape=size, name="mu"), 1, create_obj=True)
        m.dist.mixture_same_family(m.dist.categorical(weights, create_obj=True), parts, obs=y)

    fit = m.fit(model, {"y": y}, progress_bar=False, num_samples=10_000)
    assert fit.acceptance[["split", "merge"]].min(axis=None) > 0.02

    labels = np.array(list(itertools.product(range(size), repeat=len(y))))
    counts = (labels[..., None] == np.arange(size)).sum(axis=1)
    later = len(y) - np.cumsum(counts, axis=1)
    of_sticks = special.betaln(1 + counts, 0.5 + later)[:, :-1]
    logs = (of_sticks if has_sticks else special.gammaln(0.3 + counts)).sum(axis=1)
    for number, each in enumerate(labels):
        covariance = np.eye(len(y)) + 9 * (each == each[:, None])
        logs[number] += stats.multivariate_normal.logpdf(y, cov=covariance)

    def statistics(of):
        used = (of[..., None] == np.arange(size)).any(axis=-2).sum(axis=-1, keepdims=True)
        first = (of[..., :1] == 0) & has_sticks
        return np.concatenate([used, first, of[..., 1:] == of[..., :-1]], axis=-1).astype(float)

    drawn, exact = statistics(fit.partitions), special.softmax(logs) @ statistics(labels)
    assert np.all(
        np.abs(drawn.mean(axis=(0, 1)) - exact) <= Z_LIMIT * np.nan_to_num(mcse_mean(drawn))
    )
