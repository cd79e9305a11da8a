"""Latent classes, counts, mixed columns and regressions, from the fit to its figure."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate
from sklearn.metrics import adjusted_rand_score as ari

FAMILY = {"visits": "poisson", "plan": "categorical", "spend": "diagonal", "town": "categorical"}


def customers(n_rows):
    rng = np.random.default_rng(0)
    groups = (rng.random(n_rows) < 0.35).astype(int)
    frame = {
        "visits": rng.poisson(np.array([2, 12])[groups]),
        "plan": np.where(rng.random(n_rows) < np.array([0.9, 0.1])[groups], "basic", "<pro>"),
        "spend": rng.normal(np.array([100, 160])[groups], 12),
        "town": rng.choice([*"ABC"], n_rows),
    }
    return pd.DataFrame(frame), groups


def test_mixed_columns_with_gaps(dpmm):
    frame, groups = customers(400)
    gaps = np.eye(12, 4, dtype=bool)[np.arange(400) % 12]
    fit = dpmm(frame.mask(gaps), family=FAMILY)
    assert fit.n_clusters == 2
    assert ari(groups, fit.labels) > 0.95
    assert fit.clusters["rate_visits"].tolist() == pytest.approx([2, 12], rel=0.1)
    assert fit.clusters["p_plan=basic"].tolist() == pytest.approx([0.9, 0.1], abs=0.06)

    imputed = fit.imputed
    assert (
        imputed.plan[gaps[:, 1]].tolist()
        == np.array(["basic", "<pro>"])[groups][gaps[:, 1]].tolist()
    )
    assert (imputed.spend - frame.spend)[gaps[:, 2]].std() < 16
    simulated = fit.simulate(4000, seed=0)
    assert simulated.groupby("plan").visits.mean().tolist() == pytest.approx(
        frame.groupby("plan").visits.mean().tolist(), rel=0.15
    )
    assert "plan = basic" in [label.get_text() for label in fit.plot()[1].get_yticklabels()]

    # With the other columns unknown, the density of each column sums to 1.
    blank = pd.DataFrame(np.nan, index=range(200), columns=frame.columns)
    assert np.exp(fit.score_samples(blank.assign(visits=range(200)))).sum() == pytest.approx(
        1, 1e-3
    )
    assert np.exp(fit.score_samples(blank[:3].assign(town=[*"ABC"]))).sum() == pytest.approx(1)
    with pytest.raises(ValueError, match="whole numbers"):
        fit.predict(frame.assign(visits=-1))


@pytest.mark.slow
def test_many_rows_of_mixed_columns(dpmm):
    frame, groups = customers(6000)
    assert ari(groups, dpmm(frame, family=FAMILY).labels) > 0.98


@pytest.mark.slow
def test_carcinoma_gives_polcas_classes(dpmm, dataset):
    fit = dpmm(dataset("carcinoma"), family="categorical")
    assert fit.clusters["weight"].tolist() == pytest.approx([0.445, 0.374, 0.182], abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["categorical", "poisson"])
def test_discrete_noise_is_one_cluster(dpmm, family):
    assert dpmm(np.random.default_rng(0).poisson(2, (300, 6)), family=family).n_clusters == 1


def test_two_quadratics_as_in_flexmix(dpmm, dataset):
    data = dataset("npreg")
    fit = dpmm(data[["x"]].assign(square=data.x**2), y=data.yn)
    assert fit.n_clusters == 2
    assert ari(data["class"], fit.labels) >= 0.78
    ax = fit.plot()[1]
    assert (ax.get_xlabel(), ax.get_ylabel(), len(ax.lines)) == ("x", "yn", 2)


def test_regressions_with_gaps_in_the_datas_units(dpmm):
    rng, groups = np.random.default_rng(0), (np.arange(400) % 3 == 0).astype(int)
    frame = pd.DataFrame({"dose": rng.normal(50, 10, 400), "age": rng.normal(0, 0.1, 400)})
    means = np.choose(groups, [5 + 2 * frame.dose, 300 - frame.dose + 100 * frame.age])
    truth = frame.assign(effect=rng.normal(means, 2))
    gaps = np.eye(20, 3, dtype=bool)[np.arange(400) % 20]
    fit = dpmm(truth.mask(gaps), y="effect")
    expected = [[5, 2, 0, 2], [300, -1, 100, 2]]
    found = fit.clusters[["intercept", "slope_dose", "slope_age", "sd"]].to_numpy()
    assert (np.abs(found - expected) < [3, 0.06, 6, 0.4]).all()
    assert (fit.imputed.dose - truth.dose)[gaps[:, 0] & (groups == 0)].abs().max() < 4
    assert fit.predict(frame, y=truth.effect).tolist() == groups.tolist()
    assert fit.simulate(X=frame, seed=0).mean() == pytest.approx(truth.effect.mean(), abs=12)
    assert "as fitted" in fit.plot()[1].get_xlabel()

    grid = np.linspace(-100, 500, 2000)
    density = np.exp(fit.score_samples(np.tile([np.nan, 0.1], (2000, 1)), y=grid))
    assert integrate.trapezoid(density, grid) == pytest.approx(1, abs=0.01)
