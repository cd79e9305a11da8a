"""`m.effects`, `m.gaussian`, `m.bnn`, `m.z_score` and `m.ml`."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpyro import handlers
from scipy import stats

from bayesforge_lite.handwritten.predictive import site_forms
from bayesforge_lite.handwritten.sites import Model

GROUP, REGION = np.array([0, 1, 2, 3, 3]), np.array([0, 0, 1, 2, 2])
CORRELATION = np.array([[1, -0.6], [-0.6, 1]])


def sites_of(effects, *arguments, **options):
    forms = site_forms(Model(lambda: effects(*arguments, **options), {}))
    return {name: form.shape for name, form in forms.items()}


def test_the_sites_are_bayesforges(m):
    found = sites_of(m.effects.varying_intercept, 4, GROUP, group_name="g")
    assert found == {"global_intercept_g": (), "sd_g": (), "intercept_g": (4,)}
    means = {"global_intercept": (1,), "global_beta": (1,)}
    own = {"g_sd_intercept": (1,), "g_sd_beta": (1,), "g_L_corr": (2, 2), "g_z": (2, 4)}
    assert sites_of(m.effects.varying_effects, 1, 4, GROUP, "g") == means | own
    found = sites_of(m.effects.nested_varying_effects, 2, "rg", [3, 4], [REGION, GROUP])
    top = {"sigma_r": (2,), "L_corr_r": (2, 2), "z_r": (2, 3)}
    assert found == means | top | {"sigma_g": (2,), "L_corr_g": (2, 2), "z_g": (2, 4)}
    found = sites_of(m.gaussian.gaussian_process, 1 - np.eye(3))
    assert found == {"etasq": (), "rhosq": (), "kernel": (3,)}


def prior_draws(m, effects):
    def model():
        m.dist.track("rows", effects())

    return m.sample(posterior=False, model=model, samples=20_000)["rows"]


@pytest.mark.slow
@pytest.mark.parametrize("centered", [False, True])
def test_effects_have_the_stated_means_and_covariances(m, centered):
    same_group, same_region = GROUP[:, None] == GROUP, REGION[:, None] == REGION
    within = CORRELATION * np.outer([2, 1], [2, 1])
    corr = np.linalg.cholesky(CORRELATION) if centered else CORRELATION
    crossed = {"alpha_bar": 5, "beta_bar": -1, "sd_intercept": 2, "sd_beta": 1, "corr": corr}
    nested = {"mu": [5, -1], "sigma": [[1, 1], [2, 1]], "corr": [np.eye(2), corr]}
    cases = [
        (lambda: (m.effects.varying_intercept(4, GROUP, 5, 2, centered=centered),), 4 * same_group),
        (
            lambda: m.effects.varying_effects(1, 4, GROUP, **crossed, centered=centered),
            np.kron(within, same_group),
        ),
        (
            lambda: m.effects.nested_varying_effects(
                2, "rg", [3, 4], [REGION, GROUP], **nested, centered=centered
            ),
            np.kron(within, same_group) + np.kron(np.eye(2), same_region),
        ),
    ]
    for effects, covariance in cases:
        draws = prior_draws(m, lambda effects=effects: jnp.concatenate(effects()))
        np.testing.assert_allclose(
            draws.mean(axis=0), np.repeat([5, -1], 5)[: len(covariance)], atol=0.07
        )
        np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.2)


def test_a_gaussian_process_has_the_stated_covariance(m):
    distances = np.abs(np.subtract.outer([0, 1, 3], [0, 1, 3]))
    with handlers.trace() as trace, handlers.substitute(data={"kernel": np.zeros(3)}):
        m.gaussian.gaussian_process(distances, 2, 0.5, 0.1)
    expected = 2 * np.exp(-0.5 * distances**2) + 0.1 * np.eye(3)
    np.testing.assert_allclose(trace["kernel"]["fn"].covariance_matrix, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda m: m.effects.nested_varying_effects(1, "gr", [4, 3], [GROUP, REGION], 0, [1, 1]),
            "more than one unit",
        ),
        (lambda m: m.effects.nested_varying_effects(2, "rg", [3], [REGION, GROUP]), "2 levels"),
        (lambda m: m.effects.varying_intercept(4, GROUP / 1, 0, 1), "m.index"),
        (lambda m: m.gaussian.gaussian_process(np.ones((3, 2))), "square matrix"),
        (lambda m: m.bnn.layer_linear(np.eye(2), np.eye(2), "rellu"), "Did you mean 'relu'"),
        (lambda m: m.z_score([2, 2]), "constant"),
    ],
)
def test_mistakes_are_named(m, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        m.sample(posterior=False, model=lambda: call(m)) if "constant" not in message else call(m)


def test_layers_z_scores_and_k_means(m):
    X, weights = np.array([[0.0, 1], [1, 3], [9, 9], [10, 9]]), np.array([[1.0], [-1]])
    for activation, expected in (
        (None, X @ weights),
        ("tanh", np.tanh(X @ weights)),
        (abs, abs(X @ weights)),
    ):
        np.testing.assert_allclose(m.bnn.layer_linear(X, weights, activation), expected)
    np.testing.assert_allclose(m.z_score(X), stats.zscore(X))
    np.testing.assert_allclose(m.z_score(X.T, axis=1), stats.zscore(X).T)
    m.ml.KMEANS(X, 2)
    found = m.ml.results
    np.testing.assert_allclose(found["centroids"][found["labels"]], [[0.5, 2]] * 2 + [[9.5, 9]] * 2)
    assert found["inertia"] == pytest.approx(3)
