import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest

from bayesforge_lite.dist import gaussian_mixture as fast

K, N = 3, 40


def family(form, means, trils):
    covariances = trils @ trils.mT
    sds = jnp.diagonal(trils, axis1=1, axis2=2)
    return {
        "scale_tril": lambda: dist.MultivariateNormal(means, scale_tril=jnp.tril(trils)),
        "covariance": lambda: dist.MultivariateNormal(means, covariance_matrix=covariances),
        "precision": lambda: dist.MultivariateNormal(
            means, precision_matrix=jnp.linalg.inv(covariances)
        ),
        "shared": lambda: dist.MultivariateNormal(means, scale_tril=jnp.tril(trils[0])),
        "diagonal": lambda: dist.Normal(means, sds).to_event(1),
        "scalar": lambda: dist.Normal(means[:, 0], sds[:, 0]),
    }[form]()


def problem(width, offset=0.0, tightness=1.0, weights=(0.5, 0.3, 0.2)):
    rng = np.random.default_rng(width)
    means = offset + 3 * rng.standard_normal((K, width))
    trils = np.tril(rng.standard_normal((K, width, width)), -1) * 0.5 / np.sqrt(width)
    trils = tightness * (trils + np.eye(width) * rng.uniform(0.7, 1.5, (K, width, 1)))
    labels = rng.integers(K, size=N)
    rows = means[labels] + np.einsum("nij,nj->ni", trils[labels], rng.standard_normal((N, width)))
    return np.array(weights), means, trils, rows


def ours(form, weights, means, trils, rows):
    data = fast.MixtureRows(rows.T, jnp.ones(N), jnp.full(N, -1))
    gaussians = fast.as_gaussians(family(form, means, trils))
    return fast.log_likelihood(fast.log_weights(dist.Categorical(weights)), gaussians, data)


def numpyros(form, weights, means, trils, rows):
    mixture = dist.MixtureSameFamily(
        dist.Categorical(weights, validate_args=False), family(form, means, trils)
    )
    return mixture.log_prob(rows[:, 0] if form == "scalar" else rows).sum()


def evaluate(density, form, arrays, bits=64, wrt=(1, 2, 3)):
    with jax.enable_x64(bits == 64):
        compiled = jax.jit(jax.value_and_grad(density, wrt), static_argnums=0)
        return jax.device_get(compiled(form, *arrays))


def assert_agree(found, expected, tolerance):
    assert found[0] == pytest.approx(expected[0], rel=tolerance)
    for slope, reference in zip(found[1], expected[1], strict=True):
        np.testing.assert_allclose(slope, reference, atol=10 * tolerance * np.abs(reference).max())


@pytest.mark.parametrize(
    ("width", "form"),
    [
        *((width, "scale_tril") for width in (1, 2, 10, 50)),
        *((2, form) for form in ("covariance", "precision", "shared", "diagonal")),
        (1, "scalar"),
        *(
            pytest.param(width, form, marks=pytest.mark.slow)
            for width in (1, 4, 10, 50)
            for form in ("covariance", "precision", "diagonal")
        ),
    ],
)
def test_density_and_gradient_equal_numpyros(width, form):
    arrays = problem(width)
    assert_agree(evaluate(ours, form, arrays), evaluate(numpyros, form, arrays), 1e-10)


@pytest.mark.parametrize("form", ["scale_tril", "diagonal"])
@pytest.mark.parametrize("hard", [{"offset": 1e8}, {"tightness": 1e-3}, {"tightness": 1e-7}])
def test_distant_data_and_very_tight_clusters_lose_no_digits(form, hard):
    arrays = problem(2, **hard)
    assert_agree(evaluate(ours, form, arrays), evaluate(numpyros, form, arrays), 1e-8)


@pytest.mark.parametrize("hard", [{}, {"offset": 1e3}, {"tightness": 1e-2}])
def test_32_bits_agree_with_64(hard):
    arrays = [array.astype(np.float32).astype(float) for array in problem(2, **hard)]
    found = evaluate(ours, "scale_tril", arrays, bits=32)
    assert found[0].dtype == np.float32
    assert_agree(found, evaluate(numpyros, "scale_tril", arrays), 1e-4)


@pytest.mark.parametrize("bits", [32, 64])
def test_a_weight_of_zero_keeps_density_and_gradient_finite(bits):
    arrays = problem(2, weights=(0.6, 0.0, 0.4))
    found = evaluate(ours, "scale_tril", arrays, bits)
    expected = evaluate(numpyros, "scale_tril", arrays)
    assert all(np.isfinite(slope).all() for slope in found[1])
    assert_agree((found[0], found[1][1:]), (expected[0], expected[1][1:]), 1e-5)


def test_rows_that_are_themselves_unknown_get_their_gradient():
    arrays, wrt = problem(2), (2, 4)
    found, expected = (evaluate(f, "scale_tril", arrays, wrt=wrt) for f in (ours, numpyros))
    assert_agree(found, expected, 1e-10)


def test_other_families_are_left_to_numpyro():
    assert fast.as_gaussians(dist.StudentT(4.0, np.zeros(3), 1.0)) is None
    assert fast.as_gaussians(dist.LogNormal(np.zeros(3), 1.0)) is None
