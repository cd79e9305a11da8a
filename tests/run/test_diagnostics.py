import numpy as np
import pytest
from scipy.signal import lfilter

from bayesforge_lite.results.arviz_bridge import arviz, to_trace
from bayesforge_lite.run import diagnostics


def autoregressive(memory, shift=0.0):
    noise = np.random.default_rng(0).standard_normal((4, 2000))
    return lfilter([1], [1, -memory], noise, axis=1) + shift * np.arange(4)[:, None]


@pytest.mark.parametrize(("memory", "shift"), [(0, 0), (0.9, 0), (-0.4, 0), (0.5, 0.3)])
def test_diagnostics_agree_with_arviz(memory, shift):
    draws = np.exp(autoregressive(memory, shift) / 3)
    az, trace = arviz(), to_trace({"posterior": {"x": draws}})
    assert diagnostics.rhat(draws) == pytest.approx(float(az.rhat(trace)["x"]))
    assert diagnostics.ess_bulk(draws) == pytest.approx(float(az.ess(trace)["x"]), rel=0.03)
    assert diagnostics.mcse_mean(draws) == pytest.approx(float(az.mcse(trace)["x"]), rel=0.03)


def test_the_interval_is_the_narrowest():
    draws = np.random.default_rng(0).exponential(size=(1, 100_000))
    np.testing.assert_allclose(diagnostics.hdi(draws, 0.89), [0, -np.log(0.11)], atol=0.03)
