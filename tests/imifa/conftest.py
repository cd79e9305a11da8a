import pytest

from bayesforge_lite.imifa.model import FactorMixture
from bayesforge_lite.run.options import RunOptions


@pytest.fixture(scope="session")
def quick():
    """Fit with two short chains. Such a fit need not converge, and does not warn."""

    def fit(data, warmup=30, **options):
        run = RunOptions(
            seed=0, num_chains=2, num_warmup=warmup, num_samples=20, progress_bar=False
        )
        return FactorMixture.sample_mixture(run, data, **options)

    return fit


@pytest.fixture(scope="session")
def default():
    """Fit with the default options, without the warning of a fit that has not converged."""

    def fit(data, seed=0, num_samples=None, **options):
        run = RunOptions(seed=seed, cores=2, num_samples=num_samples, progress_bar=False)
        return FactorMixture.sample_mixture(run, data, **options)

    return fit
