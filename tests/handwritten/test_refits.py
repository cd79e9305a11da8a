"""A refit compiles nothing, and never sees an earlier fit's numbers."""

import gc
import weakref

import jax
import numpy as np
import pytest

from bayesforge_lite import bf
from bayesforge_lite.handwritten import cache
from bayesforge_lite.handwritten.density import trace_target
from bayesforge_lite.handwritten.nuts.executable import Executable
from bayesforge_lite.handwritten.options import NutsOptions
from bayesforge_lite.handwritten.program import Program
from bayesforge_lite.handwritten.sites import Model
from bayesforge_lite.run.diagnostics import mcse_mean
from tests.monte_carlo import Z_LIMIT

X = np.linspace(-1, 1, 23)


def fitted_slope(x, y, centre, spread):
    m = bf(rand_seed=0)

    def line(x):
        m.dist.normal(m.dist.normal(centre, spread, name="slope") * x, 1, obs=y)

    draws = m.fit(line, {"x": x}, progress_bar=False).draws["slope"]
    m.sample()
    exact = (x @ y + centre / spread**2) / (x @ x + 1 / spread**2)
    assert abs(draws.mean() - exact) < Z_LIMIT * mcse_mean(draws)
    return draws


def test_new_data_and_priors_compile_nothing_and_a_seed_still_replays(compilations):
    first = fitted_slope(X, 2 * X, 0, 1)
    assert "jit(_run_chunk)" in compilations
    compilations.clear()
    fitted_slope(3 * X, -X, 0, 10)
    fitted_slope(X**3, X, 0.5, 0.25)
    np.testing.assert_array_equal(fitted_slope(X, 2 * X, 0, 1), first)
    assert compilations == []


@pytest.mark.parametrize(
    "make",
    [
        lambda k: lambda v: k * v,
        lambda k: lambda v: v**k,
        lambda k: lambda v: v ** int(k),
        lambda k: lambda v: v[int(k)] + v,
        lambda k: jax.jit(lambda v: k * v),
        lambda k: jax.jit(lambda v: np.where(np.arange(2000) == 1000, k, 0)[:, None] * v),
        lambda k: lambda v: jax.lax.fori_loop(0, int(k), lambda _, total: total + v, v),
        lambda k: lambda v: jax.pure_callback(lambda u: k * u, jax.typeof(v), v),
        lambda k: jax.jit(lambda v, key=jax.random.key(int(k)): v + jax.random.normal(key)),  # noqa: B008
    ],
)
def test_a_number_counts_wherever_it_hides(m, make):
    for number in (2.0, 3.0):
        np.testing.assert_allclose(Program(make(number), X).once(X), jax.jit(make(number))(X))


def test_data_that_only_a_gradients_rule_sees_are_not_stale(m):
    def gradient_with(factor):
        same = jax.custom_jvp(lambda a: a)
        same.defjvp(lambda primals, tangents: (primals[0], factor * tangents[0]))
        model = Model(lambda: m.dist.normal(same(m.dist.normal(name="a")), obs=0.0), {})
        return Executable(trace_target(model), NutsOptions()).slope(np.ones(1)).gradient[0]

    for factor in (2.0, 5.0):
        assert gradient_with(factor) == -1 - factor


def test_the_cache_is_bounded_and_keeps_no_data_alive(m, monkeypatch, compilations):
    monkeypatch.setattr(cache, "MOST_CACHED", 2)
    for size in (1, 2, 1, 3, 1, 2):
        Program(lambda v: v + 1, X[:size]).once(X[:size])
    assert compilations.count("jit(<lambda>)") == 4

    data = np.ones(200_000)
    program = Program(lambda v: v * data, 1.0)
    program.once(1.0)
    held = weakref.ref(program.constants[0])
    del program
    gc.collect()
    assert held() is None

    compilations.clear()
    for _ in range(2):
        Program(jax.jit(lambda v: v * data), 1.0).once(1.0)
    assert compilations.count("jit(<lambda>)") == 2
