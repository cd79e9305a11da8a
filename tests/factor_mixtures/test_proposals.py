"""The fitted proposals have the densities that they claim, and lie near the posterior."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from bayesforge_lite.factor_mixtures.algebra import to_principal_axes
from bayesforge_lite.factor_mixtures.analyser import Analyser
from bayesforge_lite.factor_mixtures.approximation import approximate, first_guess, weigh
from bayesforge_lite.factor_mixtures.base import Base
from bayesforge_lite.factor_mixtures.defaults import log_rank_prior
from bayesforge_lite.factor_mixtures.launch import Allocation
from bayesforge_lite.factor_mixtures.spectrum import summarise
from tests.factor_mixtures.simulate import simulate

NONE = Analyser(np.empty(0), np.empty(0), np.empty((0, 0)))


def log_weights(rows, most_factors, count):
    n_rows, width = rows.shape
    ranks, rng = log_rank_prior(None, most_factors), np.random.default_rng(0)
    base = Base(10.0, np.full(width, 0.6), 2.0, np.ones(width), np.inf, ranks, np.zeros(width))
    summary = summarise(np.ascontiguousarray(rows.T), np.ones(n_rows), np.arange(n_rows))
    fit = approximate(summary, base, *first_guess(summary, base), 10)
    return np.array([weigh(summary, base, fit, NONE, 1, rng)[1] for _ in range(count)])


@pytest.mark.parametrize(("width", "most_factors"), [(3, 2), (5, 3), (9, 2)])
def test_weights_average_one_where_there_is_no_scatter(width, most_factors):
    weights = np.exp(log_weights(np.ones((1, width)), most_factors, 6000))
    error = weights.std() / np.sqrt(len(weights))
    assert error < 0.03
    assert abs(weights.mean() - 1) < 4.5 * error


@pytest.mark.parametrize(("width", "most_nats"), [(8, 2), (50, 3), (256, 8)])
def test_a_proposal_loses_few_nats_against_the_posterior(width, most_nats):
    weights = log_weights(simulate(100, width, [3]).rows, 7, 200)
    assert logsumexp(weights) - np.log(len(weights)) - np.median(weights) < most_nats


@given(seed=st.integers(0, 1000), rank=st.integers(1, 6), spare=st.integers(1, 9))
def test_principal_axes_keep_the_covariance(seed, rank, spare):
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(rank, rank + spare)) * rng.lognormal(size=(rank, 1))
    turned = loadings.copy()
    to_principal_axes(turned)
    np.testing.assert_allclose(turned.T @ turned, loadings.T @ loadings, atol=1e-9)
    strengths = np.linalg.svd(loadings, compute_uv=False) ** 2
    np.testing.assert_allclose(turned @ turned.T, np.diag(strengths), atol=1e-8)


@given(st.lists(st.floats(0, 1), min_size=2, max_size=6))
def test_an_allocation_is_a_distribution(chances):
    allocation, count = Allocation.near(np.array(chances)), len(chances)
    unordered = [(code >> np.arange(count)) % 2 == 1 for code in range(2 ** (count - 1))]
    assert logsumexp([allocation.log_probability(side) for side in unordered]) == pytest.approx(0)
