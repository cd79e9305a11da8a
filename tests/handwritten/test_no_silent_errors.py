"""Ordinary models that once gave a wrong answer with no warning."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpyro import handlers
from numpyro.contrib.control_flow import scan
from scipy import special, stats

from bayesforge_lite.data.arguments import model_arguments
from bayesforge_lite.handwritten.density import trace_target
from bayesforge_lite.handwritten.sites import Model
from bayesforge_lite.results.arviz_bridge import is_legacy, to_trace

QUICK = {"num_warmup": 300, "num_samples": 400, "progress_bar": False}
X = np.linspace(-1, 1, 40)
NOISE = np.random.default_rng(0).standard_normal(40)


def outputs_at(model, position, **data):
    return trace_target(Model(model, data)).at_each(lambda each: each, np.array([position], float))


@pytest.mark.slow
def test_a_slab_needs_no_plate(m):
    def model():
        slab = m.dist.bernoulli(0.5)
        effects = m.dist.normal(0, jnp.where(slab, 5, 0.1), shape=3)
        m.dist.normal(effects, 0.5, obs=np.full(3, 3.0))

    draws = m.fit(model, **QUICK).draws
    assert (draws["slab"].mean(), draws["effects"].mean()) == pytest.approx((1, 2.97), abs=0.04)


@pytest.mark.slow
def test_a_change_point_takes_the_values_of_its_own_range(m):
    def model(y):
        change, jump = m.dist.discrete_uniform(4, 11, name="change"), m.dist.normal(0, 9, name="b")
        m.dist.normal(jump * (np.arange(15) >= change), 0.3, obs=y)

    assert np.all(m.fit(model, {"y": 5.0 * (np.arange(15) >= 10)}, **QUICK).draws["change"] == 10)


def test_latent_classes_with_a_mask_for_each_cell(m):
    rng = np.random.default_rng(0)
    y, mask, logits = (
        rng.integers(2, size=(9, 4)),
        rng.random((9, 4)) < 0.8,
        rng.normal(size=(2, 4)),
    )

    def model():
        odds = m.dist.normal(0, 1, shape=(2, 4))
        with m.dist.plate("rows", 9):
            label = m.dist.bernoulli(0.5)
            m.dist.bernoulli(logits=odds[label], obs=y, mask=mask, event=1)

    cells = stats.bernoulli.logpmf(y, special.expit(logits[:, None])) * mask
    exact = special.logsumexp(cells.sum(axis=2), 0, 0.5).sum() + stats.norm.logpdf(logits).sum()
    assert outputs_at(model, logits.ravel()).log_density == pytest.approx(exact)


@pytest.mark.parametrize("form", ["shape", "plates", "event", "square"])
def test_a_buffets_matrix_is_refused_by_name(m, form):
    width = 2 if form == "square" else 3

    def model():
        loadings = m.dist.normal(0, 1, shape=(2, width))
        if form == "plates":
            with m.dist.plate("rows", 5, dim=-2), m.dist.plate("dishes", 2):
                taken = m.dist.bernoulli(0.3)
        else:
            taken = m.dist.bernoulli(0.3, shape=(5, 2), event=form == "event")
        m.dist.normal(taken @ loadings, 1, obs=np.ones((5, width)))

    with pytest.raises(ValueError, match=r"\['taken'\] cannot be summed out.*m.models.ibp"):
        m.fit(model)


def test_what_cannot_be_summed_out_as_written_is_refused(m):
    def moving():
        m.dist.uniform(0, 1 + m.dist.bernoulli(0.5, name="wide"), name="x")

    def shifted():
        level = m.dist.normal()
        scan(lambda last, _: (m.dist.discrete_uniform(1, 2, name="k"), None), 1, None, length=3)
        m.dist.normal(level, obs=0.0)

    for model, message in ((moving, "range of 'x' depends on"), (shifted, "must count from 0")):
        with pytest.raises(ValueError, match=message):
            m.fit(model)


def test_an_observed_mixture_returns_its_data(m):
    def model(y):
        parts = m.dist.normal(m.dist.normal(0, 1, shape=2, name="mu"), 1, create_obj=True)
        mixing = m.dist.categorical(np.full(2, 0.5), create_obj=True)
        m.dist.track("twice", 2 * m.dist.mixture_same_family(mixing, parts, obs=y))

    np.testing.assert_allclose(outputs_at(model, [0, 0], y=X).values["twice"], [2 * X])


def series(x):
    y = np.zeros(len(x))
    for time in range(1, len(x)):
        y[time] = 0.8 * y[time - 1] + x[time] + 0.1 * NOISE[time]
    return y


@pytest.mark.parametrize("form", ["scan", pytest.param("conditioned", marks=pytest.mark.slow)])
def test_a_scan_simulates_its_series(m, form):
    def model(x, y):
        memory = m.dist.normal(0, 1)

        def step(last, row):
            return m.dist.normal(memory * last + row[0], 0.1, obs=row[1], name="next"), None

        if form == "scan":
            scan(step, y[0], (x[1:], y[1:]))
        else:
            handlers.condition(scan, {"next": jnp.asarray(y[1:])})(step, y[0], (x[1:], None))

    m.fit(model, {"x": X, "y": series(X)}, **QUICK)
    last = m.sample({"x": np.full(40, -1.0)})["next"][:, -1]
    assert (last.mean(), last.std()) == pytest.approx((-5, 0.1 / 0.6), abs=0.3)


@pytest.mark.parametrize(
    "earlier",
    [
        lambda y: (y[:-1], y[1:]),
        pytest.param(lambda y: (jnp.roll(y, 1), y), marks=pytest.mark.slow),
        pytest.param(lambda y: (y[:-1], np.diff(y)), marks=pytest.mark.slow),
    ],
)
def test_a_shifted_outcome_is_not_replayed(m, earlier):
    def model(x, y):
        last, now = earlier(y)
        m.dist.normal(m.dist.normal(0, 1, name="a") * last + x[-len(now) :], 0.1, obs=now, name="y")

    m.fit(model, {"x": X, "y": series(X)}, **QUICK)
    with pytest.raises(ValueError, match=r"would replay the fitted 'y'\. Give 'y' too"):
        m.sample({"x": -X})
    assert m.sample({"x": np.ones(40), "y": np.zeros(40)})["y"].mean() == pytest.approx(1, abs=0.01)


@pytest.mark.slow
def test_an_outcome_that_only_sets_the_scale_or_its_own_total_is_no_series(m):
    def model(x, y, counts):
        slope = m.dist.normal(0, 1)
        m.dist.normal(y.mean() + y.std() * slope * x, 0.1, obs=y)
        m.dist.binomial(counts + 5, logits=slope * x, obs=counts)

    m.fit(model, {"x": X, "y": 3 + X, "counts": np.arange(40) % 7}, **QUICK)
    assert m.sample({"x": np.zeros(40)})["y"].mean() == pytest.approx(3, abs=0.01)


def test_a_conditioned_parameter_is_held_and_conditioned_data_are_observed(m):
    def model():
        mu, sd = m.dist.normal(0, 10, name="mu"), m.dist.exponential(0.1, name="sd")
        m.dist.normal(mu, sd, shape=40, name="y")

    fit = m.fit(handlers.condition(model, {"sd": 0.5, "y": NOISE / 2}), **QUICK)
    assert m.sample()["y"].std() == pytest.approx(0.5, rel=0.03)
    assert list(fit.observed()) == ["y"]
    assert m.diag.loo()["n_observations"] == 40


def test_checks_of_an_observation_that_moves_with_the_unknowns_are_refused(m):
    def model(y):
        m.dist.normal(0, 1, obs=y - m.dist.normal(0, 10, name="mu"), name="residual")

    assert np.isnan(m.fit(model, {"y": NOISE}, **QUICK).observed()["residual"]).all()
    with pytest.raises(ValueError, match="obs=y - mu"):
        m.diag.ppc_density()


@pytest.mark.parametrize("kind", [np.int8, np.uint8, np.int16, np.int32, jnp.int8])
def test_narrow_integers_do_not_wrap(m, kind):
    age = model_arguments({"age": kind(np.array([20, 100]))})["age"]
    assert (age**5).tolist() == [20**5, 100**5]
    assert (age - 50).tolist() == [-30, 50]


def test_any_name_of_a_site_is_in_the_trace():
    names = ["part/a", "part_a", "draw", "chain", "b", "b_dim_0"]
    draws = {name: np.full((2, 5, 3), float(number)) for number, name in enumerate(names)}
    posterior = to_trace({"posterior": draws}).posterior
    shown = ["part/a" if is_legacy() else "part_a_", "part_a", "draw_", "chain_", "b", "b_dim_0_"]
    assert [float(posterior[name].mean()) for name in shown] == list(range(6))
