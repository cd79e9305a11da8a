"""`m.effects`: varying intercepts and slopes, with BayesForge's sites and priors."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesforge_lite.data.arguments import as_model_value, whole_number
from bayesforge_lite.data.lookup import Namespace
from bayesforge_lite.dist.namespace import Distributions


class Effects(Namespace):
    """Call these inside a model. Groups count from 0.

    The default priors suit an outcome of about unit scale. Otherwise scale the outcome, or give
    your own sites for the means and the sds.
    """

    _path = "m.effects"

    def __init__(self, dist: Distributions) -> None:
        self._dist = dist

    def varying_intercept(
        self,
        N_groups: int,
        group_id: Any,
        a_bar: Any = None,
        sigma: Any = None,
        group_name: str = "group",
        centered: bool = True,
    ) -> Array:
        """Each row's intercept, from the site `intercept_<group_name>`.

        Args:
            N_groups: How many groups there are.
            group_id: Each row's group.
            a_bar: The intercepts' mean. By default `global_intercept_<group_name>` ~ N(0, 2).
            sigma: Their sd. By default `sd_<group_name>` ~ Exponential(1).
            group_name: Names the sites.
            centered: `False` samples standard normals, `z_<group_name>`, which suits groups that
                have few data.

        Example:
            >>> def model(school, y):
            ...     m.dist.normal(m.effects.varying_intercept(2, school), 1, obs=y)
            >>> prior = m.sample(dict(school=[0, 1], y=[0, 0]), posterior=False, model=model)
        """
        dist, name = self._dist, f"intercept_{group_name}"
        a_bar = dist.normal(0, 2, name=f"global_{name}") if a_bar is None else a_bar
        sigma = dist.exponential(1, name=f"sd_{group_name}") if sigma is None else sigma
        if centered:
            intercepts = dist.normal(a_bar, sigma, shape=N_groups, name=name)
        else:
            z = dist.normal(0, 1, shape=N_groups, name=f"z_{group_name}")
            intercepts = dist.track(name, a_bar + sigma * z)
        return jnp.asarray(intercepts)[_groups(group_id)]

    def varying_effects(
        self,
        N_vars: int,
        N_group: int,
        group_id: Any,
        group_name: str = "age",
        alpha_bar: Any = None,
        beta_bar: Any = None,
        sd_intercept: Any = None,
        sd_beta: Any = None,
        corr: Any = None,
        centered: bool = False,
    ) -> tuple[Array, Array]:
        """Each row's intercept and slopes, which are correlated between groups.

        The groups' own values are tracked as `<group_name>_intercept` and `<group_name>_beta`.

        Args:
            N_vars: How many slopes there are.
            N_group: How many groups there are.
            group_id: Each row's group.
            group_name: Names the sites, as `<g>` below.
            alpha_bar: The mean intercept. By default `global_intercept` ~ N(0, 2).
            beta_bar: The mean slopes. By default `global_beta` ~ N(0, 1).
            sd_intercept: By default `<g>_sd_intercept` ~ Exponential(1).
            sd_beta: By default `<g>_sd_beta` ~ Exponential(1).
            corr: A correlation matrix or its Cholesky factor. By default `<g>_L_corr` ~
                LKJCholesky(2), or if `centered`, `corr_<g>` ~ LKJ(2).
            centered: Sample the effects themselves, as `<g>_mvn`, in place of standard normals,
                `<g>_z`.

        Returns:
            Intercepts `(rows,)`, and slopes `(rows,)` if there is one, else `(rows, N_vars)`.

        Example:
            >>> def model(school, x, y):
            ...     a, b = m.effects.varying_effects(1, 2, school, group_name="school")
            ...     m.dist.normal(a + b * x, 1, obs=y)
            >>> prior = m.sample(dict(school=[0, 1], x=[1, 2], y=[0, 0]), False, model=model)
        """
        dist, g, slopes = self._dist, group_name, whole_number("N_vars", N_vars, 1)
        means = self._means(slopes, alpha_bar, beta_bar)
        if sd_intercept is None:
            sd_intercept = dist.exponential(1, shape=1, name=f"{g}_sd_intercept")
        if sd_beta is None:
            sd_beta = dist.exponential(1, shape=slopes, name=f"{g}_sd_beta")
        sds = jnp.append(_vector(sd_intercept, 1), _vector(sd_beta, slopes))
        names = (f"corr_{g}", f"{g}_mvn") if centered else (f"{g}_L_corr", f"{g}_z")
        effects = self._level(means, sds, corr, N_group, names, centered)
        intercept, beta = _intercepts_and_slopes(effects)
        dist.track(f"{g}_intercept", intercept)
        dist.track(f"{g}_beta", beta)
        return _intercepts_and_slopes(effects[_groups(group_id)])

    def nested_varying_effects(
        self,
        N_vars: int,
        names: Sequence[str],
        N_groups: Sequence[int],
        group_ids: Sequence[Any],
        mu: Any = None,
        sigma: Any = None,
        L_corr: Any = None,
        corr: Any = None,
        centered: bool = False,
    ) -> tuple[Array, Array]:
        """Each row's intercept and slopes, where each unit is its parent plus a deviation.

        Args:
            N_vars: How many effects there are, the intercept included.
            names: The levels, from the top. Each names its sites, as `<g>` below.
            N_groups: How many units each level has.
            group_ids: For each level, each row's unit. Number units across all their parents.
            mu: The mean effects. By default `global_intercept` ~ N(0, 2), `global_beta` ~ N(0, 1).
            sigma: For each level, the effects' sds. By default `sigma_<g>` ~ Exponential(1).
            L_corr: For each level, the Cholesky factor of their correlations. By default
                `L_corr_<g>` ~ LKJCholesky(2), or if `centered`, `corr_<g>` ~ LKJ(2).
            corr: For each level, the correlations themselves, in place of `L_corr`.
            centered: Sample the effects themselves, as `<g>_effects`, and not standard normals,
                `z_<g>`.

        Returns:
            Intercepts and slopes by row, as `varying_effects` does.

        Example:
            >>> def model(region, town, x, y):
            ...     levels = ["region", "town"], [5, 20], [region, town]
            ...     a, b = m.effects.nested_varying_effects(2, *levels)
            ...     m.dist.normal(a + b * x, 1, obs=y)
            >>> prior = m.sample(dict(region=[0], town=[3], x=[1], y=[0]), False, model=model)
        """
        size, given = whole_number("N_vars", N_vars, 1), corr if L_corr is None else L_corr
        sigma, given = ([None] * len(names) if each is None else each for each in (sigma, given))
        if any(len(each) != len(names) for each in (N_groups, group_ids, sigma, given)):
            raise ValueError(
                f"There are {len(names)} levels. Give N_groups, group_ids, and any sigma, L_corr "
                "or corr, as lists with one item for each."
            )
        effects = self._means(size - 1) if mu is None else _vector(mu, size)
        by_row, ids = effects, [_groups(each) for each in group_ids]
        for level, (g, count, sds) in enumerate(zip(names, N_groups, sigma, strict=True)):
            if sds is None:
                sds = self._dist.exponential(1, shape=size, name=f"sigma_{g}")
            parents = _parents(ids[level], ids[level - 1], count, g) if level else None
            sites = (f"corr_{g}", f"{g}_effects") if centered else (f"L_corr_{g}", f"z_{g}")
            if centered:
                means = effects if parents is None else effects[parents]
                effects = self._level(means, _vector(sds, size), given[level], count, sites, True)
                by_row = effects[ids[level]]
            else:  # by row, so that new rows need not show every unit's parent
                own = self._level(0, _vector(sds, size), given[level], count, sites, False)
                by_row = by_row + own[ids[level]]
        return _intercepts_and_slopes(by_row)

    def _means(self, slopes: int, alpha_bar: Any = None, beta_bar: Any = None) -> Array:
        if alpha_bar is None:
            alpha_bar = self._dist.normal(0, 2, shape=1, name="global_intercept")
        if beta_bar is None:
            beta_bar = self._dist.normal(0, 1, shape=slopes, name="global_beta") if slopes else 0
        return jnp.append(_vector(alpha_bar, 1), _vector(beta_bar, slopes))

    def _level(
        self, means: Any, sds: Array, corr: Any, count: int, names: tuple[str, str], centered: bool
    ) -> Array:
        """`(count, effects)`. `names` are those of the correlations' site and of the effects'."""
        dist, size = self._dist, len(sds)
        if corr is not None:
            root = _cholesky_factor(jnp.asarray(as_model_value(corr), float))
        elif size == 1:
            root = jnp.ones((1, 1))
        elif centered:
            root = jnp.linalg.cholesky(dist.lkj(size, 2, name=names[0]))
        else:
            root = dist.lkj_cholesky(size, 2, name=names[0])
        root = sds[:, None] * root
        if centered:
            return dist.multivariate_normal(means, scale_tril=root, shape=count, name=names[1])
        return means + (root @ dist.normal(0, 1, shape=(size, count), name=names[1])).T


def _intercepts_and_slopes(effects: Array) -> tuple[Array, Array]:
    return effects[:, 0], effects[:, 1] if effects.shape[1] == 2 else effects[:, 1:]


def _vector(values: Any, size: int) -> Array:
    return jnp.broadcast_to(jnp.asarray(as_model_value(values), float), (size,))


def _cholesky_factor(matrix: Array) -> Array:
    """Of a correlation matrix; a factor, which has zeros above its diagonal, is its own."""
    is_factor = jnp.all(jnp.triu(matrix, 1) == 0)
    return jnp.linalg.cholesky(jnp.where(is_factor, matrix @ matrix.T, matrix))


def _groups(group_id: Any) -> Any:
    groups = as_model_value(group_id)
    if jnp.result_type(groups).kind not in "iu":
        raise TypeError(
            "Groups must be whole numbers from 0, with none missing. m.index(column) makes them, "
            "as index_<column>."
        )
    return groups


def _parents(units: Any, above: Any, count: int, name: str) -> Array:
    """Each unit's parent. One that no row shows takes the first."""
    if not any(isinstance(each, jax.core.Tracer) for each in (units, above)):
        pairs = np.unique(np.c_[np.asarray(units), np.asarray(above)], axis=0)
        if len(shared := pairs[1:, 0][np.diff(pairs[:, 0]) == 0]):
            raise ValueError(
                f"The {name} numbered {shared[0]} lies in more than one unit of the level above. "
                "List the levels from the top, and number each level's units across all their "
                "parents. Groups that cross need a varying_effects each."
            )
    return jnp.zeros(count, int).at[units].set(jnp.asarray(above, int))
