"""The family finds what was simulated, and the known structure of real data."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.decomposition import FactorAnalysis
from sklearn.metrics import adjusted_rand_score, homogeneity_score

from bayesforge_lite.imifa.options import read_design
from bayesforge_lite.imifa.start import chain_from
from tests.imifa.simulate import simulate

slow = pytest.mark.slow
BRIEF = 80  # sweeps, where only the partition is asked for: it settles long before the rest


def assert_recovers(fit, truth, ranks):
    assert fit.n_clusters == len(ranks)
    assert adjusted_rand_score(truth.labels, fit.labels) > 0.98
    for cluster in range(fit.n_clusters):
        true = np.bincount(truth.labels[fit.labels == cluster]).argmax()
        assert fit.n_factors[cluster] == ranks[true]
        covariance, size = truth.covariances[true], np.sum(truth.labels == true)
        variances = np.diag(covariance)
        mean_errors = (fit.means.loc[cluster] - truth.means[true]) / np.sqrt(variances / size)
        assert np.abs(mean_errors).max() < 5
        errors = np.sqrt((np.outer(variances, variances) + covariance**2) / size)
        assert np.abs((fit.covariance[cluster] - covariance) / errors).max(axis=None) < 5


@pytest.mark.parametrize(
    ("title", "ranks", "options"),
    [
        ("Factor analysis", [2], {"clusters": 1, "factors": 2}),
        ("Infinite factor analysis", [3], {"clusters": 1}),
        ("Mixture of factor analysers", [2, 2, 2], {"clusters": 3, "factors": 2}),
        ("Mixture of infinite factor analysers", [0, 1, 3], {"clusters": 3}),
        ("Infinite mixture of factor analysers", [2, 2, 2], {"factors": 2}),
        ("Infinite mixture of infinite factor analysers", [0, 1, 3], {}),
    ],
)
def test_each_member_recovers_its_own_simulation(quick, title, ranks, options):
    truth = simulate(300, 15, ranks, spread=1.5)
    fit = quick(truth.rows, **options)
    assert fit.model == title
    assert_recovers(fit, truth, ranks)


def test_student_tails_keep_stragglers_in_their_clusters(quick):
    truth, rng = simulate(300, 10, [1, 1], spread=4), np.random.default_rng(0)
    centres = truth.means[truth.labels]
    rows = centres + (truth.rows - centres) / np.sqrt(rng.chisquare(4, (300, 1)) / 4)
    fit = quick(rows, tails="student")
    assert adjusted_rand_score(truth.labels, fit.labels) > 0.97
    assert fit.draws["tail_weight"].mean() > 1 / 8


@pytest.mark.parametrize("width", [2.5, pytest.param(5, marks=slow)])
def test_a_wider_cluster_is_seldom_given_more_factors(quick, width):
    counts = []
    for seed in range(4):
        truth = simulate(300, 15, [1, 1, 1], spread=8, seed=seed)
        centres, widths = truth.means[truth.labels], np.array([1, 1, width])[truth.labels, None]
        counts += quick(centres + (truth.rows - centres) * widths).n_factors.tolist()
    assert len(counts) == 12
    assert np.abs(np.subtract(counts, 1)).sum() <= 1


def test_intervals_are_wide_enough_in_columns_that_separate_nothing(quick):
    rows = np.random.default_rng(0).normal(size=(300, 60))
    rows[:100, :3] += 6
    fit = quick(rows)
    means = np.array([fit.cluster_draws[f"mean_x{j}"] for j in range(3, 60)])
    errors = means.mean(axis=(1, 2)) / means.std(axis=(1, 2))
    assert fit.n_clusters == 2
    assert errors.std() < 1.15


def test_on_wide_data_clusters_share_their_correlations_but_keep_their_spreads(quick):
    truth = simulate(380, 40, [3, 3], spread=4, shared=True)
    stretches = np.exp(np.outer([0, 1], np.linspace(-0.5, 0.5, 40)))
    centres = truth.means[truth.labels]
    fit = quick(centres + (truth.rows - centres) * stretches[truth.labels])
    assert fit.sharing.min(axis=None) > 0.95
    first, second = fit.noise.to_numpy()[fit.labels[:2]]
    assert np.abs(np.log(second / first / stretches[1] ** 2)).mean() < 0.2


@slow
def test_imifa_recovers_clusters_and_factors_on_50_columns(default):
    truth = simulate(400, 50, [0, 2, 4, 6], spread=0.5)
    fit = default(truth.rows)
    assert_recovers(fit, truth, [0, 2, 4, 6])
    assert fit.converged


@slow
def test_clusters_with_the_same_factors_are_not_taken_for_more_factors(default):
    truth = simulate(300, 100, [4] * 4, spread=0.5, shared=True)
    fit = default(truth.rows)
    assert_recovers(fit, truth, [4] * 4)
    assert fit.converged
    assert fit.sharing.min(axis=None) > 0.95


@pytest.mark.parametrize("width", [8, pytest.param(50, marks=slow), pytest.param(256, marks=slow)])
@pytest.mark.parametrize("start", [1, 12])
def test_the_exact_moves_alone_forget_the_start(width, start):
    truth = simulate(240, width, [1, 2, 2], spread=3 if width == 8 else 1)
    chain = chain_from(read_design(truth.rows), start, False, False, np.random.default_rng(0))
    for _ in range(80):
        chain.sweep()
    assert adjusted_rand_score(truth.labels, chain.labels) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_slices_of_one_supercluster_do_not_outlast_the_start(quick, seed):
    truth = simulate(300, 8, [1, 1], spread=2, seed=seed)
    assert adjusted_rand_score(truth.labels, quick(truth.rows, sharing=True).labels) > 0.95


def test_factor_analysis_has_the_covariance_of_scikit_learn(default, dataset):
    scores = dataset("holzinger_swineford")[[f"x{j}" for j in range(1, 10)]]
    fit = default(scores, clusters=1, factors=3)
    peer = FactorAnalysis(3, svd_method="lapack", tol=1e-6, max_iter=10_000).fit(scores)
    draws = [fit.mixture.components[each] for each in fit.matched_components[:, 0]]
    spread = np.std([each.loadings @ each.loadings.T + np.diag(each.noise) for each in draws], 0)
    assert fit.converged
    assert np.abs((fit.covariance[0] - peer.get_covariance()) / spread).max(axis=None) < 1
    main = fit.standardised_loadings[0].abs().idxmax(axis=1).to_numpy().reshape(3, 3)
    assert (main == main[:, :1]).all()
    assert set(main[:, 0]) == {0, 1, 2}


@slow
def test_three_factors_are_found_in_holzinger_swineford(default, dataset):
    scores = dataset("holzinger_swineford")[[f"x{j}" for j in range(1, 10)]]
    assert default(scores, clusters=1).n_factors.tolist() == [3]


@slow
def test_olive_clusters_nest_in_the_areas_and_seeds_agree(default, dataset):
    olive = dataset("olive")
    partitions = [default(olive.iloc[:, 2:], seed, BRIEF).labels for seed in range(3)]
    for labels in partitions:
        assert homogeneity_score(olive.area, labels) >= 0.95
        assert labels.max() < 12
    assert min(adjusted_rand_score(*pair) for pair in combinations(partitions, 2)) >= 0.9


@slow
@pytest.mark.parametrize("seed", range(3))
def test_wine_types(default, dataset, seed):
    wine = dataset("wine27")
    assert adjusted_rand_score(wine.type, default(wine.iloc[:, 1:], seed, BRIEF).labels) >= 0.83


@slow
@pytest.mark.parametrize("seed", range(3))
def test_coffee_varieties(default, dataset, seed):
    coffee = dataset("coffee")
    assert adjusted_rand_score(coffee.variety, default(coffee.iloc[:, 2:], seed, BRIEF).labels) == 1
