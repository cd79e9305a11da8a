"""`m.models.dpmm`: Dirichlet process mixtures."""

from typing import TYPE_CHECKING, Any

from bayesforge_lite.chains import RunOptions
from bayesforge_lite.dist.sticks import mix_weights
from bayesforge_lite.models.prebuilt import PrebuiltModel
from bayesforge_lite.results.mixture_fit import MixtureFit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DirichletMixture(PrebuiltModel[MixtureFit]):
    """Mixtures that find their own number of clusters."""

    mix_weights = staticmethod(mix_weights)

    @staticmethod
    def sample(run: RunOptions, data: Any) -> MixtureFit:
        raise NotImplementedError

    def plot(self, data: Any = None, sampler: Any = None, **options: Any) -> "tuple[Figure, Any]":
        """Draw `data` by cluster, for the fit behind `sampler` or else the last. See `bf.plot`."""
        return self._workbench.plot(data, sampler, **options)

    plot_dpmm = plot
