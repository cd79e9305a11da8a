"""Bayesian models that find how many clusters or factors the data hold."""

from bayesforge_lite.results.factor_fit import FactorFit
from bayesforge_lite.results.factor_mixture_fit import FactorMixtureFit
from bayesforge_lite.results.fit import Fit
from bayesforge_lite.results.mixture_fit import MixtureFit
from bayesforge_lite.results.problems import FitWarning
from bayesforge_lite.version import __version__
from bayesforge_lite.workbench import bf

__all__ = ["FactorFit", "FactorMixtureFit", "Fit", "FitWarning", "MixtureFit", "__version__", "bf"]
