"""Each way to fail gets its own name and advice, and a longer run is advised only if it helps."""

import re

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpyro.infer import init_to_uniform
from scipy.signal import lfilter

from bayesforge_lite import FitWarning
from bayesforge_lite.run.record import RunRecord
from bayesforge_lite.run.verdict import Evidence, Remedies, counts_disagree


def series(memory=0.0, length=1000, seed=0):
    noise = np.random.default_rng(seed).standard_normal((4, length + 3000))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=1)[:, 3000:]


def judge(values, disagreements=(), run=None, **stats):
    record = RunRecord(**{"seed": 0, "warmup": 1000, "sweeps": values.shape[1]} | (run or {}))
    return Evidence({"x": values}, stats, record, lambda: disagreements, Remedies("M.", "S.", "F."))


def causes(evidence):
    return [finding.cause for finding in evidence.findings]


def advised(evidence):
    found = re.search(r"num_warmup=(\d+), num_samples=(\d+)", evidence.findings[-1].message)
    return found and tuple(map(int, found.groups()))


def test_a_constant_has_converged_but_chains_stuck_apart_have_not():
    constant = np.full((4, 100), 8)
    assert judge(constant, counts_disagree(constant, "clusters")).findings == ()
    stuck = constant - np.array([[1], [1], [0], [0]])
    ((cause, message),) = judge(stuck, counts_disagree(stuck, "clusters")).findings
    assert cause == "modes"
    assert "R-hat of x" in message
    assert "they hold about 7, 7, 8, 8" in message


def test_the_advised_length_cures_slow_mixing():
    failed = [e for seed in range(40) if (e := judge(series(0.975, seed=seed))).findings]
    lengths = [advised(each)[1] for each in failed if advised(each)]
    assert len(lengths) > 0.8 * len(failed) > 25
    cured = [not judge(series(0.975, n, 100 + i)).findings for i, n in enumerate(lengths)]
    assert np.mean(cured) > 0.95


@pytest.mark.parametrize("shift", [1.2, 30])
def test_chains_in_different_modes_are_not_told_to_run_longer(shift):
    evidence = judge(series(0.5) + shift * np.array([[1], [0], [0], [0]]))
    assert (causes(evidence), advised(evidence)) == (["modes"], None)
    assert evidence.findings[0].message.endswith("M.")


def test_nor_are_chains_that_crawl_unless_the_run_was_short():
    crawling = series(0.9995)
    assert (causes(judge(crawling)), advised(judge(crawling))) == (["slow_mixing"], None)
    assert advised(judge(crawling, run={"is_short": True}))


@given(st.integers(0, 10**6), st.integers(1, 10**6), st.booleans())
def test_no_length_below_the_one_used_is_named(warmup, sweeps, is_short):
    run = {"warmup": warmup, "sweeps": sweeps, "is_short": is_short}
    longer = advised(judge(series(0.97, seed=1), run=run))
    assert longer[0] >= warmup
    assert longer[1] >= 2 * sweeps


@pytest.mark.parametrize(("unmoved", "cause"), [((2,), "stuck"), ((), "collapsed_step")])
def test_a_chain_that_cannot_move_is_named_and_ends_the_run(unmoved, cause):
    values, steps, diverging = series(), np.full((4, 1000), 0.5), np.zeros((4, 1000), bool)
    values[2], steps[2], diverging[2] = 3, 1e-9, True
    evidence = judge(values, run={"unmoved": unmoved}, step_size=steps, diverging=diverging)
    assert causes(evidence) == [cause, "slow_mixing"]
    assert (list(evidence.failed_chains), advised(evidence)) == ([2], None)
    assert not evidence.needs_more_draws


def test_divergences_fail_a_run_that_has_mixed():
    evidence = judge(series(), diverging=np.eye(4, 1000, dtype=bool))
    assert (causes(evidence), evidence.needs_more_draws) == (["divergences"], False)


def test_a_slow_energy_calls_for_more_evidence():
    slow, fair = series(0.9, seed=1), series(0.87)
    assert causes(judge(fair, energy=series(0.5, seed=1))) == []
    assert causes(judge(fair, energy=slow)) == ["funnel"]
    assert causes(judge(series(0.5), energy=slow)) == []


def test_a_run_with_hardly_any_warm_up_is_not_called_a_funnel():
    slow, short = series(0.9, seed=1), {"is_short": True, "warmup": 5}
    assert causes(judge(series(0.99), run=short, energy=slow)) == ["slow_mixing"]
    assert causes(judge(series(0.87), run=short, energy=slow)) == ["funnel"]


def test_a_chain_in_a_funnels_neck_does_not_displace_the_others():
    density = series() + np.array([[50], [0], [0], [0]])
    assert judge(density, log_density=density, deviance=series(seed=1)).failed_chains == {}
    lower = judge(density, log_density=density, deviance=-2 * density).failed_chains
    assert list(lower) == [1, 2, 3]


def two_wells(depth):
    def model():
        x = numpyro.sample("x", dist.Normal(0, 10))
        numpyro.factor("wells", jnp.logaddexp(-200 * (x - 1) ** 2, -depth - 200 * (x + 1) ** 2))

    return model


def test_a_chain_far_below_the_others_is_left_out_of_every_answer(m):
    with pytest.warns(FitWarning, match="below the best chain.*left out"):
        fit = m.fit(two_wells(100), progress_bar=False, num_chains=8, init_strategy=init_to_uniform)
    assert {finding.cause for finding in fit.findings} == {"low_density"}
    assert len(fit.draws["x"]) == len(fit.acceptance) == 8 - len(fit.findings)
    assert m.posteriors["x"].min() > 0.7
    assert not fit.converged


def test_by_default_such_a_chain_is_restarted_and_the_report_says_so(m):
    fit = m.fit(two_wells(100), progress_bar=False, num_chains=32, num_samples=100)
    assert (fit.converged, len(fit.draws["x"])) == (True, 32)
    assert m.posteriors["x"].min() > 0.7
    assert re.search(r"Chain \d+ was restarted from chain \d+ at draw 225", repr(fit))


def test_equal_modes_are_both_kept_and_named(m):
    with pytest.warns(FitWarning, match="different modes") as caught:
        fit = m.fit(two_wells(0), progress_bar=False, num_chains=8)
    assert len(fit.draws["x"]) == 8
    assert "num_samples" not in str(caught[0].message)


def test_a_step_too_long_to_be_accepted_leaves_every_chain_at_its_start(m):
    fixed = {"step_size": 1e4, "adapt_step_size": False, "adapt_mass_matrix": False}
    with pytest.warns(FitWarning, match="Chain 0 never left its start"):
        fit = m.fit(two_wells(0), progress_bar=False, num_chains=1, **fixed)
    assert fit.acceptance["nuts"].tolist() == [0]
    assert fit.stability is None
