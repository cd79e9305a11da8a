"""Compiled functions, kept for the next fit of the same program.

A model is traced afresh for each fit, and its data and its priors' numbers are arguments of the
compiled code. So nothing here can go stale, and nothing here keeps a fit's data alive.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import jax

from bayesforge_lite.handwritten.tuning import MOST_CACHED, MOST_EMBEDDED_BYTES

if TYPE_CHECKING:
    from bayesforge_lite.handwritten.program import Program

Built = TypeVar("Built")

_lock = threading.Lock()
_kept: OrderedDict[Hashable, Any] = OrderedDict()


def reused(programs: Sequence["Program"], purpose: Hashable, build: Callable[[], Built]) -> Built:
    """What `build` makes of these programs. `purpose` must name all else that it depends on."""
    if sum(each.embedded_bytes for each in programs) > MOST_EMBEDDED_BYTES:
        return build()
    key = purpose, *(each.key for each in programs), repr(jax.config.values)
    with _lock:
        found = _kept.pop(key, None)
    if found is None:
        found = build()
    with _lock:
        _kept[key] = found
        while len(_kept) > MOST_CACHED:
            _kept.popitem(last=False)
    return found


def clear() -> None:
    """Forget every compiled function."""
    with _lock:
        _kept.clear()
