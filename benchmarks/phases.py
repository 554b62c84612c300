"""Where a fit spends its time, beside what this machine's memory and arithmetic would allow.

    CHOICEKIT_THREADS=1 python benchmarks/phases.py [WORKLOAD ...]

The floor counts only the bulk work of the passes that the fit made, at the rates of bare NumPy calls: one copy of the
variables; in each pass, one read of them, the exponentials, the logarithms and the products that give utilities and
scores; and for a Hessian, the smallest matrix product that gives it.
"""

import sys
import time
import timeit
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from unittest.mock import patch

import contenders
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from workloads import WORKLOADS

from choicekit.estimation.blocks import Blocks
from choicekit.estimation.likelihood import Likelihood

NAMES = ["cracker", "logit", "brands", "binary", "softmax", "nested", "mixed", "correlated", "latent"]


class Pass(NamedTuple):
    kernel: Any
    order: int
    cases: int


def best(job: Callable[[], object]) -> float:
    return min(timeit.repeat(job, number=1, repeat=9))


def rates() -> dict[str, float]:
    """Seconds for one number, or for one floating-point operation."""
    large, (small, out), square = np.ones(20_000_000), np.full((2, 30_000), 1.5), np.ones((1000, 1000))
    with threadpool_limits(1):
        return {
            "copy": best(large.copy) / large.size,
            "read": best(lambda: large @ large) / large.size,
            "exp": best(lambda: np.exp(small, out=out)) / small.size,
            "log": best(lambda: np.log(small, out=out)) / small.size,
            "flop": best(partial(np.matmul, square, square.copy())) / 2e9,
        }


def work(frame: pd.DataFrame, passes: list[Pass]) -> Counter[str]:
    variables, is_long = frame.filter(regex="^x").shape[1], "alt" in frame
    size = frame["alt" if is_long else "y"].nunique()
    rows_each = size if is_long else 1
    tasks = frame["case"].nunique() / frame["person"].nunique() if "person" in frame else 1
    counts = Counter({"copy": len(frame) * variables})
    for kernel, order, cases in passes:
        paths = cases * getattr(kernel, "draws", getattr(kernel, "classes", 1))
        counts["read"] += cases * rows_each * variables
        counts["exp"] += paths * (size - 1)
        counts["log"] += paths
        counts["flop"] += 2 * paths * (size - 1) * variables * (1 + (order > 0))
        if order == 2 and hasattr(kernel, "tastes"):
            pieces, pairs = len(kernel.tastes.pieces.columns), variables * (variables + 1) / 2
            counts["flop"] += paths * min(pieces**2, 2 * pairs + 2 * pairs**2 / tasks)
        elif order == 2 and is_long:
            counts["flop"] += paths * (kernel.utility.size**2 + size * variables**2)
        elif order == 2:
            counts["flop"] += paths * size * (size - 1) / 2 * (variables + 1) ** 2
    return counts


def one_fit(fit: Callable[[], object], cases: int) -> tuple[Counter[str], list[Pass]]:
    seconds: Counter[str] = Counter()
    passes: list[Pass] = []

    def timed(function: Callable[..., Any], phase_of: Callable[..., str]) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            phase, started = phase_of(*args), time.perf_counter()
            result = function(*args)
            seconds[phase] += time.perf_counter() - started
            return result

        return call

    def phase_of_pass(likelihood: Likelihood, function: Any) -> str:
        order = function.args[2] if isinstance(function, partial) and function.func.__name__ == "_evaluate" else 1
        count = sum(likelihood.blocks.collect(lambda block: np.count_nonzero(block.mass)))
        passes.append(Pass(likelihood.kernel, order, count))
        return "sample" if count < cases else "Hessians" if order == 2 else "other passes"

    with (
        patch.object(Blocks, "build", timed(Blocks.build, lambda *_: "blocks")),
        patch.object(Likelihood, "__init__", timed(Likelihood.__init__, lambda *_: "blocks")),
        patch.object(Likelihood, "sum", timed(Likelihood.sum, phase_of_pass)),
    ):
        whole = timeit.timeit(fit, number=1)
    seconds.update({"checks and the rest": whole - seconds.total(), "whole": whole})
    return seconds, passes


def profile(name: str, rate: dict[str, float]) -> dict[str, float]:
    frame, fit = WORKLOADS[name].make(), getattr(contenders, WORKLOADS[name].contenders[0])
    cases = frame["case"].nunique() if "case" in frame else len(frame)
    runs = [one_fit(partial(fit, frame), cases) for _ in range(2 if name == "correlated" else 9)]
    seconds, passes = min(runs, key=lambda run: run[0]["whole"])
    return {**seconds, "floor": sum(rate[kind] * count for kind, count in work(frame, passes).items())}


if __name__ == "__main__":
    names = sys.argv[1:] or NAMES
    rate = rates()
    print("Nanoseconds:", {kind: round(1e9 * each, 3) for kind, each in rate.items()})
    table = 1000 * pd.DataFrame({name: profile(name, rate) for name in names}).T.fillna(0)
    print("Milliseconds, of the fastest fit:", table.round(1).to_string(), sep="\n")
