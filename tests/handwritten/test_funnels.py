"""A funnel is either sampled well or reported, with or without a divergence."""

from dataclasses import replace

import numpy as np
import pytest

from bayesforge_lite import FitWarning
from bayesforge_lite.handwritten.restarts import _in_a_neck
from bayesforge_lite.handwritten.sampler import WindowLevel

# Rubin (1981), Journal of Educational Statistics 6:377-401.
GAINS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def causes_without_divergences(fit):
    """The verdict on each four chains, had none of their draws diverged."""
    for start in range(0, len(fit.draws["tau"]), 4):
        draws, stats = (
            {name: each[start : start + 4] for name, each in part.items() if name != "diverging"}
            for part in (fit.draws, fit.stats)
        )
        yield {finding.cause for finding in replace(fit, draws=draws, stats=stats).findings}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesforge_lite.FitWarning")
@pytest.mark.parametrize("is_centred", [True, False])
def test_only_the_centred_eight_schools_are_called_a_funnel(m, is_centred):
    def schools():
        mu, tau = m.dist.normal(0, 5, name="mu"), m.dist.half_cauchy(5, name="tau")
        if is_centred:
            effects = m.dist.normal(mu, tau, shape=8)
        else:
            effects = mu + tau * m.dist.normal(0, 1, shape=8, name="z")
        m.dist.normal(effects, ERRORS, obs=GAINS)

    verdicts = list(causes_without_divergences(m.fit(schools, num_chains=24, progress_bar=False)))
    assert len(verdicts) == 6
    assert all("funnel" in causes if is_centred else not causes for causes in verdicts)


@pytest.mark.slow
def test_a_chain_that_starts_in_a_neck_is_restarted(m, monkeypatch):
    y = np.random.default_rng(0).normal(0, np.hypot(0.8, 1), 500)

    def intercepts():
        sd = m.dist.half_normal(2)
        m.dist.normal(m.dist.normal(0, sd, shape=500, name="own"), 1, obs=y)

    options = {"num_chains": 8, "num_samples": 400, "progress_bar": False}
    fit = m.fit(intercepts, **options)
    assert "neck of a funnel" in repr(fit).replace("\n  ", " ")
    np.testing.assert_allclose(fit.draws["sd"].mean(axis=1), np.sqrt(y.var() - 1), atol=0.06)

    monkeypatch.setattr("bayesforge_lite.handwritten.restarts._in_a_neck", lambda *_: [])
    with pytest.warns(FitWarning, match="funnel"):
        m.fit(intercepts, **options)


def test_a_mode_of_its_own_is_not_taken_for_a_neck():
    noise = np.random.default_rng(0).standard_normal((3, 200))

    def window(density, likelihood, energy):
        return WindowLevel(density + noise[0], likelihood + noise[1], 0.5, 0.0, energy)

    steady, walk = noise[2], noise[2].cumsum()
    windows = [window(0, 0, steady), window(50, -50, walk), window(50, -50, steady)]
    assert _in_a_neck([*windows, window(50, 0, walk)], [0, 1, 2, 3]) == [1]
