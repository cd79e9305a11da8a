"""Contents to the bytes of a netCDF-4 file that ArviZ can open too, and back."""

import io
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import h5netcdf
import h5py
import numpy as np

from bayesforge_lite.storage import values
from bayesforge_lite.storage.contents import Contents, Variable

MAIN = "bayesforge_lite"
ARVIZ_GROUPS = ("posterior", "sample_stats", "observed_data")
# These stand as they are, for people to read; every other attribute is JSON.
PLAIN_ATTRIBUTES = ("format_version", "checksum", "result", "model", "seed", "priors", "versions")
_MOST_COMPRESSION = 1100  # zlib cannot reach this


class DamagedFileError(Exception):
    pass


class ForeignFileError(Exception):
    pass


def to_bytes(contents: Contents) -> io.BytesIO:
    """Built in memory, because HDF5 crashes the process after a write that fails."""
    places = {
        id(variable.values): f"{group}/{name}"
        for group in reversed(contents)  # an array that ArviZ sees is referred to there
        for name, variable in contents[group].variables.items()
    }

    def keep(attribute: str, array: np.ndarray) -> str:
        if id(array) not in places:
            places[id(array)] = f"values/{contents['values'].add(attribute, array)}"
        return places[id(array)]

    texts = {
        (group, name): value
        if group == MAIN and name in PLAIN_ATTRIBUTES
        else json.dumps(values.encode(value, partial(keep, name)))
        for group in list(contents)
        for name, value in contents[group].attributes.items()
    }
    arrays = {
        f"{group}/{name}": np.asarray(array, array.dtype.newbyteorder("<"))
        for group in contents
        for name, (_, array) in contents[group].variables.items()
    }
    texts[MAIN, "checksum"] = _checksum(texts, arrays)

    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        for group, held in contents.items():
            written = file.create_group(group)
            for name, (axes, _) in held.variables.items():
                _write(written, name, axes, arrays[f"{group}/{name}"], group in ARVIZ_GROUPS)
        for (group, name), text in texts.items():
            file[group].attrs[name] = text
    return buffer


def _write(group: Any, name: str, axes: tuple, array: np.ndarray, is_numbered: bool) -> None:
    for axis, size in zip(axes, array.shape, strict=True):
        if axis not in group.dimensions:
            group.dimensions[axis] = size
            if is_numbered:
                group.create_variable(axis, (axis,), data=np.arange(size))
    is_flags, shrinks = array.dtype == bool, array.dtype.kind in "biu" and array.size > 1000
    options = {"compression": "gzip", "compression_opts": 1} if shrinks else {}
    variable = group.create_variable(name, axes, np.int8 if is_flags else array.dtype, **options)
    if array.size:
        variable[...] = array
    if is_flags:
        variable.attrs["dtype"] = "bool"  # as xarray marks them


class Reader:
    """An open file of ours. It reads no array before it is asked to."""

    def __init__(self, file: h5py.File, n_bytes: int) -> None:
        if MAIN not in file or "format_version" not in file[MAIN].attrs:
            raise ForeignFileError
        self._file, self._room = file, _MOST_COMPRESSION * n_bytes
        self.about = _attributes(file[MAIN])

    def array(self, place: str) -> np.ndarray:
        stored = self._file[place]
        self._room -= stored.nbytes
        if self._room < 0 or stored.nbytes > _MOST_COMPRESSION * stored.id.get_storage_size():
            raise DamagedFileError  # it declares more numbers than it holds
        array = np.asarray(stored[...])
        return array.astype(bool) if _attributes(stored).get("dtype") == "bool" else array

    def contents(self) -> Contents:
        """Everything, checked against the checksum."""
        texts: dict[tuple[str, str], Any] = {}
        arrays, contents = {}, Contents()
        for group, held in self._file.items():
            texts |= {(group, name): text for name, text in _attributes(held).items()}
            for name, stored in held.items():
                # The type of complex numbers is listed beside the arrays.
                if not isinstance(stored, h5py.Datatype) and not stored.is_scale:
                    arrays[f"{group}/{name}"] = self.array(f"{group}/{name}")
        if texts.pop((MAIN, "checksum"), None) != _checksum(texts, arrays):
            raise DamagedFileError
        for place, array in arrays.items():
            group, name = place.split("/")
            contents[group].variables[name] = Variable((), array)
        for (group, name), text in texts.items():
            is_plain = group == MAIN and name in PLAIN_ATTRIBUTES
            value = text if is_plain else values.decode(json.loads(text), arrays.__getitem__)
            contents[group].attributes[name] = value
        return contents


@contextmanager
def reading(stream: IO[bytes]) -> Iterator[Reader]:
    """From a stream and not a path, which HDF5 might still hold open on an older file."""
    n_bytes = stream.seek(0, io.SEEK_END)
    try:
        with h5py.File(stream, "r") as file:
            yield Reader(file, n_bytes)
    except (OSError, LookupError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise DamagedFileError from error  # HDF5 fails in many ways


def _attributes(node: Any) -> dict[str, Any]:
    ours = [name for name in node.attrs if name[0].islower()]
    plain = {name: np.asarray(node.attrs[name], object).item() for name in ours}
    return {
        name: each.decode() if isinstance(each, bytes) else each for name, each in plain.items()
    }


def _checksum(texts: Mapping[tuple[str, str], Any], arrays: Mapping[str, np.ndarray]) -> int:
    total = zlib.crc32(json.dumps(sorted(texts.items())).encode())
    for place in sorted(arrays):
        total = zlib.crc32(f"{place}{arrays[place].shape}".encode(), total)
        total = zlib.crc32(np.ascontiguousarray(arrays[place]).data, total)
    return total
