"""The one migration: a file of format 1, whose records were classes' fields, to format 2."""

import json
import zlib
from typing import Any

import numpy as np

from bayesforge_lite.storage import values
from bayesforge_lite.storage.contents import Contents, FileGroup, Variable
from bayesforge_lite.storage.netcdf import MAIN, DamagedFileError, Reader
from bayesforge_lite.storage.values import NewerFormatError
from bayesforge_lite.storage.variables import put

_RESULTS = {
    "fit": "fit",
    "mixture_fit": "mixture",
    "factor_fit": "factors",
    "factor_mixture_fit": "factor_mixture",
}
# The fields of components whose variables have another name in format 2.
_RENAMED = {
    "means": "mean",
    "scale_trils": "scale_tril",
    "sds": "sd",
    "levels": "level",
    "predictor_means": "predictor_mean",
    "predictor_sds": "predictor_sd",
    "log_probabilities": "log_probability",
    "bounds": "first_level",
    "log_rates": "log_rate",
    "noises": "noise",
    "ranks": "rank",
    "dofs": "dof",
}
_CHECKED_DRAWS = 8


def migrate(reader: Reader) -> Contents:
    fit, contents = _tree(reader), Contents()
    if fit["record"] not in _RESULTS:
        raise NewerFormatError(f"a result of the type {fit['record']!r}")
    contents[MAIN].attributes = {name: fit[name] for name in ("draws", "stats", "judged", "notes")}
    contents[MAIN].attributes |= {"result": _RESULTS[fit["record"]], "model": fit["model"]}
    contents[MAIN].attributes |= {"seed": fit["run"]["seed"], "priors": json.dumps(fit["priors"])}
    unknown = {"is_short": False, "unmoved": (), "acceptance": {}, "set_aside": ()}
    contents["run"].attributes = fit["run"] | unknown
    if source := fit["source"]:
        contents["source"].attributes = source | {"unknowns": ()}
        put(
            contents,
            "source",
            log_joint=fit["stats"]["log_density"][0, :_CHECKED_DRAWS],
            format_1_positions=source["positions"][0, :_CHECKED_DRAWS],
        )
    if "mixture" in fit:
        _data(fit["data"], fit["selection"], contents)
        _mixture(fit, contents)
    if "factors" in fit:
        _data(fit["data"], fit["units"]["selection"], contents)
        _factors(fit, contents)
    return contents


def _tree(reader: Reader) -> dict[str, Any]:
    """The attribute `fit`, with each record as a dict, checked against its checksum."""
    checksum = 0

    def fetch(place: str) -> np.ndarray:
        nonlocal checksum
        array = reader.array(place)
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    text = reader.about["fit"]
    fit = values.decode(json.loads(text, object_pairs_hook=_as_format_2), fetch)
    if zlib.crc32(text.encode(), checksum) != reader.about["checksum"]:
        raise DamagedFileError
    return fit


def _as_format_2(pairs: list[tuple[str, Any]]) -> Any:
    match pairs:
        case [("record", [name, fields])]:
            return {"dict": [["record", name], *map(list, fields.items())]}
        case [("jax", place)]:
            return {"jax": {"array": place}}
        case [("items", [items, dtype, shape])] if dtype.startswith(("|V", "|T", "StringDType")):
            return {"items": [items, "O", shape]}  # format 1 lost what these types need
    return dict(pairs)


def _data(table: dict, selection: dict | None, contents: Contents) -> None:
    contents["data"].attributes = table
    if selection:
        kept, left_out = selection["kept"], selection["left_out"]
        put(contents, "data", modelled=kept, left_out=left_out, intercepts=selection["intercepts"])
        put(contents, "data", slopes=selection["slopes"].reshape(len(kept), len(left_out)))


def _mixture(fit: dict, contents: Contents) -> None:
    draws, family = fit["mixture"], fit["mixture"]["components"]
    names = ("site", "cap", "has_response", "fixed_clusters", "fixed_factors", "most_factors")
    contents["mixture"].attributes = {name: fit[name] for name in names if name in fit}
    contents["mixture"].attributes["site_values"] = draws["site_values"]
    put(
        contents,
        "mixture",
        partitions=draws["partitions"],
        n_components=draws["lengths"].reshape(draws["partitions"].shape[:2]),
        log_weights=draws["log_weights"],
    )
    parts = [(family, None)] if family else []
    if family and family["record"] == "product":
        parts = list(zip(family["parts"], family["columns"], strict=True))
    for number, (part, columns) in enumerate(parts):
        about = {"family": part.pop("record"), "columns": columns}
        variables = {_RENAMED.get(name, name): Variable((), each) for name, each in part.items()}
        contents[f"components_{number}"] = FileGroup(variables, about)


def _factors(fit: dict, contents: Contents) -> None:
    draws, units, shape = fit["factors"], fit["units"], (*fit["factors"]["lengths"].shape, -1)
    put(contents, "data", centre=units["centre"], spread=units["spread"])
    # Gross cells were listed, and are now missing, as the fit always took them to be.
    rows, columns = fit["ignored"].T
    fit["data"]["values"][rows, units["selection"]["kept"][columns]] = np.nan
    options = {"sparsity": draws["sparsity"], "rotation": fit["rotation"], "cap": fit["cap"]}
    contents["factors"].attributes = options
    put(
        contents,
        "factors",
        n_columns=draws["lengths"],
        mean=draws["mean"].reshape(shape),
        noise=draws["noise"].reshape(shape),
        **{name: draws[name] for name in ("loadings", "shares", "matters", "redundant")},
    )
