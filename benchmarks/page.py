"""The DPMM page as a whole process with empty caches, beside BayesForge 0.0.59.

python3.12 -m venv ../peer && ../peer/bin/pip install bayesforge==0.0.59 scikit-learn numba
python benchmarks/page.py --peer ../peer/bin/python
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time

from common import page_before_its_fit, report, shared_file, timed

from bayesforge_lite.handwritten import cache

CACHES = ("MPLCONFIGDIR", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
PRIORS = ((1, 15), (5, 1), (10, 2), (2, 0.5), (15, 1))


def run_page(python):
    """Seconds and peak megabytes of one run, in a new folder."""
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | dict.fromkeys(CACHES, folder) | {"MPLBACKEND": "Agg"}
        env.pop("JAX_COMPILATION_CACHE_DIR", None)
        command = [os.path.abspath(python), shared_file("pages/dpmm_page.py")]
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"The page failed under {python}.")
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(name, python, repeats):
    runs = [run_page(python) for _ in range(repeats)]
    seconds, megabytes = map(statistics.median, zip(*runs, strict=True))
    print(f"{name}: {seconds:.1f} s, {megabytes:.0f} MB (median of {repeats})", flush=True)
    return seconds, megabytes


def over_seeds(count):
    """The fit alone, in this process, and compiled beforehand."""
    page, times = page_before_its_fit(), []
    print(
        f"Seed 0, which compiles: {timed(page['m'].fit, page['dpmm'], progress_bar=False)[0]:.1f} s"
    )
    for seed in range(1, count + 1):
        seconds, fit = timed(page["m"].fit, page["dpmm"], progress_bar=False, seed=seed)
        times.append(seconds)
        verdict = "converged" if fit.converged else "NOT converged"
        found = f"{fit.n_clusters} clusters, {fit.run.sweeps} sweeps, {verdict}"
        print(f"Seed {seed}: {seconds:.1f} s, {found}", flush=True)
    report("The slowest over the median", max(times) / statistics.median(times), at_most=3)


def over_priors():
    """K = 20 under each prior on alpha in the page's table. Every fit compiles afresh."""
    page = page_before_its_fit()
    usual = timed(page["m"].fit, page["dpmm"], progress_bar=False)[0]
    print(f"The page's own fit: {usual:.1f} s")
    for shape, rate in PRIORS:
        page = page_before_its_fit({"1.0, 10.0": f"{shape}, {rate}", "K = 10": "K = 20"})
        cache.clear()
        seconds, fit = timed(page["m"].fit, page["dpmm"], progress_bar=False)
        verdict = "converged" if fit.converged else "NOT converged"
        report(f"Gamma({shape}, {rate}), {verdict}, over that", seconds / usual, at_most=4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer", help="a Python that has bayesforge==0.0.59")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seeds", type=int, help="fit with so many seeds instead")
    parser.add_argument("--priors", action="store_true", help="fit with K = 20 instead")
    arguments = parser.parse_args()
    if arguments.priors:
        sys.exit(over_priors())
    if arguments.seeds:
        sys.exit(over_seeds(arguments.seeds))
    ours = measure("bayesforge_lite", sys.executable, arguments.repeats)
    if arguments.peer:
        theirs = measure("BayesForge", arguments.peer, 1)
        report("Times faster", theirs[0] / ours[0], at_least=18)
        report("Share of its memory", ours[1] / theirs[1], at_most=0.5)
