"""The default model's result, whose clusters are joined components."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
from scipy import sparse

from bayesforge_lite.data.wording import counted
from bayesforge_lite.dpmm.student.components import StudentComponents
from bayesforge_lite.dpmm.student.joining import STRAY
from bayesforge_lite.partitions.agreement import partition_stability
from bayesforge_lite.partitions.modal import median_count, modal_partition
from bayesforge_lite.partitions.point_estimate import by_falling_size, evenly_spaced
from bayesforge_lite.results.mixture_draws import MixtureDraws
from bayesforge_lite.results.mixture_fit import MixtureFit


@dataclass(frozen=True, eq=False)
class JoinedDraws(MixtureDraws):
    """Each draw ends with the background. `cluster_of` is each component's cluster, or `STRAY`."""

    cluster_of: np.ndarray = field(kw_only=True)

    def relabelled(self, numbers: np.ndarray) -> np.ndarray:
        """`partitions`, with each component under its entry in `numbers`."""
        found, numbers = np.empty_like(self.labels), numbers.astype(self.partitions.dtype)
        for row, start, labels in zip(found, self.starts, self.labels, strict=True):
            numbers[start:].take(labels, out=row)
        return found.reshape(self.partitions.shape)

    def cluster_affinity(self, overlaps: sparse.csr_array) -> sparse.csr_array:
        """As `affinity`, for whole clusters. A stray has none, unless it is a cluster's match."""
        own, is_stray = np.arange(len(self.cluster_of)), self.cluster_of == STRAY
        keys = np.where(is_stray, -1 - own, self.starts[self.draw_of] + self.cluster_of)
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        pooling = sparse.csr_array((np.ones(len(own)), (firsts[which], own)), shape=(len(own),) * 2)
        pooled = pooling @ overlaps
        is_kept = ~is_stray | np.isin(own, self.matches(pooled))
        affinity = sparse.csr_array(pooling.T @ self.affinity(pooled) * is_kept[:, None])
        affinity.eliminate_zeros()
        return affinity

    def simulated_weights(self, pool: np.ndarray) -> np.ndarray:
        """The background gives no rows, since its tails have no mean."""
        return super().simulated_weights(pool) * ~np.isin(pool, self.starts + self.lengths - 1)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClusterFit(MixtureFit):
    """A `MixtureFit` of `m.models.dpmm`'s default model. A cluster is one or more components."""

    mixture: JoinedDraws

    @cached_property
    def labels(self) -> np.ndarray:
        """Each row's cluster, numbered from 0 by falling size. An outlier has the nearest one's."""
        labels = modal_partition(self._cluster_labels, median_count(self._counts))
        rows = self.modelled.values
        unsure = np.flatnonzero((labels == STRAY) | self.outliers | self._is_blank)
        if len(unsure):
            affinity = self.mixture.cluster_affinity(self.mixture.overlaps(np.maximum(labels, 0)))
            seated = labels.copy()
            seated[unsure] = self.mixture.most_probable(rows[unsure], affinity)
            labels = seated if len(np.unique(seated)) > labels.max() else np.maximum(labels, 0)
        return by_falling_size(labels)

    @cached_property
    def outliers(self) -> np.ndarray:
        """True for the rows that belong to no cluster in most of the draws."""
        strays = sum((labels == STRAY).astype(np.int32) for labels in self._cluster_labels)
        return np.greater(strays, len(self._cluster_labels) / 2)

    @cached_property
    def partitions(self) -> np.ndarray:
        """`(chains, draws, N)` sampled clusters, with -1 for a stray; thinned for many rows."""
        return self.mixture.relabelled(self.mixture.cluster_of)

    @cached_property
    def cluster_draws(self) -> dict[str, np.ndarray]:
        """Each whole cluster's weight and moments, as `(chains, draws, n_clusters)`."""
        held, mixture = self.affinity.tocoo(), self.mixture
        cell = mixture.draw_of[held.row] * self.n_clusters + held.col
        masses = held.data * np.exp(mixture.log_weights[held.row]) + 1e-300
        weights = np.bincount(cell, masses)
        shares = sparse.csr_array((masses / weights[cell], (cell, held.row)))
        found = {"weight": weights} | self._components.pooled_parameters(shares, self.modelled)
        return {name: each.reshape(*self.partitions.shape[:2], -1) for name, each in found.items()}

    @cached_property
    def affinity(self) -> sparse.csr_array:
        return self.mixture.cluster_affinity(self._overlaps)

    @property
    def columns(self) -> pd.DataFrame:
        """As for any fit, with the posterior median of each numeric column's `power`."""
        powers, components = np.full(len(self.data.columns), np.nan), self._components
        if not components.axes.size:
            drawn = components.powers[self.mixture.starts]
            powers[self._selection.kept[components.numeric]] = np.median(drawn, axis=0)
        return super().columns.assign(power=powers)

    @property
    def _components(self) -> StudentComponents:
        return cast(StudentComponents, self.mixture.components)

    @property
    def _cluster_labels(self) -> np.ndarray:
        return self.partitions.reshape(len(self.mixture.lengths), -1)

    @property
    def _is_blank(self) -> np.ndarray:
        """Rows of which nothing is known: their votes are noise."""
        return np.isnan(self.modelled.values).all(axis=1)

    def _pieces(self) -> np.ndarray:
        """The components' point partition, each piece cut to the cluster that holds most of it."""
        mixture, is_kept = self.mixture, self.mixture.cluster_of != STRAY
        ranks = np.cumsum(is_kept) - is_kept
        numbers = np.where(is_kept, ranks - ranks[mixture.starts][mixture.draw_of], STRAY)
        sampled = mixture.relabelled(numbers).reshape(len(mixture.lengths), -1)
        pieces = modal_partition(sampled[evenly_spaced(len(sampled), 400)]) + 1
        table = (
            pd.crosstab(pieces, self.labels)
            .reindex(range(pieces.max() + 1), fill_value=0)
            .to_numpy()
        )
        owners = np.r_[STRAY, table[1:].argmax(axis=1)]
        held = table * (owners[:, None] == np.arange(self.n_clusters))
        largest = np.where(held.any(axis=0), held.argmax(axis=0), -1 - np.arange(self.n_clusters))
        return by_falling_size(
            np.where(owners[pieces] == self.labels, pieces, largest[self.labels])
        )

    def _stability(self) -> float:
        return partition_stability(self.partitions, modal_partition)

    def _headline(self) -> str:
        count = int(self.outliers.sum())
        return self._count_line() + (f", with {counted(count, 'outlier')}" if count else "")
