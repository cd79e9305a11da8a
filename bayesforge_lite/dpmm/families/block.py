"""What the rest of `dpmm` asks of a family: its columns, its prior in words, and its draws."""

import pkgutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np

from bayesforge_lite.data.table import Table
from bayesforge_lite.dpmm.families.interface import Family
from bayesforge_lite.results.components import Components

_BLOCKS: dict[str, type["Block"]] = {}


@dataclass(frozen=True, eq=False)
class Block(ABC):
    """Some columns of the data, and the family that models them.

    A subclass that sets `name` is offered under that name by the option `family`.

    Attributes:
        columns: Their positions among the modelled columns.
        values: Their cells, as the family takes them.
    """

    name: ClassVar[str]
    title: ClassVar[str]  # as in "a mixture of ..."
    is_normal: ClassVar[bool] = False
    takes_categories: ClassVar[bool] = False
    needs_order: ClassVar[bool] = False  # of those categories

    columns: np.ndarray
    values: np.ndarray

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            _BLOCKS[cls.name] = cls

    @classmethod
    @abstractmethod
    def read(cls, table: Table, columns: np.ndarray, base: Any) -> Self:
        """The block of all the columns of `table`, or an error if the family cannot model them."""

    @property
    @abstractmethod
    def n_parameters(self) -> int:
        """How many numbers a stored component takes."""

    @property
    def log_constant(self) -> float:
        """What turns the sampler's log density into one in the data's units."""
        return 0.0

    @property
    def moves_cells(self) -> bool:
        """Whether each update of the parameters also visits every row's latent cells."""
        return False

    def lacks_cells(self) -> np.ndarray:
        """By row, whether the collapsed sweep must impute any cell."""
        return np.zeros(len(self.values), bool)

    @abstractmethod
    def points(self, rows: slice) -> np.ndarray:
        """These rows as points in a space where k-means makes sense, with NaN where missing."""

    @abstractmethod
    def new_family(self, rows: slice, start: np.ndarray | None) -> Family:
        """The family of these rows, with no slots. `start` holds their start labels, if known."""

    @abstractmethod
    def drawn(self, family: Family) -> tuple[np.ndarray, ...]:
        """The family's per-slot arrays of drawn parameters."""

    @abstractmethod
    def components(self, *drawn: np.ndarray) -> Components:
        """The stored components, in the data's units, from those arrays."""

    @abstractmethod
    def describe(self) -> dict[str, str]:
        """Entries for `Fit.priors`."""


def known_blocks() -> dict[str, type[Block]]:
    """The family of every module in this folder, by name, the Gaussian ones first."""
    folder = import_module(__name__.rpartition(".")[0])
    for module in pkgutil.walk_packages(folder.__path__, f"{folder.__name__}."):
        import_module(module.name)
    return dict(sorted(_BLOCKS.items(), key=lambda item: (not item[1].is_normal, item[0])))
