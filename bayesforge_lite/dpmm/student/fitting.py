"""Run the default model's chains, and gather their draws into a fit."""

from dataclasses import fields, replace

import numpy as np

from bayesforge_lite.data.scales import measure_columns
from bayesforge_lite.data.table import Table
from bayesforge_lite.data.wording import listed
from bayesforge_lite.dpmm import tuning
from bayesforge_lite.dpmm.options import MixtureDesign
from bayesforge_lite.dpmm.priors import describe_student
from bayesforge_lite.dpmm.result import ClusterFit
from bayesforge_lite.dpmm.start import neighbours_together, size_class
from bayesforge_lite.dpmm.student.coding import CodedTable, Coding, code_table
from bayesforge_lite.dpmm.student.components import StudentComponents
from bayesforge_lite.dpmm.student.sampler import StudentSampler, StudentSnapshot, sweep_work
from bayesforge_lite.dpmm.student.start import find_starts
from bayesforge_lite.dpmm.student.state import LatentTable, StudentState
from bayesforge_lite.numerics.compiled import announcing_compilation
from bayesforge_lite.partitions.options import PartitionOptions
from bayesforge_lite.partitions.skew import SkewedGroups
from bayesforge_lite.results.joined import JoinedDraws
from bayesforge_lite.run.length import Workload
from bayesforge_lite.run.loop import Run, run_chains
from bayesforge_lite.run.options import RunOptions


def fit_clusters(design: MixtureDesign, partition: PartitionOptions, run: RunOptions) -> ClusterFit:
    coded = code_table(design.modelled)
    data, notes = _with_details(design, coded), design.notes + _notes(design, coded)
    coding, log_jacobian, rng = coded.coding, coded.log_jacobian, np.random.default_rng(run.seed)
    order = _order(coded.table, rng)
    table = coded.table.take(order)
    del coded  # a second copy of every cell
    title = partition.title if partition.name == "mfm" else f"{partition.title} mixture"
    priors = partition.describe() | describe_student(
        len(table), len(table.views), len(table.n_levels)
    )

    def build(done: Run) -> ClusterFit:
        draws = {name: done.draws[name].astype(int) for name in ("n_clusters", "n_components")}
        learned = ["alpha"] * partition.alpha.is_learned
        # Classes that overlap trade rows slowly, which the deviance need not show.
        learned += ["largest_weight"] * (partition.is_finite or not len(table.views))
        draws |= {
            name: done.draws[name] for name in learned + ["tail_weight"] * bool(len(table.views))
        }
        log_likelihood = done.draws["log_likelihood"] + log_jacobian
        return ClusterFit(
            model=title,
            draws=draws,
            stats={"log_density": log_likelihood, "deviance": -2 * log_likelihood},
            judged=("n_clusters", *learned, "deviance"),
            run=done.record,
            priors=priors,
            notes=notes,
            data=data,
            selection=design.selection,
            by_row=design.by_row,
            mixture=replace(
                _gather(done.snapshots, coding, order), has_fixed_count=partition.is_finite
            ),
            cap=None if partition.is_finite else partition.cap,
        )

    size, width = size_class(len(table)), len(table.views)
    workload = Workload(
        warmup=tuning.STUDENT_WARMUP[size],
        work=sweep_work(table, tuning.TYPICAL_CLUSTERS),
        snapshot_bytes=2 * len(table)
        + 8 * tuning.TYPICAL_CLUSTERS * (width**2 + table.n_levels.sum()),
        snapshots=tuning.SNAPSHOTS[size],
    )
    rows = np.sort(rng.permutation(len(table))[: tuning.PILOT_ROWS])
    with announcing_compilation():
        starts = find_starts(table.take(rows), partition.for_kernels(), partition.alpha.start, run)
        skewed = _skewed_groups(starts, coding, design.modelled, order[rows])
        samplers = [StudentSampler(table, rows, start, skewed) for start in starts]
        return run_chains(samplers, run, workload, build)


def _skewed_groups(
    starts: list[StudentState], coding: Coding, table: Table, rows: np.ndarray
) -> SkewedGroups:
    if not coding.axes.size:
        return SkewedGroups((start.family.first.cells.values, start.labels) for start in starts)
    # Skewed columns give scores that no power makes normal, so the columns are asked.
    places = np.nan_to_num(coding.column_places(table.values[rows]))
    scales = measure_columns(places)
    rounding = scales.least_variance * scales.spread**2
    return SkewedGroups(((places, start.labels) for start in starts), rounding)


def _order(table: LatentTable, rng: np.random.Generator) -> np.ndarray:
    """Among many rows, similar ones share a tile, which then lies far from most components."""
    if len(table) < tuning.VECTORISED_FROM or not len(table.views):
        return np.arange(len(table))
    return np.lexsort((neighbours_together(table.places, rng), np.isnan(table.places).any(axis=1)))


def _with_details(design: MixtureDesign, coded: CodedTable) -> Table:
    treatments = list(design.table.treatments)
    for j, detail in zip(design.selection.kept, coded.details, strict=True):
        treatments[j] = treatments[j][0], "; ".join(filter(None, [treatments[j][1], detail]))
    return replace(design.table, treatments=tuple(treatments))


def _notes(design: MixtureDesign, coded: CodedTable) -> tuple[str, ...]:
    modelled = design.table.take(design.selection.kept)
    categorical = [name for name, each in zip(modelled.names, modelled.levels, strict=True) if each]
    ranked = [
        modelled.names[j]
        for j, view in zip(coded.coding.numeric, coded.coding.views, strict=True)
        if len(view.atoms)
    ]
    notes = [
        f"{kind}: {listed(names)}."
        for kind, names in [("Categorical", categorical), ("Ordinal or censored", ranked)]
        if names
    ]
    width, count = coded.coding.axes.shape
    if count:
        notes.append(
            f"The clusters are sought along {count} of the {width} numeric columns' directions: "
            "those that stand out of noise."
        )
    return tuple(notes)


def _gather(chains: list[list[StudentSnapshot]], coding: Coding, order: np.ndarray) -> JoinedDraws:
    snapshots, position = [snapshot for chain in chains for snapshot in chain], np.argsort(order)
    lengths = np.array([len(snapshot.weights) for snapshot in snapshots])
    labels = np.empty((len(snapshots), len(order)), np.min_scalar_type(-lengths.max()))
    for row, snapshot in zip(labels, snapshots, strict=True):
        row[:] = snapshot.labels[position]
    parts = {
        name: np.concatenate([getattr(snapshot, name) for snapshot in snapshots])
        for name in StudentSnapshot._fields[1:]
    }
    weights, cluster_of = parts.pop("weights"), parts.pop("cluster_of")
    parts |= {part.name: getattr(coding, part.name) for part in fields(coding)}
    return JoinedDraws(
        partitions=labels.reshape(len(chains), -1, len(order)),
        lengths=lengths,
        log_weights=np.log(weights),
        components=StudentComponents(**parts),
        cluster_of=cluster_of,
    )
