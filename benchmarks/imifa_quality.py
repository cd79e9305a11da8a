"""Default fits of labelled data: the adjusted Rand index, the clusters found, and the time.

python benchmarks/imifa_quality.py [--seeds N] [NAME ...]
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

from common import dataset
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

from bayesforge_lite import FitWarning, bf

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "factor_mixtures"))
from simulate import simulate


def shared(name, label, first_feature):
    table = dataset(name)
    return table.iloc[:, first_feature:], table[label]


def first_digits(classes, rows):
    pixels, digits = datasets.load_digits(n_class=classes, return_X_y=True)
    return pixels[:rows], digits[:rows]


CASES = {
    "wine27": lambda: shared("wine27", "type", 1),
    "coffee": lambda: shared("coffee", "variety", 2),
    "iris": lambda: datasets.load_iris(return_X_y=True),
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "breast_cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "digits": lambda: first_digits(5, 500),
    "own_factors": lambda: simulate(400, 50, [0, 2, 4, 6], spread=0.5)[:2],
    "shared_factors": lambda: simulate(300, 100, [4] * 4, spread=0.5, shared=True)[:2],
    "wide": lambda: simulate(500, 256, [3] * 8)[:2],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=list(CASES))
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", FitWarning)
    for name in arguments.names:
        rows, truth = CASES[name]()
        for seed in range(arguments.seeds):
            start = time.process_time()
            fit = bf(rand_seed=seed).models.imifa.fit(rows, progress_bar=False)
            print(
                f"{name}, seed {seed}: ARI {adjusted_rand_score(truth, fit.labels):.2f}, sizes "
                f"{fit.clusters['size'].tolist()}, factors {fit.n_factors.tolist()}, converged: "
                f"{fit.converged}, CPU {time.process_time() - start:.0f} s",
                flush=True,
            )
