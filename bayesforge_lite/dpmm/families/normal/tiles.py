"""What both Gaussian families do alike for the vectorised sweep."""

from bayesforge_lite.dpmm.families import interface
from bayesforge_lite.dpmm.families.interface import TILE, Family, implements
from bayesforge_lite.dpmm.families.normal.diagonal import Diagonal
from bayesforge_lite.dpmm.families.normal.full import Gaussian


@implements(interface.load_tile, Gaussian, Diagonal)
def _transpose_tile(family: Family, start: int, stop: int) -> None:
    for j in range(family.cells.values.shape[1]):
        rows, column = family.cells.values[start:stop], family.tile[j, start % TILE :]
        for row in range(len(rows)):
            column[row] = rows[row, j]


@implements(interface.log_peaks, Gaussian, Diagonal)
def _density_peaks(family: Family, slot: int) -> tuple[float, float]:
    summary = family.slots.summaries[slot]
    return summary.log_peak, summary.log_constant
