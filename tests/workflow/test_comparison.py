"""LOO, WAIC and `compare`: only like is compared with like."""

from dataclasses import dataclass

import numpy as np
import numpyro
import pytest
from scipy import stats

from bayesforge_lite import Fit, FitWarning
from bayesforge_lite.results import comparison, psis
from bayesforge_lite.results.arviz_bridge import arviz, is_legacy
from bayesforge_lite.results.source import Source
from bayesforge_lite.run.record import RunRecord

RNG = np.random.default_rng(0)
Y, OTHER = RNG.lognormal(3, 0.3, 40), RNG.normal(size=40)
NOISE = RNG.standard_normal((4, 250))


@dataclass
class Densities:
    values: dict
    factors = ()
    n_draws = NOISE.size

    def pointwise(self, every):
        return self.values


def normal_fit(widen=1, **observed):
    """A fit of each site's mean, with the exact posterior."""
    densities = {}
    for name, y in observed.items():
        means = y.mean() + y.std() * NOISE / np.sqrt(y.size)
        each = stats.norm.logpdf(y.reshape(len(y), -1), means[..., None, None], widen * y.std())
        densities[name] = each.sum(axis=-1)
    counted = {name: np.ones(len(y), bool) for name, y in observed.items()}
    source = Source({}, observed, counted, ("mu",), np.zeros(1), code=Densities(densities))
    run = RunRecord(seed=0, warmup=0, sweeps=250)
    return Fit(model="", draws={"mu": NOISE}, judged=("mu",), run=run, source=source)


@pytest.mark.parametrize("as_trace", [False, True])
@pytest.mark.parametrize(
    ("theirs", "message"),
    [
        (np.log(Y), "different values.*log_normal"),
        (Y + 1e-3, "different values"),
        (RNG.permutation(Y), "another order"),
        (np.c_[Y, OTHER], "40 and 80 values.*same columns"),
        (Y[1:], "different numbers"),
    ],
)
def test_fits_of_other_observations_are_refused(m, theirs, message, as_trace):
    fits = {"a": normal_fit(y=Y), "b": normal_fit(y=theirs)}
    with pytest.raises(ValueError, match=message):
        m.diag.compare({name: fit.trace if as_trace else fit for name, fit in fits.items()})


def test_names_order_and_precision_of_sites_do_not_matter(m):
    fits = {"a": normal_fit(x=OTHER, y=Y), "b": normal_fit(first=Y.astype(np.float32), z=OTHER)}
    assert m.diag.compare(fits)["dse"].max() < 1e-3


def test_var_name_picks_the_site(m):
    fits = {"wide": normal_fit(3, y=Y), "both": normal_fit(x=OTHER, y=Y)}
    with pytest.raises(ValueError, match="var_name="):
        m.diag.compare(fits)
    for var_name in ("y", {"both": "y"}):
        table = m.diag.compare(fits, var_name=var_name)
        assert list(table.index) == ["both", "wide"]
    assert table.loc["both", "elpd_loo"] == comparison.loo(normal_fit(y=Y))["elpd_loo"]
    with pytest.raises(ValueError, match="no observed site 'z'"):
        comparison.loo(fits["both"], var_name="z")


def test_arvizs_scale_does_not_turn_the_ranking(m):
    fits = {"wide": normal_fit(3, y=Y).trace, "right": normal_fit(y=Y).trace}
    with arviz().rc_context({"stats.ic_scale": "deviance"} if is_legacy() else {}):
        assert list(m.diag.compare(fits).index) == ["right", "wide"]


@pytest.mark.parametrize(("draws", "high"), [(100, 1), (4000, 0)])
def test_the_limit_on_pareto_k_falls_with_the_draws(draws, high, monkeypatch, recwarn):
    monkeypatch.setattr(
        psis, "loo", lambda _: psis.Loo(np.zeros(2), np.array([0.1, 0.68]), 0, draws)
    )
    assert comparison.loo(normal_fit(y=Y))["n_high_pareto_k"] == high
    assert [each.category for each in recwarn if "exceeds 0.5." in str(each.message)] == [
        FitWarning
    ] * high


def test_the_limit_is_arvizs():
    fit = normal_fit(y=OTHER)
    assert comparison.loo_of(fit, None).limit == pytest.approx(arviz().loo(fit.trace).good_k)


def test_waic_is_its_formula_and_near_loo():
    fit = normal_fit(y=OTHER)
    pooled = fit.log_likelihood()["y"].reshape(1000, 40)
    found = comparison.waic(fit)
    exact = np.log(np.exp(pooled).mean(axis=0)).sum() - pooled.var(axis=0, ddof=1).sum()
    assert (found["elpd_waic"], found["waic"]) == pytest.approx((exact, -2 * exact))
    assert found["p_waic"] == pytest.approx(1, abs=0.15)
    assert found["elpd_waic"] == pytest.approx(comparison.loo(fit)["elpd_loo"], abs=0.05)
    with pytest.warns(FitWarning, match="WAIC is unreliable for 1 of"):
        comparison.waic(normal_fit(y=np.r_[OTHER, 15]))


@pytest.mark.slow
def test_censored_rows_are_counted_or_the_way_to_count_them_is_named(m):
    times, is_cut = np.minimum(Y, 25), Y > 25

    def by_factor():
        rate = m.dist.exponential(1)
        m.dist.exponential(rate, obs=times[~is_cut], name="seen")
        numpyro.factor("cut", -rate * times[is_cut])

    def by_distribution():
        base = m.dist.exponential(m.dist.exponential(1, name="rate"), create_obj=True)
        m.dist.right_censored_distribution(base, censored=is_cut, obs=times)

    fit = m.fit(by_factor, progress_bar=False)
    for score in (m.diag.loo, m.diag.WAIC, m.diag.influence):
        with pytest.raises(ValueError, match=r"\['cut'\].*right_censored_distribution"):
            score()
    assert not hasattr(fit.trace, "log_likelihood")
    assert m.diag.loo(var_name="seen")["n_observations"] == np.sum(~is_cut)

    m.fit(by_distribution, progress_bar=False)
    shape, rate = 1 + np.sum(~is_cut) - ~is_cut, 1 + times.sum() - times
    exact = np.where(
        is_cut,
        stats.lomax.logsf(times, shape, scale=rate),
        stats.lomax.logpdf(times, shape, scale=rate),
    )
    np.testing.assert_allclose(m.diag.loo(pointwise=True)["elpd_loo"], exact, atol=0.03)
