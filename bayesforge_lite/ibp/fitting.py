"""Run the chains of a buffet model, and gather their draws into a fit."""

from functools import partial
from typing import Any

import numpy as np

from bayesforge_lite.data.arguments import whole_number
from bayesforge_lite.data.table import read_table
from bayesforge_lite.ibp import priors
from bayesforge_lite.ibp.draws import FactorDraws
from bayesforge_lite.ibp.options import FactorData, check_choices, prepare
from bayesforge_lite.ibp.result import FactorFit
from bayesforge_lite.ibp.sampler import BuffetSnapshot, start_chains
from bayesforge_lite.ibp.tuning import DEFAULT_ALPHA
from bayesforge_lite.numerics.compiled import announcing_compilation
from bayesforge_lite.partitions.options import read_alpha
from bayesforge_lite.run.diagnostics import have_mixed
from bayesforge_lite.run.loop import RunLength, run_chains
from bayesforge_lite.run.options import RunOptions

TITLES = {
    "loadings": "Sparse factor analysis (IBP)",
    "scores": "Factor analysis with sparse scores (IBP)",
    "binary": "Binary feature model (IBP)",
}
# The run stops with some margin over what `converged` needs.
TARGET_ESS, TARGET_RHAT = 120, 1.04
SNAPSHOT_BYTES = 200e6
TYPICAL_COLUMNS = 30


def fit_factors(
    run: RunOptions, data: Any, sparsity: str, alpha: Any, rotation: str, start_factors: int | None
) -> FactorFit:
    check_choices(sparsity, rotation)
    concentration = read_alpha(alpha, DEFAULT_ALPHA)
    table = read_table(data)
    prepared = prepare(table, is_gaussian=sparsity == "loadings")
    shape = prepared.values.shape
    prior = priors.default_prior(sparsity, shape, concentration.shape, concentration.rate)
    if start_factors is not None and (
        whole_number("start_factors", start_factors, 0) > prior.max_dishes
    ):
        raise ValueError(
            f"start_factors can be at most {prior.max_dishes} for data of this size, "
            f"not {start_factors}."
        )
    chains = start_chains(
        prepared.values,
        prepared.rounding,
        prior,
        concentration.start,
        start_factors,
        run.generators(),
    )
    length = _run_length(sparsity, shape, run.num_chains)
    with announcing_compilation():
        done = run_chains(
            chains,
            run,
            length,
            partial(_is_enough, sparsity=sparsity, patience=length.max_sweeps // 16),
        )

    draws = dict(done.draws)
    log_volume = prepared.units.log_volume(prepared.values).sum()
    log_density = draws.pop("log_density") - log_volume
    draws["deviance"] = draws["deviance"] + 2 * log_volume
    return FactorFit(
        model=TITLES[sparsity],
        draws={k: v.astype(int) if k.startswith("n_") else v for k, v in draws.items()},
        stats={"log_density": log_density},
        judged=_judged(done.draws, sparsity),
        run=done.record,
        priors={"alpha": str(concentration)} | priors.describe(prior),
        notes=prepared.notes,
        data=table,
        units=prepared.units,
        ignored=prepared.ignored,
        factors=_collect(done.snapshots, sparsity, prepared),
        rotation=rotation,
        cap=prior.max_dishes,
    )


def _judged(draws: dict[str, np.ndarray], sparsity: str) -> tuple[str, ...]:
    """The quantities on which convergence is judged.

    Chains can hold the same covariance in different rotations, which their zeros alone tell
    apart. The log density then differs by the zeros' prior, so its likelihood part stands for it.
    """
    by_rotation = sparsity == "loadings" and not have_mixed({"": draws["log_density"]})
    by_rotation = by_rotation and have_mixed({"": draws["deviance"]})
    return ("deviance" if by_rotation else "log_density", "n_factors", "alpha", "mean_noise")


def _is_enough(draws: dict[str, np.ndarray], sparsity: str, patience: int) -> bool:
    """For `patience` draws, the run also waits for the chains to share their patterns of zeros."""
    names = _judged(draws, sparsity)
    if draws["deviance"].shape[1] < patience:
        names += ("log_density", "deviance")
    return have_mixed({name: draws[name] for name in names}, TARGET_ESS, TARGET_RHAT)


def _run_length(sparsity: str, shape: tuple[int, ...], chains: int) -> RunLength:
    rows, variables = shape
    cells = variables * (min(rows, variables) if sparsity == "loadings" else rows)
    affordable = max(int(SNAPSHOT_BYTES / (8 * TYPICAL_COLUMNS * variables * chains)), 10)
    return RunLength(
        warmup=100,
        sweeps=250 if cells < 50_000 else 100,
        max_sweeps=int(np.clip(2e8 / cells, 1000, 8000)),
        snapshots=min(250, affordable),
        max_snapshots=affordable,
    )


def _collect(snapshots: list[list[BuffetSnapshot]], sparsity: str, data: FactorData) -> FactorDraws:
    draws = [draw for chain in snapshots for draw in chain]
    mean, loadings, noise, takers, matters, redundant = zip(*draws, strict=True)
    held = np.concatenate(takers) / (len(data.values) + 1)
    return FactorDraws(
        sparsity=sparsity,
        lengths=np.reshape(list(map(len, takers)), (len(snapshots), -1)),
        mean=np.stack(mean),
        noise=np.stack(noise),
        loadings=np.concatenate(loadings),
        shares=np.ones(len(held)) if sparsity == "loadings" else held,
        matters=np.concatenate(matters),
        redundant=np.concatenate(redundant),
    )
