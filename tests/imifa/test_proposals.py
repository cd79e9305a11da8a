"""The fitted proposals have the densities that they claim, and lie near the posterior."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit, logsumexp, softmax
from scipy.stats import invgamma, kstest

from bayesforge_lite.imifa.algebra import to_principal_axes
from bayesforge_lite.imifa.base import Base
from bayesforge_lite.imifa.moves.noise_scale import draw_noise_scale, log_noise_prior
from bayesforge_lite.imifa.priors import log_rank_prior
from bayesforge_lite.imifa.proposals.approximation import approximate, first_guess, weigh
from bayesforge_lite.imifa.proposals.held_loadings import weigh_noise
from bayesforge_lite.imifa.proposals.launch import Allocation
from bayesforge_lite.imifa.proposals.spectrum import summarise
from bayesforge_lite.imifa.proposals.supercluster import NONE
from tests.imifa.joint import Joint
from tests.imifa.simulate import simulate
from tests.monte_carlo import Z_LIMIT, z_between


def weigher(rows, most_factors):
    """The base measure, and a function from given parameters, or `NONE`, to their log weight."""
    n_rows, width = rows.shape
    ranks, rng = log_rank_prior(None, most_factors), np.random.default_rng(0)
    ones = np.ones(width)
    base = Base(10.0, 0.6 * ones, 2.0, ones, np.inf, ranks, 0 * ones, width + 2.0)
    summary = summarise(np.ascontiguousarray(rows.T), np.ones(n_rows), np.arange(n_rows))
    fit = approximate(summary, base, *first_guess(summary, base), 10)
    return base, lambda given: weigh(summary, base, fit, given, 1, rng)[1]


@pytest.mark.parametrize(("width", "most_factors"), [(3, 2), (5, 3), (9, 2)])
def test_the_proposal_has_the_density_that_it_claims(width, most_factors):
    """With one row the target is the prior, and p q / (p + q) has one integral under either."""
    base, log_weight = weigher(np.ones((1, width)), most_factors)
    joint, rng = Joint(width=width, ranks=np.exp(base.log_rank_prior)), np.random.default_rng(1)
    proposed = expit([log_weight(NONE) for _ in range(2000)])
    exact = expit([-log_weight(joint.draw_analyser(base, rng)) for _ in range(2000)])
    assert abs(z_between(proposed[:, None], exact[:, None])) < Z_LIMIT
    off_by_a_third = expit(logit(proposed) + 0.3), expit(logit(exact) - 0.3)
    assert abs(z_between(*(each[:, None] for each in off_by_a_third))) > Z_LIMIT


@pytest.mark.parametrize(("width", "most_nats"), [(8, 2), (50, 3), (256, 8)])
def test_a_proposal_loses_few_nats_against_the_posterior(width, most_nats):
    log_weight = weigher(simulate(100, width, [3]).rows, 7)[1]
    weights = [log_weight(NONE) for _ in range(200)]
    assert logsumexp(weights) - np.log(len(weights)) - np.median(weights) < most_nats


@pytest.mark.parametrize(("width", "most_nats"), [(8, 1), (50, 2), (256, 4)])
def test_the_noise_proposal_for_held_loadings_loses_few_nats(width, most_nats):
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(3, width))
    to_principal_axes(loadings)
    whitened = rng.normal(size=(100, 3)) @ loadings + rng.normal(size=(100, width))
    rows = whitened * rng.uniform(0.5, 1.5, width)
    summary = summarise(np.ascontiguousarray(rows.T), np.ones(100), np.arange(100))
    base = weigher(rows, 7)[0]
    weights = [weigh_noise(summary, base, loadings, NONE.noise, rng)[1] for _ in range(200)]
    assert logsumexp(weights) - np.log(len(weights)) - np.median(weights) < most_nats


@pytest.mark.parametrize(("width", "shape", "multiple"), [(1, 0.5, 30), (4, 8, 0.1), (60, 150, 5)])
def test_the_noise_scale_is_integrated_out_and_drawn_exactly(width, shape, multiple):
    rng = np.random.default_rng(0)
    base = weigher(np.ones((1, width)), 0)[0]._replace(noise_shape=float(shape))
    noise, logs = multiple * rng.lognormal(0, 0.1, width), np.linspace(-8, 12, 20_001)
    scales = shape * base.noise_level * np.exp(logs)[:, None]
    joint = (invgamma.logpdf(noise, shape, scale=scales) + np.log(noise)).sum(axis=1)
    joint += (
        invgamma.logpdf(np.exp(logs), base.noise_scale_shape, scale=base.noise_scale_shape) + logs
    )
    assert log_noise_prior(noise, base) == pytest.approx(logsumexp(joint) + np.log(0.001), abs=1e-7)
    draws = np.log([draw_noise_scale(base, noise, rng) for _ in range(3000)])
    quantiles = np.interp(draws, logs + 0.0005, softmax(joint).cumsum())
    assert kstest(quantiles, "uniform").pvalue > 0.001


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
