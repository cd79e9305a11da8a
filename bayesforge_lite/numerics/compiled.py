"""The numba decorator of every kernel, and its disk cache."""

import hashlib
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, overload

import numba
from numba.core import event
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_config: Any = numba.config
_CHOSEN_ROOT, _CONFIGURING = _config.CACHE_DIR, threading.Lock()
_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from bayesforge_lite([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile a function on first use, free of the GIL. `options` go to `numba.njit`."""
    if function is None:
        return partial(kernel, **options)
    defaults: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(function, **(defaults | options))
    if not _config.DISABLE_JIT:
        _cache_on_disk(compiled, Path(function.__code__.co_filename))
    return compiled


def _cache_on_disk(compiled: Any, source: Path) -> None:
    # numba watches only the kernel's own file, so an edited callee would leave it stale.
    if (folder := _cache_folder(_fingerprint(source))) is not None:
        with _CONFIGURING:
            chosen, _config.CACHE_DIR = _config.CACHE_DIR, str(folder)
            try:
                compiled.enable_caching()
            finally:
                _config.CACHE_DIR = chosen


@cache
def _cache_folder(fingerprint: str) -> Path | None:
    """The first that can be written. Left to itself, numba would fall back on an unkeyed one."""
    for root in (_CHOSEN_ROOT, _PACKAGE / "__pycache__", user_cache_path(_PACKAGE.name)):
        with suppress(OSError):
            if root:
                (folder := Path(root, fingerprint)).mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
                return folder
    return None


@cache
def _fingerprint(source: Path) -> str:
    """A digest of a file and of every file of ours that it imports, directly or not."""
    reached, pending = {source}, [source]
    while pending:
        found = _imported_files(pending.pop()) - reached
        reached |= found
        pending += found
    return hashlib.sha256("".join(sorted(map(_text, reached))).encode()).hexdigest()[:16]


@cache
def _imported_files(source: Path) -> set[Path]:
    candidates = set()
    for module, names in _IMPORT.findall(_text(source)):
        place = _PACKAGE.joinpath(*module.split("."))
        candidates |= {place.with_suffix(".py")}
        for name in re.findall(r"\w+", names):
            candidates |= {place / f"{name}.py", *(place / name).rglob("*.py")}
    return {path for path in candidates if path.is_file()}


@cache
def _text(source: Path) -> str:
    return source.read_text(encoding="utf-8") if source.is_file() else ""


class _FirstCompilation(event.Listener):
    announced = False

    def on_start(self, _: event.Event) -> None:
        if not self.announced:
            self.announced = True
            print("Compiling the sampler. This happens once; later fits reuse it.", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say so, once, if anything inside the block has to be compiled."""
    with event.install_listener("numba:compile", _FirstCompilation()):
        yield
