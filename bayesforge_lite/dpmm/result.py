"""The default model's result."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from bayesforge_lite.dpmm.student.components import StudentComponents
from bayesforge_lite.partitions.counts import fewest_credible_count, median_count
from bayesforge_lite.results.joined import JoinedFit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClusterFit(JoinedFit):
    """A `MixtureFit` of `m.models.dpmm`'s default model. A cluster is one or more components."""

    @property
    def columns(self) -> pd.DataFrame:
        """As for any fit, with the posterior median of each numeric column's `power`."""
        powers, components = np.full(len(self.data.columns), np.nan), self._components
        if not components.axes.size:
            drawn = components.powers[self.mixture.starts]
            powers[self._selection.kept[components.numeric]] = np.median(drawn, axis=0)
        return super().columns.assign(power=powers)

    def _count(self, counts: np.ndarray) -> int:
        """Only numeric columns can show that two components are one shape."""
        return (median_count if len(self._components.numeric) else fewest_credible_count)(counts)

    @property
    def _components(self) -> StudentComponents:
        return cast(StudentComponents, self.mixture.components)
