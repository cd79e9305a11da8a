"""Run the mixture sampler's chains on a design, and gather their draws into a fit."""

from dataclasses import replace
from itertools import cycle

import numpy as np

from bayesforge_lite.data.by_row import ByRow
from bayesforge_lite.dpmm.families.block import Block
from bayesforge_lite.dpmm.families.counts import CountBlock
from bayesforge_lite.dpmm.families.grouped import RowGroups
from bayesforge_lite.dpmm.families.normal.block import NormalBlock
from bayesforge_lite.dpmm.options import MixtureDesign
from bayesforge_lite.dpmm.overdispersion import overdispersion
from bayesforge_lite.dpmm.sampler import MixtureProblem, MixtureSampler, MixtureSnapshot
from bayesforge_lite.dpmm.start import neighbours_together
from bayesforge_lite.dpmm.tuning import (
    MANY_ROWS,
    REMOTE_SHARE,
    START_CLUSTERS,
    VECTORISED_FROM,
    WILD,
)
from bayesforge_lite.numerics.compiled import announcing_compilation
from bayesforge_lite.partitions.options import PartitionOptions
from bayesforge_lite.results.mixture_draws import MixtureDraws
from bayesforge_lite.results.mixture_fit import MixtureFit
from bayesforge_lite.results.product_components import ProductComponents
from bayesforge_lite.run.loop import Run, run_chains
from bayesforge_lite.run.options import RunOptions


def fit_mixture(design: MixtureDesign, partition: PartitionOptions, run: RunOptions) -> MixtureFit:
    problem, blocks, order = pose_problem(design.blocks, partition, run.seed, design.by_row)
    starts = zip(cycle(START_CLUSTERS), run.generators())
    samplers = [MixtureSampler(problem, n_clusters, rng) for n_clusters, rng in starts]
    title = partition.title if partition.name == "mfm" else f"{partition.title} mixture"
    joint = ":" if partition.name == "mfm" else " of"
    priors = partition.describe()
    for block in blocks:
        priors |= block.describe()
    log_constant = sum(block.log_constant for block in blocks)

    def build(done: Run) -> MixtureFit:
        draws = {"n_clusters": done.draws["n_clusters"].astype(int)}
        # Classes that overlap trade rows slowly, which the density need not show.
        for name in ["alpha"] * partition.alpha.is_learned + ["largest_weight"]:
            draws[name] = done.draws[name]
        mixture = _gather(done.snapshots, blocks, order, design.by_row.exposure is not None)
        stats = {
            "log_density": done.draws["log_density"] + log_constant,
            "deviance": done.draws["deviance"] - 2 * log_constant,
        }
        return MixtureFit(
            model=f"{title}{joint} {' and '.join(block.title for block in blocks)}",
            draws=draws,
            stats=stats,
            judged=(*draws, *stats),
            run=done.record,
            priors=priors,
            notes=design.notes,
            misfits=design.misfits,
            data=design.table,
            selection=design.selection,
            by_row=design.by_row,
            mixture=replace(mixture, has_fixed_count=partition.is_finite),
            has_response=blocks[0].name == "regression",
            cap=None if partition.is_finite else partition.cap,
        )

    with announcing_compilation():
        return run_chains(samplers, run, problem.workload, build)


def with_family_checked(fit: MixtureFit, design: MixtureDesign) -> MixtureFit:
    poisson = [block.columns for block in design.blocks if block.name == "poisson"]
    misfits = overdispersion(fit, poisson[0]) if poisson else ()
    return replace(fit, misfits=misfits) if misfits else fit


def pose_problem(
    blocks: list[Block], partition: PartitionOptions, seed: int, by_row: ByRow
) -> tuple[MixtureProblem, list[Block], np.ndarray]:
    """The chains' problem, its blocks, and the order in which these hold the rows."""
    if by_row.groups is not None:
        return _pose_for_groups(
            blocks, partition, by_row.groups[by_row.occurrences], by_row.groups.max() + 1
        )
    is_incomplete = np.any([block.lacks_cells() for block in blocks], axis=0)
    order, n_vectorised = np.arange(len(is_incomplete)), int(np.sum(~is_incomplete))
    if n_vectorised < VECTORISED_FROM:
        n_vectorised = 0
    else:
        points = [block.points(slice(None)) for block in blocks]
        joined = points[0] if len(points) == 1 else np.hstack(points)
        order = np.lexsort(
            (neighbours_together(joined, np.random.default_rng(seed)), is_incomplete)
        )
        blocks = [replace(block, values=block.values[order]) for block in blocks]

    variants = _row_variants(blocks)
    problem = MixtureProblem(
        blocks=blocks,
        prior=partition.for_kernels(),
        alpha=partition.alpha.start,
        is_incomplete=is_incomplete[order],
        n_vectorised=n_vectorised,
        variant_weights=_variant_weights(variants),
        start_variants=variants,
        base_updates=_base_updates(blocks),
    )
    return problem, blocks, order


