"""Inputs that break other libraries."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from tests.imifa.simulate import simulate

slow = pytest.mark.slow

BLOBS = simulate(120, 4, [0, 1, 0], spread=8, seed=3)


def finds_the_blobs(labels):
    return adjusted_rand_score(BLOBS.labels, labels[:120]) > 0.97


def is_finite(fit):
    parts = [fit.membership, fit.log_likelihood(5)["obs"], fit.clusters, *fit.loadings]
    return all(np.isfinite(np.asarray(part)).all() for part in parts)


@pytest.mark.parametrize(("scale", "shift"), [(1e-4, 0), (1e4, 0), ([1, 1e6, 1, 1], 0), (1, 1e9)])
def test_units_do_not_matter(quick, scale, shift):
    assert finds_the_blobs(quick(BLOBS.rows * scale + shift).labels)


def test_two_repeated_rows(quick):
    fit = quick(np.repeat([(1.5, 2.5), (7.1, 9.3)], 500, axis=0))
    assert np.bincount(fit.labels).tolist() == [500, 500]
    assert is_finite(fit)


def test_copies_beside_a_blob(quick):
    fit = quick(np.r_[np.random.default_rng(0).normal(size=100), [10.0] * 10])
    assert np.bincount(fit.labels).tolist() == [100, 10]
    assert is_finite(fit)


@pytest.mark.parametrize("width", [1, 3])
def test_a_rounded_blob_is_one_cluster(quick, width):
    rows = np.random.default_rng(0).normal(0, 2, (300, width)).round()
    assert quick(rows, warmup=60).n_clusters == 1


def test_columns_that_say_nothing_are_left_out_and_named(quick):
    frame = pd.DataFrame(BLOBS.rows, columns=list("abcd"))
    fit = quick(frame.assign(flat=2.0, total=frame.a + frame.b, blank=np.nan))
    assert finds_the_blobs(fit.labels)
    assert fit.loadings[0].index.tolist() == list("abcd")
    assert all(name in " ".join(fit.notes) for name in ["flat", "total", "blank"])


@pytest.mark.parametrize("size", [1e2, 1e5, 1e10])
def test_gross_outliers_leave_the_rest_alone(quick, size):
    wild = size * np.array([[9, 0, 0, 0], [-7, 8, 5, 3], [1, 1, -6, 9]])
    fit = quick(np.vstack([BLOBS.rows, wild]), warmup=60)
    assert finds_the_blobs(fit.labels)
    assert is_finite(fit)


@pytest.mark.parametrize("width", [8, 70])
def test_wild_cells_in_many_columns_do_not_join_small_clusters(quick, width):
    truth = simulate(60, width, [1, 1, 1], spread=4, shared=True)
    rows = truth.rows.copy()
    rows[0], rows[1, 2] = 1e9, -1e5
    fit = quick(rows)
    assert adjusted_rand_score(truth.labels[1:], fit.labels[1:]) == 1
    assert f"Treated as missing: {width + 1} cells" in fit.notes[-1]
    assert is_finite(fit)


def test_more_columns_than_rows(quick):
    assert is_finite(quick(np.random.default_rng(0).normal(size=(20, 100))))


@slow
@pytest.mark.parametrize("rank", [0, 3])
def test_eight_groups_in_256_columns(default, rank):
    truth = simulate(500, 256, [rank] * 8)
    fit = default(truth.rows)
    assert adjusted_rand_score(truth.labels, fit.labels) == 1
    assert fit.n_factors.tolist() == [rank] * 8
    assert fit.converged


def test_rows_entered_twice_form_no_clusters(quick):
    truth = simulate(120, 100, [2, 2])
    fit = quick(np.vstack([truth.rows, truth.rows[:30]]))
    assert adjusted_rand_score(truth.labels, fit.labels[:120]) == 1


def test_a_blob_that_is_not_normal_is_one_cluster_with_its_whole_covariance(quick):
    rng = np.random.default_rng(0)
    rows = rng.uniform(-1, 1, size=(1500, 1)) + rng.normal(0, 0.3, size=(1500, 4))
    fit = quick(rows)
    assert fit.n_components_posterior.idxmax() > fit.n_clusters == 1
    assert fit.n_factors.tolist() == [1]
    np.testing.assert_allclose(fit.means.loc[0], rows.mean(axis=0), atol=0.03)
    np.testing.assert_allclose(fit.covariance[0], np.cov(rows.T), rtol=0.2)


@pytest.mark.parametrize(("width", "n_groups"), [(2, 1), (8, 1), (4, 3), (24, 1), (6, 3)])
def test_the_tail_of_a_skewed_group_is_no_cluster(quick, width, n_groups):
    rng, labels = np.random.default_rng(11), np.arange(450) % n_groups
    latent = 0.6 * rng.normal(size=(450, 1)) + rng.normal(0, 0.8, (450, width))
    fit = quick(np.exp(0.6 * latent) + 9 * np.eye(width)[labels])
    assert fit.n_components_posterior.idxmax() > fit.n_clusters == n_groups
    assert adjusted_rand_score(labels, fit.labels) > 0.98


@slow
def test_a_tail_that_hides_the_dip_seldom_joins_two_skewed_groups(quick):
    rng, labels = np.random.default_rng(12), np.arange(450) % 2
    tables = np.exp(0.8 * (rng.normal(size=(8, 450, 4)) + 2.1 * np.c_[labels]))
    scores = [adjusted_rand_score(labels, quick(rows).labels) for rows in tables]
    assert sum(score < 0.6 for score in scores) <= 1


def test_a_few_rows_far_from_the_rest_are_a_cluster(quick):
    rows = np.random.default_rng(0).normal(size=(600, 5))
    rows[:10, 0] += 8
    assert np.bincount(quick(rows).labels).tolist() == [590, 10]


def test_flat_clouds_that_cross_at_one_centre_stay_apart(quick):
    truth = simulate(300, 40, [3, 3], spread=0)
    assert adjusted_rand_score(truth.labels, quick(truth.rows).labels) > 0.97


def test_very_few_rows(quick):
    with pytest.raises(ValueError, match="too few rows"):
        quick(BLOBS.rows[:1])
    assert is_finite(quick(BLOBS.rows[:2]))
    assert is_finite(quick(BLOBS.rows[:5], factors=2))


@pytest.mark.parametrize("alpha", [1e-4, 1e3])
def test_extreme_alpha(quick, alpha):
    assert is_finite(quick(BLOBS.rows[:60], alpha=alpha))


@slow
def test_two_seeds_agree_on_28_rows(default):
    first, second = (default(BLOBS.rows[:28], seed).labels for seed in (1, 2))
    assert adjusted_rand_score(first, second) > 0.9


@slow
def test_label_switching_shows_nowhere(default):
    centres = np.array([[0, 0, 0], [8, 0, 0], [0, 8, 8]])
    rows = np.repeat(centres, [700, 200, 100], axis=0)
    fit = default(rows + np.random.default_rng(0).normal(size=rows.shape))
    np.testing.assert_allclose(fit.means, centres, atol=0.35)
    assert fit.summary(["mean_x0", "weight"]).r_hat.max() <= 1.05


def test_pure_noise_is_one_cluster_with_no_factor(quick):
    fit = quick(np.random.default_rng(0).normal(size=(200, 12)), warmup=60)
    assert fit.n_factors.tolist() == [0]
    assert fit.loadings[0].shape == (12, 0)
    fit.plot(kind="loadings")
    fit.plot(kind="trace")


def test_a_blank_row_gets_the_clusters_weights(quick):
    fit = quick(np.vstack([BLOBS.rows[:100], np.full(4, np.nan)]))
    np.testing.assert_allclose(fit.membership[-1], fit.clusters.weight, atol=0.03)


def test_missing_cells_are_filled_from_the_factors(quick):
    truth = simulate(300, 15, [2, 2], spread=2)
    hidden = np.random.default_rng(1).random(truth.rows.shape) < 0.15
    fit = quick(np.where(hidden, np.nan, truth.rows))
    assert adjusted_rand_score(truth.labels, fit.labels) > 0.98
    assert fit.n_factors.tolist() == [2, 2]
    # The noise variance averages 0.75; a cluster's mean alone would err by 2.75.
    assert np.square(fit.imputed - truth.rows)[hidden].mean() < 1.1


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[1, 2], [np.inf, 3], [0, 1]], {}, "row 1, column 0 is infinite"),
        (pd.DataFrame({"a": [1, 2, 3], "kind": [*"xyz"]}), {}, "'kind' holds text.*m.models.dpmm"),
        (np.zeros((2, 5001)), {}, "past this model's limits"),
        (BLOBS.rows, {"clusters": 0}, "clusters must be a whole number"),
        (BLOBS.rows, {"clusters": 121}, "too few rows"),
        (BLOBS.rows, {"factors": 1.5}, "factors must be a whole number"),
        (BLOBS.rows, {"factors": 4}, "below the 4 columns"),
        (BLOBS.rows, {"clusters": 2, "prior": "mfm"}, "nothing to learn"),
        (BLOBS.rows, {"tails": "fat"}, "tails must be"),
        (BLOBS.rows, {"sharing": "no"}, "sharing must be"),
        (BLOBS.rows, {"model": "murphys"}, "model must be"),
    ],
)
def test_bad_input_is_named(quick, data, options, message):
    with pytest.raises(ValueError, match=message):
        quick(data, **options)


@pytest.mark.parametrize("prior", ["pitman_yor", "mfm"])
def test_other_partition_priors(quick, prior):
    assert finds_the_blobs(quick(BLOBS.rows, prior=prior).labels)
