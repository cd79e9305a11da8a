"""The fitted proposals have the densities that they claim, and lie near the posterior."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit, logsumexp

from bayesforge_lite.factor_mixtures.algebra import to_principal_axes
from bayesforge_lite.factor_mixtures.analyser import Analyser
from bayesforge_lite.factor_mixtures.approximation import approximate, first_guess, weigh
from bayesforge_lite.factor_mixtures.base import Base
from bayesforge_lite.factor_mixtures.defaults import log_rank_prior
from bayesforge_lite.factor_mixtures.launch import Allocation
from bayesforge_lite.factor_mixtures.spectrum import summarise
from tests.factor_mixtures.joint import Joint
from tests.factor_mixtures.simulate import simulate
from tests.monte_carlo import Z_LIMIT, z_between

NONE = Analyser(np.empty(0), np.empty(0), np.empty((0, 0)))


def weigher(rows, most_factors):
    """The base measure, and a function from given parameters, or `NONE`, to their log weight."""
    n_rows, width = rows.shape
    ranks, rng = log_rank_prior(None, most_factors), np.random.default_rng(0)
    base = Base(10.0, np.full(width, 0.6), 2.0, np.ones(width), np.inf, ranks, np.zeros(width))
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
