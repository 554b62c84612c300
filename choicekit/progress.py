"""A line of progress that appears only once a call has been slow, and only where someone is watching.

A process has one line, which belongs to the outermost call. A thread draws it, so it appears however long a step is.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import ParamSpec, TypeVar

DELAY_SECONDS = 2.0
_REDRAW_SECONDS = 0.25

P = ParamSpec("P")
T = TypeVar("T")


@dataclass
class _Line:
    passes: int = 0
    stage: str = ""


_line = _Line()
_is_taken = threading.Lock()


@contextmanager
def progress(title: str) -> Iterator[None]:
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not is_watched or not _is_taken.acquire(blocking=False):
        yield
        return
    _line.passes, _line.stage, done = 0, "", threading.Event()
    drawer = threading.Thread(target=_draw, args=(title, done), daemon=True)
    try:
        drawer.start()
        yield
    finally:
        done.set()
        _is_taken.release()
        drawer.join()


def with_progress(call: Callable[P, T]) -> Callable[P, T]:
    """The line has the call's name. That of a constructor, or of printing, is its class's."""

    @wraps(call)
    def shown(*args: P.args, **options: P.kwargs) -> T:
        with progress(type(args[0]).__name__ if call.__name__.startswith("__") else call.__name__.strip("_")):
            return call(*args, **options)

    return shown


def set_stage(stage: str) -> None:
    _line.stage = stage


def count_pass() -> None:
    """Note one pass over the data. How many a call needs is not known in advance."""
    _line.passes += 1


def _draw(title: str, done: threading.Event) -> None:
    started = time.monotonic()
    if done.wait(DELAY_SECONDS):
        return
    from tqdm import tqdm

    with tqdm(desc=title, bar_format="{desc}", leave=False) as bar:
        while not done.is_set():
            passes = f"pass {_line.passes:,}" if _line.passes else ""
            parts = [f"{time.monotonic() - started:.0f} s", passes, _line.stage]
            bar.set_description_str(f"{title}: {', '.join(filter(None, parts))}")
            done.wait(_REDRAW_SECONDS)
