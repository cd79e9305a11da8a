"""`fit.at(n)`, each cluster's stability, and the problems that name weak clusters."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from bayesforge_lite import bf
from bayesforge_lite.clusters.votes import Votes
from bayesforge_lite.partitions.counts import STRAY

CENTRES = np.array([[0, 0], [8, 0], [40, 30], [40, 38]])


@pytest.fixture(
    scope="module",
    params=[(200, {}), (1000, {}), (200, {"family": "gaussian"})],
    ids=["whole", "samples", "textbook"],
)
def two_pairs(request):
    n_rows, options = request.param
    groups = np.arange(n_rows) % 4
    rows = pd.DataFrame(np.random.default_rng(0).normal(CENTRES[groups]), columns=["a", "b"])
    rows.index += 7
    return rows, groups, bf(rand_seed=0).models.dpmm.fit(rows, progress_bar=False, **options)


def test_a_coarser_level_is_a_whole_fit(two_pairs):
    rows, groups, fit = two_pairs
    level = fit.at(2)
    assert (fit.n_clusters, level.n_clusters, level.converged) == (4, 2, True)
    assert level.labels.equals(fit.cut(2))
    assert ari(groups // 2, level.labels) == 1
    assert level.predict(rows).tolist() == level.labels.tolist()
    expected = rows.groupby(level.labels).agg(["mean", "std"]).to_numpy()
    found = level.clusters[["mean_a", "sd_a", "mean_b", "sd_b"]].to_numpy()
    assert found == pytest.approx(expected, abs=0.4)
    assert level.clusters["weight"].tolist() == pytest.approx([0.5, 0.5], abs=0.03)
    assert level.clusters["stability"].min() > 0.95
    assert level.importance.min() > 0.9
    assert "cut from the tree of a fit with 4" in " ".join(repr(level).split())
    for kind in ("clusters", "profiles", "weights", "tree", "similarity", "n_clusters"):
        level.plot(kind=kind, show=False)[0].canvas.draw()


def test_a_level_is_saved_as_the_result(m, two_pairs, tmp_path):
    rows, _, fit = two_pairs
    m.result = level = fit.at(2)
    m.save(tmp_path / "level.nc")
    loaded = bf.load(tmp_path / "level.nc").result
    assert repr(loaded) == repr(level)
    assert loaded.clusters.equals(level.clusters)
    assert np.array_equal(loaded.predict_proba(rows), level.predict_proba(rows))
    with pytest.raises(TypeError, match="must be a fit"):
        m.result = fit.cut(2)


def test_a_finer_level_parts_a_cluster_and_says_that_the_parts_do_not_come_back(dpmm):
    r = np.random.default_rng(0)
    along = r.uniform(0, 40, 1500)
    rows = np.c_[along, along + r.normal(size=1500)]
    fit = dpmm(rows)
    level = fit.at(3)
    assert (fit.n_clusters, fit.problems) == (1, [])
    assert np.mean(level.predict(rows) == level.labels) > 0.9
    assert level.clusters["weight"].tolist() == pytest.approx(
        level.clusters["size"] / 1500, abs=0.05
    )
    assert "do not come back in other samples" in level.problems[0]


def test_a_cluster_that_does_not_come_back_is_named(dpmm):
    groups = np.repeat([0, 1], [80, 20])
    fit = dpmm(np.random.default_rng(0).normal(CENTRES[groups]))
    votes = Votes(np.arange(100), np.outer([1, 0, 0, 0], groups))
    weak = replace(fit, reported={"votes": votes})
    assert (fit.problems, weak.converged) == ([], True)
    assert weak.clusters["stability"].tolist() == pytest.approx([0.85, 0.4])
    assert "1 (0.40)" in weak.problems[0]
    assert "fit.at(1)" in weak.problems[0]


def test_a_fit_that_calls_most_rows_outliers_is_not_sound(dpmm):
    groups = np.repeat([0, 1], [80, 20])
    fit = dpmm(np.random.default_rng(0).normal(CENTRES[groups]))
    holders = fit.mixture.overlaps(groups).argmax(axis=1)
    cluster_of = np.where(holders == 1, 0, STRAY)
    spoilt = replace(fit, mixture=replace(fit.mixture, cluster_of=cluster_of))
    assert any("80% of the rows are outliers" in problem for problem in spoilt.problems)
    assert not spoilt._report().trusted
