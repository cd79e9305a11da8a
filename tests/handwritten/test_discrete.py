"""Draws of the discrete unknowns that were summed out, against their exact posterior."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pytest
from numpyro.contrib.control_flow import scan
from scipy import stats

from tests.monte_carlo import Z_LIMIT

QUICK = {"num_warmup": 200, "num_samples": 500, "progress_bar": False}


def assert_shares(flags, exact):
    error = np.sqrt(exact * (1 - exact) / len(flags)) + 1 / len(flags)
    assert np.abs((flags.mean(axis=0) - exact) / error).max() < Z_LIMIT


def test_each_rows_group_is_drawn_given_the_data(m):
    y = np.array([-2.0, -1.5, 0.1, 1.0, 2.5])

    def model(y):
        mu = m.dist.normal(np.array([-1.0, 1]), 0.3, shape=2)
        m.dist.track("noise", jax.random.normal(numpyro.prng_key()))
        with m.dist.plate("rows", len(y)):
            group = m.dist.bernoulli(0.4)
            m.dist.normal(m.dist.track("mean", mu[group]), 1.0, obs=y)

    assert "group" not in m.fit(model, {"y": y}, **QUICK).judged
    mu, group = m.posteriors["mu"], m.posteriors["group"]
    low, high = stats.norm.pdf(y, mu.T[..., None]) * np.array([0.6, 0.4])[:, None, None]
    assert_shares(group, (high / (low + high)).mean(axis=0))
    np.testing.assert_array_equal(m.posteriors["mean"], np.take_along_axis(mu, group, axis=1))
    np.testing.assert_array_equal(m.sample()["group"], group)
    assert_shares(m.sample({"y": np.zeros(3)})["group"], np.full(3, 0.4))


@pytest.mark.slow
def test_linked_unknowns_are_drawn_jointly_and_those_in_a_scan_are_said_not_to_be(m):
    y, moves = np.array([0.2, 0.9, 0.4]), jnp.array([[0.9, 0.1], [0.2, 0.8]])

    def step(last, seen, label=""):
        state = m.dist.categorical(moves[last], name=f"state{label}")
        m.dist.normal(1.0 * state, 0.5, obs=seen, name=f"y{label}")
        return state, None

    def unrolled():
        state = 0
        m.dist.normal(name="spare")
        for time, seen in enumerate(y):
            state = step(state, seen, time)[0]

    m.fit(unrolled, **QUICK)
    states = np.column_stack([m.posteriors[f"state{time}"] for time in range(3)])
    paths = np.array(list(itertools.product([0, 1], repeat=3)))
    before = np.pad(paths[:, :-1], [(0, 0), (1, 0)])
    exact = (np.asarray(moves)[before, paths] * stats.norm.pdf(y, paths, 0.5)).prod(axis=1)
    assert_shares((states[:, None] == paths).all(axis=2), exact / exact.sum())

    def scanned():
        m.dist.track("twice", 2 * m.dist.normal(name="spare"))
        scan(step, 0, y)

    fit = m.fit(scanned, **QUICK)
    assert list(fit.draws) == ["spare", "twice"]
    assert "state: summed out, with no draws" in repr(fit)
