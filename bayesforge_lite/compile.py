"""`python -m bayesforge_lite.compile` compiles the prebuilt models, so that no first fit waits."""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bayesforge_lite.dpmm.options import FAMILIES
from bayesforge_lite.dpmm.tuning import WHOLE_TABLE_ROWS
from bayesforge_lite.ibp.priors import SPARSITIES
from bayesforge_lite.run.verdict import FitWarning
from bayesforge_lite.workbench import bf

MOST_FAMILIES = 3  # in one table
_BRIEF: dict[str, Any] = {
    "num_chains": 1,
    "num_warmup": 20,
    "num_samples": 8,
    "progress_bar": False,
}


def _table(n_rows: int = 60) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(n_rows, 1)) + rng.normal(size=(n_rows, 6))
    cells[::2] += 8
    cells[0, 0] = np.nan
    return pd.DataFrame(cells)


def _dpmm(m: bf) -> Iterator[Any]:
    yield m.models.dpmm.fit(_table(WHOLE_TABLE_ROWS + 1).iloc[:, :2], **_BRIEF)


def _families(m: bf) -> Iterator[Any]:
    """Each combination of stated families is a sampler of its own."""
    counts = _table().abs().round()
    for size in range(1, MOST_FAMILIES + 1):
        for chosen in combinations(FAMILIES, size):
            yield m.models.dpmm.fit(counts.iloc[:, :size], family=dict(enumerate(chosen)), **_BRIEF)
    for family in FAMILIES:
        yield m.models.dpmm.fit(counts, family=family, groups=counts.index // 3, **_BRIEF)


def _ibp(m: bf) -> Iterator[Any]:
    for sparsity in SPARSITIES:
        yield m.models.ibp.fit(_table(), sparsity=sparsity, **_BRIEF)
    yield m.models.ibp.fit(_table() > 1, **_BRIEF)


def _imifa(m: bf) -> Iterator[Any]:
    yield m.models.imifa.fit(_table(), **_BRIEF)


PARTS: dict[str, Callable[[bf], Iterator[Any]]] = {
    "dpmm": _dpmm,
    "ibp": _ibp,
    "imifa": _imifa,
    "families": _families,
}


def compile_part(name: str) -> None:
    """Fit a small table, and ask for each answer that has a kernel of its own."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)  # the runs are far too short
        for fit in PARTS[name](bf(rand_seed=0)):
            repr(fit), fit.imputed, fit.log_likelihood()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bayesforge_lite.compile", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=[*PARTS])
    for part in parser.parse_args().only:
        start = time.perf_counter()
        compile_part(part)
        print(f"{part}: ready after {time.perf_counter() - start:.0f} s")
