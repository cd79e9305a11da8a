"""What NumPyro fits is fitted alike, and what it refuses is refused by name."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from jax.experimental.ode import odeint
from numpyro.contrib.control_flow import scan
from numpyro.infer.util import potential_energy

import bayesforge_lite
from bayesforge_lite import bf
from bayesforge_lite.handwritten.density import trace_target
from bayesforge_lite.handwritten.inspection import Inspector
from bayesforge_lite.handwritten.sites import Model

QUICK = {"num_warmup": 200, "num_samples": 300, "progress_bar": False}
X = np.linspace(-1, 1, 200)
GROUP = np.arange(200) % 3


def inspected(model, **data):
    """All that a fit does before it compiles its sampler."""
    target = trace_target(Model(model, data))
    return Inspector(target, np.random.default_rng(0).uniform(-2, 2, (16, target.layout.size)))


def by_odeint(slope, x):
    return odeint(lambda _, t: slope * x, jnp.zeros(len(x)), jnp.arange(2.0))[1]


def by_custom_jvp(slope, x):
    times = jax.custom_jvp(lambda b: b * x)
    times.defjvp(lambda primals, tangents: (primals[0] * x, tangents[0] * x))
    return times(slope)


def by_custom_vjp(slope, x):
    times = jax.custom_vjp(lambda b: b * x)
    times.defvjp(lambda b: (b * x, None), lambda _, pull: (pull @ x,))
    return times(slope)


def by_jit_in_scan(slope, x):
    times = jax.jit(lambda b: b * x)
    return jax.lax.scan(lambda total, _: (total + times(slope), None), 0 * x, length=1)[0]


@pytest.mark.slow
def test_a_refit_sees_new_data_however_they_are_closed_over(m):
    ways = [by_odeint, by_custom_jvp, by_custom_vjp, by_jit_in_scan]

    def model(x):
        slopes = m.dist.normal(0, 10, shape=len(ways))
        for slope, way in zip(slopes, ways, strict=True):
            m.dist.normal(way(slope, x), 0.1, obs=2 * X)

    for x, slope in ((X, 2), (-2 * X, -1)):
        assert m.fit(model, {"x": x}, num_chains=2, **QUICK).converged
        np.testing.assert_allclose(m.posteriors["slopes"].mean(axis=0), slope, atol=0.01)


def test_a_site_inside_another_call_does_not_take_that_calls_variable(m):
    def model():
        sigma = jnp.exp(m.dist.normal(0, 2))
        m.dist.normal(0, sigma, obs=X)

    with pytest.raises(ValueError, match=r"not assigned to a variable.*name="):
        m.fit(model)


def last_state(d):
    return scan(lambda *_: (d.bernoulli(0.5, name="k"), None), 0, None, length=3)[0]


@pytest.mark.parametrize(
    ("likelihood", "message"),
    [
        (lambda d, a: d.bernoulli(a[0] + a[1] * X, obs=X > 0, name="y"), "'y'.* probs.*logits="),
        (lambda d, a: d.categorical(jnp.exp(a), obs=GROUP, name="y"), "'y'.* probs.*the sum"),
        (
            lambda d, a: d.multivariate_normal(
                a, scale_tril=np.eye(3) + a[0] ** 2, obs=np.ones(3), name="y"
            ),
            "'y' has an invalid scale_tril",
        ),
        (
            lambda d, a: d.mixture_same_family(
                dist.Categorical(jnp.exp(a)), dist.Normal(a), obs=X, name="y"
            ),
            "'y' has an invalid probs",
        ),
        (
            lambda d, a: d.zero_inflated_distribution(dist.Gamma(1.0), gate=0.5, obs=X, name="y"),
            "'y'.*only counts.*mask=y > 0",
        ),
        (
            lambda d, a: d.normal(a[last_state(d)], obs=X, name="y"),
            "'y' has an axis of length 200 outside any plate.*m.dist.plate",
        ),
    ],
)
def test_an_invalid_argument_is_named_with_its_site(m, likelihood, message):
    with pytest.raises(ValueError, match=message):
        m.fit(lambda: likelihood(m.dist, m.dist.normal(shape=3, name="a")))


def test_an_argument_that_is_invalid_only_at_the_draws_is_named_too(m):
    def model():
        m.dist.bernoulli(0.5 + m.dist.normal(0, 100, name="b") / 10, obs=np.ones(5), name="y")

    with pytest.raises(ValueError, match="'y' has an invalid probs"):
        inspected(model).check_draws(np.full((16, 1), 50.0))


class Shifted(dist.TransformedDistribution):
    support = dist.constraints.real

    def __init__(self):
        super().__init__(dist.Uniform(0, 1), dist.transforms.AffineTransform(0.0, 1.0))


def test_the_density_is_numpyros_even_outside_a_loosely_declared_support(m):
    def model():
        numpyro.sample("folded", dist.FoldedDistribution(dist.Uniform(-1, 2)))
        numpyro.sample("shifted", Shifted())

    target = trace_target(Model(model, {}))
    points = np.array([[0.0, 0.5], [np.log(1.5), 0.5], [np.log(2.5), 0.5], [0, 1.5]])
    found = target.at_each(lambda outputs: outputs.log_density, points)
    theirs = jax.jit(jax.vmap(lambda x: potential_energy(model, (), {}, target.layout.split(x))))
    np.testing.assert_allclose(found, -theirs(points))
    assert np.isfinite(found).tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    "mean",
    [
        lambda a, group: jax.ops.segment_sum(a[0] * X, group, 3),
        lambda a, group: a[jnp.asarray(group - 1) + 1][:3],
        lambda a, group: jax.lax.map(lambda g: a[g], group)[:3],
    ],
)
def test_groups_counted_from_1_are_refused_in_sums_and_loops(m, mean):
    def model(group):
        m.dist.normal(mean(m.dist.normal(shape=3, name="a"), group), obs=np.ones(3))

    with pytest.raises(IndexError, match=r"3 \(from 'group'\) is out of range"):
        inspected(model, group=GROUP + 1)


def test_an_index_that_is_meant_is_let_through_and_hides_no_other(m):
    def model(chosen, dropped, plain):
        a, b = m.dist.normal(shape=3, name="a"), m.dist.normal(shape=4, name="b")
        mean = a.at[chosen].get(mode="fill", fill_value=0)
        mean += jax.ops.segment_sum(a[0] * X**2, dropped, 2).sum()
        m.dist.normal(mean + b[plain], obs=X)

    meant = {"chosen": GROUP + 1, "dropped": GROUP - 1}
    assert np.isfinite(inspected(model, plain=GROUP, **meant).seen[0].log_density)
    with pytest.raises(IndexError, match=r"4 \(from 'plain'\)"):
        inspected(model, plain=GROUP + 2, **meant)


@pytest.mark.parametrize(
    "as_array", [np.asarray, pytest.param(jnp.asarray, marks=pytest.mark.slow)]
)
def test_an_odd_but_sound_model_fits_and_predicts(m, as_array, tmp_path):
    """A key, tracked values of any kind, masked indexes and scales, and 32 bits for the process."""
    key, group = jax.random.key(1), np.where(X > 0.9, 99, GROUP)
    errors = np.where(X > 0.9, np.nan, 0.1)

    def model(group, y):
        a = m.dist.normal(0, 10, shape=3)
        m.dist.track("parts", {"first": a[0], "noise": jax.random.normal(key)})
        m.dist.track("wave", jnp.exp(1j * a[1]))
        m.dist.normal(a[group], errors, obs=y, mask=group < 3)

    numpyro.enable_x64(False)
    try:
        assert m.fit(model, {"group": as_array(group), "y": 1.0 * GROUP}, **QUICK).converged
    finally:
        numpyro.enable_x64(True)
    draws = m.posteriors
    np.testing.assert_allclose(draws["a"].mean(axis=0), [0, 1, 2], atol=0.01)
    np.testing.assert_array_equal(draws["parts.first"], draws["a"][:, 0])
    np.testing.assert_allclose(draws["wave"], np.exp(1j * draws["a"][:, 1]))
    assert m.summary().loc["wave.imag", "mean"] == pytest.approx(np.sin(1), abs=0.01)
    np.testing.assert_allclose(m.sample()["y"].mean(axis=0)[:6], GROUP[:6], atol=0.03)
    m.save(tmp_path / "odd.nc")
    np.testing.assert_array_equal(bf.load(tmp_path / "odd.nc").posteriors["wave"], draws["wave"])


@pytest.mark.slow
def test_a_write_to_a_reference_counts(m):
    def model():
        a, mean = m.dist.normal(0, 10, name="a"), jax.new_ref(jnp.zeros(200))
        mean[...] = a * X
        m.dist.normal(mean[...][np.arange(200)], 0.1, obs=2 * X)

    assert m.fit(model, **QUICK).draws["a"].mean() == pytest.approx(2, abs=0.01)


def test_no_private_name_of_jax_or_numpyro_is_used():
    package = Path(bayesforge_lite.__file__).parent
    private = re.compile(r"(jax|numpyro)[\w.]*\._[a-z]|(jax|numpyro)\S* import .*\b_\w|\._mask\b")
    assert [path for path in package.rglob("*.py") if private.search(path.read_text("utf-8"))] == []
