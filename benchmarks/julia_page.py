"""The DPMM page's `m.fit` from Julia beside the same from Python, each in a new process.

python benchmarks/julia_page.py --julia "julia --project=$PWD/julia_bridge"
"""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import SHARED, report, shared_file
from sklearn.metrics import adjusted_rand_score

from bayesforge_lite.run.diagnostics import ess_bulk

# Each runs its listing one statement at a time, and times the one that calls m.fit.
PYTHON = """
import ast, pathlib, sys, time
import numpy
for statement in ast.parse(pathlib.Path(sys.argv[1]).read_text()).body:
    start = time.perf_counter()
    exec(text := ast.unparse(statement))
    if text.startswith("m.fit("):
        seconds = time.perf_counter() - start
numpy.savez("run", seconds=seconds, data=data, labels=m.result.labels, **m.posteriors_by_chain)
"""
JULIA = """
for statement in Meta.parseall(read(ARGS[1], String)).args
    elapsed = @elapsed Core.eval(Main, statement)
    startswith(string(statement), "m.fit(") && (global seconds = elapsed)
end
pyimport("numpy").savez("run"; seconds, data, m.result.labels, posterior_draws(m; by_chain=true)...)
"""


def run(command):
    """The seconds that `m.fit` took, and its data, labels and draws."""
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "JULIA_PYTHONCALL_EXE": sys.executable,
        "JULIA_BRIDGE": str(Path(__file__).resolve().parents[1] / "julia_bridge"),
        "MPLBACKEND": "Agg",
    }
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        with np.load(Path(folder) / "run.npz") as saved:
            draws = dict(saved)
    return float(draws.pop("seconds")), draws


def compare(python, julia):
    """Two processes round differently, so their chains part; their answers must not."""
    gaps = np.abs(python["data"] - julia["data"])
    print(f"Cells of the data that differ: {np.count_nonzero(gaps)}, by at most {gaps.max():.1g}")
    print(f"Adjusted Rand index: {adjusted_rand_score(python['labels'], julia['labels']):.3f}")
    for language, alpha in [("Python", python["alpha"]), ("Julia", julia["alpha"])]:
        error = alpha.std() / np.sqrt(ess_bulk(alpha))
        print(f"Mean of alpha in {language}: {alpha.mean():.3f} (Monte Carlo error {error:.3f})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--julia",
        type=shlex.split,
        default=[SHARED / "julia" / "offline-julia"],
        help="a command that starts a Julia with the bridge",
    )
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    commands = {
        "Python": [sys.executable, "-c", PYTHON, shared_file("pages/dpmm_page.py")],
        "Julia": [*arguments.julia, "-e", JULIA, shared_file("pages/dpmm_page.jl")],
    }
    seconds, draws = {language: [] for language in commands}, {}
    for _ in range(arguments.repeats):
        for language, command in commands.items():
            elapsed, draws[language] = run(command)
            seconds[language].append(elapsed)
            print(f"{language}: {elapsed:.2f} s", flush=True)
    python, julia = map(statistics.median, seconds.values())
    report("Julia's median time over Python's", julia / python, at_most=1.2)
    compare(*draws.values())
