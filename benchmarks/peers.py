"""Other ways to find clusters, each of which chooses its own count.

They get standardised, mean-imputed numbers and 0/1 indicators of text. Leiden needs the PyPI
packages `igraph` and `leidenalg`, and mclust needs R.
"""

import shutil
import subprocess
import time
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import kneighbors_graph

MOST_CLUSTERS = 12
# It is fitted to at most 2,000 rows, and without the two forms that are slow on wide tables.
MCLUST = """
suppressMessages(library(mclust))
X <- read.table(file("stdin"))
forms <- setdiff(mclust.options("emModelNames"), if (ncol(X) > 13) c("EVE", "VVE"))
set.seed(0)
some <- X[sample(nrow(X), min(nrow(X), 2000)), , drop = FALSE]
seconds <- system.time(fit <- Mclust(some, modelNames = forms, verbose = FALSE))[["user.self"]]
cat(seconds, predict(fit, X)$classification)
"""


def as_points(features):
    numbers, text = features.select_dtypes("number"), features.select_dtypes(exclude="number")
    numbers = numbers.loc[:, numbers.std() > 0]
    standard = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    return np.c_[standard, pd.get_dummies(text) if text.size else text].astype(float)


def leading(points, count):
    return points if points.shape[1] <= count else PCA(count, random_state=0).fit_transform(points)


def k_means(points):
    counts = range(2, MOST_CLUSTERS + 1)
    tries = [KMeans(count, random_state=0).fit_predict(points) for count in counts]
    some = {"sample_size": 3000, "random_state": 0}
    return max(tries, key=lambda labels: silhouette_score(points, labels, **some))


def gaussian_mixture(points):
    counts = range(1, MOST_CLUSTERS + 1)
    fits = [GaussianMixture(count, random_state=0).fit(points) for count in counts]
    return min(fits, key=lambda fit: fit.bic(points)).predict(points)


def leiden(points):
    import igraph
    import leidenalg

    edges = np.transpose(kneighbors_graph(leading(points, 50), 15).nonzero())
    graph = igraph.Graph(len(points), edges).simplify()
    found = leidenalg.find_partition(graph, leidenalg.RBConfigurationVertexPartition, seed=0)
    return np.array(found.membership)


def mclust(points):
    points = leading(points, 20) if points.shape[1] > 40 else points
    text = pd.DataFrame(points).to_csv(sep=" ", header=False, index=False)
    printed = subprocess.check_output(["Rscript", "-e", MCLUST], input=text, text=True)
    seconds, *labels = printed.split()
    return float(seconds), np.array(labels)


def run_peers(features):
    """By name, the CPU seconds and the labels of each that is installed."""
    points, found = as_points(features), {}
    for peer in [k_means, gaussian_mixture, *([leiden] if find_spec("leidenalg") else [])]:
        start = time.process_time()
        labels = peer(points)
        found[peer.__name__] = time.process_time() - start, labels
    return found | ({"mclust": mclust(points)} if shutil.which("Rscript") else {})
