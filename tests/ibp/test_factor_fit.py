"""What a `FactorFit` answers, for each of the three models."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayesforge_lite import FactorFit, bf
from tests.ibp import buffet_data as simulated

NAMES = ["$x_1", "<b>", *"cdefghijkl"]
UNITS = np.geomspace(0.01, 100, 12)


def fit_quietly(data, **options):
    return bf(rand_seed=False).models.ibp.fit(data, progress_bar=False, **options)


@pytest.fixture(scope="module")
def truth():
    values = simulated.correlated_groups(np.random.default_rng(0), rows=400)
    return pd.DataFrame(values * UNITS + 50, np.arange(400) + 1000, NAMES)


@pytest.fixture(scope="module")
def fit(truth):
    holed = truth.mask(np.random.default_rng(1).random(truth.shape) < 0.08)
    return fit_quietly(holed)


@pytest.fixture(scope="module")
def pictures():
    return simulated.images(np.random.default_rng(0), simulated.four_shapes())


@pytest.fixture(scope="module")
def binary_fit(pictures):
    return fit_quietly(pictures[0], sparsity="binary")


@pytest.fixture(scope="module")
def sources():
    return simulated.sparse_scores(np.random.default_rng(0))


@pytest.fixture(scope="module")
def scores_fit(sources):
    holed = simulated.with_holes(sources[0], 0.1, np.random.default_rng(1))
    return fit_quietly(holed, sparsity="scores")


@pytest.fixture(params=["fit", "scores_fit", "binary_fit"])
def any_fit(request):
    return request.getfixturevalue(request.param)


def test_sparse_loadings_come_back_in_the_datas_units(fit):
    assert isinstance(fit, FactorFit)
    assert fit.converged
    assert fit.n_factors == fit.n_factors_posterior.idxmax() == 3
    assert not fit.is_rotated
    assert list(fit.loadings.index) == list(fit.noise.index) == list(fit.covariance) == NAMES
    pattern = np.eye(3)[simulated.main_factors(fit)]
    assert simulated.shows_groups(fit, 3, 4)
    assert np.allclose(fit.loadings.div(UNITS, axis=0), 0.75 * pattern, atol=0.15)
    assert np.allclose(fit.standardised_loadings, 0.75 * pattern, atol=0.12)
    assert np.allclose(fit.noise / UNITS**2, 1 - 0.75**2, atol=0.15)
    assert np.allclose((fit.mean - 50) / UNITS, 0, atol=0.2)
    assert fit.inclusion.to_numpy()[pattern == 1].min() > 0.99
    assert fit.inclusion.to_numpy()[pattern == 0].mean() < 0.2


def test_no_chain_differs_in_order_or_sign(fit):
    by_chain = fit.loading_draws.mean(axis=1) / UNITS[:, None]
    assert np.ptp(by_chain, axis=0).max() < 0.05


def test_predictions_agree_with_the_fitted_gaussian(fit, truth):
    precision, gaps = np.linalg.inv(fit.covariance), (truth - fit.mean).to_numpy()
    assert np.allclose(fit.transform(truth), gaps @ precision @ fit.loadings.to_numpy(), atol=0.1)
    scaled = stats.multivariate_normal(cov=fit.covariance / np.outer(UNITS, UNITS))
    plug_in = scaled.logpdf(gaps / UNITS) - np.log(UNITS).sum()
    assert np.abs(fit.score_samples(truth) - plug_in).mean() < 0.1


def test_imputation_beats_the_mean_and_keeps_the_rest(fit, truth):
    is_missing = np.isnan(fit.data.values)
    errors = ((fit.imputed - truth) / UNITS).to_numpy()
    assert not errors[~is_missing].any()
    assert np.square(errors[is_missing]).mean() < 0.7


def test_new_rows_are_matched_by_name(fit, truth):
    rows = truth.iloc[:5]
    assert fit.transform(rows[NAMES[::-1]]).equals(fit.transform(rows))
    assert fit.transform(rows).index.equals(rows.index)
    assert np.array_equal(fit.score_samples(rows[NAMES[::-1]]), fit.score_samples(rows))
    with pytest.raises(ValueError, match="lack the columns"):
        fit.transform(rows[NAMES[1:]])


def test_four_shapes_come_back(binary_fit, pictures):
    assert binary_fit.converged
    assert binary_fit.n_factors == 4
    loadings, shapes = binary_fit.loadings.to_numpy(), simulated.four_shapes()
    order = (shapes @ loadings).argmax(axis=1)
    assert np.array_equal(loadings.T[order] > 0.5, shapes == 1)
    assert np.mean((binary_fit.inclusion.to_numpy()[:, order] > 0.5) == pictures[1]) > 0.96
    assert np.abs(binary_fit.mean).mean() < 0.15
    assert binary_fit.noise.mean() == pytest.approx(0.25, abs=0.03)


def test_sparse_scores_come_back(scores_fit, sources):
    values, scores, _ = sources
    assert scores_fit.converged
    assert scores_fit.n_factors == 3
    matches = np.abs(np.corrcoef(scores.T, scores_fit.scores.T)[:3, 3:])
    assert matches.max(axis=1).min() > 0.97
    inclusion = scores_fit.inclusion.to_numpy()[:, matches.argmax(axis=1)]
    assert inclusion[np.abs(scores) > 0.5].mean() > 0.95
    assert inclusion[scores == 0].mean() < 0.15
    assert np.square(scores_fit.imputed - values)[np.isnan(scores_fit.data.values)].mean() < 0.15


def test_answers_are_consistent(any_fit):
    values, factors = any_fit.data.values, any_fit.n_factors
    rows, columns = values.shape
    assert np.shape(any_fit.scores) == (rows, factors)
    assert any_fit.inclusion.shape == (columns if any_fit.sparsity == "loadings" else rows, factors)
    assert any_fit.inclusion.stack().between(0, 1).all()
    assert any_fit.n_factors_posterior.sum() == pytest.approx(1)
    assert np.allclose(any_fit.transform(values[:7]), np.asarray(any_fit.scores)[:7])
    assert np.all(np.diff(np.square(any_fit.standardised_loadings).sum()) < 0.02)
    fitted = np.asarray(any_fit.mean) + np.asarray(any_fit.scores) @ any_fit.loadings.to_numpy().T
    assert 0.6 < np.nanmean((values - fitted) ** 2 / np.asarray(any_fit.noise)) < 1.1
    assert any_fit.score_samples(np.full((1, columns), np.nan)) == pytest.approx(0, abs=0.02)


def test_simulated_rows_have_the_covariance(any_fit):
    rows, covariance = np.asarray(any_fit.simulate(30_000)), np.asarray(any_fit.covariance)
    scales = np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    assert np.abs((np.cov(rows.T) - covariance) / scales).max() < 0.08
    assert np.array_equal(any_fit.simulate(3, seed=1), any_fit.simulate(3, seed=1))
    assert not np.array_equal(any_fit.simulate(3), any_fit.simulate(3))


def test_the_samplers_deviance_is_the_pointwise_likelihoods(fit):
    pointwise = fit.log_likelihood()["obs"]
    stride = fit.draws["deviance"].shape[1] // pointwise.shape[1]
    deviances = fit.draws["deviance"][:, stride - 1 :: stride]
    assert -2 * pointwise.sum(axis=2).mean() == pytest.approx(deviances.mean(), abs=2)


def test_the_trace_holds_the_raw_count(fit):
    posterior = fit.trace["posterior"]
    assert np.all(posterior["n_columns"].to_numpy() >= posterior["n_factors"].to_numpy())
    assert {"n_factors", "alpha", "noise[<b>]"} <= set(fit.summary().index)


def test_every_figure_draws(any_fit):
    for kind in ["loadings", "inclusion", "n_factors", "scores", "trace"]:
        figure, axes = any_fit.plot(kind)
        assert np.ravel(axes)[0].has_data()
        plt.close(figure)


def test_names_stay_text(fit):
    figure, ax = fit.plot()
    figure.canvas.draw()
    assert {label.get_text() for label in ax.get_yticklabels()} == set(NAMES)
    assert "&lt;b&gt;" in fit._repr_html_()
    assert "<b>" not in fit._repr_html_()
    assert "3 factors" in repr(fit)


def test_features_draw_as_images(binary_fit):
    _, axes = binary_fit.plot(shape=(6, 6))
    assert np.array_equal(axes[2].images[0].get_array().ravel(), binary_fit.loadings[2])
    with pytest.raises(ValueError, match="36 columns"):
        binary_fit.plot(shape=(5, 5))
