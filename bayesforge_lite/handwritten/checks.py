"""Mistakes in a model or its data that would otherwise fit silently, or fail obscurely."""

import math
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayesforge_lite.handwritten.validity import Argument

_MASK_REMEDY = (
    "Drop those rows, or leave them out of the likelihood with mask=, which is True for the rows "
    "that count: for example mask=~np.isnan({name})."
)
_ARGUMENT_REMEDIES = {
    ("probs", "UnitInterval"): "If these are log odds, write logits=.",
    ("probs", "Simplex"): "Divide by the sum; or if these are log odds, write logits=.",
    ("scale_tril", "LowerCholesky"): "Give a Cholesky factor, or write covariance_matrix=.",
}


def check_latent(site: dict[str, Any]) -> None:
    """A discrete unknown has to be summed out."""
    if site["fn"].support.is_discrete and not site["fn"].has_enumerate_support:
        raise ValueError(
            f"The site {site['name']!r} is a discrete unknown with too many values to sum over, "
            "and NUTS moves only continuous ones. If it is data, give it obs=."
        )


def cannot_sum(names: Iterable[str], reason: str) -> ValueError:
    return ValueError(
        f"The discrete unknowns {list(names)} cannot be summed out: {reason}. Each entry of a site "
        "may depend on single discrete values, and on the matching entry of an array of them. "
        "Where two axes are equally long, name them with m.dist.plate. For a matrix of binary "
        "features, as in the Indian buffet, use m.models.ibp."
    )


def entangled(site: str, parents: Iterable[str]) -> ValueError:
    return cannot_sum(parents, f"the entries of {site!r} do not each depend on one of theirs alone")


def needs_plate(site: str, length: int) -> ValueError:
    return ValueError(
        f"The site {site!r} has an axis of length {length} outside any plate, so the discrete "
        "unknowns of the model's scan cannot be summed out. Put the site inside `with "
        f"m.dist.plate('rows', {length}):`, or make that axis part of it with event=1."
    )


def check_counts_from_zero(site: dict[str, Any]) -> None:
    """NumPyro's own enumeration runs over 0, 1, ... whatever the support."""
    if np.any(getattr(site["fn"].support, "lower_bound", 0)):
        raise ValueError(
            f"In a model with discrete unknowns in a scan, {site['name']!r} must count from 0. "
            "Draw it from 0, and add the lowest value to it afterwards."
        )


def moving_range(site: str, parents: Iterable[str]) -> ValueError:
    return ValueError(
        f"The range of {site!r} depends on the discrete unknowns {list(parents)}, so they cannot "
        "be summed out. Draw it on a fixed range, and then shift and stretch it."
    )


def check_site(site: dict[str, Any], is_observation: bool) -> None:
    """What can be seen from shapes and from constants."""
    if site["type"] == "plate" and site["args"][1] not in (None, site["args"][0]):
        raise ValueError(f"NUTS needs all the rows. Remove subsample_size from {site['name']!r}.")
    if is_observation:
        check_observed_shape(site)


def lacks_plate(site: dict[str, Any]) -> bool:
    """Whether a site has batch axes and no plate. Enumeration needs to know what each axis is."""
    value_shape = jnp.shape(site["value"])
    shape = value_shape[: len(value_shape) - site["fn"].event_dim]
    shape = np.broadcast_shapes(shape, site["fn"].batch_shape)
    plated = {frame.dim for frame in site["cond_indep_stack"]}
    bare = [axis for axis in range(-len(shape), 0) if shape[axis] > 1 and axis not in plated]
    if bare and (plated or site["is_observed"] or site["fn"].support.is_discrete):
        raise needs_plate(site["name"], shape[bare[0]])
    return bool(bare)


def invalid_argument(argument: Argument) -> str:
    remedy = _ARGUMENT_REMEDIES.get(
        (argument.name, argument.constraint), "Give it a prior or a link that keeps it so."
    )
    return (
        f"The site {argument.site!r} has an invalid {argument.name}: {argument.family} needs it to "
        f"meet the constraint {argument.constraint}. {remedy}"
    )


def check_observed_shape(site: dict[str, Any]) -> None:
    observed, expected = jnp.shape(site["value"]), site["fn"].shape()
    try:
        joint = math.prod(np.broadcast_shapes(observed, expected))
    except ValueError:
        joint = -1
    # A plate may repeat the observations on purpose; so may a single number.
    is_deliberate = len(site["cond_indep_stack"]) > 1 or math.prod(observed) == 1
    if joint != math.prod(observed) and not (is_deliberate and joint == math.prod(expected)):
        raise ValueError(
            f"The site {site['name']!r} observes data of shape {observed}, but its distribution "
            f"has shape {expected}, so they would not pair up one to one. Make the shapes equal; "
            "a column of shape (N, 1) becomes (N,) with .ravel()."
        )


