"""Effective draws of the galaxies' cluster count a second, beside R's BNPmix. One chain each."""

import shutil
import subprocess
import sys

import numpy as np
from common import dataset, report, timed

from bayesforge_lite import bf
from bayesforge_lite.run.diagnostics import ess_bulk

WARMUP, SWEEPS = 500, 40_000
BNPMIX = """
y <- scan("stdin", quiet = TRUE)
set.seed(1)
seconds <- system.time(fit <- BNPmix::PYdensity(
  y,
  mcmc = list(niter = {total}, nburn = {warmup}, method = "{method}", hyper = FALSE,
              print_message = FALSE),
  prior = list(strength = 1, discount = 0, m0 = 20, k0 = 0.1, a0 = 2, b0 = 1),
  output = list(out_type = "CLUST", grid = 20)
))[["elapsed"]]
cat(seconds, apply(fit$clust, 1, function(labels) length(unique(labels))))
"""


def rate(name, seconds, counts):
    ess = ess_bulk(np.reshape(counts, (1, -1)))
    print(f"{name}: {seconds:.2f} s, mean {np.mean(counts):.2f}, {ess / seconds:.0f} a second")
    return ess / seconds


def bnpmix(velocities, method):
    script = BNPMIX.format(total=WARMUP + SWEEPS, warmup=WARMUP, method=method)
    text = " ".join(map(str, velocities))
    printed = subprocess.check_output(["Rscript", "-e", script], input=text, text=True)
    seconds, *counts = map(float, printed.split())
    return rate(f"BNPmix {method}", seconds, counts)


def ours(velocities, sweeps):
    return bf(rand_seed=1).models.dpmm.fit(
        velocities,
        alpha=1,
        base={"mean": 20, "kappa": 0.1, "df": 4, "scale": 2},
        num_chains=1,
        num_warmup=WARMUP,
        num_samples=sweeps,
        progress_bar=False,
    )


if __name__ == "__main__":
    velocities = dataset("galaxies").iloc[:, 0] / 1000
    ours(velocities, 2000)  # fills numba's cache
    seconds, fit = timed(ours, velocities, SWEEPS)
    our_rate = rate("ours", seconds, fit.draws["n_clusters"])
    probe = ["Rscript", "-e", "library(BNPmix)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        print("Skipped the comparison: R with BNPmix is not installed.")
        sys.exit(0)
    best = max(bnpmix(velocities, method) for method in ("MAR", "ICS", "SLI"))
    report("Ours over its best sampler", our_rate / best, at_least=1)
