"""The prebuilt models under scikit-learn's conventions."""

from collections.abc import Mapping
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from bayesforge_lite.dpmm.model import DirichletMixture
from bayesforge_lite.ibp.model import IndianBuffet
from bayesforge_lite.imifa.model import FactorMixture
from bayesforge_lite.run.options import RunOptions
from bayesforge_lite.run.verdict import warn_of

Seed = int | np.random.RandomState | None


class _Estimator(BaseEstimator):
    """A subclass's parameters are its model's options, then the run's."""

    _model: Any
    _fewest_features = 1

    def fit(self, X: Any, y: Any = None) -> Self:
        """Sample the posterior. NaN is a missing value; `y` is ignored."""
        options = self.get_params(deep=False)
        cores = options.pop("n_jobs")
        run = RunOptions(
            seed=int(check_random_state(options.pop("random_state")).randint(2**31 - 1)),
            cores=joblib.effective_n_jobs(-1 if cores is None else cores),
            progress_bar=False,
            **{name: options.pop(name) for name in ("num_chains", "num_warmup", "num_samples")},
        )
        self.result_ = self._model.sample(run, self._rows(X, is_training=True), **options)
        self.converged_ = self.result_.converged
        self._describe()
        warn_of(self.result_.problems)
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """The log posterior predictive density of each row."""
        rows = self._rows(X)
        return self.result_.score_samples(rows)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log posterior predictive density of the rows."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1) -> Any:
        """New rows from the posterior predictive distribution."""
        check_is_fitted(self)
        return self.result_.simulate(n_samples)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _describe(self) -> None:
        raise NotImplementedError

    def _rows(self, X: Any, is_training: bool = False) -> Any:
        if not is_training:
            check_is_fitted(self)
        may_hold_text = getattr(self, "family", None) is not None
        is_frame = isinstance(X, pd.DataFrame)
        rows = validate_data(
            self,
            X,
            reset=is_training,
            skip_check_array=is_frame and may_hold_text,
            dtype=None if may_hold_text else float,
            ensure_all_finite="allow-nan",
            ensure_min_samples=2 if is_training else 1,
            ensure_min_features=self._fewest_features if is_training else 1,
        )
        return X if is_frame else rows  # a frame keeps its names, for the result's tables


class _Mixture(ClusterMixin, _Estimator):
    def predict(self, X: Any) -> np.ndarray:
        """The most probable cluster of each row."""
        rows = self._rows(X)
        return self.result_.predict(rows)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of belonging to each cluster."""
        rows = self._rows(X)
        return self.result_.predict_proba(rows)

    def _describe(self) -> None:
        self.labels_, self.n_clusters_ = self.result_.labels, self.result_.n_clusters
        self.weights_ = self.result_.cluster_draws["weight"].mean(axis=(0, 1))


class DirichletProcessMixture(_Mixture):
    """`m.models.dpmm` as a clusterer. Its options mean what they do there.

    `n_jobs=None` uses every core.

    Attributes:
        labels_: The point partition.
        n_clusters_: Its number of clusters.
        weights_: Their weights.
        converged_: Whether the chains converged.
        result_: The whole `MixtureFit`.
    """

    _model = DirichletMixture

    def __init__(
        self,
        *,
        prior: str = "dp",
        alpha: Any = None,
        discount: float | None = None,
        family: str | Mapping[Any, str] | None = None,
        base: Mapping[str, Any] | None = None,
        K: int | None = None,
        num_chains: int = 4,
        num_warmup: int | None = None,
        num_samples: int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.prior, self.alpha, self.discount = prior, alpha, discount
        self.family, self.base, self.K = family, base, K
        self.num_chains, self.num_warmup, self.num_samples = num_chains, num_warmup, num_samples
        self.n_jobs, self.random_state = n_jobs, random_state


class InfiniteFactorMixture(_Mixture):
    """`m.models.imifa` as a clusterer, with the attributes of `DirichletProcessMixture`.

    Attributes:
        n_factors_: Each cluster's number of factors.
    """

    _model = FactorMixture

    def __init__(
        self,
        *,
        clusters: int | None = None,
        factors: int | None = None,
        prior: str = "dp",
        alpha: Any = None,
        discount: float | None = None,
        tails: str | None = None,
        sharing: bool = True,
        num_chains: int = 4,
        num_warmup: int | None = None,
        num_samples: int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.clusters, self.factors, self.tails, self.sharing = clusters, factors, tails, sharing
        self.prior, self.alpha, self.discount = prior, alpha, discount
        self.num_chains, self.num_warmup, self.num_samples = num_chains, num_warmup, num_samples
        self.n_jobs, self.random_state = n_jobs, random_state

    def _describe(self) -> None:
        super()._describe()
        self.n_factors_ = self.result_.n_factors


class IndianBuffetFactorAnalysis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):
    """`m.models.ibp` as a transformer. Its options mean what they do there.

    Attributes:
        n_components_: The number of factors, which may be zero.
        components_: `(n_components_, n_features)` loadings.
        noise_variance_: Each feature's noise variance.
        mean_: The row whose scores are all zero.
        converged_: Whether the chains converged.
        result_: The whole `FactorFit`.
    """

    _model = IndianBuffet
    _fewest_features = 2

    def __init__(
        self,
        *,
        sparsity: str = "loadings",
        alpha: Any = None,
        rotation: str = "auto",
        num_chains: int = 4,
        num_warmup: int | None = None,
        num_samples: int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.sparsity, self.alpha, self.rotation = sparsity, alpha, rotation
        self.num_chains, self.num_warmup, self.num_samples = num_chains, num_warmup, num_samples
        self.n_jobs, self.random_state = n_jobs, random_state

    def transform(self, X: Any) -> np.ndarray:
        """Each row's expected scores."""
        rows = self._rows(X)
        return np.asarray(self.result_.transform(rows))

    def _describe(self) -> None:
        self.n_components_ = self._n_features_out = self.result_.n_factors
        self.components_ = self.result_.loadings.to_numpy().T
        self.noise_variance_ = np.asarray(self.result_.noise)
        self.mean_ = np.asarray(self.result_.mean)
