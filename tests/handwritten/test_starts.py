"""Climbs, scales and restarts, and a quick part of the gauntlet in `benchmarks/`."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from bayesforge_lite.handwritten import pathfinder
from bayesforge_lite.handwritten.nuts.adaptation import estimate_scale
from bayesforge_lite.handwritten.nuts.kernel import Point
from bayesforge_lite.handwritten.restarts import restart_laggards, restart_mixtures
from bayesforge_lite.handwritten.sampler import WindowLevel

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def climbed(slope, start):
    rng, is_real = np.random.default_rng(0), np.ones(len(start), bool)
    return pathfinder.approximate(slope, slope(np.array(start)), rng, is_real, first=is_real)


def test_a_climb_finds_a_narrow_distant_normal_and_its_scales():
    mean, sds = np.array([1e5, -3.0, 0]), np.array([20, 1e-3, 1])
    precision = np.linalg.inv([[1, 0.99, 0], [0.99, 1, 0], [0, 0, 1]]) / np.outer(sds, sds)

    def slope(x):
        return Point(x, -(x - mean) @ precision @ (x - mean) / 2, precision @ (mean - x))

    found = climbed(slope, [1.0, 1, 1])
    assert found.top.log_density > -2
    assert np.abs(np.log(found.marginal_sds / sds)).max() < np.log(10)


def test_a_climb_stops_short_of_a_funnels_neck():
    def slope(x):
        width, pull = x[0], x[1:] * np.exp(-2 * x[0])
        level = -(width**2) / 18 - 9 * width - pull @ x[1:] / 2
        return Point(x, level, np.r_[pull @ x[1:] - width / 9 - 9, -pull])

    assert climbed(slope, np.linspace(1, -1, 10)).top.position[0] > -20  # the top is at -81


def test_a_straight_tail_does_not_blow_the_scale_up():
    positions = np.random.default_rng(0).normal(-100, 10, (100, 1))
    scale = estimate_scale(positions, 0.01 - np.exp(positions / 4), np.ones(1), [], 1e-5)
    assert 5 < scale[0] < 20


@pytest.mark.parametrize(
    ("level", "step", "log_volume", "reason"),
    [(-100, 0.5, 0, "100 below"), (0, 1e-9, 0, "collapsed"), (-100, 0.5, 100, ""), (-3, 1, 0, "")],
)
def test_only_a_chain_with_no_share_of_the_posterior_is_restarted(level, step, log_volume, reason):
    windows = [WindowLevel(np.zeros(50), None, 0.5, 0)] * 2
    windows.append(WindowLevel(np.full(50, level), None, step, log_volume))
    donors, notes = [], []
    samplers = [SimpleNamespace(last_window=each, restart_from=donors.append) for each in windows]
    restart_laggards(samplers, notes, 225)
    assert len(donors) == len(notes) == bool(reason)
    assert all(note.startswith("Chain 2 was restarted") and reason in note for note in notes)


def test_a_mixtures_chain_that_fits_clearly_worse_than_most_starts_again():
    noise, started, notes = 6 * np.random.default_rng(0).standard_normal(100), [], []
    samplers = [
        SimpleNamespace(
            last_window=WindowLevel(noise + density, noise + likelihood, 0.3, 0),
            start=lambda chain=chain: started.append(chain),
        )
        for chain, (density, likelihood) in enumerate(
            [(0, 0), (-15, -15), (-15, 0), (0, 0), (5, 5)]
        )
    ]
    restart_mixtures(samplers, notes, 450)
    assert started == [1]
    assert "Chain 1 was restarted from the data" in notes[0]


@pytest.fixture(scope="module")
def gauntlet():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BENCHMARKS)
        return SimpleNamespace(**runpy.run_path(str(BENCHMARKS / "gauntlet.py")))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:There are not enough devices")
@pytest.mark.parametrize(
    ("name", "chains"),
    [
        ("power_law", 16),
        ("censored_weibull", 16),
        ("calendar_years", 16),
        ("arma", 16),
        ("piecewise_hazards", 3),
        ("distant_mixture", 8),
    ],
)
def test_no_chain_sticks_and_the_answer_is_numpyros(m, gauntlet, name, chains):
    model, sites, easier, _ = gauntlet.CASES[name]()
    reference = gauntlet.reference_draws(gauntlet.fit_numpyro(easier or model, sites, 3, 600))
    found = gauntlet.score(gauntlet.fit_ours(model, sites, chains, 300), reference, chains)
    assert found["stuck"] == 0
    assert found["error"] < 0.25
