"""NUTS against posteriors that are known exactly."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.contrib.control_flow import scan
from numpyro.infer import init_to_median, init_to_value
from scipy import stats

from bayesforge_lite.handwritten.nuts import kernel, splitmix, walnuts
from bayesforge_lite.run.diagnostics import mcse_mean
from tests.monte_carlo import Z_LIMIT


def assert_moments(draws, mean, variance):
    for values, exact in ((draws, mean), ((draws - mean) ** 2, variance)):
        z = (values.mean(axis=(0, 1)) - exact) / mcse_mean(values)
        assert np.abs(z).max() < Z_LIMIT


def linear_posterior(design, y, prior_covariance):
    covariance = np.linalg.inv(design.T @ design + np.linalg.inv(prior_covariance))
    return covariance @ design.T @ y, np.diag(covariance)


@pytest.fixture
def regression(m):
    rng = np.random.default_rng(0)
    x = rng.normal(50, 5, 60)  # uncentred, so that intercept and slope are strongly correlated
    y = 3 + 2 * x + rng.standard_normal(60)
    m.data_on_model = {"x": x, "y": y}

    def model(x, y):
        a = m.dist.normal(0, 10)
        b = m.dist.normal(0, 10)
        m.dist.normal(a + b * x, 1.0, obs=y)

    return model, linear_posterior(np.c_[np.ones(60), x], y, 100 * np.eye(2))


@pytest.mark.parametrize(
    "options",
    [
        {},
        pytest.param({"dense_mass": False}, marks=pytest.mark.slow),
        pytest.param(
            {"dense_mass": [("a", "b")], "target_accept_prob": 0.95}, marks=pytest.mark.slow
        ),
        {"init_strategy": init_to_value(values={"a": 3.0, "b": 2.0}), "thinning": 2},
        pytest.param({"init_strategy": init_to_median}, marks=pytest.mark.slow),
        pytest.param({"forward_mode_differentiation": True}, marks=pytest.mark.slow),
    ],
)
def test_linear_regression(m, regression, options):
    model, exact = regression
    fit = m.fit(model, progress_bar=False, **options)
    assert fit.converged
    assert_moments(np.stack([fit.draws["a"], fit.draws["b"]], axis=-1), *exact)


@pytest.mark.slow
def test_a_given_step_size_and_mass_matrix_are_kept(m, regression):
    model, (_, variances) = regression
    options = {"adapt_step_size": False, "adapt_mass_matrix": False, "step_size": 0.03}
    fit = m.fit(model, progress_bar=False, inverse_mass_matrix=variances, **options)
    np.testing.assert_allclose(fit.stats["step_size"], 0.03, rtol=1e-12)
    assert fit.stats["accept_prob"].mean() > 0.9


@pytest.mark.slow
def test_varying_intercepts(m):
    rng = np.random.default_rng(1)
    group = rng.integers(40, size=300)
    y = rng.normal(1, 2, 40)[group] + rng.standard_normal(300)

    def model(group, y):
        centre = m.dist.normal(0, 5)
        effects = m.dist.normal(centre, 2.0, shape=int(group.max()) + 1)
        m.dist.normal(effects[group], 1.0, obs=y)

    fit = m.fit(model, {"group": group, "y": y}, progress_bar=False)
    exact = linear_posterior(np.eye(40)[group], y, 25 + 4 * np.eye(40))
    assert_moments(fit.draws["effects"], *exact)


@pytest.mark.slow
def test_constrained_unknowns_get_their_jacobians(m):
    def model():
        p = m.dist.beta(2, 3)
        m.dist.binomial(10, p, obs=7)
        m.dist.dirichlet(np.array([1.0, 2.0, 3.0]), name="shares")
        m.dist.track("rho", m.dist.lkj_cholesky(3, 2.0, name="corr")[2, 0])
        top = m.dist.pareto(1.0, 3.0)
        m.dist.uniform(0, top, obs=np.array([0.5, 1.0]))
        m.dist.uniform(0, top, name="below")

    draws = m.fit(model, progress_bar=False, target_accept_prob=0.9).draws
    assert_moments(draws["p"], *stats.beta(9, 6).stats())
    assert_moments(
        draws["shares"], *(f([1, 2, 3]) for f in (stats.dirichlet.mean, stats.dirichlet.var))
    )
    assert_moments(draws["rho"], 0, 1 / 6)
    assert_moments(np.log(draws["top"]), 1 / 5, 1 / 25)
    assert_moments(draws["below"] / draws["top"], 1 / 2, 1 / 12)


@pytest.mark.slow
def test_a_raw_numpyro_model_with_scan_and_a_factor(m):
    def model():
        def step(level, _):
            return numpyro.sample("level", dist.Normal(level, 1.0)), None

        last, _ = scan(step, 0.0, None, length=3)
        numpyro.factor("pull", -(last**2) / 2)

    covariance = np.minimum.outer([1, 2, 3], [1, 2, 3])
    exact = linear_posterior(np.array([[0, 0, 1.0]]), np.zeros(1), covariance)
    assert_moments(m.fit(model, progress_bar=False).draws["level"], *exact)


@pytest.mark.slow
def test_discrete_unknowns_are_summed_out(m):
    def model(y):
        p = m.dist.uniform(0, 1)
        with m.dist.plate("rows", len(y)):
            is_high = m.dist.bernoulli(p)
            m.dist.normal(20.0 * is_high, 1.0, obs=y)

    fit = m.fit(model, {"y": [0.1, 19.5, 20.2, 20.0, -0.4]}, progress_bar=False)
    assert list(fit.draws) == ["p", "is_high"]
    assert (fit.draws["is_high"] == [0, 1, 1, 1, 0]).all()
    assert_moments(fit.draws["p"], *stats.beta(4, 3).stats())


@pytest.mark.slow
def test_sticks_keep_their_prior_when_alpha_is_tiny(m):
    """With no row counted the posterior is the prior, a tenth of which has alpha below 0.01."""

    def model(y):
        alpha = m.dist.gamma(1.0, 10.0)
        beta = m.dist.beta(1, alpha, shape=2)
        mixing = m.dist.categorical(m.models.dpmm.mix_weights(beta), create_obj=True)
        parts = m.dist.normal(np.zeros(3), 1.0, create_obj=True)
        m.dist.mixture_same_family(mixing, parts, obs=y)

    fit = m.fit(model, {"y": np.zeros(1)}, progress_bar=False, num_samples=3000)
    assert_moments(fit.draws["alpha"], 0.1, 0.01)
    assert_moments(1.0 * (fit.draws["alpha"] < 0.01), 0.0952, 0.0952 * 0.9048)


@pytest.mark.parametrize("checks_the_way_back", [True, False])
@pytest.mark.slow
def test_refined_steps_keep_the_posterior_only_with_their_reversibility_check(
    monkeypatch, checks_the_way_back
):
    """One draw from each of many exact samples must leave them exact."""
    if not checks_the_way_back:
        attempt = walnuts._Attempt
        monkeypatch.setattr(walnuts, "_Attempt", lambda *parts: attempt(*parts[:-1], True))

    def density(x):
        return (x - jnp.exp(x)).sum()

    def draw(inputs):
        position, momentum, seed = inputs
        slope = jax.value_and_grad(density)
        start = kernel.Point(position, *slope(position))
        options = {"step_size": 2.5, "inverse_mass": np.ones(1), "depths": (4, 4), "tolerance": 0.5}
        key = splitmix.keys_from(jnp.stack([seed, seed]))
        return kernel.transition(slope, start, momentum, key=key, **options)[0].position

    rng, count = np.random.default_rng(0), 200_000
    seeds = rng.integers(2**32, size=count, dtype=np.uint32)
    inputs = (np.log(rng.exponential(size=(count, 1))), rng.standard_normal((count, 1)), seeds)
    with jax.enable_x64(True):
        moved = np.exp(jax.jit(lambda inputs: jax.lax.map(draw, inputs))(inputs))[:, 0]
    assert np.mean(moved != np.exp(inputs[0][:, 0])) > 0.3
    assert (stats.kstest(moved, "expon").pvalue > 1e-4) == checks_the_way_back
