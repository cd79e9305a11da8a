"""Write a fit to one netCDF file that ArviZ can open too, and read it back."""

import json
import os
import tempfile
import zlib
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bayesforge_lite.results.fit import Fit
from bayesforge_lite.results.mixture_fit import MixtureFit
from bayesforge_lite.storage import codec
from bayesforge_lite.version import __version__

FORMAT_VERSION = 1
GROUP = "bayesforge_lite"
_LIBRARIES = ("jax", "numpyro", "numba", "numpy")


def save(fit: Fit, path: str | os.PathLike[str]) -> None:
    """Write the file whole, or leave whatever was there."""
    path = Path(path).expanduser().resolve()
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"Cannot save to {path}. Name a file, in a folder that exists.")
    tree, encoding = _as_tree(_without_code(fit))
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        tree.to_netcdf(draft, engine="h5netcdf", encoding=encoding)
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)


def load(path: str | os.PathLike[str]) -> Fit:
    """The fit in a file, or an error that says what the file is instead."""
    path = Path(path).expanduser()
    path.open("rb").close()  # a missing or unreadable file has its own error
    damaged = f"{path} is damaged, cut short, or not a netCDF file. Copy or save it again."
    try:
        with xr.open_datatree(
            path, engine="h5netcdf", decode_times=False, mask_and_scale=False
        ) as tree:
            tree.load()
    except Exception as error:  # HDF5 fails in many ways
        raise ValueError(damaged) from error
    if GROUP not in tree or "format_version" not in tree[GROUP].attrs:
        raise ValueError(f"{path} was not written by m.save. ArviZ may open it: az.from_netcdf.")
    about = tree[GROUP].attrs
    if about["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {about['format_version']}, and this bayesforge_lite reads "
            f"up to {FORMAT_VERSION}. Upgrade bayesforge_lite to open it."
        )
    checksum = _Checksum()
    try:
        fit = codec.decode(
            json.loads(about["fit"]), lambda place: checksum.add(np.asarray(tree[place]))
        )
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(damaged) from error
    if checksum.finish(about["fit"]) != about.get("checksum"):
        raise ValueError(damaged)
    return fit


class _Checksum:
    """CRC-32 of the arrays in the order that the tree names them, then of the tree's text."""

    value = 0

    def add(self, array: np.ndarray) -> np.ndarray:
        self.value = zlib.crc32(np.ascontiguousarray(array).data, self.value)
        return array

    def finish(self, text: str) -> int:
        return zlib.crc32(text.encode(), self.value)


def _as_tree(fit: Fit) -> tuple[xr.DataTree, dict[str, Any]]:
    groups: dict[str, dict[str, Any]] = {GROUP: {}}
    places: dict[int, str] = {}  # an array that ArviZ sees is stored only there
    for group, arrays in fit.arviz_groups().items():
        for name, array in arrays.items():
            leading = () if group == "observed_data" else ("chain", "draw")
            variables = groups.setdefault(group, {})
            name = name.replace("/", "_") or "_"
            while name in variables or name in ("chain", "draw"):
                name += "_"
            own = (f"{name}_dim_{axis}" for axis in range(array.ndim - len(leading)))
            variables[name] = ((*leading, *own), array)
            places[id(array)] = f"{group}/{name}"
    checksum = _Checksum()

    def keep(array: np.ndarray) -> str:
        if id(checksum.add(array)) not in places:
            name = f"array_{len(groups[GROUP])}"
            groups[GROUP][name] = ([f"{name}_dim_{axis}" for axis in range(array.ndim)], array)
            places[id(array)] = f"{GROUP}/{name}"
        return places[id(array)]

    text = json.dumps(codec.encode(fit, keep))
    datasets = {group: xr.Dataset(variables) for group, variables in groups.items()}
    for group in datasets.keys() - {GROUP}:
        sizes = datasets[group].sizes.items()
        datasets[group] = datasets[group].assign_coords({dim: np.arange(n) for dim, n in sizes})
    datasets[GROUP].attrs = {
        "format_version": FORMAT_VERSION,
        "model": fit.model,
        "seed": str(fit.run.seed),
        "priors": json.dumps(fit.priors),
        "versions": json.dumps({GROUP: __version__} | {name: version(name) for name in _LIBRARIES}),
        "fit": text,
        "checksum": checksum.finish(text),
    }
    labels = {
        name: {"zlib": True, "complevel": 1}
        for name, (_, array) in groups[GROUP].items()
        if array.dtype.kind in "iu" and array.size > 1000
    }
    return xr.DataTree.from_dict(datasets), {f"/{GROUP}": labels}


def _without_code(fit: Fit) -> Fit:
    """The fit less what only the user's program can supply again."""
    if fit.source is None:
        return fit
    arguments = {key: value for key, value in fit.source.arguments.items() if _is_data(value)}
    fit = replace(fit, source=replace(fit.source, arguments=arguments, code=None))
    if not isinstance(fit, MixtureFit) or _is_data(fit.mixture.components):
        return fit
    everything = np.arange(len(fit.mixture.log_weights))
    parameters = fit.mixture.family.parameters(everything, fit.modelled)
    return replace(fit, mixture=replace(fit.mixture, components=None, site_values=parameters))


def _is_data(value: Any) -> bool:
    try:
        codec.encode(value, lambda _: "")
    except TypeError:
        return False
    return True
