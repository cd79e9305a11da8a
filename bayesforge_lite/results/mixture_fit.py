"""The result of any mixture, hand-written or prebuilt. No answer depends on the draws' labels."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from bayesforge_lite.data.arguments import whole_number
from bayesforge_lite.data.table import Selection, Table
from bayesforge_lite.data.wording import counted
from bayesforge_lite.partitions.agreement import partition_stability, partitions_disagree
from bayesforge_lite.partitions.point_estimate import (
    by_falling_size,
    evenly_spaced,
    point_partition,
)
from bayesforge_lite.partitions.tree import Tree, grow_tree
from bayesforge_lite.results.fit import Fit, count_posterior, pick_draws
from bayesforge_lite.results.mixture_draws import MixtureDraws
from bayesforge_lite.results.summary import HDI_PROB
from bayesforge_lite.run import diagnostics
from bayesforge_lite.run.verdict import Remedies, counts_disagree

MAX_SIMILARITY_ROWS = 10_000
SIMILARITY_DRAWS = 1000
TREE_ROWS, TREE_DRAWS = 5000, 15
FILLED_SHARE = 0.5  # a cap counts as reached when more than this share of the draws reach it


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MixtureFit(Fit):
    """A fitted mixture. `draws` or `stats` holds `n_clusters`, the count of occupied clusters.

    Attributes:
        data: The fitted rows, with all their columns.
        selection: The columns that the components describe, if not all.
        mixture: The stored partitions, weights and components.
        has_response: Whether the last column is the response of a regression on the others.
        cap: The truncation or cap `K` on the number of clusters, if any.
        site: The name of the observed site.
    """

    data: Table
    selection: Selection | None = None
    mixture: MixtureDraws
    has_response: bool = False
    cap: int | None = None
    site: str = "obs"

    @cached_property
    def labels(self) -> np.ndarray:
        """The point partition, numbered from 0 by falling size.

        Its clusters minimise the expected variation of information. A row that is uncertain between
        them goes to the most probable one.
        """
        labels = point_partition(self.mixture.labels)
        if self.mixture.components is None:
            return labels
        return by_falling_size(self.mixture.settle_uncertain_rows(self.modelled.values, labels))

    @property
    def n_clusters(self) -> int:
        """The number of clusters in the point partition."""
        return int(self.labels.max()) + 1

    @property
    def n_clusters_posterior(self) -> pd.Series:
        """The probability of each number of clusters.

        Where no components are joined, it counts every occupied one, small passing ones included.
        """
        return count_posterior(self._counts, "n_clusters")

    @property
    def n_components_posterior(self) -> pd.Series:
        """The probability of each number of occupied components, small passing ones included."""
        return count_posterior(self._component_counts, "n_components")

    @cached_property
    def outliers(self) -> np.ndarray:
        """True for rows that belong to no cluster. Only `m.models.dpmm`'s default model has any."""
        return np.zeros(len(self.data.values), bool)

    @property
    def columns(self) -> pd.DataFrame:
        """How each column was treated, or why it was left out."""
        return self.data.describe(self.selection)

    def cut(self, n: int) -> np.ndarray:
        """Labels for `n` groups: the clusters that overlap most joined, or some split again."""
        return (
            self.labels.copy() if whole_number("n", n, 1) == self.n_clusters else self.tree.cut(n)
        )

    @cached_property
    def tree(self) -> Tree:
        """How the components join into clusters, and those into one."""
        pieces = self._pieces()
        clusters = self.labels[np.unique(pieces, return_index=True)[1]]
        if self.mixture.components is None:
            return grow_tree(pieces, clusters, [self.membership])
        typical = np.flatnonzero(~self.outliers | self.outliers.all())
        rows = self.modelled.values[typical[evenly_spaced(len(typical), TREE_ROWS)]]
        # Each piece's own component alone: passing broad ones would make all pairs overlap alike.
        matched = self.mixture.matches(self.mixture.overlaps(pieces))
        memberships = [
            special.softmax(self.mixture.components.log_density(chosen, rows), axis=0).T
            for chosen in matched[evenly_spaced(len(matched), TREE_DRAWS)]
        ]
        return grow_tree(pieces, clusters, memberships)

    @property
    def partitions(self) -> np.ndarray:
        """`(chains, draws, N)` sampled labels, thinned to a memory budget when N is large."""
        return self.mixture.partitions

    @cached_property
    def membership(self) -> np.ndarray:
        """`(N, n_clusters)`: each row's probability of belonging to each cluster."""
        if self.mixture.components is not None:
            return self.mixture.membership(self.modelled.values, self.affinity)
        affinity = self.affinity.toarray()
        draws = zip(self.mixture.starts, self.mixture.labels, strict=True)
        total = sum(affinity[start + labels] for start, labels in draws)
        return np.divide(total, len(self.mixture.starts))

    @cached_property
    def cluster_draws(self) -> dict[str, np.ndarray]:
        """Each cluster's weight and parameters, as `(chains, draws, n_clusters)`.

        In each draw a cluster takes the parameters of the component that holds most of its rows,
        and its share of the weight of every component that holds any.
        """
        mixture, shape = self.mixture, (*self.partitions.shape[:2], self.n_clusters)
        shared = self._overlaps.tocoo()
        cell = mixture.draw_of[shared.row] * self.n_clusters + shared.col
        shares = shared.data / self._overlaps.sum(axis=1)[shared.row]
        found = {"weight": np.bincount(cell, shares * np.exp(mixture.log_weights[shared.row]))}
        if mixture.components is not None:
            found |= mixture.components.parameters(self.matched_components.ravel(), self.modelled)
        for name, values in mixture.site_values.items():
            for index in np.ndindex(values.shape[1:]):
                label = "_".join([name, *map(str, index)])
                found[label] = values[(self.matched_components, *index)]
        return {name: values.reshape(shape) for name, values in found.items()}

    @cached_property
    def matched_components(self) -> np.ndarray:
        """`(chains * draws, n_clusters)`: the component that holds most of each cluster's rows."""
        return self.mixture.matches(self._overlaps)

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """One row a cluster: size, weight and parameters, with 89% intervals (`_low`, `_high`)."""
        columns = {"size": np.bincount(self.labels)}
        for name, values in self.cluster_draws.items():
            columns[name] = values.mean(axis=(0, 1))
            columns[f"{name}_low"], columns[f"{name}_high"] = diagnostics.hdi(values, HDI_PROB)
        return pd.DataFrame(columns).rename_axis("cluster")

    @cached_property
    def modelled(self) -> Table:
        """The columns of `data` that the components describe."""
        return self.data.take(self._selection.kept)

    @cached_property
    def imputed(self) -> Any:
        """The data with each missing cell at its posterior mean."""
        filled = self._selection.restore(self.mixture.impute(self.modelled.values))
        values = np.where(np.isnan(self.data.values), filled, self.data.values)
        return self.data.dress(values, same_rows=True)

    def similarity(self, rows: Any = None) -> np.ndarray:
        """How often each pair of rows shares a cluster.

        Args:
            rows: Positions, a slice or a mask of at most 10,000 rows. By default all.
        """
        picked = np.arange(self.partitions.shape[2])[slice(None) if rows is None else rows]
        if len(picked) > MAX_SIMILARITY_ROWS:
            raise ValueError(
                f"The similarity of {len(picked):,} rows would take {8e-9 * len(picked) ** 2:.0f} "
                f"GB. Choose at most {MAX_SIMILARITY_ROWS:,} with rows=, such as rows=range(1000)."
            )
        draws = np.concatenate(list(self.partitions[..., picked]))
        draws = draws[evenly_spaced(len(draws), SIMILARITY_DRAWS)]
        together = np.zeros((len(picked), len(picked)), np.uint16)
        for labels in draws:
            together += (labels[:, None] == labels) & (labels >= 0)
        np.fill_diagonal(together, len(draws))  # a stray is with itself alone
        return together / len(draws)

    def predict(self, X: Any, y: Any = None) -> np.ndarray:
        """The most probable cluster of each new row."""
        return self.mixture.most_probable(self.new_rows(X, y), self.affinity)

    def predict_proba(self, X: Any, y: Any = None) -> np.ndarray:
        """`(n, n_clusters)` probabilities for new rows, given that each joins a known cluster."""
        return self.mixture.membership(self.new_rows(X, y), self.affinity)

    def score_samples(self, X: Any, y: Any = None) -> np.ndarray:
        """The log posterior predictive density of each new row, or of `y` given `X`."""
        if self.has_response and y is None:
            raise ValueError("A mixture of regressions gives the density of y given X. Pass y=.")
        return self.mixture.log_predictive(self.new_rows(X, y))

    def simulate(self, n: int | None = None, X: Any = None, seed: int | None = None) -> Any:
        """New rows from the posterior predictive distribution, in the form of the data.

        Args:
            n: How many. By default as many as were fitted.
            X: For a regression, the predictors, by default fitted rows. The result is the response.
            seed: By default the draws differ from call to call, and replay from the fit's seed.
        """
        self._check_predicts()
        n = None if n is None else whole_number("n", n, 0)
        rng = self._generator(seed)
        fitted = self.modelled.values
        if X is not None and not self.has_response:
            raise ValueError("X= is for mixtures of regressions. Call simulate(n).")
        if not self.has_response:
            blank = np.full((len(fitted) if n is None else n, fitted.shape[1]), np.nan)
            return self.data.dress(self._selection.restore(self.mixture.simulate(blank, rng)))
        given = fitted if X is None else self.new_rows(X)
        if n is not None and n != len(given):
            if X is not None:
                raise ValueError(f"n={n}, but X has {len(given)} rows. Leave n out.")
            given = given[rng.integers(len(given), size=n)]
        return self.mixture.simulate(given, rng)[:, -1]

    def new_rows(self, X: Any, y: Any = None) -> np.ndarray:
        """New rows as the components see them: matched by name, modelled columns only."""
        self._check_predicts()
        if not self.has_response:
            if y is not None:
                raise ValueError("y= is for mixtures of regressions, and this fit has no response.")
            return self._selection.pick(self.data.match(X))
        positions = np.arange(len(self.data.columns))
        rows = self.data.take(positions[:-1]).match(X)
        unknown = np.full((len(rows), 1), np.nan)
        response = unknown if y is None else self.data.take(positions[-1:]).match(y)
        if len(response) != len(rows):
            raise ValueError(f"X has {len(rows)} rows but y has {len(response)}. Give one y a row.")
        return self._selection.pick(np.hstack([rows, response]))

    def observed(self) -> dict[str, np.ndarray]:
        if self.source is not None:
            return super().observed()
        values = self.data.values
        is_vector = self.has_response or self.data.form in ("vector", "series")
        return {self.site: values[:, -1] if is_vector else values}

    def log_likelihood(self, every: int = 1) -> dict[str, np.ndarray]:
        if self._needs_the_model:
            return super().log_likelihood(every)
        chains, stored, size = self.partitions.shape
        draws = np.arange(chains * stored).reshape(chains, stored)[:, ::every]
        values = self.mixture.log_likelihood(self.modelled.values, draws.ravel())
        return {self.site: values.reshape(*draws.shape, size)}

    @property
    def log_likelihood_shape(self) -> tuple[int, int]:
        if self._needs_the_model:
            return super().log_likelihood_shape
        return len(self.mixture.lengths), len(self.data.values)

    def column_names(self, site: str) -> list[str]:
        names = self.data.names[-1:] if self.has_response else self.data.names
        own = super().column_names(site)
        return names if site == self.site and len(own) == len(names) else own

    def replicate(
        self, count: int, rng: np.random.Generator, X: Any = None
    ) -> dict[str, np.ndarray]:
        rows = self.modelled.values if X is None else self.new_rows(X)
        given = rows if self.has_response else np.full(rows.shape, np.nan)
        draws = pick_draws(len(self.mixture.lengths), count, rng)
        tables = np.array(
            [self._selection.restore(self.mixture.simulate(given, rng, draw)) for draw in draws]
        )
        return {self.site: tables[..., -1] if self.observed()[self.site].ndim == 1 else tables}

    @property
    def _needs_the_model(self) -> bool:
        """Whether a hand-written model's likelihood is, or can only be, computed by its code."""
        if self.source is None:
            return False
        is_whole = self.mixture.components is not None and len(self.source.observations) == 1
        return self.source.code is not None or not is_whole

    def _check_predicts(self) -> None:
        if self.mixture.components is None and self.source is not None:
            self.source.required_code()
        self.mixture.family  # noqa: B018 - refuses if the parameters vary by row

    @property
    def _selection(self) -> Selection:
        return self.selection or Selection(np.arange(len(self.data.columns)))

    @property
    def _counts(self) -> np.ndarray:
        return (self.draws | self.stats)["n_clusters"]

    @property
    def _component_counts(self) -> np.ndarray:
        return self.draws.get("n_components", self._counts) if self.source is None else self._counts

    def _pieces(self) -> np.ndarray:
        """The finest partition that the fit tells of."""
        return self.labels

    @cached_property
    def _overlaps(self) -> sparse.csr_array:
        return self.mixture.overlaps(self.labels)

    @cached_property
    def affinity(self) -> sparse.csr_array:
        """`(components, n_clusters)`: how far each component stands for each cluster."""
        return self.mixture.affinity(self._overlaps)

    def _shown(self) -> dict[str, np.ndarray]:
        return self._judged() | self.cluster_draws

    def _disagreements(self) -> Iterator[str]:
        yield from counts_disagree(self._counts, "clusters")
        yield from partitions_disagree(self.partitions)

    def _stability(self) -> float:
        return partition_stability(self.partitions, point_partition)

    def _remedies(self) -> Remedies:
        shared = (
            "Rely only on the groups that all chains share: fit.stability measures them, and "
            "plot(kind='similarity') shows them."
        )
        other = " m.models.dpmm can split and merge clusters, which NUTS cannot." * bool(
            self.source
        )
        return Remedies(modes=shared + other, slow_mixing=shared + other)

    def _model_problems(self) -> list[str]:
        if self.cap is None:
            return []
        share = np.mean(self._component_counts >= self.cap)
        if share <= FILLED_SHARE and self.n_clusters < self.cap:
            return []
        return [
            f"The posterior fills the limit of K={self.cap} clusters in {share:.0%} of the draws, "
            f"so the data may hold more. Try a larger K, such as K={2 * self.cap}."
        ]

    def _figures(self) -> Mapping[str, Callable[..., Any]]:
        from bayesforge_lite.plots import clusters, draws, mixtures, tree

        return {
            "clusters": clusters.plot_clusters,
            "n_clusters": mixtures.plot_n_clusters,
            "weights": mixtures.plot_weights,
            "similarity": mixtures.plot_similarity,
            "tree": tree.plot_tree,
            "trace": draws.plot_trace,
        }

    def _headline(self) -> str:
        return self._count_line(", counting tiny ones")

    def _count_line(self, remark: str = "") -> str:
        low, high = np.quantile(self._counts, [0.055, 0.945], method="nearest")
        spread = f"{low:.0f}" if low == high else f"{low:.0f} to {high:.0f}"
        return (
            f"{self.model}: {counted(self.n_clusters, 'cluster')} in "
            f"{counted(len(self.labels), 'row')} (89% of draws hold {spread}{remark})"
        )

    def _table(self) -> pd.DataFrame:
        return self.clusters[["size", *self.cluster_draws]]
