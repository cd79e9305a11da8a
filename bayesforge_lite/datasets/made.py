"""Data sets that are made here: simulated from a fixed seed, or derived from others.

Each function's docstring is its set's description, and states the true values.
"""

from functools import partial

import numpy as np
import pandas as pd

from bayesforge_lite.datasets.downloads import DOWNLOADS, fetch

EARTH_RADIUS = 6.371  # thousands of kilometres


def iris() -> pd.DataFrame:
    """Edgar Anderson's irises (Fisher 1936), from scikit-learn, each measurement standardised."""
    from sklearn.datasets import load_iris
    from sklearn.preprocessing import scale

    found = load_iris()
    names = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
    table = pd.DataFrame(scale(found.data), columns=names)
    return table.assign(target=found.target, species=found.target_names[found.target])


def islands_dist_matrix() -> pd.DataFrame:
    """Great-circle distances, in thousands of kilometres, between the societies of kline2.

    They are computed from its coordinates (Kline & Boyd 2010), and so differ a little from the
    matrix of that name in Richard McElreath's R package rethinking.
    """
    from sklearn.metrics.pairwise import haversine_distances

    table = pd.read_csv(fetch(DOWNLOADS["kline2"]), sep=";")
    names = table["culture"].tolist()
    angles = haversine_distances(np.radians(table[["lat", "lon"]].to_numpy()))
    return pd.DataFrame((EARTH_RADIUS * angles).round(3), names, names)


def sim_gamma_poisson() -> pd.DataFrame:
    """Simulated manuscripts, counted by the day in one monastery and by the week in another.

    y ~ Poisson(rate), rate ~ Gamma(mu * phi, phi), log mu = log_days + a + b * monastery.
    True values: a = 0.4, b = -1.1, phi = 2.
    """
    rng, monastery = np.random.default_rng(1), np.repeat([0, 1], [3000, 400])
    days = np.where(monastery, 7, 1)
    y = rng.poisson(rng.gamma(2 * days * np.exp(0.4 - 1.1 * monastery), 1 / 2))
    return pd.DataFrame({"y": y, "days": days, "monastery": monastery, "log_days": np.log(days)})


def sim_multinomial() -> pd.DataFrame:
    """Simulated choices among three careers, each with the income of the one chosen.

    The careers 0, 1 and 2 pay 1, 2 and 5, and their chances are softmax(b * pay).
    True value: b = 0.5, which gives the chances 0.100, 0.164 and 0.736.
    """
    pay = np.array([1, 2, 5])
    weights = np.exp(0.5 * pay)
    career = np.random.default_rng(2).choice(3, 500, p=weights / weights.sum())
    return pd.DataFrame({"income": pay[career], "career": career})


def sim_multivariate_normal() -> pd.DataFrame:
    """Simulated waits on ten visits to each of 20 cafes, which have their own lines.

    True values: intercept 3.5 and afternoon slope -1; between cafes their sds are 1 and 0.5, and
    their correlation is -0.7; the residual sd is 0.5.
    """
    rng = np.random.default_rng(3)
    cafe, afternoon = np.repeat(np.arange(20), 10), np.tile([0, 1], 100)
    lines = (np.array([3.5, -1]) + _deviations(rng, 20, (1, 0.5), -0.7))[cafe]
    wait = rng.normal(lines[:, 0] + lines[:, 1] * afternoon, 0.5)
    return pd.DataFrame({"cafe": cafe, "afternoon": afternoon, "wait": wait})


