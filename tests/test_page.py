"""The DPMM page's listing, run as it stands."""

import runpy

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from bayesforge_lite import FitWarning
from bayesforge_lite.partitions.point_estimate import point_partition


@pytest.fixture(scope="module")
def page(shared):
    return runpy.run_path(str(shared / "pages" / "dpmm_page.py"))


def assert_finds_the_eight(fit, truth):
    assert fit.n_clusters == 8
    assert adjusted_rand_score(truth, fit.labels) >= 0.95
    assert 0.45 < fit.draws["alpha"].mean() < 0.65
    for chain in fit.partitions:
        assert adjusted_rand_score(truth, point_partition(chain)) >= 0.95  # a merge gives 0.86


def test_the_page_converges_without_a_warning_and_finds_its_clusters(page):
    assert page["m"].result.converged
    assert_finds_the_eight(page["m"].result, page["true_labels"])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 11))
def test_no_seed_merges_two_clusters(page, seed):
    fit = page["m"].fit(page["dpmm"], progress_bar=False, seed=seed)
    assert_finds_the_eight(fit, page["true_labels"])


@pytest.mark.slow
def test_the_priors_of_the_mathematical_details_run_too(page, m):
    def model(data, K):
        alpha = m.dist.gamma(1.0, 10.0)
        with m.dist.plate("sticks", K - 1):
            beta = m.dist.beta(1, alpha)
        with m.dist.plate("components", K):
            mu = m.dist.multivariate_normal(data.mean(axis=0), 0.1 * np.eye(2))
            sigma = m.dist.half_cauchy(1.0, shape=2, event=1)
            omega = m.dist.lkj(2, 2.0)
        covariance = sigma[:, :, None] * omega * sigma[:, None, :]
        m.dist.mixture_same_family(
            m.dist.categorical(m.models.dpmm.mix_weights(beta), create_obj=True),
            m.dist.multivariate_normal(mu, covariance, create_obj=True),
            obs=data,
        )

    with pytest.warns(FitWarning, match="Half the rows lie.*the prior of 'mu'.*Scale the data"):
        fit = m.fit(model, {"data": page["data"], "K": 10}, progress_bar=False)
    assert (fit.findings[0].cause, fit.run.sweeps) == ("prior_conflict", 1000)
    assert np.isfinite(fit.score_samples(page["data"])).all()
    assert fit.n_clusters > 1


@pytest.mark.slow
@pytest.mark.parametrize(("name", "columns"), [("penguins", slice(2, 6)), ("faithful", slice(2))])
def test_raw_data_are_told_to_be_scaled_and_not_to_run_longer(page, m, dataset, name, columns):
    rows = dataset(name).iloc[:, columns].dropna().to_numpy()
    data = {"data": rows, "K": 10, "data_mean": rows.mean(axis=0), "data_std": 2 * rows.std(axis=0)}
    with pytest.warns(FitWarning, match="'mu'.*Scale the data") as caught:
        fit = m.fit(page["dpmm"], data, progress_bar=False)
    assert "longer" not in str(caught[0].message)
    assert (fit.findings[0].cause, fit.run.sweeps) == ("prior_conflict", 1000)
