"""Clean tables, which the tests spoil as people's files do."""

import numpy as np
import pandas as pd

from bayesforge_lite.columns.options import ColumnOptions
from bayesforge_lite.columns.reading import read_columns

WORDS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def two_groups(seed=0):
    r = np.random.default_rng(seed)
    groups = r.integers(0, 2, 240)
    return groups, pd.DataFrame({"a": r.normal(5 * groups, 1), "b": r.normal(0, 1, 240)})


def questionnaire(seed=0):
    """Eight answers from 1 to 5, on two factors."""
    r = np.random.default_rng(seed)
    latent = 0.75 * np.repeat(r.normal(size=(300, 2)), 4, 1) + 0.66 * r.normal(size=(300, 8))
    return pd.DataFrame(np.digitize(latent, [-1.2, -0.4, 0.4, 1.2]) + 1).add_prefix("q")


def coded(frame, shares, seed=0):
    """With these shares of the cells at these codes; and with those cells missing."""
    chance, bounds = np.random.default_rng(seed).random(frame.shape), np.cumsum([*shares.values()])
    codes = np.r_[[*shares], 0][np.searchsorted(bounds, chance)]
    return frame.mask(chance < bounds[-1], codes), frame.mask(chance < bounds[-1])


def read(data, takes_categories=True, **options):
    return read_columns(data, ColumnOptions(**options), takes_categories=takes_categories)


def modelled(data, **options):
    table = read(data, **options).modelled
    return pd.DataFrame(table.values, columns=table.columns)
