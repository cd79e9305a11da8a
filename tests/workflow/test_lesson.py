"""A whole lesson without leaving `m`."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayesforge_lite import FitWarning, bf
from bayesforge_lite.results import comparison
from bayesforge_lite.results.arviz_bridge import arviz

QUICK = {"num_warmup": 300, "num_samples": 500, "progress_bar": False}


def models(m):
    def line(weight, index_sex, height):
        level = m.dist.normal(170, 20, shape=2)
        slope = m.dist.normal(0, 10)
        mean = m.dist.track("mean", level[index_sex] + slope * weight)
        with m.dist.plate("people", len(height)):
            m.dist.normal(mean, 2.0, obs=height)

    def flat(height):
        level = m.dist.normal(170, 20)
        m.dist.normal(level, 7.0, obs=height)

    return line, flat


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    rng = np.random.default_rng(0)
    sex, weight = rng.integers(2, size=60), rng.normal(70, 10, 60)
    height = 130 + 0.5 * weight + 8 * sex + rng.normal(0, 2, 60)
    path = tmp_path_factory.mktemp("lesson") / "class.csv"
    table = {"sex": np.array(["f", "m"])[sex], "weight": weight, "height": height}
    pd.DataFrame(table).to_csv(path, sep=";", index=False)

    m = bf(rand_seed=False)
    m.data(path)
    m.scale("weight")
    m.index("sex")
    line, flat = models(m)
    return m, m.fit(flat, **QUICK), m.fit(line, **QUICK)


def test_from_a_semicolon_file_to_a_reloaded_fit(lesson, tmp_path):
    m, flat, line = lesson
    assert m.summary("slope").loc["slope", "mean"] == pytest.approx(5, abs=1)

    replicates = m.sample()["height"]
    assert replicates.shape == (2000, 60)
    assert 0.05 < np.mean(replicates.std(axis=1) > m.df["height"].std(ddof=0)) < 0.95
    assert len(m.diag.ppc_density(samples=20)[1][0].lines) == 21

    table = m.diag.compare({"flat": flat, "line": line})
    assert list(table.index) == ["line", "flat"]
    assert table.loc["flat", "elpd_diff"] > 4 * table.loc["flat", "dse"]
    assert table.loc["line", "weight"] > 0.9

    m.save(tmp_path / "line.nc")
    loaded = bf.load(tmp_path / "line.nc")
    pd.testing.assert_frame_equal(loaded.summary(), m.summary())
    assert loaded.result.priors["slope"] == "Normal(loc=0, scale=10)"
    for needs_code in (loaded.sample, loaded.diag.loo):
        with pytest.raises(ValueError, match=r"bf.load\(path, model="):
            needs_code()
    whole = bf.load(tmp_path / "line.nc", model=models(bf())[0])
    np.testing.assert_array_equal(whole.sample(seed=1)["height"], m.sample(seed=1)["height"])
    pd.testing.assert_series_equal(whole.diag.loo(), m.diag.loo())


def test_loading_with_another_model_is_refused(lesson, tmp_path):
    m = lesson[0]
    m.save(tmp_path / "line.nc")

    def narrower(weight, index_sex, height):
        level = m.dist.normal(170, 20, shape=2)
        m.dist.normal(level[index_sex] + m.dist.normal(0, 1, name="slope") * weight, 2, obs=height)

    with pytest.raises(ValueError, match="not the model that was fitted"):
        bf.load(tmp_path / "line.nc", model=narrower)


def test_new_data_need_no_outcome(lesson):
    m, _, line = lesson
    new = m.sample(pd.DataFrame({"weight": [0.0, 2.0], "index_sex": [1, 0], "name": ["a", "b"]}))
    level, slope = m.posteriors["level"], m.posteriors["slope"]
    np.testing.assert_allclose(new["mean"], np.c_[level[:, 1], level[:, 0] + 2 * slope])
    assert stats.kstest((new["height"] - new["mean"]).ravel(), stats.norm(0, 2).cdf).pvalue > 1e-4
    with pytest.raises(ValueError, match="'index_sex' still has the 60"):
        m.sample({"weight": [0.0]})
    with pytest.raises(IndexError, match="count from 0"):
        m.sample({"weight": [0.0], "index_sex": [2]})
    assert m.result is line


def test_prior_draws_before_and_after_a_fit(lesson):
    fresh = bf(rand_seed=False)
    prior = fresh.sample({"height": np.zeros(3)}, posterior=False, model=models(fresh)[1])
    assert prior["height"].shape == (1000, 3)
    assert stats.kstest(prior["height"][:, 0], stats.norm(170, np.hypot(20, 7)).cdf).pvalue > 1e-4
    slopes = lesson[0].sample(posterior=False, samples=500)["slope"]
    assert stats.kstest(slopes, stats.norm(0, 10).cdf).pvalue > 1e-4


def test_loo_matches_the_exact_value_and_arviz(lesson):
    m, flat, _ = lesson
    y = m.df["height"].to_numpy()
    precision = 1 / 400 + 59 / 49
    centres = (170 / 400 + (y.sum() - y) / 49) / precision
    exact = stats.norm.logpdf(y, centres, np.sqrt(49 + 1 / precision))
    np.testing.assert_allclose(comparison.loo(flat, pointwise=True)["elpd_loo"], exact, atol=0.04)
    native = arviz().loo(flat.trace)
    elpd = native.elpd if hasattr(native, "elpd") else native.elpd_loo
    assert comparison.loo(flat)["elpd_loo"] == pytest.approx(elpd, abs=0.05)
    by_trace = m.diag.compare({"flat": flat.trace, "line": m})
    assert list(by_trace.columns) == [
        *("rank", "elpd_loo", "se", "p_loo", "elpd_diff", "dse", "weight", "n_high_pareto_k")
    ]


def test_past_the_budget_loo_thins_its_draws(lesson, monkeypatch):
    m = lesson[0]
    whole = m.diag.loo()
    monkeypatch.setattr(comparison, "LOG_LIKELIHOOD_BUDGET", 60 * 1000)
    thinned = m.diag.loo()
    assert (whole["n_draws"], thinned["n_draws"]) == (2000, 1000)
    assert thinned["elpd_loo"] == pytest.approx(whole["elpd_loo"], abs=0.5)


@pytest.mark.slow
def test_loo_warns_of_observations_that_sway_the_posterior(lesson):
    m = bf(rand_seed=False)

    def one_each(y):
        m.dist.normal(m.dist.normal(0, 10, shape=5, name="own"), 1, obs=y)

    fit = m.fit(one_each, {"y": np.arange(5.0)}, **QUICK)
    with pytest.warns(FitWarning, match="Pareto k"):
        m.diag.loo()
    with pytest.warns(FitWarning, match="Pareto k"):
        m.diag.compare({"a": fit, "b": fit})
    with pytest.raises(ValueError, match="different numbers"):  # before any warning
        m.diag.compare({"a": fit, "b": lesson[1]})


@pytest.mark.parametrize("name", ["plot_trace", "posterior", "forest", "pair", "rank"])
def test_every_diagnostic_figure_draws(lesson, name):
    figure, axes = getattr(lesson[0].diag, name)(["level", "slope"])
    figure.canvas.draw()
    assert np.ravel(axes)[0].has_data()


def test_rhat_and_ess(lesson):
    diag = lesson[0].diag
    assert diag.rhat("level")["r_hat"].to_dict() == pytest.approx(
        {"level[f]": 1, "level[m]": 1}, abs=0.02
    )
    assert (diag.ess("slope").loc["slope", ["ess_bulk", "ess_tail"]] > 400).all()


def test_importing_prints_nothing_and_loads_nothing_heavy():
    script = """
import sys
from bayesforge_lite import bf
from BayesForge import bf as alias
assert alias is bf
print(*{"arviz", "matplotlib", "numba", "pandas", "pooch", "sklearn"} & set(sys.modules), end="")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr, done.returncode) == ("", "", 0)
