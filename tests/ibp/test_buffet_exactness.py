"""Each move, and each whole sampler, leaves the joint distribution of state and data as it is."""

import numpy as np
import pytest

from bayesforge_lite.ibp.latent import draw_latent, whiten
from bayesforge_lite.ibp.moves.customers import update_customers
from bayesforge_lite.ibp.moves.dishes import update_dishes
from bayesforge_lite.ibp.moves.pairs import mix_pairs, rescale_dishes
from bayesforge_lite.ibp.moves.patterns import redraw_patterns
from bayesforge_lite.ibp.moves.variables import slide_doublets
from bayesforge_lite.ibp.priors import SPARSITIES
from bayesforge_lite.ibp.state import BINARY, LOADINGS, SCORES
from tests.ibp import buffet_joint as joint
from tests.monte_carlo import Z_LIMIT, z_between

SHAPE = (5, 4)


def customers(world, buffet, rng):
    return world._replace(weights=update_customers(buffet, world.weights, rng))


def dishes(world, buffet, rng):
    totals = np.square(world.data).sum(axis=0)
    weights = update_dishes(buffet._replace(data=world.data), world.weights, totals, rng)
    # The move integrates the noise out, so that has to be drawn again.
    signal = weights[1:].T @ weights[1:] * world.hyper.latent_variance + buffet.prior.mean_variance
    distances = np.vecdot(world.data.T, np.linalg.solve(signal + np.eye(len(signal)), world.data).T)
    gammas = rng.gamma(buffet.prior.noise_shape + len(signal) / 2, size=len(distances))
    return world._replace(weights=weights, noise=(world.hyper.noise_scale + distances / 2) / gammas)


def doublets(world, buffet, rng):
    slide_doublets(buffet, world.weights, rng)
    return world


def pairs(world, buffet, rng):
    mix_pairs(buffet, world.weights, world.latent, rng)
    return world


def scales(world, buffet, rng):
    rescale_dishes(buffet, world.weights, world.latent, rng)
    return world


def patterns(world, buffet, rng):
    for _ in range(4):
        redraw_patterns(buffet, world.weights, world.latent, rng)
    return world


def wrong_data(buffet):
    return buffet._replace(data=1.2 * buffet.data)


def wrong_alpha(buffet):
    return buffet._replace(hyper=buffet.hyper._replace(alpha=1.3 * buffet.hyper.alpha))


def wrong_length(buffet):
    return buffet._replace(full_length=buffet.full_length + 1)


def wrong_noise(buffet):
    return buffet._replace(noise=1.5 * buffet.noise)


def wrong_slab(buffet):
    return buffet._replace(prior=buffet.prior._replace(loading_scale=1.0))


MOVES = [
    (LOADINGS, customers, wrong_length),
    (LOADINGS, doublets, wrong_slab),
    (LOADINGS, pairs, wrong_noise),
    (LOADINGS, scales, wrong_length),
    (SCORES, customers, wrong_alpha),
    (SCORES, dishes, wrong_alpha),
    (SCORES, pairs, wrong_noise),
    (SCORES, scales, wrong_length),
    (BINARY, customers, wrong_alpha),
    (BINARY, dishes, wrong_alpha),
    (BINARY, patterns, wrong_data),
]


def drift(sparsity, move, worlds, planted=lambda buffet: buffet):
    """The largest z-score of a change that the move makes, over independent exact draws."""
    rng, prior = np.random.default_rng(0), joint.light_tailed_prior(sparsity)
    with_latent, changes = move in (pairs, scales, patterns), []
    for _ in range(worlds):
        world = joint.draw_world(prior, SHAPE, rng)
        before, buffet = joint.statistics(world, prior, with_latent), joint.as_buffet(world, prior)
        buffet = planted(buffet)
        for _ in range(8):
            world = move(world, buffet, rng)
        changes.append(joint.statistics(world, prior, with_latent) - before)
    errors = np.std(changes, axis=0) / np.sqrt(worlds)
    assert errors.max() > 1e-6, "the move never changed anything"
    return np.max(np.abs(np.mean(changes, axis=0)) / np.maximum(errors, 1e-9))


@pytest.mark.slow
@pytest.mark.parametrize(("sparsity", "move", "planted"), MOVES)
def test_a_move_is_exact_and_a_planted_error_is_caught(sparsity, move, planted):
    assert drift(sparsity, move, 6000) < Z_LIMIT
    assert drift(sparsity, move, 2500, planted) > Z_LIMIT


def geweke(sparsity, is_missing, sweeps, **planted):
    """The largest z-score between exact draws, and sweeps that alternate with new data."""
    rng, prior = np.random.default_rng(1), joint.light_tailed_prior(sparsity)
    with_latent, exact, chain = sparsity != LOADINGS, [], []
    for _ in range(sweeps // 2):
        world = joint.draw_world(prior, is_missing.shape, rng)
        exact.append(joint.statistics(world, prior, with_latent))
    for _ in range(sweeps):
        world = joint.full_sweep(world, prior._replace(**planted), is_missing, rng)
        chain.append(joint.statistics(world, prior, with_latent))
        world = joint.redraw_data(world, prior, rng)
    return np.abs(z_between(exact, chain)).max()


def missing_cells(shape, incomplete_rows):
    is_missing = np.zeros(shape, bool)
    for row in range(incomplete_rows):
        is_missing[row, [row % shape[1], row**2 % shape[1]]] = True
    return is_missing


@pytest.mark.parametrize("sparsity", SPARSITIES)
def test_geweke_passes_and_fails_on_a_planted_error(sparsity):
    is_missing = missing_cells(SHAPE, 3)
    assert geweke(SPARSITIES[sparsity], is_missing, 2000) < Z_LIMIT
    assert geweke(SPARSITIES[sparsity], is_missing, 1000, alpha_rate=2.0) > Z_LIMIT


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sparsity", "shape", "incomplete_rows"),
    [
        ("loadings", (9, 3), 1),  # complete rows are compressed
        ("loadings", (8, 3), 8),  # none is complete, and all are compressed at each sweep
        ("loadings", (3, 6), 0),
        ("scores", (6, 3), 3),
        ("binary", (6, 3), 3),
    ],
)
def test_geweke_at_length(sparsity, shape, incomplete_rows):
    is_missing = missing_cells(shape, incomplete_rows)
    assert geweke(SPARSITIES[sparsity], is_missing, 25_000) < Z_LIMIT
    assert geweke(SPARSITIES[sparsity], is_missing, 6000, noise_shape=4.6) > Z_LIMIT


@pytest.mark.parametrize("full_length", [2, 3, 9])
def test_bartletts_triangle_stands_in_for_the_unseen_columns(full_length):
    rng, prior = np.random.default_rng(5), joint.light_tailed_prior(LOADINGS)
    weights = rng.standard_normal((3, 4))
    buffet = joint.as_buffet(joint.draw_world(prior, (2, 4), rng), prior)
    covariance = np.linalg.inv(np.eye(3) + weights / buffet.noise @ weights.T)
    mean = covariance @ (weights / buffet.noise) @ buffet.data
    posterior = whiten(buffet, weights)
    draws = [draw_latent(posterior, full_length, rng) for _ in range(3000)]
    errors = np.array([draw @ draw.T for draw in draws]) - mean @ mean.T - full_length * covariance
    assert np.abs(errors.mean(axis=0) / errors.std(axis=0)).max() * np.sqrt(3000) < Z_LIMIT
