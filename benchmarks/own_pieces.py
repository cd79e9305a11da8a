"""Each piece of our own beside the stock one: the DPMM page's fit with that piece taken out."""

import warnings
from contextlib import nullcontext
from unittest.mock import patch

from common import page_before_its_fit, timed

from bayesforge_lite import FitWarning
from bayesforge_lite.dist import gaussian_mixture
from bayesforge_lite.handwritten import sites
from bayesforge_lite.handwritten.nuts import executable

VARIANTS = {
    "As shipped": nullcontext(),
    "NumPyro's Gaussian density": patch.object(gaussian_mixture, "as_gaussians", lambda _: None),
    "NumPyro's logit for the sticks": patch.object(sites, "_is_stick", lambda _: False),
    "NumPyro's undivided steps": patch.object(executable, "ENERGY_TOLERANCE", None),
}

if __name__ == "__main__":
    page = page_before_its_fit()
    warnings.simplefilter("ignore", FitWarning)
    for name, variant in VARIANTS.items():
        with variant:
            seconds, fit = timed(page["m"].fit, page["dpmm"], progress_bar=False, num_samples=1000)
        least = fit.summary(fit.judged)["ess_bulk"].min()
        print(
            f"{name}: {seconds:.1f} s, {fit.stats['diverging'].sum()} divergences, "
            f"least ESS {least:.0f}, {'converged' if fit.converged else 'NOT converged'}",
            flush=True,
        )
