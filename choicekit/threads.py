"""Running blocks on several threads, with results that do not depend on how many."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
U = TypeVar("U")

_limit_lock = threading.Lock()
_is_worker = ContextVar("is_worker", default=False)


def thread_count() -> int:
    """CHOICEKIT_THREADS, else the usable cores up to 8; more only wait for the interpreter."""
    wanted = os.environ.get("CHOICEKIT_THREADS", "")
    if wanted.isdecimal():
        return max(int(wanted), 1)
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 8)


@cache
def _blas() -> ThreadpoolController:
    # Freeing one large array makes glibc keep block-sized ones in its heap. Otherwise each temporary array is mapped
    # afresh. No library offers this, and docs/performance.md has what it is worth.
    np.empty(30 * 2**20, np.uint8)
    return ThreadpoolController().select(user_api="blas")


def _threaded_libraries() -> list[str]:
    """The BLAS libraries that would use several threads if this thread called them."""
    return [library.filepath for library in _blas().lib_controllers if (library.num_threads or 1) > 1]


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS threads would fight ours.

    The limit is per process in OpenBLAS and per thread in MKL. Both are served if each thread limits only what it
    finds unlimited, and undoes that itself.
    """
    with ExitStack() as limit:
        with _limit_lock:
            if libraries := _threaded_libraries():
                limit.enter_context(_blas().select(filepath=libraries).limit(limits=1))
                if _threaded_libraries() == libraries:
                    limit.close()  # Another thread controls the limit, and a later restore would overwrite its own.
        yield


@contextmanager
def as_worker() -> Iterator[None]:
    """For work that a pool has been given, ours or Dask's: it starts no threads of its own."""
    token = _is_worker.set(True)
    try:
        with single_threaded_blas():
            yield
    finally:
        _is_worker.reset(token)


def parallel(function: Callable[[T], U], items: Sequence[T]) -> Iterator[U]:
    """Results in order."""
    threads = min(thread_count(), len(items))
    with single_threaded_blas():
        if threads < 2 or _is_worker.get():
            yield from map(function, items)
            return
        pool = _pool(thread_count(), os.getpid())
        futures = [pool.submit(as_worker()(function), item) for item in items][::-1]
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
