"""`m.models.imifa`: clusters and factors together."""

from collections.abc import Mapping
from typing import Any

from bayesforge_lite.columns.options import ColumnOptions
from bayesforge_lite.data.arguments import check_keys
from bayesforge_lite.ibp.result import FactorFit
from bayesforge_lite.imifa.result import FactorMixtureFit
from bayesforge_lite.prebuilt import PrebuiltModel
from bayesforge_lite.run.options import RunOptions


class FactorMixture(PrebuiltModel[FactorMixtureFit | FactorFit]):
    """Mixtures of factor analysers, from plain factor analysis to IMIFA."""

    def fit(
        self,
        X: Any,
        *,
        clusters: int | None = None,
        factors: int | None = None,
        prior: str = "dp",
        alpha: Any = None,
        discount: float | None = None,
        tails: str | None = None,
        sharing: bool | None = None,
        model: str = "default",
        treat: Mapping[Any, Any] | None = None,
        missing: Any = None,
        period: Mapping[Any, float] | None = None,
        **run_options: Any,
    ) -> FactorMixtureFit | FactorFit:
        """Cluster the rows, and find the factors within each cluster.

        Args:
            X: An array of shape `(N,)` or `(N, D)`, a Series or a DataFrame. NaN is a missing cell.
            clusters: The number of clusters. By default it is learned. 1 is factor analysis, which
                with normal tails is `m.models.ibp`, and gives its `FactorFit`.
            factors: The number of factors in every cluster, from 0. By default each cluster
                learns its own.
            prior: Where the number of clusters is learned: `"dp"`, `"pitman_yor"`, or `"mfm"`, the
                mixture of finite mixtures.
            alpha: A number fixes the concentration, and `m.dist.gamma(..., create_obj=True)` is
                its prior. By default it is learned. With `clusters=g` the weights are
                Dirichlet(alpha / g), and alpha is a number, by default `4 * g`.
            discount: For `"pitman_yor"`, from 0 up to 1. By default 0.25.
            tails: `"normal"`, or `"student"` for t clusters whose degrees of freedom are learned.
                Those keep stragglers from forming clusters of their own, and are the default unless
                `clusters=1`. Normal tails are among those that can be learned.
            sharing: Whether clusters may have the same standardised loadings, and like noise, where
                the data say so. By default the odds against it grow with the rows a column.
            model: `"murphy"` is the model of Murphy, Viroli & Gormley (2020), with their priors.
                Of the other options it takes only `clusters` and `factors`.
            treat: By column, what it is: `"number"`, `"category"`, `"ordinal"`, `"skip"`, or a list
                of its levels in order. By default its type and values tell.
            missing: The values that mean no answer: a list, or a mapping from columns to lists. By
                default codes are looked for.
            period: By column, the length at which it wraps round, as hours do at 24.
            **run_options: `num_chains`, `num_warmup`, `num_samples`, `thinning`, `seed` and
                `progress_bar`, as in `bf.fit`. By default the chains run until they have
                converged, up to a budget.
        """
        options: dict[str, Any] = {"clusters": clusters, "factors": factors}
        options |= {"prior": prior, "alpha": alpha, "discount": discount}
        options |= {"tails": tails, "sharing": sharing, "model": model}
        options |= {"treat": treat, "missing": missing, "period": period}
        return self._submit(X, options, run_options)

    def options_from(self, given: dict[str, Any]) -> dict[str, Any]:
        from bayesforge_lite.imifa.options import read_choices

        check_keys(read_choices, given.keys() - {"data"}, "data_on_model")
        return super().options_from(given)

    @staticmethod
    def sample(run: RunOptions, data: Any, **options: Any) -> FactorMixtureFit | FactorFit:
        from bayesforge_lite.ibp.fitting import fit_factors
        from bayesforge_lite.imifa.options import read_choices

        is_plain = options.get("tails") != "student" and options.get("model") != "murphy"
        if read_choices(**options).cap == 1 and is_plain:
            columns = ColumnOptions.among(options)
            return fit_factors(run, data, factors=options.get("factors"), columns=columns)
        return FactorMixture.sample_mixture(run, data, **options)

    @staticmethod
    def sample_mixture(run: RunOptions, data: Any, **options: Any) -> FactorMixtureFit:
        """As a mixture, even of one cluster."""
        from bayesforge_lite.imifa.fitting import fit_factor_mixture
        from bayesforge_lite.imifa.options import read_design

        return fit_factor_mixture(read_design(data, **options), run)
