"""Our start and our tuning beside the stock ones, and beside a low-rank mass matrix.

Each runs the gauntlet with one piece exchanged. It needs `pip install blackjax`.

python benchmarks/stock_pieces.py [MODEL ...]
"""

import argparse
from contextlib import ExitStack
from functools import cache
from unittest.mock import patch

import blackjax
import jax
import numpy as np
import numpyro
import pandas as pd
from gauntlet import fit_ours, reference_draws, score
from gauntlet_models import CASES
from numpyro.infer.hmc_util import build_adaptation_schedule, welford_covariance

from bayesforge_lite.handwritten import options, sampler, start
from bayesforge_lite.handwritten.nuts import adaptation, chain

CHAINS, DRAWS = 8, 500
CUTOFF = 2  # nutpie's: a direction is kept if its variance is off by this factor


@cache
def blackjax_path(executable):
    program = executable.target.program

    @jax.jit
    def path(seed, position):
        density = program.bound(
            program.inputs(), executable.target.unpinned, pick=lambda out: out.log_density
        )
        keys = jax.random.split(jax.random.key(seed))
        state = blackjax.vi.pathfinder.approximate(keys[0], density, position)[0]
        return state.elbo, blackjax.vi.pathfinder.sample(keys[1], state, 100)[0]

    return path


def blackjax_start(own):
    """As ours: the best of three paths gives the point and the first scales."""
    path, size = blackjax_path(own.executable), own.layout.size
    paths = [path(own.rng.integers(2**31), own.rng.uniform(-2, 2, size)) for _ in range(3)]
    draws = np.asarray(max(paths, key=lambda each: np.nan_to_num(each[0], nan=-np.inf))[1])
    origin, sds = own.point, draws.std(axis=0)
    if np.all(sds > 0) and own.move_to(draws[0]):
        own.scale = sds if own.scale.ndim == 1 else np.diag(sds)
    else:
        own.point = origin
        own.guess_scale()
    return own


def numpyro_windows(warmup):
    return [window.end + 1 for window in build_adaptation_schedule(warmup)[1:-1]]


def numpyro_scale(positions, gradients, previous, blocks, ridge):
    centred, is_diagonal = positions - positions.mean(axis=0), previous.ndim == 1
    squares = np.square(centred).sum(axis=0) if is_diagonal else centred.T @ centred
    state = positions.mean(axis=0), squares, len(positions)
    covariance = welford_covariance(is_diagonal)[2](state, regularize=True)[0]
    return np.sqrt(covariance) if is_diagonal else np.linalg.cholesky(covariance)


def low_rank_scale(positions, gradients, previous, blocks, ridge):
    """The diagonal scale, corrected along the few directions in which it is far off."""
    sds = adaptation.estimate_scale(positions, gradients, np.linalg.norm(previous, axis=1), [], 0)
    identity = np.eye(len(sds))
    whole = adaptation.estimate_scale(
        positions / sds, gradients * sds, identity, blocks, 1 / len(positions)
    )
    variances, directions = np.linalg.eigh(whole @ whole.T)
    stretches = np.where(np.abs(np.log(variances)) > np.log(CUTOFF), np.sqrt(variances), 1)
    return sds[:, None] * directions * stretches


VARIANTS = {
    "BlackJAX's Pathfinder": [(start, "climb", blackjax_start)],
    "NumPyro's adaptation": [
        (sampler, "window_ends", numpyro_windows),
        (chain, "estimate_scale", numpyro_scale),
    ],
    "Low rank": [
        (options, "MOST_UNKNOWNS_FOR_DENSE_MASS", np.inf),
        (chain, "estimate_scale", low_rank_scale),
    ],
}
LARGE = ("radon", "rats", "rats_with_log_sds", "item_response", "piecewise_hazards")


def race(name):
    """Each variant's stuck chains, and its least ESS a second over ours. Compilation counts."""
    model, sites, *_ = CASES[name]()
    cold, warm = (fit_ours(model, sites, CHAINS, DRAWS) for _ in range(2))
    reference = reference_draws(cold)
    ours = score(cold, reference, CHAINS)
    for variant, patches in VARIANTS.items():
        if variant == "Low rank" and name not in LARGE:
            continue
        with ExitStack() as stack:
            for each in patches:
                stack.enter_context(patch.object(*each))
            if variant == "Low rank":
                fit_ours(model, sites, 1, 10)  # compiles for a matrix, which is counted below
            outcome = fit_ours(model, sites, CHAINS, DRAWS)
        seconds = outcome.seconds + cold.seconds - warm.seconds
        theirs = score(outcome._replace(seconds=seconds), reference, CHAINS)
        yield name, variant, theirs["stuck"], ours["stuck"], theirs["ess/s"] / ours["ess/s"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=list(CASES))
    numpyro.enable_x64()
    fit_ours(lambda: numpyro.sample("a", numpyro.distributions.Normal()), None, 1, 10)  # imports
    rows = [row for name in parser.parse_args().models for row in race(name)]
    table = pd.DataFrame(rows, columns=["model", "variant", "stuck", "ours stuck", "ratio"])
    print(table.to_string(float_format="{:.2f}".format))
    by_variant = table.assign(ratio=np.log(table["ratio"])).groupby("variant")
    print(
        by_variant[["stuck", "ours stuck"]].sum().assign(ratio=np.exp(by_variant["ratio"].mean()))
    )
