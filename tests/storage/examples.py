"""One small fit of each kind, and the answers that a saved one must keep giving.

`python -m tests.storage.examples FOLDER` writes them. The files of a released format are never
written again: they stand for what users have saved.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import numpyro.distributions as dist
import pandas as pd

from bayesforge_lite import FactorFit, FitWarning, MixtureFit, bf

TINY = {"num_chains": 2, "num_warmup": 100, "num_samples": 12, "progress_bar": False}


def hand_written(m):
    def regression(x, y, label):
        slope = m.dist.normal(0, 5, name=label)
        m.dist.normal(slope * x, 1.0, obs=y)

    def mixture_of(family):
        def model(y):
            weights = m.dist.dirichlet(np.ones(2))
            centres = m.dist.log_normal(1, 2, shape=2)
            m.dist.mixture_same_family(dist.Categorical(weights), family(centres), obs=y)

        return model

    return {
        "regression": regression,
        "gaussian_mixture": mixture_of(dist.Normal),
        "poisson_mixture": mixture_of(dist.Poisson),
    }


def sticks(m, alpha=0.02):
    def model(y):
        beta = m.dist.beta(1.0, alpha, shape=3)
        rates = m.dist.log_normal(1, 2, shape=4)
        weights = m.models.dpmm.mix_weights(beta)
        m.dist.mixture_same_family(dist.Categorical(weights), dist.Poisson(rates), obs=y)

    return model


def fit_example(m, kind):
    rng = np.random.default_rng(0)
    group, shared = np.repeat([0, 1], 20), rng.standard_normal((40, 1))
    frame = pd.DataFrame(
        6 * group[:, None] + shared + 0.4 * rng.standard_normal((40, 4)),
        pd.date_range("2020-01-01", periods=40),
        ["a", "b", "größe", "x/y"],
    )
    counts = rng.poisson(2 + 20 * group)
    gappy = frame.mask(np.eye(40, 4, dtype=bool)).assign(constant=1.0)
    mixed = gappy.assign(count=counts, kind=np.array(["p", "q"])[group])
    ratings = (frame + rng.normal(0, 2, frame.shape)).rank() // 9 + 1
    families = {"b": "diagonal", "count": "poisson", "kind": "categorical"}
    data = {"x": frame["a"], "y": frame["b"], "label": "scope/slope"}
    fits = {
        "regression": lambda: m.fit(hand_written(m)[kind], data, **TINY),
        "gaussian_mixture": lambda: m.fit(hand_written(m)[kind], {"y": frame["a"]}, **TINY),
        "poisson_mixture": lambda: m.fit(hand_written(m)[kind], {"y": counts}, **TINY),
        "dpmm": lambda: m.models.dpmm.fit(mixed, family=families, **TINY),
        "clusters": lambda: m.models.dpmm.fit(mixed.assign(id=range(40)).replace(0, -99), **TINY),
        "wide_clusters": lambda: m.models.dpmm.fit(pd.DataFrame(rng.random((20, 30))), **TINY),
        "dpmm_regression": lambda: m.models.dpmm.fit(frame[["a"]], frame["b"], **TINY),
        "ibp": lambda: m.models.ibp.fit(gappy, **TINY),
        "imifa": lambda: m.models.imifa.fit(gappy, **TINY),
        "fixed_clusters": lambda: m.models.dpmm.fit(frame, clusters=2, weights=1 + group, **TINY),
        "textbook_groups": lambda: m.models.dpmm.fit(
            ratings.assign(count=counts),
            family={"a": "ordinal", "b": "ordinal", "count": "negative_binomial"},
            groups=np.arange(40) // 2,
            exposure=1.0 + group,
            **TINY,
        ),
        "ordinal_ibp": lambda: m.models.ibp.fit(ratings, **TINY),
        "fixed_imifa": lambda: m.models.imifa.fit(frame, clusters=2, factors=1, **TINY),
        "murphy": lambda: m.models.imifa.fit(frame, model="murphy", **TINY),
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)  # too short to converge
        return fits[kind]()


VERSION_1_KINDS = [
    *("regression", "gaussian_mixture", "poisson_mixture"),
    *("dpmm", "dpmm_regression", "ibp", "imifa"),
]
VERSION_2_KINDS = [
    *VERSION_1_KINDS,
    *("clusters", "wide_clusters", "fixed_clusters", "textbook_groups"),
    *("ordinal_ibp", "fixed_imifa", "murphy"),
]
KINDS = VERSION_2_KINDS


def answers(fit):
    found = {"summary": fit.summary(round_to=None)["mean"]}
    if isinstance(fit, MixtureFit):
        found["labels"] = fit.labels
    if isinstance(fit, FactorFit):
        found["loadings"] = fit.loadings
    if fit.log_likelihood_shape[0]:
        found["log_likelihood"] = next(iter(fit.log_likelihood().values()))[0, 0]
    return {name: np.ravel(values).tolist() for name, values in found.items()}


def mixture_answers(fit):
    """What a mixture reports beyond `answers`, from format 2 on."""
    if not isinstance(fit, MixtureFit):
        return {}
    found = {
        "n_clusters_posterior": fit.n_clusters_posterior,
        "clusters": fit.clusters.drop(columns="stability", errors="ignore"),
        "outliers": fit.outliers,
        "membership": fit.membership,
        "stability": fit.stability,
    }
    return {name: np.ravel(values).astype(float).tolist() for name, values in found.items()}


if __name__ == "__main__":
    folder, m, expected = Path(sys.argv[1]), bf(rand_seed=False), {}
    for kind in KINDS:
        fit = fit_example(m, kind)
        expected[kind] = answers(fit) | mixture_answers(fit)
        m.save(folder / f"{kind}.nc")
    (folder / "answers.json").write_text(json.dumps(expected) + "\n")
