"""One BLAS thread a chain: no contention, and the same sums on any number of cores."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

_lock, _limit, _holders = threading.Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit belongs to the process, so the first fit sets it and the last one lifts it."""
    global _holders
    with _lock:
        if not _holders:
            # Only the thread that set a limit can lift it, and the first fit's may be gone by then.
            keeper = _limit.enter_context(ThreadPoolExecutor(1))
            limit = keeper.submit(threadpool_limits, 1, "blas").result()
            _limit.callback(lambda: keeper.submit(limit.restore_original_limits).result())
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