def _pose_for_groups(
    blocks: list[Block], partition: PartitionOptions, groups: np.ndarray, count: int
) -> tuple[MixtureProblem, list[Block], np.ndarray]:
    order = np.argsort(groups, stable=True)
    blocks = [replace(block, values=block.values[order]) for block in blocks]
    variants, bounds = (
        np.zeros(count, np.int8),
        np.searchsorted(groups[order], np.arange(count + 1)),
    )
    np.maximum.at(variants, groups[order], _row_variants(blocks))
    problem = MixtureProblem(
        blocks=blocks,
        prior=partition.for_kernels(),
        alpha=partition.alpha.start,
        is_incomplete=np.zeros(count, bool),
        n_vectorised=0,
        variant_weights=_variant_weights(variants),
        start_variants=variants,
        base_updates=0,
        groups=RowGroups(bounds, np.any([block.lacks_cells() for block in blocks], axis=0)),
    )
    return problem, blocks, np.arange(count)


def _variant_weights(variants: np.ndarray) -> np.ndarray:
    weights = np.r_[1.0, np.full(variants.max(), REMOTE_SHARE / max(variants.max(), 1))]
    return weights / weights.sum()


def _base_updates(blocks: list[Block]) -> int:
    """Beside a sweep of many rows these are nearly free, unless latent cells move with them."""
    has_cells = any(block.moves_cells for block in blocks)
    numbers = sum(block.n_parameters for block in blocks)
    return 0 if has_cells or len(blocks[0].values) < max(MANY_ROWS, 50 * numbers) else 6


def _row_variants(blocks: list[Block]) -> np.ndarray:
    """For each row, by how many powers of ten the prior on centres must widen to reach it.

    Wild rows then sit in clusters with a wide prior of their own, and leave kappa to the rest.
    """
    reach = np.zeros(len(blocks[0].values))
    for block in blocks:
        if isinstance(block, NormalBlock) and block.fixed is None:
            for column in block.values.T[block.n_predictors :]:
                reach = np.fmax(reach, np.abs(column))
    return np.where(reach > WILD, np.round(np.log10(np.maximum(reach, 1))), 0).astype(np.int8)


def _gather(
    chains: list[list[MixtureSnapshot]], blocks: list[Block], order: np.ndarray, has_exposure: bool
) -> MixtureDraws:
    snapshots = [snapshot for chain in chains for snapshot in chain]
    lengths = np.array([len(snapshot.slots) for snapshot in snapshots])
    labels = np.empty((len(snapshots), len(order)), np.min_scalar_type(-lengths.max()))
    position = np.argsort(order)
    for row, snapshot in zip(labels, snapshots, strict=True):
        numbers = np.empty(snapshot.slots.max() + 1, labels.dtype)
        numbers[snapshot.slots] = np.arange(len(snapshot.slots))
        row[:] = numbers.take(snapshot.labels).take(position)

    parts = []
    for number, block in enumerate(blocks):
        arrays = zip(*(snapshot.parameters[number] for snapshot in snapshots), strict=True)
        parts.append(block.components(*map(np.concatenate, arrays)))
    exposure = [sum(len(block.columns) for block in blocks)] * has_exposure
    columns = tuple(
        np.array([*block.columns, *exposure * isinstance(block, CountBlock)]) for block in blocks
    )
    weights = np.concatenate([snapshot.weights for snapshot in snapshots])
    with np.errstate(divide="ignore"):
        return MixtureDraws(
            partitions=labels.reshape(len(chains), -1, len(order)),
            lengths=lengths,
            log_weights=np.log(weights),
            components=parts[0] if len(parts) == 1 else ProductComponents(tuple(parts), columns),
        )
