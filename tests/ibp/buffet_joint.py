"""Plain NumPy draws from the joint distribution of a tiny buffet model."""

from typing import NamedTuple

import numpy as np

from bayesforge_lite.ibp.moves import observations, variables
from bayesforge_lite.ibp.sampler import compress
from bayesforge_lite.ibp.state import BINARY, LOADINGS, MOVES, Buffet, Hyper, Prior
from bayesforge_lite.run.acceptance import new_tally

TALLY = new_tally(MOVES)


class World(NamedTuple):
    """`data` is `(N, D)`. `latent` is the scores, or the mean and loadings over the noise's sd."""

    weights: np.ndarray
    latent: np.ndarray
    noise: np.ndarray
    hyper: Hyper
    data: np.ndarray


def light_tailed_prior(sparsity):
    return Prior(sparsity, 6.0, 4.0, 4.0, 3.0, 4.0, 6.0, 2.0, 0.0, 0.7, 1000)


def draw_pattern(alpha, customers, rng):
    """The process as the story tells it, one customer at a time, as `(dishes, customers)`."""
    dishes = []
    for customer in range(customers):
        for takers in dishes:
            takers.append(rng.random() < sum(takers) / (customer + 1))
        dishes += [[False] * customer + [True] for _ in range(rng.poisson(alpha / (customer + 1)))]
    return rng.permutation(np.array(dishes, float).reshape(-1, customers))


def draw_world(prior, shape, rng):
    rows, columns = shape
    alpha = rng.gamma(prior.alpha_shape) / prior.alpha_rate
    scale = rng.gamma(prior.scale_shape) / prior.scale_rate
    noise = scale / rng.gamma(prior.noise_shape, size=columns)
    weights = draw_pattern(alpha, columns if prior.sparsity == LOADINGS else rows, rng)
    if prior.sparsity != BINARY:
        weights *= rng.standard_normal(weights.shape)
    if prior.sparsity == LOADINGS:
        variance, latent = 1.0, None
        weights *= np.sqrt(
            prior.loading_scale / rng.gamma(prior.loading_shape, size=(len(weights), 1))
        )
    else:
        variance = prior.loading_scale / rng.gamma(prior.loading_shape)
        weights = np.vstack([np.ones(rows), weights])
        latent = rng.normal(0, variance**0.5, (len(weights), columns))
        latent[0] *= (prior.mean_variance / variance) ** 0.5
    world = World(weights, latent, noise, Hyper(alpha, variance, scale), np.empty(shape))
    return redraw_data(world, prior, rng)


def redraw_data(world, prior, rng):
    errors = rng.standard_normal(world.data.shape)
    if prior.sparsity == LOADINGS:
        scores = rng.standard_normal((len(world.weights), len(errors)))
        return world._replace(
            latent=scores, data=scores.T @ world.weights + errors * world.noise**0.5
        )
    return world._replace(data=(world.weights.T @ world.latent + errors) * world.noise**0.5)


def as_buffet(world, prior):
    """The world as the moves on the weights see it."""
    rows, columns = world.data.shape
    if prior.sparsity == LOADINGS:
        return Buffet(world.data.T.copy(), world.noise, rows, prior, world.hyper, TALLY)
    return Buffet(world.data / world.noise**0.5, np.ones(rows), columns, prior, world.hyper, TALLY)


def full_sweep(world, prior, is_missing, rng):
    """The world after one sweep, with its missing cells imputed afresh."""
    data, incomplete = world.data.copy(), is_missing.any(axis=1)
    if prior.sparsity == LOADINGS:
        rows = compress(np.where(is_missing, np.nan, data))._replace(filled=data[incomplete])
        state = variables.LoadingsState(
            world.weights, np.zeros(len(world.noise)), world.noise, world.hyper
        )
        state, _ = variables.sweep(rows, state, prior, TALLY, rng)
        data[incomplete] = rows.filled
        return World(state.weights, None, state.noise, state.hyper, data - state.mean)
    rows = observations.FilledRows(data, is_missing, np.zeros(len(world.noise)))
    state, _ = observations.sweep(rows, observations.ScoresState(*world[:4]), prior, TALLY, rng)
    return World(*state, data)


def statistics(world, prior, with_latent=False):
    """Label-free functions of the state, and of how it fits the data."""
    first = int(prior.sparsity != LOADINGS)
    dishes = world.weights[first:]
    takers = np.count_nonzero(dishes, axis=1)
    found = [len(dishes), takers.sum(), np.sum(takers == 1), np.sum(takers == 2)]
    found += [np.square(np.count_nonzero(dishes, axis=0)).sum(), np.count_nonzero(dishes[:, 0])]
    found += [np.log1p(np.square(dishes)).sum(), np.abs(np.tanh(dishes @ dishes.T)).sum()]
    found += [*np.log(world.hyper), np.log(world.noise).mean(), np.log(world.noise[0])]

    buffet = as_buffet(world, prior)
    signal = world.hyper.latent_variance * dishes.T @ dishes + first * prior.mean_variance
    covariance = signal + np.diag(buffet.noise)
    found += [np.sum(buffet.data * np.linalg.solve(covariance, buffet.data))]
    found += [np.linalg.slogdet(covariance).logabsdet]
    if with_latent:
        errors = buffet.data - world.weights.T @ world.latent
        products = world.latent[first:] @ world.latent[first:].T / world.hyper.latent_variance
        found += [np.sum(errors**2 / buffet.noise[:, None]), products.trace()]
        found += [np.abs(products).sum()]
    return np.array(found)
