"""How often 89% intervals hold the truth, over simulated classes that overlap."""

import sys
import warnings
from pathlib import Path

import pandas as pd
from common import report

from bayesforge_lite import FitWarning, bf

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.dpmm.overlap import CASES, covered

N_SETS = 50
warnings.simplefilter("ignore", FitWarning)  # the table counts them

if __name__ == "__main__":
    for name, (simulate, family, truth) in CASES.items():
        rows = []
        for seed in range(100, 100 + N_SETS):
            fit = bf(rand_seed=seed).models.dpmm.fit(
                simulate(seed), family=family, progress_bar=False
            )
            rows.append(
                covered(fit, truth) | {"two": fit.n_clusters == 2, "converged": fit.converged}
            )
        shares = pd.DataFrame(rows).mean()
        print(name, shares.round(2).to_dict())
        report(f"{name}: coverage", shares[[*truth]].mean(), at_least=0.8)
        report(f"{name}: coverage", shares[[*truth]].mean(), at_most=0.96)
