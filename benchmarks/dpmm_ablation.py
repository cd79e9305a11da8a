"""The scoreboard with one rule of the default model switched off at a time.

Arguments choose among the rules. To be affordable, each fit has 2 chains of 100 sweeps.
"""

import sys
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pandas as pd
from scoreboard import score, tables

from bayesforge_lite.dpmm import tuning
from bayesforge_lite.partitions import counts, joining, skew
from bayesforge_lite.run import pilots

WITHOUT = {
    "nothing": {},
    "powers": {"ODDS_OF_NO_POWER": 1e300},
    "t_tails": {"TAIL_DOFS": np.array([1000.0]), "START_DOF": 1000.0},
    "background": {"STRAY_PRIOR": 1e100},
    "joining": {"MOST_DIP": -1.0},
    "level_centres": {"MOST_STEP": np.inf},
    "skewed_groups": {"MOST_STARTS": 0},
    "small_strays": {"FEWEST_MEMBERS": 2, "SMALL_SHARE": 0.0},
    "rising_price": {"KAPPA_LIMITS": (0.5, 0.5)},
    "axes": {"WIDE_FROM": (200, 200)},
    "pilots": {"STARTS": tuning.STARTS[:2], "MARGIN": np.inf},
}


def board(kind):
    rows = [score(X, labels, num_chains=2, num_samples=100) for _, X, labels in tables(kind)]
    table = pd.DataFrame(rows)
    return (
        f"{kind}: ARI {table['ari'].mean():.3f}, {table['within_one'].sum()} within one, "
        f"stability {table['stability'].mean():.2f}, {table['cpu'].sum():.0f} s"
    )


if __name__ == "__main__":
    for rule in sys.argv[1:] or WITHOUT:
        with ExitStack() as stack:
            for name, value in WITHOUT[rule].items():
                home = next(
                    each for each in (tuning, counts, joining, skew, pilots) if hasattr(each, name)
                )
                stack.enter_context(patch.object(home, name, value))
            kinds = ["real", "shapes"] + ["skewed"] * (rule in ("nothing", "skewed_groups"))
            print(f"Without {rule}.", *map(board, kinds), sep="  ", flush=True)
