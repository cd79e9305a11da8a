"""Each piece of our own beside the stock one: the DPMM page's fit with that piece taken out."""

import warnings
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
from common import page_before_its_fit, timed

from bayesforge_lite import FitWarning, bf
from bayesforge_lite.dist import gaussian_mixture
from bayesforge_lite.handwritten import cache, sites
from bayesforge_lite.handwritten.mixtures import result
from bayesforge_lite.handwritten.nuts import executable, splitmix

VARIANTS = {
    "As shipped": nullcontext(),
    "NumPyro's Gaussian density": patch.object(gaussian_mixture, "as_gaussians", lambda _: None),
    "NumPyro's logit for the sticks": patch.object(sites, "_is_stick", lambda _: False),
    "NumPyro's undivided steps": patch.object(executable, "ENERGY_TOLERANCE", None),
    "NUTS with no moves": patch.object(result, "_slots", lambda *_: None),
    "JAX's own keys": patch.object(splitmix, "_SPLITMIX", "threefry2x32"),
}


def tiny_alphas():
    """The row says nothing of alpha, so 9.5% of its draws should lie below 0.01."""
    m = bf(rand_seed=0)

    def model():
        beta = m.dist.beta(1, m.dist.gamma(1.0, 10.0, name="alpha"), shape=2)
        mixing = m.dist.categorical(m.models.dpmm.mix_weights(beta), create_obj=True)
        m.dist.mixture_same_family(mixing, m.dist.normal(np.zeros(3), create_obj=True), obs=0.0)

    for name in ("As shipped", "NumPyro's logit for the sticks"):
        with VARIANTS[name]:
            fit = m.fit(model, progress_bar=False, num_samples=3000)
        share, divergences = np.mean(fit.draws["alpha"] < 0.01), fit.stats["diverging"].sum()
        print(f"{name}: {share:.1%} of alpha below 0.01, {divergences} divergences")


if __name__ == "__main__":
    page = page_before_its_fit()
    warnings.simplefilter("ignore", FitWarning)
    tiny_alphas()
    for name, variant in VARIANTS.items():
        cache.clear()
        with variant:
            seconds, fit = timed(page["m"].fit, page["dpmm"], progress_bar=False, num_samples=1000)
        least = fit.summary(fit.judged)["ess_bulk"].min()
        print(
            f"{name}: {seconds:.1f} s, {fit.stats['diverging'].sum()} divergences, "
            f"least ESS {least:.0f}, {'converged' if fit.converged else 'NOT converged'}",
            flush=True,
        )
