"""Our default fit of the olive oils, beside 50,000 sweeps of R's IMIFA where that is installed.

python benchmarks/imifa_olive.py [--without-r]
"""

import os
import shutil
import subprocess
import sys
import time
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
from common import dataset, report, shared_file, timed
from sklearn.metrics import adjusted_rand_score, homogeneity_score

PEER_SWEEPS, SEEDS = 50_000, 6


def describe(labels, olive):
    area, region = (adjusted_rand_score(olive[name], labels) for name in ("area", "region"))
    return (
        f"{len(set(labels))} clusters, homogeneity {homogeneity_score(olive.area, labels):.3f}, "
        f"ARI {area:.2f} against area and {region:.2f} against region"
    )


def run_peer(olive):
    """The CPU seconds of R's sampler alone, which uses one core; `None` if it is not installed."""
    probe = ["Rscript", "-e", "library(IMIFA)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        print("R's IMIFA is not installed, so there is no ratio.")
        return None
    script = Path(__file__).with_suffix(".R")
    command = ["Rscript", script, shared_file("data/olive.csv"), str(PEER_SWEEPS)]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.run(command, env=one_thread, capture_output=True, text=True, check=True)
    seconds, labels = (line.split()[1:] for line in output.stdout.splitlines()[-2:])
    print(f"R's IMIFA: {seconds[0]} s, CPU {seconds[1]} s; {describe(labels, olive)}", flush=True)
    return float(seconds[1])


def run_ours(olive):
    """The median seconds of the default fits that converge, once numba's cache is warm."""
    from bayesforge_lite import FitWarning, bf

    warnings.simplefilter("ignore", FitWarning)
    model, acids = bf().models.imifa, olive.iloc[:, 2:]
    model.fit(acids, num_warmup=20, num_samples=20, progress_bar=False)
    times, partitions = [], []
    for seed in range(SEEDS):
        cpu = time.process_time()
        seconds, fit = timed(model.fit, acids, seed=seed, progress_bar=False)
        later, labels = timed(getattr, fit, "labels")
        times += [seconds + later] * fit.converged
        partitions.append(labels)
        print(
            f"Seed {seed}: {seconds + later:.1f} s, CPU {time.process_time() - cpu:.1f} s; "
            f"{describe(labels, olive)}; converged: {fit.converged}"
        )
    agreement = min(adjusted_rand_score(*pair) for pair in combinations(partitions, 2))
    report("Least ARI between seeds", agreement, at_least=0.9)
    report("Seeds that converge", len(times), at_least=SEEDS)
    return np.median(times or [np.inf])


if __name__ == "__main__":
    olive = dataset("olive")
    peer = None if "--without-r" in sys.argv else run_peer(olive)
    ours = run_ours(olive)
    if peer:
        report("Times faster than R's IMIFA", peer / ours, at_least=20)
