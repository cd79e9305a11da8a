import inspect

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpyro import handlers

from bayesforge_lite import bf
from bayesforge_lite.dist.factory import snake_case

TITLES = [t for t in dist.__all__ if t[0].isupper() and t != "Distribution"]


def sites_of(model):
    found = {}
    jax.eval_shape(lambda: found.update(handlers.trace(handlers.seed(model, 0)).get_trace()))
    return {name: site for name, site in found.items() if site["type"] != "plate"}


def test_every_numpyro_distribution_is_there_with_its_arguments_in_order(m):
    assert len(TITLES) > 100
    for title in TITLES:
        original = getattr(dist, title)
        is_class = isinstance(original, type)
        theirs = list(inspect.signature(original.__init__ if is_class else original).parameters)
        method = getattr(m.dist, snake_case(title))
        ours = list(inspect.signature(method).parameters)
        assert [name for name in ours if name in theirs] == theirs[is_class:]
        assert {"name", "obs", "shape", "create_obj", "sample"} <= set(ours)
        assert title in method.__doc__


@pytest.mark.parametrize(
    "name",
    ["lkj_cholesky", "car", "negative_binomial2", "mixture_same_family", "student_t", "chi2"],
)
def test_names_complete_with_tab(m, name):
    assert name in dir(m.dist)


@given(st.lists(st.integers(1, 3), max_size=3), st.integers(0, 3))
def test_shape_is_the_batch_shape_and_event_takes_its_last_axes(shape, event):
    event = min(event, len(shape))
    found = bf().dist.normal(0, 1, shape=shape, event=event, create_obj=True)
    assert found.batch_shape + found.event_shape == tuple(shape)
    assert len(found.event_shape) == event


def test_shape_means_the_same_in_a_model_and_in_a_draw(m):
    def model():
        m.dist.normal(np.zeros(4), 1, shape=4, name="a")
        with m.dist.plate("p", 3):
            m.dist.normal(0, 1, shape=(2,), event=1, name="b")

    found = sites_of(model)
    assert found["a"]["value"].shape == (4,)
    assert found["b"]["value"].shape == (3, 2)
    assert m.dist.normal(np.zeros(4), 1, shape=4, sample=True).shape == (4,)


def test_draws_differ_and_replay_from_the_seed():
    first, second = bf(rand_seed=7), bf(rand_seed=7)
    draws = [float(first.dist.normal(0, 1, sample=True)) for _ in range(2)]
    assert draws[0] != draws[1]
    assert draws == [float(second.dist.normal(0, 1, sample=True)) for _ in range(2)]
    assert first.dist.normal(sample=True, seed=3) == bf().dist.normal(sample=True, seed=3)


def test_sites_take_their_variables_names_and_mix_with_raw_numpyro(m):
    def model():
        slope = m.dist.normal(0, 1)
        scale = m.dist.exponential(
            1.0,
        )
        with numpyro.plate("p", 2):
            raw = numpyro.sample("raw", dist.Normal(slope, scale))
        m.dist.track("twice", (lambda: 2 * raw * slope)())
        m.dist.normal(slope, 1, obs=pd.Series([1.0]))
        m.dist.normal(slope, 1, obs=[2.0])

    assert list(sites_of(model)) == ["slope", "scale", "raw", "twice", "obs", "obs_2"]


def test_a_site_that_cannot_be_named_asks_for_a_name(m):
    def in_an_expression():
        return 1 + m.dist.normal(0, 1)

    def in_a_loop():
        for _ in range(2):
            effect = m.dist.normal(0, 1)
        return effect

    for model in (in_an_expression, in_a_loop):
        with pytest.raises(ValueError, match="name="):
            sites_of(model)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda d: d.normal(0, 1, "a"), TypeError, "name='a'"),
        (lambda d: d.exponential("a"), TypeError, "name='a'"),
        (lambda d: d.normal(0, 1), RuntimeError, "sample=True"),
        (lambda d: d.normal(0, sd=1, sample=True), TypeError, "loc=0.0, scale=1.0"),
        (lambda d: d.normal(np.zeros(3), 1, shape=5, sample=True), ValueError, r"\(3,\).*\(5,\)"),
        (lambda d: d.normal(0, 1, event=1, sample=True), ValueError, "shape="),
    ],
)
def test_a_wrong_call_says_what_to_write(m, call, error, message):
    with pytest.raises(error, match=message):
        call(m.dist)


@given(st.lists(st.floats(0, 1), min_size=3, max_size=3))
def test_mix_weights_break_a_stick(fractions):
    a, b, c = fractions
    weights = bf().models.dpmm.mix_weights(np.array([fractions, fractions]))
    expected = [a, (1 - a) * b, (1 - a) * (1 - b) * c, (1 - a) * (1 - b) * (1 - c)]
    np.testing.assert_allclose(weights, [expected] * 2, atol=1e-15)


def test_lists_of_numbers_become_arrays_and_lists_of_distributions_stay(m):
    parts = [m.dist.normal(0, 1, create_obj=True), m.dist.exponential(2.0, create_obj=True)]
    mixing = m.dist.categorical([0.25, 0.75], create_obj=True)
    found = m.dist.mixture_general(mixing, parts, support=dist.constraints.real, create_obj=True)
    assert found.mean == pytest.approx(0.375)
