"""The data and options of a mixture of factor analysers, checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesforge_lite.data.arguments import whole_number
from bayesforge_lite.data.columns import Gross, read_columns
from bayesforge_lite.data.scales import Scales
from bayesforge_lite.data.table import Selection, Table, as_frame
from bayesforge_lite.imifa.tuning import DIRICHLET_WEIGHT, GROSS, MOST_GROSS_CELLS, MOST_GROSS_SHARE
from bayesforge_lite.partitions.options import (
    Alpha,
    PartitionOptions,
    read_partition_options,
)

MAX_ROWS = 200_000
MAX_COLUMNS = 5_000
MAX_CELLS = 10_000_000
MAX_LEARNED_FACTORS = 50
MAX_FIXED_FACTORS = 200


@dataclass(frozen=True, kw_only=True)
class FactorMixtureDesign:
    """What is to be fitted. `values` are the selected columns, standardised by `scales`."""

    table: Table
    selection: Selection
    scales: Scales
    values: np.ndarray
    notes: tuple[str, ...]
    factors: int | None
    partition: PartitionOptions
    learns_tails: bool
    sharing: bool

    @property
    def clusters(self) -> int | None:
        return self.partition.cap

    @property
    def most_factors(self) -> int:
        return min(MAX_LEARNED_FACTORS, len(self.selection.kept) - 1)

    @property
    def title(self) -> str:
        if self.clusters == 1:
            return "Infinite factor analysis" if self.factors is None else "Factor analysis"
        analysers = "infinite factor analysers" if self.factors is None else "factor analysers"
        return f"{'Mixture' if self.clusters else 'Infinite mixture'} of {analysers}"

    def describe_partition(self) -> dict[str, str]:
        """Entries for `Fit.priors`."""
        if self.clusters is None:
            return self.partition.describe()
        weights = f"Dirichlet({-self.partition.discount:g}) weights on {self.clusters} components"
        return {"the partition": weights} if self.clusters > 1 else {}


def read_partition(clusters: Any, prior: Any, alpha: Any, discount: Any) -> PartitionOptions:
    """The partition prior. A fixed number of clusters is its cap, with a negative discount."""
    given = read_partition_options(prior, alpha, discount)
    if clusters is None:
        return given
    clusters = whole_number("clusters", clusters, 1)
    if given.name != "dp" or (alpha is not None and given.alpha.is_learned):
        raise ValueError(
            f"clusters={clusters} fixes the number of clusters, so prior= and a prior on alpha "
            "have nothing to learn. Leave them out, or leave out clusters=."
        )
    total = DIRICHLET_WEIGHT * clusters if alpha is None else given.alpha.start
    return PartitionOptions("dp", Alpha(total), -total / clusters, clusters)


def check_choices(tails: Any, sharing: Any) -> None:
    if not isinstance(tails, str | None) or tails not in (None, "student", "normal"):
        raise ValueError(f"tails must be 'student' or 'normal', not {tails!r}.")
    if not isinstance(sharing, bool | np.bool_):
        raise ValueError(f"sharing must be True or False, not {sharing!r}.")


def read_design(
    data: Any, partition: PartitionOptions, factors: Any, tails: Any, sharing: Any
) -> FactorMixtureDesign:
    clusters, factors = (
        partition.cap,
        None if factors is None else whole_number("factors", factors, 0),
    )
    check_choices(tails, sharing)
    _check_size(*as_frame(data).shape)
    columns = read_columns(
        data,
        text_remedy="Leave it out, or use m.models.dpmm, which takes categories.",
        gross=lambda n_rows: Gross(GROSS, min(MOST_GROSS_CELLS, MOST_GROSS_SHARE * n_rows)),
    )
    values, scales = columns.standardised()
    n_rows, width = values.shape
    if clusters is not None and clusters > n_rows:
        raise ValueError(
            f"There are too few rows, {n_rows}, for clusters={clusters}. Ask for fewer."
        )
    if factors is not None and factors > min(width - 1, MAX_FIXED_FACTORS):
        raise ValueError(
            f"factors={factors} is too many: it must be below the {width} columns that are "
            f"modelled, and at most {MAX_FIXED_FACTORS}. Lower it, or leave it out to learn it."
        )
    return FactorMixtureDesign(
        table=columns.table,
        selection=columns.selection,
        scales=scales,
        values=values,
        notes=columns.notes,
        factors=factors,
        partition=partition,
        learns_tails=tails == "student" or (tails is None and clusters != 1),
        sharing=bool(sharing) and clusters != 1,
    )


def _check_size(n_rows: int, width: int) -> None:
    if n_rows > MAX_ROWS or width > MAX_COLUMNS or n_rows * width > MAX_CELLS:
        raise ValueError(
            f"{n_rows:,} rows of {width:,} columns are past this model's limits: "
            f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Fit a sample of "
            "the rows and predict the rest, keep fewer columns, or use m.models.dpmm."
        )
