"""The fitted proposals have the densities that they claim, and lie near the posterior."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit, logsumexp, softmax
from scipy.stats import gamma, invgamma

from bayesforge_lite.imifa.algebra import to_principal_axes
from bayesforge_lite.imifa.base import Base, log_noise_prior, noise_scale_posterior
from bayesforge_lite.imifa.options import read_design
from bayesforge_lite.imifa.priors import log_rank_prior
from bayesforge_lite.imifa.proposals.approximation import fit_afresh
from bayesforge_lite.imifa.proposals.groups import Group
from bayesforge_lite.imifa.proposals.launch import Allocation
from bayesforge_lite.imifa.proposals.spectrum import summarise
from bayesforge_lite.imifa.proposals.supercluster import SuperclusterProposal
from bayesforge_lite.imifa.start import chain_from
from bayesforge_lite.imifa.state import as_data, unpack
from bayesforge_lite.imifa.tuning import NOISE_SCALE_SHAPE
from tests.imifa.joint import draw_analyser
from tests.imifa.simulate import simulate
from tests.monte_carlo import Z_LIMIT, z_between


def weigher(rows, most_factors, n_sharers=1):
    """The base measure, and a function from any given analysers to their log weight."""
    n_rows, width = rows.shape
    base = Base(10.0, 2.0, np.full(width, 0.6), log_rank_prior(None, most_factors))
    data, rng = as_data(rows, np.zeros(width)), np.random.default_rng(0)
    parts = [np.arange(k, n_rows, n_sharers) for k in range(n_sharers)]
    proposal = SuperclusterProposal(base, 15.0, *(Group(p, summarise(data, p), 0) for p in parts))
    return base, lambda *given: proposal.weigh([*given], rng)[1]


@pytest.mark.parametrize(("width", "most_factors"), [(3, 2), (5, 3), (9, 2)])
def test_the_proposal_has_the_density_that_it_claims(width, most_factors):
    """With one row the target is the prior, and p q / (p + q) has one integral under either."""
    base, log_weight = weigher(np.ones((1, width)), most_factors)
    rng = np.random.default_rng(1)
    proposed = expit([log_weight() for _ in range(2000)])
    exact = expit([-log_weight(draw_analyser(base, rng)) for _ in range(2000)])
    assert abs(z_between(proposed[:, None], exact[:, None])) < Z_LIMIT
    off_by_a_third = expit(logit(proposed) + 0.3), expit(logit(exact) - 0.3)
    assert abs(z_between(*(each[:, None] for each in off_by_a_third))) > Z_LIMIT


@pytest.mark.parametrize(("width", "most_nats"), [(8, 2), (50, 3), (256, 8)])
def test_a_proposal_loses_few_nats_against_the_posterior(width, most_nats):
    log_weight = weigher(simulate(100, width, [3]).rows, 7)[1]
    weights = [log_weight() for _ in range(200)]
    assert logsumexp(weights) - np.log(len(weights)) - np.median(weights) < most_nats


@pytest.mark.parametrize(("width", "most_nats"), [(8, 4), (50, 4), (256, 8)])
def test_a_proposal_for_two_sharers_loses_few_nats(width, most_nats):
    log_weight = weigher(simulate(200, width, [3, 3], shared=True).rows, 7, n_sharers=2)[1]
    weights = [log_weight() for _ in range(200)]
    assert logsumexp(weights) - np.log(len(weights)) - np.median(weights) < most_nats


@pytest.mark.parametrize(("n_rows", "width"), [(11, 8), (60, 13)])
def test_no_posterior_draw_lies_far_out_in_the_proposals_tail(n_rows, width):
    """One that did could not be replaced, and its cluster would neither split nor merge."""
    rng = np.random.default_rng(0)
    weak = rng.normal(size=(n_rows, 4)) * [2, 0.6, 0.4, 0.3] @ rng.normal(size=(4, width))
    design = read_design(weak + rng.normal(size=weak.shape), clusters=1)
    chain, gaps = chain_from(design, 1, False, False, rng), []
    for _ in range(300):
        chain.scan(5, chain.priors)
        group = Group(np.arange(n_rows), summarise(chain.data, np.arange(n_rows)), 0)
        proposal = SuperclusterProposal(chain.base, chain.priors.tie, group)
        gaps.append(proposal.weigh(unpack(chain.clusters), rng)[1] - proposal.weigh([], rng)[1])
    assert np.quantile(gaps, 0.9, method="lower") < 12


def test_a_few_wide_rows_are_not_fitted_with_dozens_of_factors():
    base = Base(12.0, 1.5, np.full(256, 0.25), log_rank_prior(None, 50))
    data = as_data(simulate(6, 256, [2]).rows / 2, np.zeros(256))
    assert fit_afresh(summarise(data, np.arange(6)), base, 10).rank <= 5


@pytest.mark.parametrize(("width", "shape", "multiple"), [(1, 0.5, 30), (4, 8, 0.1), (60, 150, 5)])
def test_the_noise_scale_is_integrated_out_and_drawn_exactly(width, shape, multiple):
    rng = np.random.default_rng(0)
    base = weigher(np.ones((1, width)), 0)[0]._replace(noise_shape=float(shape))
    noise, logs = multiple * rng.lognormal(0, 0.1, width), np.linspace(-8, 12, 20_001)
    scales = shape * base.noise_level * np.exp(logs)[:, None]
    joint = (invgamma.logpdf(noise, shape, scale=scales) + np.log(noise)).sum(axis=1)
    joint += gamma.logpdf(np.exp(logs), NOISE_SCALE_SHAPE, scale=1 / NOISE_SCALE_SHAPE) + logs
    assert log_noise_prior(noise, base) == pytest.approx(logsumexp(joint) + np.log(0.001), abs=1e-7)
    shape, rate = noise_scale_posterior(noise, base)
    quantiles = gamma.cdf(np.exp(logs + 0.0005), shape, scale=1 / rate)
    np.testing.assert_allclose(softmax(joint).cumsum(), quantiles, atol=1e-3)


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
