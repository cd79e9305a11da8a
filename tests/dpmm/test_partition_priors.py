import numpy as np
import numpyro.distributions as dist
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayesforge_lite.partitions import priors
from bayesforge_lite.partitions.options import Alpha, read_partition_options
from tests.dpmm.partitions import all_partitions, prior_of, prior_probability
from tests.monte_carlo import Z_LIMIT, z_against_exact

DISCOUNTS = [0.0, 0.4, -1.0]
alphas = st.floats(1e-4, 1e3)


@given(alphas, st.sampled_from(DISCOUNTS))
def test_probabilities_match_the_naive_ones_and_sum_to_one(alpha, discount):
    partitions, prior = all_partitions(4), prior_of(discount)
    ours = np.exp(
        [priors.log_partition_probability(prior, alpha, np.bincount(p)) for p in partitions]
    )
    assert ours == pytest.approx([prior_probability(p, alpha, discount) for p in partitions])
    assert ours.sum() == pytest.approx(1)


@given(alphas, st.sampled_from(DISCOUNTS), st.lists(st.integers(1, 500), min_size=2, max_size=6))
def test_the_split_ratio_is_a_ratio_of_probabilities(alpha, discount, sizes):
    prior, merged = prior_of(discount), np.array([sizes[0] + sizes[1], *sizes[2:]])
    expected = priors.log_partition_probability(prior, alpha, np.array(sizes))
    expected -= priors.log_partition_probability(prior, alpha, merged)
    ratio = priors.log_split_ratio(prior, alpha, sum(sizes), len(merged), *sizes[:2])
    assert ratio == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("discount", DISCOUNTS)
def test_alpha_has_its_exact_posterior(discount):
    labels, rng = np.array([0, 0, 1, 2, 2, 2, 3, 0]), np.random.default_rng(0)
    grid = np.linspace(0.01, 25, 500)
    density = stats.gamma.pdf(grid, 2) * [prior_probability(labels, a, discount) for a in grid]
    exact = [np.average(grid**power, weights=density) for power in (1, 2)]

    def errors(n_clusters):
        prior, draws = prior_of(discount, alpha_shape=2.0, alpha_rate=1.0), [1.0]
        for _ in range(4000):
            draws.append(priors.draw_alpha(prior, draws[-1], len(labels), n_clusters, rng))
        return np.abs(z_against_exact(np.power.outer(draws, [1, 2]), exact))

    assert errors(4).max() < Z_LIMIT < errors(3).max()


@pytest.mark.parametrize("discount", DISCOUNTS)
def test_weights_average_to_the_next_rows_seating(discount):
    prior, rng, sizes = prior_of(discount), np.random.default_rng(1), np.array([3, 0, 1])
    draws = np.empty((4000, 4))
    for draw in draws:
        draw[3] = priors.draw_weights(prior, 1.5, sizes, draw[:3], rng)
    exact = np.array([3 - discount, 0, 1 - discount, priors.open_weight(prior, 1.5, 5, 2)])
    assert np.abs(z_against_exact(draws, exact / exact.sum())).max() < Z_LIMIT


def test_options_reach_the_kernels():
    options = read_partition_options("pitman_yor", dist.Gamma(2.0, 4.0), 0.3, 7)
    assert options.for_kernels() == (0.3, 7, 2.0, 4.0, False, 1)
    assert read_partition_options(alpha=np.float32(2)).alpha == Alpha(2.0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": "crp"}, "one of"),
        ({"alpha": 0}, "above 0"),
        ({"alpha": float("nan")}, "above 0"),
        ({"alpha": "1"}, "create_obj"),
        ({"alpha": dist.Normal()}, "m.dist.gamma"),
        ({"discount": 0.5}, "pitman_yor"),
        ({"prior": "pitman_yor", "discount": 1}, "below 1"),
        ({"cap": 0}, "K must"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        read_partition_options(**options)
