"""How a fit runs: seeds, cores, compilations, progress, interrupts and warnings."""

import random
import signal
import subprocess
import sys
import threading
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bayesforge_lite import FitWarning, bf
from bayesforge_lite.handwritten.nuts import splitmix
from bayesforge_lite.run import pool as parallel
from tests.page_model import blobs, stick_breaking_mixture

QUICK = {"num_warmup": 200, "num_samples": 300, "progress_bar": False}


def level(m):
    def model(y):
        mu = m.dist.normal(0, 10, shape=2)
        m.dist.normal(mu.sum(), 1.0, obs=y)

    return model


def draws_of(m, **options):
    return m.fit(level(m), {"y": np.arange(5.0)}, **QUICK | options).draws["mu"]


def test_a_seed_replays_whatever_the_cores_and_the_chunks(monkeypatch):
    first = bf(cores=1)
    expected = draws_of(first)
    monkeypatch.setattr(parallel, "SLICE_SECONDS", 0.001)
    np.testing.assert_array_equal(draws_of(bf(cores=3, rand_seed=first.get_seed())), expected)
    assert not np.array_equal(expected[0], expected[1])
    assert not np.array_equal(draws_of(first, seed=first.get_seed() + 1), expected)
    assert bf().get_seed() != first.get_seed()


def test_the_trees_keys_follow_splitmix64(m):
    key = splitmix.keys_from(np.array([0, 1234567], np.uint32))
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert jax.random.bits(key, (3,), np.uint64).tolist() == published
    halves = jax.random.key_data(jax.random.split(key, 3)).tolist()
    assert [high << 32 | low for high, low in halves] == published


def test_no_global_generator_is_touched():
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    draws_of(bf())
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesforge_lite.FitWarning")
def test_a_mixtures_sampler_compiles_once_for_all_chains_and_a_refit_sees_new_values(
    m, compilations
):
    model = stick_breaking_mixture(m)
    centres = [[0, 0], [8, 8]]
    fit = m.fit(model, {"data": blobs([21, 22], centres)[0], "K": 3}, **QUICK)
    repr(fit)
    m.plot()
    assert compilations.count("jit(_run_chunk)") == 1
    data = {"data": blobs([21, 22], centres, seed=1)[0] + 5, "K": 3}
    refit = m.fit(model, data, **QUICK | {"num_samples": 100, "target_accept_prob": 0.9})
    assert compilations.count("jit(_run_chunk)") == 2
    assert refit.clusters["mean_x0"].min() > 4

    m.cores = 1
    again = m.fit(model, data, **QUICK | {"num_samples": 100, "target_accept_prob": 0.9})
    np.testing.assert_array_equal(again.partitions, refit.partitions)


def test_the_model_runs_only_on_the_calling_thread_and_never_on_numbers(m):
    calls = []

    def model():
        a = m.dist.normal(0, 1)
        calls.append((threading.current_thread(), isinstance(a, jax.core.Tracer)))

    m.fit(model, **QUICK)
    assert calls == [(threading.current_thread(), True)] * 2


def test_one_progress_bar_covers_all_chains(m, capsys):
    draws_of(m)
    assert capsys.readouterr() == ("", "")
    draws_of(m, progress_bar=True)
    output = capsys.readouterr().err
    assert output.count("\n") == 1
    assert "2000/2000" in output


@pytest.mark.slow
def test_a_debug_print_in_the_model_is_kept(m, capsys):
    def model():
        jax.debug.print("a is {}", m.dist.normal(0, 1, name="a"))

    with pytest.warns(FitWarning, match="too few draws"):
        m.fit(model, num_warmup=0, num_samples=2, num_chains=1, progress_bar=False)
    assert "a is " in capsys.readouterr().out


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.slow
def test_ctrl_c_stops_a_fit_and_the_object_works_on():
    script = """
import signal
from bayesforge_lite import bf
signal.signal(signal.SIGINT, signal.default_int_handler)
m = bf(rand_seed=False, cores=2)
def model():
    a = m.dist.normal(0, 1)
try:
    m.fit(model, num_warmup=10**9, adapt_mass_matrix=False)
except KeyboardInterrupt:
    print(m.fit(model, progress_bar=False).converged)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        while process.stderr.read(1) not in ("%", ""):  # the bar appears as the chains start
            pass
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        try:
            output = process.communicate(timeout=120)[0]
        finally:
            process.kill()
    assert (output, process.returncode) == ("True\n", 0)


def test_divergences_give_one_warning_at_the_users_line(m):
    def funnel():
        width = m.dist.normal(0, 3)
        m.dist.normal(0, jnp.exp(width), shape=9, name="x")

    with pytest.warns(FitWarning, match="divergence.*target_accept_prob") as caught:
        fit = m.fit(funnel, progress_bar=False, target_accept_prob=0.6)
    assert [each.filename for each in caught] == [__file__]
    assert not fit.converged
    assert "NOT converged" in repr(fit)


def test_a_short_run_says_to_run_longer(m):
    with pytest.warns(FitWarning, match="ESS.*num_samples="):
        draws_of(m, num_samples=10)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"num_sample": 10}, TypeError, "Did you mean 'num_samples'"),
        ({"num_chains": 0}, ValueError, "num_chains must be"),
        ({"num_samples": 10.5}, ValueError, "whole number"),
        ({"target_accept_prob": 80}, ValueError, "between 0 and 1"),
        ({"dense_mass": [("nu",)]}, ValueError, "unknowns are"),
    ],
)
def test_bad_options_are_refused(m, options, error, message):
    with pytest.raises(error, match=message):
        draws_of(m, **options)


def test_a_platform_that_is_not_there_is_named():
    with pytest.raises(ValueError, match="no 'abacus' device"):
        bf(platform="abacus")


def test_draws_summary_and_trace(m, capsys):
    from bayesforge_lite.results.arviz_bridge import arviz

    draws = draws_of(m, thinning=2, num_samples=600, num_chains=3)
    assert draws.shape == m.posteriors_by_chain["mu"].shape == (3, 300, 2)
    np.testing.assert_array_equal(m.sampler.get_samples()["mu"], draws.reshape(900, 2))
    assert m.sampler.get_extra_fields(group_by_chain=True)["diverging"].shape == (3, 300)
    m.sampler.print_summary()
    assert "mu[1]" in capsys.readouterr().out

    ours = m.summary(round_to=None)
    theirs = arviz().summary(m.trace, round_to="none")
    assert list(ours.index) == list(theirs.index) == ["mu[0]", "mu[1]"]
    for column, tolerance in {"mean": 1e-9, "sd": 1e-9, "r_hat": 1e-9, "ess_bulk": 0.03}.items():
        np.testing.assert_allclose(ours[column], theirs[column].astype(float), rtol=tolerance)
    residuals = np.arange(5.0) - draws.sum(axis=2, keepdims=True)
    expected = -(residuals**2 + np.log(2 * np.pi)) / 2
    np.testing.assert_allclose(m.trace["log_likelihood"]["y"], expected)
    with pytest.raises(ValueError, match="Did you mean 'mu'"):
        m.summary("nu")
