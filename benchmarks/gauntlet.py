"""The gauntlet: many models beside plain NumPyro, both with default options and in 64 bits.

python benchmarks/gauntlet.py [MODEL ...]
"""

import argparse
import warnings
from typing import NamedTuple

import jax
import numpy as np
import numpyro
import pandas as pd
from common import report, timed
from gauntlet_models import CASES

from bayesforge_lite import FitWarning, bf
from bayesforge_lite.handwritten import cache
from bayesforge_lite.run import diagnostics

FAR_BELOW = 10  # standard deviations of the best chain's log density
FAR_OFF, FROZEN = 3, 0.1  # a stuck chain's distance and spread, in the reference's spreads


class Outcome(NamedTuple):
    """`values` are `(chains, draws, elements)`, without the chains that the engine left out."""

    seconds: float
    values: np.ndarray
    log_density: np.ndarray
    divergences: int


def stacked(draws, sites):
    names = sites or sorted(draws)
    return np.concatenate([draws[n].reshape(*draws[n].shape[:2], -1) for n in names], axis=2)


def fit_ours(model, sites, chains, draws):
    lengths = {"num_warmup": draws, "num_samples": draws, "num_chains": chains}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)
        seconds, fit = timed(bf(rand_seed=0).fit, model, progress_bar=False, **lengths)
    stats = fit.stats
    return Outcome(
        seconds, stacked(fit.draws, sites), stats["log_density"], stats["diverging"].sum()
    )


def fit_numpyro(model, sites, chains, draws, start=None):
    lengths = {"num_warmup": draws, "num_samples": draws, "num_chains": chains}
    options = {"init_strategy": numpyro.infer.init_to_value(values=start)} if start else {}
    mcmc = numpyro.infer.MCMC(numpyro.infer.NUTS(model, **options), progress_bar=False, **lengths)

    def run():
        mcmc.run(jax.random.key(0), extra_fields=["potential_energy"])
        return jax.device_get((mcmc.get_samples(True), mcmc.get_extra_fields(True)))

    seconds, (found, stats) = timed(run)
    return Outcome(
        seconds, stacked(found, sites), -stats["potential_energy"], stats["diverging"].sum()
    )


def reference_draws(outcome):
    """The pooled draws of the chains that move, and that are not far below the best."""
    levels, spreads = np.median(outcome.log_density, axis=1), outcome.log_density.std(axis=1)
    best = levels.argmax()
    is_sound = (levels > levels[best] - FAR_BELOW * spreads[best]) & (spreads > 0.1)
    return np.concatenate(outcome.values[is_sound])


def score(outcome, reference, chains):
    """Error, R-hat and ESS are those of the chains that are not stuck."""
    low, middle, high = np.quantile(reference, [0.16, 0.5, 0.84], axis=0)
    own_low, own_middle, own_high = np.quantile(outcome.values, [0.16, 0.5, 0.84], axis=1)
    is_off = np.abs(own_middle - middle) > FAR_OFF * (high - low) / 2
    is_frozen = own_high - own_low < FROZEN * (high - low)
    sound = outcome.values[~(is_off | is_frozen).any(axis=1)]
    row = {"stuck": chains - len(sound), "div": outcome.divergences, "s": outcome.seconds}
    if not len(sound):
        return row | dict.fromkeys(["error", "rhat", "ess/s"], np.nan)
    errors = np.abs(sound.mean(axis=(0, 1)) - reference.mean(axis=0)) / reference.std(axis=0)
    return row | {
        "error": errors.max(),
        "rhat": diagnostics.rhat(sound).max(),
        "ess/s": diagnostics.ess_bulk(sound).min() / outcome.seconds,
    }


def compare(name, chains, draws):
    model, sites, easier, start = CASES[name]()
    outcomes = {}
    for engine, fit in {"ours": fit_ours, "numpyro": fit_numpyro}.items():
        jax.clear_caches()
        cache.clear()
        outcomes[engine] = fit(model, sites, chains, draws)
    reference = outcomes["numpyro"]
    if easier or start:
        reference = fit_numpyro(easier or model, sites, chains, draws, start)
    pooled = reference_draws(reference)
    return {
        (engine, column): value
        for engine, outcome in outcomes.items()
        for column, value in score(outcome, pooled, chains).items()
    }


def conclude(table):
    ours, theirs = table["ours"], table["numpyro"]
    print(table.to_string(float_format="{:.3g}".format))
    report("Models with more stuck chains", (ours["stuck"] > theirs["stuck"]).sum(), at_most=0)
    report("Models with any stuck chain", (ours["stuck"] > 0).sum(), at_most=0)
    has_mixed = (ours["rhat"] <= 1.05) & (theirs["rhat"] <= 1.05)
    ratios = (ours["ess/s"] / theirs["ess/s"])[has_mixed]
    what = f"Least ESS a second over NumPyro's, geometric mean of the {len(ratios)} that both mix"
    report(what, np.exp(np.log(ratios).mean()), at_least=2.5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=list(CASES))
    parser.add_argument("--chains", type=int, default=16)
    parser.add_argument("--draws", type=int, default=500, help="of the warm-up, and after it")
    arguments = parser.parse_args()
    numpyro.enable_x64()
    numpyro.set_host_device_count(arguments.chains)  # so that NumPyro compiles once for all chains
    compare("peregrines", arguments.chains, 100)  # pays for the imports of both
    rows = {}
    for name in arguments.models:
        rows[name] = compare(name, arguments.chains, arguments.draws)
        print(name, *(f"{value:.3g}" for value in rows[name].values()), flush=True)
    conclude(pd.DataFrame(rows).T)
