"""Run the default model's chains, and gather their draws into a fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesforge_lite.clusters.draws import at_each_sweep
from bayesforge_lite.clusters.votes import Votes
from bayesforge_lite.data.repeats import without_copies
from bayesforge_lite.data.wording import counted, listed
from bayesforge_lite.dpmm import tuning
from bayesforge_lite.dpmm.options import MixtureDesign
from bayesforge_lite.dpmm.priors import describe_student
from bayesforge_lite.dpmm.result import ClusterFit
from bayesforge_lite.dpmm.start import neighbours_together, size_class
from bayesforge_lite.dpmm.student.coding import CodedTable, code_table
from bayesforge_lite.dpmm.student.draws import StudentSnapshot, gather
from bayesforge_lite.dpmm.student.given import find_given, fork
from bayesforge_lite.dpmm.student.joining import Joiner
from bayesforge_lite.dpmm.student.problem import StudentProblem
from bayesforge_lite.dpmm.student.sampler import StudentSampler, scan_work, scans_a_sweep
from bayesforge_lite.dpmm.student.start import find_starts, on_all_rows
from bayesforge_lite.dpmm.student.state import LatentTable
from bayesforge_lite.numerics.compiled import announcing_compilation
from bayesforge_lite.partitions.counts import FEWEST_MEMBERS
from bayesforge_lite.partitions.options import PartitionOptions
from bayesforge_lite.results.joined import JoinedDraws
from bayesforge_lite.run.length import Workload
from bayesforge_lite.run.loop import Run, run_chains
from bayesforge_lite.run.options import RunOptions

Chains = list[list[StudentSnapshot]]


class _Plan(NamedTuple):
    """What is sampled, and how its draws become clusters.

    Attributes:
        join: Gives each component's cluster, in each stored draw.
        votes: Those of the samples that found the clusters, if any did.
    """

    samplers: list[StudentSampler]
    join: Callable[[Chains], list[np.ndarray]]
    votes: Votes | None = None
    notes: tuple[str, ...] = ()


def fit_clusters(design: MixtureDesign, partition: PartitionOptions, run: RunOptions) -> ClusterFit:
    modelled = design.modelled
    distinct = without_copies(modelled.values, FEWEST_MEMBERS)[0]
    coded = code_table(modelled, distinct)
    data, notes = (
        design.table.treating(design.selection.kept, None, coded.details),
        design.notes + _notes(design, coded),
    )
    order, log_jacobian = _order(coded.table, np.random.default_rng(run.seed)), coded.log_jacobian
    table, prior = coded.table.take(order), partition.for_kernels()
    problem = StudentProblem(
        table, coded.coding, modelled.values, order, prior, partition.alpha.start
    )
    del coded  # a second copy of every cell
    title = partition.title if partition.name == "mfm" else f"{partition.title} mixture"
    width = len(table.views)
    priors = partition.describe() | describe_student(len(table), width, len(table.n_levels))

    def build(done: Run) -> ClusterFit:
        mixture = replace(gather(done.snapshots, problem), has_fixed_count=partition.is_finite)
        mixture = JoinedDraws.of(mixture, plan.join(done.snapshots))
        n_sweeps = done.draws["alpha"].shape[1]
        learned: dict[str, Any] = (
            {"alpha": done.draws["alpha"]} if partition.alpha.is_learned else {}
        )
        # Classes that overlap trade rows slowly, which the deviance need not show.
        if not is_joined:
            learned["largest_weight"] = done.draws["largest_weight"]
        elif not width:
            learned["largest_weight"] = at_each_sweep(mixture.largest_weights, n_sweeps)
        counts = {
            "n_clusters": at_each_sweep(mixture.cluster_counts, n_sweeps),
            "n_components": done.draws["n_components"].astype(int),
        }
        tails = {"tail_weight": done.draws["tail_weight"]} if width else {}
        log_likelihood = done.draws["log_likelihood"] + log_jacobian
        return ClusterFit(
            model=title,
            draws=counts | learned | tails,
            stats={"log_density": log_likelihood, "deviance": -2 * log_likelihood},
            judged=("n_clusters", *learned, "deviance"),
            run=done.record,
            priors=priors,
            notes=plan.notes + notes,
            data=data,
            selection=design.selection,
            by_row=design.by_row,
            mixture=mixture,
            sample_votes=plan.votes,
            cap=None if partition.is_finite else partition.cap,
        )

    is_small = _is_small(table, len(distinct))
    is_joined, size = is_small and not partition.is_finite, size_class(len(table))
    workload = Workload(
        warmup=tuning.STUDENT_WARMUP[size],
        work=scans_a_sweep(len(table))
        * scan_work(len(table), width, len(table.n_levels), tuning.TYPICAL_CLUSTERS),
        snapshot_bytes=len(table) * (2 + 8 * width * is_joined)
        + 8 * tuning.TYPICAL_CLUSTERS * (width**2 + table.n_levels.sum()),
        snapshots=tuning.SNAPSHOTS[size],
    )
    with announcing_compilation():
        if is_small or partition.is_finite:
            plan = _whole_table(problem, run, is_joined)
        else:
            plan = _from_samples(problem, np.flatnonzero(np.isin(order, distinct)), run)
        return run_chains(plan.samplers, run, workload, build)


def _is_small(table: LatentTable, n_distinct: int) -> bool:
    """Whether the posterior of all the rows can give the clusters."""
    if not len(table.views):  # its classes rest on the shares of its patterns, however many rows
        return len(pd.DataFrame(table.codes).drop_duplicates()) <= tuning.WHOLE_TABLE_ROWS
    return len(table) <= min(tuning.WHOLE_TABLE_ROWS, n_distinct / (1 - tuning.MOST_COPIES))


def _whole_table(problem: StudentProblem, run: RunOptions, is_joined: bool) -> _Plan:
    """The exact posterior."""
    rows = np.sort(
        np.random.default_rng([run.seed, 3]).permutation(len(problem))[: tuning.PILOT_ROWS]
    )
    samplers = [
        StudentSampler(partial(on_all_rows, start, rows, problem), has_cells=is_joined)
        for start in find_starts(problem.take(rows), run)
    ]

    def each_alone(chains: Chains) -> list[np.ndarray]:
        return [np.arange(len(draw.weights) - 1) for chain in chains for draw in chain]

    return _Plan(samplers, Joiner(problem).join if is_joined else each_alone)


def _from_samples(problem: StudentProblem, rows: np.ndarray, run: RunOptions) -> _Plan:
    """The posterior given the clusters that come back in samples of these rows."""
    state, cluster_of, found = find_given(problem, rows, run)
    samplers = [
        StudentSampler(partial(fork, state, rng), given=cluster_of) for rng in run.generators()
    ]
    sizes = " to ".join(f"{size:,}" for size in dict.fromkeys([found.sizes[0], found.sizes[-1]]))
    notes: tuple[str, ...] = (
        f"The clusters are the groups that come back in samples of {sizes} "
        f"rows. Given those clusters, the chains ran on all {len(problem):,} rows.",
    )
    if copies := len(problem) - len(rows):
        notes += (f"The samples leave out {counted(copies, 'exact repeat')} of other rows.",)
    votes = Votes(problem.order[found.panel], found.votes)
    return _Plan(samplers, lambda chains: [cluster_of] * sum(map(len, chains)), votes, notes)


def _order(table: LatentTable, rng: np.random.Generator) -> np.ndarray:
    """Among many rows, similar ones share a tile, which then lies far from most components."""
    if len(table) < tuning.VECTORISED_FROM or not len(table.views):
        return np.arange(len(table))
    return np.lexsort((neighbours_together(table.places, rng), np.isnan(table.places).any(axis=1)))


def _notes(design: MixtureDesign, coded: CodedTable) -> tuple[str, ...]:
    modelled = design.table.take(design.selection.kept)
    kinds = {
        "Categorical": [n for n, each in zip(modelled.names, modelled.levels, strict=True) if each]
    }
    kinds["Ordered values"], tied = [], []
    for j, view in zip(coded.coding.numeric, coded.coding.views, strict=True):
        if view.is_all_atoms:
            kinds["Ordered values"].append(modelled.names[j])
        elif len(view.atoms):
            values = listed([f"{value:g}" for value in view.atoms[:, 0]], 3)
            tied.append(f"{modelled.names[j]} has ties at {values}")
    notes = [f"{kind}: {listed(names)}." for kind, names in kinds.items() if names]
    notes += [f"{listed(tied, separator='; ')}."] if tied else []
    width, count = coded.coding.axes.shape
    if count:
        notes.append(
            f"The clusters are sought along {count} of the {width} numeric columns' directions: "
            "those that stand out of noise."
        )
    return tuple(notes)
