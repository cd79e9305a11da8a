"""Default fits of labelled data, beside R's mclust where it is installed.

Arguments choose among `real`, `shapes`, `held_out` and `skewed`.
"""

import shutil
import subprocess
import sys

import pandas as pd
from common import report
from scoreboard import agreement, score, tables

from bayesforge_lite.compile import compile_part

# Two of its covariance forms are slow on wide tables.
MCLUST = """
suppressMessages(library(mclust))
X <- read.table(file("stdin"))
forms <- setdiff(mclust.options("emModelNames"), if (ncol(X) > 13) c("EVE", "VVE"))
seconds <- system.time(fit <- Mclust(X, modelNames = forms, verbose = FALSE))[["user.self"]]
cat(seconds, fit$classification)
"""
TARGETS = {
    "real": {"ari": 0.78, "within_one": 12, "converged": 14, "stable": 15},
    "shapes": {"ari": 0.82},
    "held_out": {},
    "skewed": {},
}


def mclust(features, labels):
    if not shutil.which("Rscript"):
        return {}
    text = features.to_csv(sep=" ", header=False, index=False, na_rep="NA")
    printed = subprocess.check_output(["Rscript", "-e", MCLUST], input=text, text=True)
    seconds, *found = printed.split()
    scores = agreement(found, labels) | {"cpu": float(seconds)}
    return {f"mclust_{name}": value for name, value in scores.items()}


def compare(kind):
    rows = {
        name: {"groups": labels.nunique().iloc[0]} | score(X, labels) | mclust(X, labels)
        for name, X, labels in tables(kind)
    }
    table = pd.DataFrame.from_dict(rows, orient="index")
    totals = table.assign(stable=table["stability"] >= 0.9).sum()
    totals.update(table.filter(like="ari").mean())
    print(table.round(2).to_string(), totals.round(3).to_string(), sep="\n")
    for name, least in TARGETS[kind].items():
        report(f"{kind}: {name}", totals[name], at_least=least)
    if kind == "real" and "mclust_cpu" in totals:
        report("CPU time over mclust's", totals["cpu"] / totals["mclust_cpu"], at_most=3)


if __name__ == "__main__":
    compile_part("dpmm")
    for kind in sys.argv[1:] or TARGETS:
        compare(kind)
