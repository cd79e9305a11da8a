"""Cells so far from the rest that a factor model takes them as missing."""

import numpy as np

from bayesforge_lite.data.table import Table
from bayesforge_lite.data.wording import counted

NAMED_CELLS = 5


def gross_cells(standard: np.ndarray, reach: float, most: float) -> np.ndarray:
    """Which cells lie beyond `reach`, in the columns that have one such or at most `most`."""
    is_far = np.abs(standard) > reach
    return is_far & (is_far.sum(axis=0) <= max(1, most))


def gross_notes(table: Table, is_gross: np.ndarray, reach: float) -> tuple[str, ...]:
    """What the fit's report says of those cells."""
    cells = np.argwhere(is_gross)
    named = [
        f"{table.names[column]} in row {row if table.index is None else table.index[row]}"
        for row, column in cells[:NAMED_CELLS]
    ]
    note = (
        f"Treated as missing: {counted(len(cells), 'cell')} over {reach:.0f} "
        f"standard deviations from the rest ({', '.join(named)}"
        f"{', ...' * (len(cells) > NAMED_CELLS)})."
    )
    return (note,) if named else ()
