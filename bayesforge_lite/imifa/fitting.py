"""Run the chains of a mixture of factor analysers, and gather their draws into a fit."""

import numpy as np

from bayesforge_lite.data.scales import Scales
from bayesforge_lite.imifa import priors
from bayesforge_lite.imifa.components import LowRankComponents
from bayesforge_lite.imifa.options import MAX_LEARNED_FACTORS, FactorMixtureDesign
from bayesforge_lite.imifa.result import FactorMixtureFit
from bayesforge_lite.imifa.sampler import FactorMixtureSnapshot
from bayesforge_lite.imifa.start import start_chain
from bayesforge_lite.imifa.tuning import SHARING_ALPHA, SNAPSHOTS, TAIL_DOFS, WARMUP
from bayesforge_lite.numerics.compiled import announcing_compilation
from bayesforge_lite.results.mixture_draws import MixtureDraws
from bayesforge_lite.run.length import Workload
from bayesforge_lite.run.loop import Run, run_chains
from bayesforge_lite.run.options import RunOptions


def fit_factor_mixture(design: FactorMixtureDesign, run: RunOptions) -> FactorMixtureFit:
    problem, judged = as_problem(design), _judged(design)
    n_rows, width = problem.values.shape
    log_volume = np.sum(~np.isnan(problem.values), axis=0) @ np.log(design.scales.spread)
    is_limited = design.factors is None and width - 1 > MAX_LEARNED_FACTORS

    def build(done: Run) -> FactorMixtureFit:
        stats = {
            "log_density": done.draws["log_density"] - log_volume,
            "deviance": done.draws["deviance"] + 2 * log_volume,
        }
        draws = {"n_clusters": done.draws["n_clusters"].astype(int)}
        draws |= {name: done.draws[name] for name in judged if name not in draws | stats}
        if design.learns_tails:
            draws["tail_weight"] = done.draws["tail_weight"]
        return FactorMixtureFit(
            model=design.title,
            draws=draws,
            stats=stats,
            judged=judged,
            run=done.record,
            priors=design.describe_partition() | priors.describe(problem),
            notes=design.notes,
            data=design.table,
            selection=design.selection,
            mixture=_gather(done.snapshots, design.scales),
            fixed_clusters=design.clusters,
            fixed_factors=design.factors,
            most_factors=design.most_factors if is_limited else None,
        )

    workload = Workload(
        warmup=WARMUP,
        work=4e6 + 800 * n_rows * width,
        snapshot_bytes=320 * width + n_rows,
        snapshots=SNAPSHOTS,
    )
    with announcing_compilation():
        chains = [start_chain(problem, *each) for each in enumerate(run.generators())]
        return run_chains(chains, run, workload, build)


def as_problem(design: FactorMixtureDesign) -> priors.FactorMixtureProblem:
    values = design.values
    return priors.FactorMixtureProblem(
        values=values,
        rounding=priors.rounding(values, design.scales, design.clusters == 1),
        partition=design.partition.for_kernels(),
        alpha=design.partition.alpha.start,
        log_rank_prior=priors.log_rank_prior(design.factors, design.most_factors),
        tail_dofs=TAIL_DOFS if design.learns_tails else np.array([np.inf]),
        sharing_alpha=SHARING_ALPHA if design.sharing else np.inf,
    )


def _judged(design: FactorMixtureDesign) -> tuple[str, ...]:
    """The label-free quantities that can vary in this member of the family."""
    varies = {
        "n_clusters": design.clusters is None,
        "alpha": design.partition.alpha.is_learned,
        "partition_entropy": design.clusters != 1,
        "factors_per_row": design.factors is None,
        "log_density": True,
        "deviance": True,
    }
    return tuple(name for name in varies if varies[name])


def _gather(chains: list[list[FactorMixtureSnapshot]], scales: Scales) -> MixtureDraws:
    snapshots = [snapshot for chain in chains for snapshot in chain]
    lengths = np.array([len(snapshot.weights) for snapshot in snapshots])
    labels = np.array([each.labels for each in snapshots], np.min_scalar_type(-lengths.max()))
    fields = zip(*(snapshot.clusters for snapshot in snapshots), strict=True)
    means, noises, loadings, ranks = map(np.concatenate, fields)
    dofs = np.repeat([snapshot.tail_dof for snapshot in snapshots], lengths)
    noises *= scales.spread**2 / (1 - 2 / dofs[:, None])  # from the scale of a t to its variance
    loadings *= np.repeat(np.sqrt(noises), ranks, axis=0)
    return MixtureDraws(
        partitions=labels.reshape(len(chains), -1, labels.shape[1]),
        lengths=lengths,
        log_weights=np.log(np.concatenate([snapshot.weights for snapshot in snapshots])),
        components=LowRankComponents(
            scales.centre + scales.spread * means, noises, loadings, ranks, dofs
        ),
    )
