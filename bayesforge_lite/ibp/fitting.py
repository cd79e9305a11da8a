"""Run the chains of a buffet model, and gather their draws into a fit."""

from typing import Any

import numpy as np

from bayesforge_lite.data.arguments import whole_number
from bayesforge_lite.ibp import priors
from bayesforge_lite.ibp.draws import FactorDraws
from bayesforge_lite.ibp.options import FactorData, check_choices, read_data
from bayesforge_lite.ibp.result import FactorFit
from bayesforge_lite.ibp.sampler import BuffetSnapshot, start_chains
from bayesforge_lite.ibp.tuning import DEFAULT_ALPHA, SNAPSHOTS, TYPICAL_COLUMNS, WARMUP
from bayesforge_lite.numerics.compiled import announcing_compilation
from bayesforge_lite.partitions.options import read_alpha
from bayesforge_lite.run.length import Workload
from bayesforge_lite.run.loop import Run, run_chains
from bayesforge_lite.run.options import RunOptions

TITLES = {
    "loadings": "Sparse factor analysis (IBP)",
    "scores": "Factor analysis with sparse scores (IBP)",
    "binary": "Binary feature model (IBP)",
}
# Chains can hold one covariance in different rotations, which only the prior of their zeros tells
# apart. So the likelihood is judged, and not the log density.
JUDGED = ("deviance", "n_factors", "alpha", "mean_noise")


def fit_factors(
    run: RunOptions, data: Any, sparsity: str, alpha: Any, rotation: str, start_factors: int | None
) -> FactorFit:
    check_choices(sparsity, rotation)
    concentration = read_alpha(alpha, DEFAULT_ALPHA)
    prepared = read_data(data, is_gaussian=sparsity == "loadings")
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
    log_volume = prepared.units.log_volume(prepared.values).sum()

    def build(done: Run) -> FactorFit:
        draws = dict(done.draws)
        log_density = draws.pop("log_density") - log_volume
        draws["deviance"] = draws["deviance"] + 2 * log_volume
        return FactorFit(
            model=TITLES[sparsity],
            draws={k: v.astype(int) if k.startswith("n_") else v for k, v in draws.items()},
            stats={"log_density": log_density},
            judged=JUDGED,
            run=done.record,
            priors={"alpha": str(concentration)} | priors.describe(prior),
            notes=prepared.columns.notes,
            data=prepared.columns.table,
            units=prepared.units,
            factors=_collect(done.snapshots, sparsity, prepared),
            rotation=rotation,
            cap=prior.max_dishes,
        )

    with announcing_compilation():
        return run_chains(chains, run, _workload(sparsity, *shape), build)


def _workload(sparsity: str, rows: int, variables: int) -> Workload:
    cells = variables * (min(rows, variables) if sparsity == "loadings" else rows)
    return Workload(
        warmup=WARMUP,
        work=1e6 + 200 * cells,
        snapshot_bytes=8 * TYPICAL_COLUMNS * variables,
        snapshots=SNAPSHOTS,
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
