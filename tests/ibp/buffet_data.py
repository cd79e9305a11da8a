"""Simulated data with known factors."""

import numpy as np


def correlated_groups(rng, rows=300, groups=3, size=4, correlation=0.0, loading=0.75):
    """`groups` sets of `size` unit-variance variables, each set marking one factor."""
    general = np.sqrt(correlation) * rng.standard_normal((rows, 1))
    scores = general + np.sqrt(1 - correlation) * rng.standard_normal((rows, groups))
    noise = np.sqrt(1 - loading**2) * rng.standard_normal((rows, groups * size))
    return loading * np.repeat(scores, size, axis=1) + noise


def ecoli(connectivity, rng, rows=100):
    """Normal loadings on the network's links, and noise with a tenth of the signal's variance."""
    links = connectivity.select_dtypes("number").to_numpy() != 0
    loadings = links * rng.standard_normal(links.shape)
    signal = rng.standard_normal((rows, links.shape[1])) @ loadings.T
    return signal + np.sqrt(np.square(loadings).sum(axis=1).mean() / 10) * rng.normal(
        size=signal.shape
    )


def four_shapes():
    """A cross, a ring, a triangle and a T, one in each corner of a 6 x 6 image: `(4, 36)`."""
    shapes = np.zeros((4, 6, 6))
    shapes[0, 1, :3] = shapes[0, :3, 1] = 1
    shapes[1, :3, 3:] = 1
    shapes[1, 1, 4] = 0
    shapes[2, 3:, :3] = np.tri(3)
    shapes[3, 3, 3:] = shapes[3, 3:, 4] = 1
    return shapes.reshape(4, 36)


def images(rng, shapes, rows=100, share=0.5, noise=0.5):
    """Noisy sums of shapes, and which shapes each holds."""
    held = rng.random((rows, len(shapes))) < share
    return held @ shapes + noise * rng.standard_normal((rows, shapes.shape[1])), held


def sparse_scores(rng, rows=150, columns=15, factors=3, share=0.35, noise=0.3):
    """Rows, with their true scores and `(factors, columns)` loadings."""
    scores = (rng.random((rows, factors)) < share) * rng.standard_normal((rows, factors))
    loadings = rng.standard_normal((factors, columns))
    return scores @ loadings + noise * rng.standard_normal((rows, columns)), scores, loadings


def with_holes(values, share, rng):
    return np.where(rng.random(values.shape) < share, np.nan, values)


def main_factors(fit):
    """The factor on which each variable loads most."""
    return fit.standardised_loadings.abs().to_numpy().argmax(axis=1)


def shows_groups(fit, groups, size):
    """Whether the first variables fall, `size` at a time, on factors of their own."""
    main = main_factors(fit)[: groups * size].reshape(groups, size)
    return bool(np.all(main == main[:, :1])) and len(set(main[:, 0])) == groups
