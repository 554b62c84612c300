"""A progress bar that appears only once a fit has been slow, and only where someone is watching."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

DELAY_SECONDS = 2.0


@dataclass
class _Progress:
    title: str
    started: float
    passes: int = 0
    stage: str = ""
    bar: "tqdm | None" = None


_current: ContextVar[_Progress | None] = ContextVar("progress", default=None)


@contextmanager
def progress(title: str) -> Iterator[None]:
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    state = _Progress(title, time.monotonic())
    token = _current.set(state if watched else None)
    try:
        yield
    finally:
        _current.reset(token)
        if state.bar is not None:
            state.bar.close()


def set_stage(stage: str) -> None:
    if (state := _current.get()) is not None:
        state.stage = stage


def count_pass() -> None:
    """Note one pass over the data. How many a fit needs is not known in advance."""
    if (state := _current.get()) is None:
        return
    state.passes += 1
    if state.bar is None and time.monotonic() - state.started >= DELAY_SECONDS:
        from tqdm import tqdm

        state.bar = tqdm(desc=state.title, unit=" passes", leave=False)
    if state.bar is not None:
        state.bar.set_postfix_str(state.stage, refresh=False)
        state.bar.update(state.passes - state.bar.n)
