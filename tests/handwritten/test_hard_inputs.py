"""Mistakes that users make in hand-written models, and inputs that must simply work."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

from bayesforge_lite import bf

QUICK = {"num_warmup": 200, "num_samples": 300, "progress_bar": False}
X = np.linspace(-1, 1, 30)
Y = 2 * X + 0.1 * np.random.default_rng(0).standard_normal(30)


def line(m, masked=False):
    def model(x, y):
        slope = m.dist.normal(0, 5)
        mask = ~jnp.isnan(x + y) if masked else None
        m.dist.normal(slope * x, 0.1, obs=y, mask=mask)

    return model


def with_gaps(values, rows):
    values = values.copy()
    values[rows] = np.nan
    return values


def slope_of(m):
    return m.posteriors["slope"].mean()


@pytest.fixture(scope="module")
def fitted():
    m = bf(rand_seed=False)
    return m, m.fit(line(m), {"x": X, "y": Y}, **QUICK)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": X, "y": Y[:, None]}, r"\(30, 1\).*\(30,\)"),
        ({"x": X[:, None], "y": Y}, r"\(30,\).*\(30, 1\)"),
        ({"x": X, "y": Y[1:]}, r"\(29,\).*\(30,\)"),
        ({"x": X, "y": with_gaps(Y, [3, 7])}, "'y' is missing .* rows 3, 7.*mask="),
        ({"x": with_gaps(X, [5]), "y": Y}, "'x' is missing .* row 5.*mask="),
        ({"x": X, "y": [None, *Y[1:]]}, "'y' is missing .* row 0"),
        ({"x": X, "yy": Y}, "'yy'.*Did you mean 'y'"),
        ({"x": X}, r"needs \['y'\]"),
    ],
)
def test_bad_data_is_named_and_the_last_good_fit_survives(fitted, data, message):
    m, good = fitted
    with pytest.raises(ValueError, match=message):
        m.fit(line(m), data, **QUICK)
    assert m.result is good


def test_a_mask_leaves_out_missing_outcomes_and_predictors(m):
    fit = m.fit(line(m, masked=True), {"x": with_gaps(X, [5]), "y": with_gaps(Y, [9])}, **QUICK)
    x, y = np.delete(X, [5, 9]), np.delete(Y, [5, 9])
    assert slope_of(m) == pytest.approx(x @ y / (x @ x), abs=0.01)
    assert fit.log_likelihood()["y"].shape == (4, 300, 28)


@pytest.mark.parametrize(
    "lookup",
    [lambda effects, group: effects[group], pytest.param(jnp.take, marks=pytest.mark.slow)],
)
def test_group_numbers_from_1_are_out_of_range(m, lookup):
    def model(group, y):
        effects = m.dist.normal(0, 50, shape=3)
        m.dist.normal(lookup(effects, group), 1.0, obs=y)

    data = {"group": np.array([1, 2, 3]), "y": np.array([10.0, 20, 30])}
    with pytest.raises(IndexError, match=r"3 \(from 'group'\) is out of range.*count from 0"):
        m.fit(model, data, **QUICK)
    m.fit(model, data | {"group": data["group"] - 1}, **QUICK)
    np.testing.assert_allclose(m.posteriors["effects"].mean(axis=0), data["y"], atol=0.3)


@pytest.mark.parametrize("counts", [[1, -2, 3], [1, 2.5, 3]])
def test_an_observation_outside_the_support_names_its_site(m, counts):
    def model(y):
        m.dist.poisson(m.dist.exponential(1.0, name="rate"), obs=y, name="visits")

    with pytest.raises(ValueError, match=r"'visits' observes .* row 1.*outside the support"):
        m.fit(model, {"y": counts}, **QUICK)


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (lambda d: d.normal(0, -1.0, name="a"), ValueError, "'a' has an invalid scale"),
        (lambda d: np.exp(d.normal(name="a")), TypeError, "jax.numpy"),
        (lambda d: [d.normal(name="a"), d.normal(name="a")], ValueError, "own name="),
        (lambda d: d.poisson(3.0, name="n"), ValueError, "'n' is a discrete unknown"),
        (lambda d: d.normal(obs=1.0), ValueError, "no continuous unknown"),
        (
            lambda d: d.normal(0, -d.exponential(name="s"), obs=1.0, name="y"),
            ValueError,
            "density of 'y' is not finite",
        ),
    ],
)
def test_a_faulty_model_is_explained(m, body, error, message):
    with pytest.raises(error, match=message):
        m.fit(lambda: body(m.dist), **QUICK)


@pytest.mark.slow
def test_a_closure_edited_between_fits_is_read_afresh(m):
    y, shift = Y.copy(), 0.0

    def model():
        slope = m.dist.normal(0, 5)
        m.dist.normal((slope + shift) * X, 0.1, obs=y)

    first = m.fit(model, **QUICK)
    before = first.log_likelihood()["obs"]
    y *= -1
    m.fit(model, **QUICK)
    assert slope_of(m) == pytest.approx(-2, abs=0.1)
    shift = 1.0
    m.fit(model, **QUICK)
    assert slope_of(m) == pytest.approx(-3, abs=0.1)
    np.testing.assert_array_equal(first.log_likelihood()["obs"], before)


@pytest.mark.parametrize(
    "convert",
    [
        lambda v: pd.Series(v, index=range(100, 130)),
        lambda v: pd.Series(v, dtype="Float64"),
        list,
        pytest.param(jnp.asarray, marks=pytest.mark.slow),
    ],
)
def test_pandas_lists_and_jax_arrays_give_the_same_draws(m, fitted, convert):
    expected = fitted[1].draws["slope"]
    m.data_on_model = {"x": convert(X), "y": convert(Y)}
    np.testing.assert_array_equal(m.fit(line(m), **QUICK).draws["slope"], expected)


@pytest.mark.slow
def test_the_data_are_never_modified_and_plain_values_stay_plain(m):
    def model(y, count, label):
        assert type(count) is int
        y -= 1
        m.dist.normal(m.dist.normal(0, 5, shape=count, name=label).sum(), 1, obs=y)

    m.data_on_model = {"y": np.ones(50), "count": 1, "label": "level"}
    m.fit(model, **QUICK)
    assert m.posteriors["level"].mean() == pytest.approx(0, abs=0.05)
    np.testing.assert_array_equal(m.data_on_model["y"], 1)


@pytest.mark.slow
def test_two_unnamed_likelihoods(m):
    def model(height, weight):
        level = m.dist.normal(0, 10)
        m.dist.normal(level, 1, obs=height)
        m.dist.normal(level, 1, obs=weight)

    fit = m.fit(model, {"height": np.full(50, 1.0), "weight": np.full(50, 3.0)}, **QUICK)
    assert set(fit.observed()) == {"height", "weight"}
    assert m.posteriors["level"].mean() == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize(
    "ask", [lambda m: m.summary(), lambda m: m.plot(), lambda m: m.posteriors, lambda m: m.trace]
)
def test_results_before_any_fit_say_to_fit_first(m, ask):
    with pytest.raises(RuntimeError, match="Fit a model first"):
        ask(m)


def test_each_object_keeps_its_precision(m):
    single = bf(rand_seed=False, float_precision=32)
    data = {"x": jnp.asarray(X), "y": Y}
    assert single.fit(line(single), data, **QUICK).draws["slope"].dtype == np.float32
    assert m.fit(line(m), data, **QUICK).draws["slope"].dtype == np.float64
    assert jnp.zeros(1).dtype == np.float64
    assert slope_of(single) == pytest.approx(slope_of(m), abs=0.01)
    assert single.result.log_likelihood()["y"].dtype == np.float32