def sim_nested_effects() -> pd.DataFrame:
    """Simulated lines in 20 groups of 20 rows, four groups to each of 5 regions.

    True values: intercept 5 and slope -1; their sds are 1 and 0.5 between regions, and 0.5 and
    0.25 between a region's groups, with a correlation of -0.5 at both; the residual sd is 0.5.
    """
    rng, group = np.random.default_rng(4), np.repeat(np.arange(20), 20)
    lines = np.array([5, -1]) + _deviations(rng, 5, (1, 0.5), -0.5)[group // 4]
    lines += _deviations(rng, 20, (0.5, 0.25), -0.5)[group]
    x = rng.normal(size=400)
    y = rng.normal(lines[:, 0] + lines[:, 1] * x, 0.5)
    return pd.DataFrame({"y": y, "x": x, "group_id": group, "region_id": group // 4})


def phylo_simple() -> pd.DataFrame:
    """A simulated trait of 200 related species: y = 40 + 5 x + 14 L z + 9 e.

    z and e are standard normal, and L is phylo_L_simple.
    """
    rng = np.random.default_rng(5)
    x = rng.normal(10, 4, 200)
    y = rng.normal(40 + 5 * x + 14 * _inherited(rng, 200), 9)
    return pd.DataFrame({"y": y, "x": x, "phylo": _species(200)})


def phylo_poisson() -> pd.DataFrame:
    """Simulated counts for 200 related species: y ~ Poisson(exp(-1 + 0.25 x + 0.3 L z)).

    z is standard normal, and L is phylo_L_poisson.
    """
    rng = np.random.default_rng(6)
    x = rng.normal(8, 3, 200)
    y = rng.poisson(np.exp(-1 + 0.25 * x + 0.3 * _inherited(rng, 200)))
    return pd.DataFrame({"y": y, "x": x, "phylo": _species(200)})


def phylo_repeated() -> pd.DataFrame:
    """Five simulated members of 200 related species: y = 40 + 5 x + 14 L z + 5 u + 5 e.

    z and u, one a species, and e are standard normal. L is phylo_L_repeated.
    """
    rng, row = np.random.default_rng(7), np.repeat(np.arange(200), 5)
    x = rng.normal(rng.normal(10, 4, 200)[row], 1)
    y = rng.normal(40 + 5 * x + rng.normal(14 * _inherited(rng, 200), 5)[row], 5)
    return pd.DataFrame({"y": y, "x": x} | dict.fromkeys(["species", "phylo"], _species(200)[row]))


def phylo_meta() -> pd.DataFrame:
    """Simulated Fisher z's from studies of N members of 200 related species.

    y = 0.15 + 0.07 L z + 0.05 u + e / sqrt(N - 3). z, u and e are standard normal, and L is
    phylo_L_meta.
    """
    rng = np.random.default_rng(8)
    sizes = rng.integers(10, 100, 200)
    y = rng.normal(rng.normal(0.15 + 0.07 * _inherited(rng, 200), 0.05), (sizes - 3) ** -0.5)
    return pd.DataFrame({"y": y, "N": sizes, "phylo": _species(200)})


def phylo_slopes() -> pd.DataFrame:
    """Simulated lines of 50 related species: y = 2 + L z + (1.5 + 0.3 L u) x + 0.5 e.

    z, u and e are standard normal, and L is phylo_L_slopes.
    """
    rng = np.random.default_rng(9)
    x = rng.normal(5, 2, 50)
    y = rng.normal(2 + _inherited(rng, 50) + (1.5 + 0.3 * _inherited(rng, 50)) * x, 0.5)
    return pd.DataFrame({"phylo": _species(50), "x": x, "y": y})


def relatedness(size: int) -> pd.DataFrame:
    """The Cholesky factor of the correlations between the species of a simulated tree."""
    rng, clades = np.random.default_rng(size), [[species] for species in range(size)]
    # Going back in time, two clades join at each of a pure-birth process's splits.
    ages = np.cumsum(rng.exponential(1 / np.arange(size, 1, -1)) + 1e-3)
    correlation = np.eye(size)
    for age in ages:
        one, other = (clades.pop(rng.integers(len(clades))) for _ in range(2))
        shared = 1 - age / ages[-1]
        correlation[np.ix_(one, other)] = correlation[np.ix_(other, one)] = shared
        clades.append(one + other)
    return pd.DataFrame(np.linalg.cholesky(correlation), columns=_species(size))


def _inherited(rng: np.random.Generator, size: int) -> np.ndarray:
    return relatedness(size).to_numpy() @ rng.normal(size=size)


def _species(size: int) -> np.ndarray:
    return np.array([f"sp_{number}" for number in range(1, size + 1)])


def _deviations(
    rng: np.random.Generator, count: int, sds: tuple[float, float], rho: float
) -> np.ndarray:
    return rng.normal(size=(count, 2)) @ np.linalg.cholesky([[1, rho], [rho, 1]]).T * sds


_TABLES = (
    *(iris, islands_dist_matrix),
    *(sim_gamma_poisson, sim_multinomial, sim_multivariate_normal, sim_nested_effects),
    *(phylo_simple, phylo_poisson, phylo_repeated, phylo_meta, phylo_slopes),
)
_TREES = {"simple": 200, "poisson": 200, "repeated": 200, "meta": 200, "slopes": 50}
MADE = {make.__name__: (partial(make), make.__doc__) for make in _TABLES} | {
    f"phylo_L_{name}": (partial(relatedness, size), relatedness.__doc__)
    for name, size in _TREES.items()
}
