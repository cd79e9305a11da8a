"""A million rows of 20 mixed columns: our reading of them, beside pandas' of their CSV."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import report, timed

from bayesforge_lite import bf
from bayesforge_lite.dpmm.options import read_design

ROWS = 1_000_000


def mixed_table():
    rng = np.random.default_rng(0)
    columns = {"id": np.arange(ROWS)}
    columns |= {f"x{j}": rng.normal(50, 10, ROWS).round(2) for j in range(7)}
    columns |= {f"q{j}": rng.choice([1, 2, 3, 4, 5, 98, 99], ROWS) for j in range(6)}
    columns |= {f"c{j}": rng.choice([f"level {k}" for k in range(9)], ROWS) for j in range(4)}
    columns["day"] = rng.choice(pd.date_range("2020", periods=900).astype(str), ROWS)
    return pd.DataFrame(columns | {"is_new": rng.random(ROWS) < 0.3})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        mixed_table().to_csv(path := Path(folder, "mixed.csv"), index=False)
        peer = min(timed(pd.read_csv, path)[0] for _ in range(2))
        from_file, frame = timed(bf().data, path)
    seconds = min(timed(read_design, frame, None, None, None)[0] for _ in range(2))
    print(f"pandas.read_csv: {peer:.2f} s; m.data: {from_file:.2f} s; the columns: {seconds:.2f} s")
    report("Saying what each column is, over pandas.read_csv", seconds / peer, at_most=2)
    report("m.data, over pandas.read_csv", from_file / peer, at_most=2)
