"""What a fit of `m.models.imifa` offers."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayesforge_lite import FitWarning, MixtureFit, bf
from bayesforge_lite.imifa.components import LowRankComponents
from tests.imifa.simulate import simulate

NAMES = ["$x_1", "<b>", *"abcdefgh"]
TRUTH = simulate(300, 10, [2, 1, 0], spread=3)
FRAME = pd.DataFrame(TRUTH.rows * np.arange(1, 11), columns=NAMES)[np.arange(300) % 9 != 2]


@pytest.fixture(scope="module")
def fit(quick):
    return quick(FRAME)


def test_each_cluster_has_its_factors_in_the_datas_units(fit):
    assert isinstance(fit, MixtureFit)
    assert sorted(fit.n_factors) == [0, 1, 2]
    np.testing.assert_allclose(fit.n_factors_posterior.sum(), 1)
    for cluster, loadings in enumerate(fit.loadings):
        own = FRAME[fit.labels == cluster]
        implied = loadings @ loadings.T + np.diag(fit.noise.loc[cluster])
        assert loadings.index.tolist() == NAMES
        assert np.abs((implied - own.cov()) / np.outer(own.std(), own.std())).max(axis=None) < 0.45
        assert fit.scores[cluster].index.equals(own.index)
        assert np.allclose(fit.scores[cluster].std(), 1, atol=0.25)


def test_new_rows_are_matched_by_name(fit):
    assert np.mean(fit.predict(FRAME[NAMES[::-1]]) == fit.labels) > 0.99
    simulated = fit.simulate(3000, seed=0)
    np.testing.assert_allclose(simulated.std(), FRAME.std(), rtol=0.15)


def test_names_stay_text(fit):
    figure, axes = fit.plot(kind="loadings")
    figure.canvas.draw()
    named = [[label.get_text() for label in ax.get_yticklabels()] for ax in axes if ax.axison]
    assert named[0] == NAMES
    assert "<b>" not in fit._repr_html_()


def test_figures_of_chosen_clusters(fit):
    assert fit.plot(kind="loadings", clusters=1)[1].get_title().startswith("Cluster 1")
    assert len(fit.plot(kind="n_factors")[1].get_yticks()) == 3
    with pytest.raises(ValueError, match="numbered from 0"):
        fit.plot(kind="loadings", clusters=3)


def test_chains_with_different_clusters_are_reported(fit):
    partitions = fit.partitions.copy()
    partitions[1] = np.roll(partitions[1], 1, axis=1)[:, np.argsort(FRAME.a.to_numpy())]
    stuck = replace(fit, mixture=replace(fit.mixture, partitions=partitions))
    assert not stuck.converged
    assert "disagree on which rows" in stuck.problems[0]
    assert not any("disagree" in problem for problem in fit.problems)


def test_unfilled_clusters_and_a_reached_limit_are_reported(fit):
    assert "only 3 of the 5 clusters" in replace(fit, fixed_clusters=5).problems[-1]
    assert "limit of 2 learned factors" in replace(fit, most_factors=2).problems[-1]


def test_a_seed_replays_on_any_number_of_cores():
    def partitions(cores):
        m = bf(cores=cores, rand_seed=7)
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            m.models.imifa.fit(FRAME[:60], num_warmup=3, num_samples=5, progress_bar=False)
        return m.result.stats["log_density"]

    np.testing.assert_array_equal(partitions(1), partitions(2))


@given(
    seed=st.integers(0, 1000),
    width=st.integers(2, 7),
    rank=st.integers(0, 3),
    dof=st.sampled_from([4.0, 20.0, np.inf]),
)
def test_component_densities_equal_scipys(seed, width, rank, dof):
    rng = np.random.default_rng(seed)
    mean, noise = rng.normal(size=width), rng.uniform(0.1, 2, width)
    loadings, rows = rng.normal(size=(rank, width)), 3 * rng.normal(size=(2, width))
    rows[1, 0] = np.nan
    components = LowRankComponents(
        mean[None], noise[None], loadings, np.array([rank]), np.array([dof])
    )
    scale = (loadings.T @ loadings + np.diag(noise)) * (1 - 2 / dof)
    expected = [
        stats.multivariate_t(mean[j:], scale[j:, j:], dof).logpdf(rows[j, j:]) for j in (0, 1)
    ]
    np.testing.assert_allclose(components.log_density(np.array([0]), rows)[0], expected)
