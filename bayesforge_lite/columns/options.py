"""The options `treat`, `missing` and `period`, with which a user overrules any guess."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bayesforge_lite.data.arguments import suggestion

KINDS = NUMBER, CATEGORY, ORDINAL, SKIP = "number", "category", "ordinal", "skip"


@dataclass(frozen=True)
class ColumnOptions:
    """As the user gave them."""

    treat: Mapping[Any, Any] | None = None
    missing: Any = None
    period: Mapping[Any, float] | None = None

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> "ColumnOptions":
        return cls(options.get("treat"), options.get("missing"), options.get("period"))

    def check(self, columns: Iterable[Any]) -> None:
        names = list(columns)
        by_column = {"treat": self.treat, "period": self.period}
        by_column |= {"missing": self.missing} if isinstance(self.missing, Mapping) else {}
        for option, given in by_column.items():
            if not isinstance(given, Mapping | None):
                raise TypeError(f"{option} must map column names to values, not be {given!r}.")
            for name in given or ():
                if name not in names:
                    hint = suggestion(name, names) or f"They have {names[:20]}."
                    raise ValueError(
                        f"{option} names the column {name!r}, which the data lack. {hint}"
                    )
        for name, kind in (self.treat or {}).items():
            order = self.order_of(name)
            if not (kind in KINDS if order is None else len(set(order)) == len(order) > 1):
                raise ValueError(
                    f"treat[{name!r}] must be one of {[*KINDS]}, or a list of the column's levels "
                    f"in order, each once. It is {kind!r}."
                )
        for name, length in (self.period or {}).items():
            if not (isinstance(length, Real) and 0 < float(length) < np.inf):
                raise ValueError(f"period[{name!r}] must be a positive length, not {length!r}.")
            if self.kind_of(name) != NUMBER:
                raise ValueError(f"Column {name!r} has a period, so treat it as a number.")

    def kind_of(self, name: Hashable) -> str | None:
        if self.order_of(name) is not None:
            return ORDINAL
        return (self.treat or {}).get(name, NUMBER if name in (self.period or {}) else None)

    def order_of(self, name: Hashable) -> tuple[Any, ...] | None:
        given = (self.treat or {}).get(name)
        return _several(given) if _is_list(given) else None

    def missing_of(self, name: Hashable) -> tuple[Any, ...] | None:
        """`None` if the user did not say."""
        given = self.missing.get(name) if isinstance(self.missing, Mapping) else self.missing
        return None if given is None else _several(given if _is_list(given) else [given])


NO_OPTIONS = ColumnOptions()


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _several(values: Any) -> tuple[Any, ...]:
    return tuple(each.item() if isinstance(each, np.generic) else each for each in values)