def check_fitted_shape(site: dict[str, Any], fitted: tuple[int, ...]) -> None:
    """New data must leave each unknown the shape that it was fitted with."""
    wanted = site["fn"].shape(site["kwargs"].get("sample_shape", ()))
    if wanted != fitted:
        raise ValueError(
            f"With these data {site['name']!r} has shape {wanted}, but was fitted with {fitted}. "
            "Pass its size to the model as an argument of its own, not from the data's values; or "
            f"for groups that the fit has not seen, draw it afresh with new=[{site['name']!r}]."
        )


@contextmanager
def explaining() -> Iterator[None]:
    """Put JAX's and NumPyro's errors from running a model in the user's terms."""
    try:
        yield
    except AssertionError as error:
        first_line = str(error).partition("\n")[0]
        first_line = first_line or f"`{traceback.extract_tb(error.__traceback__)[-1].line}`"
        remedy = " Give each site its own name=." if "unique names" in first_line else ""
        raise ValueError(f"The model failed a check: {first_line}.{remedy}") from error
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise TypeError(
            "The model uses an unknown where Python or NumPy needs a plain value. Use jax.numpy "
            "for anything computed from a parameter: jnp.exp for np.exp, jnp.where for `if`, and "
            f"jnp.asarray(data)[index]. JAX says: {str(error).splitlines()[0]}"
        ) from error


def check_observations(
    key: str, name: str, values: np.ndarray, refused: np.ndarray, distribution: Any
) -> None:
    """`refused` marks the unmasked observations that the distribution cannot give."""
    if not refused.any():
        return
    rows = values.reshape(refused.size, -1)
    is_missing = refused & np.isnan(rows).any(axis=1).reshape(refused.shape)
    if is_missing.any():
        raise _missing_values(key, is_missing)
    example = rows[refused.ravel()][0].squeeze()
    raise ValueError(
        f"The site {name!r} observes {example} in {_rows(refused)}, which lies outside the support "
        f"of {type(distribution).__name__}. Correct the data, or choose another distribution."
    )


def out_of_range(index: int, length: int, arguments: Mapping[str, Any]) -> IndexError:
    return IndexError(
        f"{_the_index(index, arguments)} is out of range for an axis of length {length}. Indexes "
        f"count from 0, so they must lie between 0 and {length - 1}: subtract 1 from group numbers "
        "that start at 1, or give the effects a larger shape=."
    )


def wrapped(indexes: np.ndarray, arguments: Mapping[str, Any]) -> IndexError:
    return IndexError(
        f"{_the_index(indexes.min(), arguments)} in {_rows(indexes < 0)} is out of range: groups "
        "count from 0, and it would take one from the end. pandas gives -1 to a missing group. "
        "Drop those rows, or leave them out with mask=. To count from the end, use index % n."
    )


def _the_index(index: int, arguments: Mapping[str, Any]) -> str:
    holders = [
        repr(name)
        for name, value in arguments.items()
        if is_array_of(jnp.integer, value) and index in np.asarray(value).ravel()
    ]
    return f"The index {index}" + (f" (from {' or '.join(holders)})" if holders else "")


def no_finite_start(
    sites: list[str], invalid: list[Argument], arguments: Mapping[str, Any]
) -> ValueError:
    """Why the density is nowhere finite, given the sites at which it was not."""
    for name, value in arguments.items():
        if is_array_of(jnp.floating, value) and np.isnan(np.asarray(value)).any():
            return _missing_values(name, np.isnan(np.asarray(value)))
    if not sites:
        return ValueError(
            "The model's gradient is not finite at any starting point. Look for a square root, a "
            "logarithm or a division of something that can be zero, also inside jnp.where."
        )
    return ValueError(
        f"The density of {', '.join(map(repr, sites))} is not finite at any starting point. Check "
        "that its data are finite and inside its support, and that its parameters are valid (a "
        "scale must be positive); or choose the start with init_strategy=."
        + "".join(f" {invalid_argument(each)}" for each in invalid[:1])
    )


def is_array_of(kind: type, value: Any) -> bool:
    return isinstance(value, np.ndarray | jax.Array) and jnp.issubdtype(value.dtype, kind)


def _missing_values(name: str, is_missing: np.ndarray) -> ValueError:
    remedy = _MASK_REMEDY.format(name=name)
    return ValueError(f"{name!r} is missing (NaN) in {_rows(is_missing)}. {remedy}")


def _rows(flags: np.ndarray) -> str:
    rows = np.unique(np.nonzero(np.atleast_1d(flags))[0])
    more = f" and {len(rows) - 8} more" if len(rows) > 8 else ""
    return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:8]))}{more}"
