"""Names and counts, as reports and messages give them."""

import numpy as np


def element_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """`a` for a scalar; `b[0]`, `b[1]`, ... for an array."""
    if not shape:
        return [name]
    return [f"{name}[{', '.join(map(str, index))}]" for index in np.ndindex(shape)]


def counted(count: int, noun: str) -> str:
    """`1 cluster`, `1,200 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: list[str], most: int = 12) -> str:
    """`a, b and 3 more`."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
