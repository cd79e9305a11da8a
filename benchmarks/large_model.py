"""Memory and summary with 5,000 unknowns, and leave-one-out on 20,000 rows."""

import resource
import sys

import numpy as np
from common import report, timed

from bayesforge_lite import bf
from bayesforge_lite.results.arviz_bridge import arviz, to_trace

m, rng = bf(rand_seed=0), np.random.default_rng(0)


def varying_intercepts(group, y):
    centre = m.dist.normal(0, 5)
    spread = m.dist.exponential(1.0)
    effects = m.dist.normal(centre, spread, shape=5000)
    m.dist.normal(effects[group], 0.5, obs=y)


def linear(x, y):
    slopes = m.dist.normal(0, 5, shape=x.shape[1])
    noise = m.dist.exponential(1.0)
    m.dist.normal(x @ slopes, noise, obs=y)


if __name__ == "__main__":
    group = np.arange(10_000) % 5000
    data = {"group": group, "y": rng.normal(rng.normal(size=5000)[group], 0.5)}
    seconds, fit = timed(m.fit, varying_intercepts, data, progress_bar=False)
    ours = timed(m.summary)[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (sys.platform == "darwin" or 1024)
    theirs = timed(arviz().summary, to_trace({"posterior": fit.draws}))[0]
    print(f"Fit {seconds:.1f} s (converged: {fit.converged}), summary {ours:.1f} s")
    report("Peak GB", peak / 1e9, at_most=1.5)
    report("The summary's time over ArviZ's", ours / theirs, at_most=1)

    x = rng.normal(size=(20_000, 5))
    data = {"x": x, "y": rng.normal(x.sum(axis=1))}
    seconds, fit = timed(m.fit, linear, data, progress_bar=False)
    print(f"Fit {seconds:.1f} s (converged: {fit.converged})")
    report("loo's time over the fit's", timed(m.diag.loo)[0] / seconds, at_most=1)
