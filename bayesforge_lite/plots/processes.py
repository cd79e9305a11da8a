"""Pictures of a draw from the Chinese restaurant process or the Indian buffet process."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayesforge_lite.data.wording import counted
from bayesforge_lite.plots.canvas import COLOURS, axes_or_new, present

MAX_CELLS = 50_000_000
TAKEN = LinearSegmentedColormap.from_list("taken", ["#F2F2F2", COLOURS[0]])


def plot_crp_assignments(labels: Any, **options: Any) -> tuple[Figure, Axes]:
    """Draw who sits where: one row a customer, one column a table. Returns `(fig, ax)`.

    Args:
        labels: `(n,)` table numbers, such as `m.dist.crp(alpha, n, sample=True)`.
        **options: `ax=` draws on your own axes.
    """
    seats = np.asarray(labels)
    if seats.ndim != 1 or not len(seats):
        raise ValueError(f"Give one table number a customer, not an array of shape {seats.shape}.")
    tables = np.unique(seats)
    if len(seats) * len(tables) > MAX_CELLS:
        raise ValueError(
            f"{len(seats):,} customers at {len(tables):,} tables are too many to draw. "
            "Give the first few, such as labels[:1000]."
        )
    title = f"{counted(len(seats), 'customer')} at {counted(len(tables), 'table')}"
    return present(_assignments, seats[:, None] == tables, "Table", title, **options)


def plot_ibp_assignments(assignments: Any, **options: Any) -> tuple[Figure, Axes]:
    """Draw who takes what: one row a customer, one column a dish. Returns `(fig, ax)`.

    Args:
        assignments: A 0/1 matrix `(n, dishes)`, such as `m.dist.ibp(alpha, n, sample=True)`.
        **options: `ax=` draws on your own axes.
    """
    taken = np.asarray(assignments)
    if taken.ndim != 2 or not len(taken) or not np.isin(taken, (0, 1)).all():
        raise ValueError(
            "Give a matrix of zeros and ones with one row a customer and one column a dish. "
            f"This array has shape {taken.shape}."
        )
    dishes = int(taken.any(axis=0).sum())
    title = f"{counted(len(taken), 'customer')}, {dishes:,} dish{'' if dishes == 1 else 'es'}"
    return present(_assignments, taken, "Dish", title, **options)


def _assignments(taken: np.ndarray, column: str, title: str, ax: Axes | None = None) -> Axes:
    ax = axes_or_new(ax, (float(np.clip(2.5 + 0.2 * taken.shape[1], 4.5, 10)), 6))
    cells = taken if taken.shape[1] else np.zeros((len(taken), 1))
    # Smoothing, which sets in when rows are thin, would smear each mark into its neighbours.
    ax.imshow(
        cells.astype(np.float32), TAKEN, vmin=0, vmax=1, aspect="auto", interpolation="nearest"
    )
    if taken.shape[1] <= 60:
        ax.vlines(np.arange(1, taken.shape[1]) - 0.5, -0.5, len(taken) - 0.5, color="white", lw=1)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(
            MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
        )
    if not taken.shape[1]:
        ax.set_xticks([])
    ax.spines[:].set_visible(False)
    ax.set(xlabel=column, ylabel="Customer", title=title)
    return ax
