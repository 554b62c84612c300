"""Running blocks on several threads, with results that do not depend on how many."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
U = TypeVar("U")

_limit_lock = threading.Lock()
_limit_users = 0
_limit: Any = None


def thread_count() -> int:
    """CHOICEKIT_THREADS, else the usable cores up to 8; more only wait for the interpreter."""
    wanted = os.environ.get("CHOICEKIT_THREADS", "")
    if wanted.isdecimal():
        return max(int(wanted), 1)
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 8)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    # Freeing one large array makes glibc keep block-sized ones in its heap. Otherwise each temporary array is
    # mapped afresh, and page faults take longer than the arithmetic.
    np.empty(30 * 2**20, np.uint8)
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS threads would fight ours. The limit is process-wide, so the last user out restores it."""
    global _limit, _limit_users
    with _limit_lock:
        if not _limit_users:
            _limit = _blas().limit(limits=1)
        _limit_users += 1
    try:
        yield
    finally:
        with _limit_lock:
            _limit_users -= 1
            if not _limit_users:
                _limit.restore_original_limits()


def parallel(function: Callable[[T], U], items: Sequence[T]) -> Iterator[U]:
    """Results in order. Work that is already on a worker thread, ours or Dask's, stays on it."""
    threads = min(thread_count(), len(items))
    with single_threaded_blas():
        if threads < 2 or threading.current_thread().name.startswith(("choicekit", "Dask-")):
            yield from map(function, items)
            return
        futures = [_pool(thread_count(), os.getpid()).submit(function, item) for item in items][::-1]
        try:
            while futures:
                yield futures.pop().result()
        finally:
            # After an error or Ctrl-C, nothing more starts, and what has started is waited for.
            wait([future for future in futures if not future.cancel()])


@lru_cache(maxsize=1)
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Kept between calls, since starting threads costs as much as a small pass. A forked process gets its own."""
    return ThreadPoolExecutor(threads, "choicekit")


def stripes(items: Sequence[T]) -> list[Sequence[T]]:
    """Runs of neighbours, cut without regard to the number of threads, so that sums repeat exactly."""
    size = -(-len(items) // 48)
    return [items[start : start + size] for start in range(0, len(items), size)]
