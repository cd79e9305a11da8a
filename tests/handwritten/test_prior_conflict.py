"""A posterior far out in its prior's tail is named, and no other."""

import numpy as np
import numpyro.distributions as dist
import pytest

from bayesforge_lite import FitWarning, bf
from bayesforge_lite.handwritten.conflict import remoteness
from bayesforge_lite.handwritten.sites import tracing


def test_the_site_is_named_also_after_loading_and_the_chains_still_converge(m, tmp_path):
    def heights(y, spread):
        mean, sd = m.dist.normal(0, spread, name="mean"), m.dist.exponential(0.1, name="sd")
        m.dist.normal(mean, sd, obs=y)

    y = np.random.default_rng(0).normal(170, 8, 200)
    assert m.fit(heights, {"y": y, "spread": 100}, progress_bar=False).problems == []
    with pytest.warns(FitWarning, match=r"'mean' lies far out.*Normal\(loc=0, scale=20\).*Scale"):
        m.fit(heights, {"y": y, "spread": 20}, progress_bar=False)
    m.save(tmp_path / "fit.nc")
    for fit in (m.result, bf.load(tmp_path / "fit.nc").result):
        assert [each.cause for each in fit.findings] == ["prior_conflict"]
        assert fit.problems == [fit.findings[0].message]
        assert fit.converged


@pytest.mark.parametrize(
    ("prior", "value", "is_remote"),
    [
        (lambda: dist.Normal(), 4.0, False),
        (lambda: dist.Normal(), -5.0, True),
        (lambda: dist.Normal(), np.r_[5.0, np.zeros(999)], False),  # the worst of many
        (lambda: dist.Normal().mask(False), 9.0, False),
        (lambda: dist.Exponential(0.01), 1e-6, False),  # a tail, but where the prior is highest
        (lambda: dist.Exponential(1.0), 20.0, True),
        (lambda: dist.HalfCauchy(1.0), 1e4, False),
        (lambda: dist.InverseGamma(1, 1), 1e4, False),
    ],
)
def test_what_counts_as_far_out(m, prior, value, is_remote):
    with tracing():
        found = remoteness({"x": {"fn": prior(), "value": value}})
    assert (found.get("x", 0) > 1) == is_remote
