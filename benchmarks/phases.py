"""Where the quickest fits spend their time, beside what this machine's memory and arithmetic would allow.

    CHOICEKIT_THREADS=1 python benchmarks/phases.py [WORKLOAD ...]

The floor is the sum of bare NumPy calls on arrays of the same size: one copy of the variables into fresh memory;
for each pass over all the cases, one read of them and one exponential for each alternative; and for the Hessian,
one matrix product of the smallest size that gives it.
"""

import sys
import time
import timeit
from collections import Counter
from collections.abc import Callable
from typing import Any

import contenders
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from workloads import WORKLOADS

from choicekit.estimation.blocks import Blocks
from choicekit.estimation.likelihood import Likelihood

seconds: Counter[str] = Counter()
calls: Counter[str] = Counter()


def timed(function: Callable[..., Any], phase: Callable[..., str]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        started = time.perf_counter()
        result = function(*args)
        seconds[phase(*args)] += time.perf_counter() - started
        calls[phase(*args)] += 1
        return result

    return call


def watch(cases: int) -> Callable[[], None]:
    """It gives what undoes the watching."""

    def of_pass(likelihood: Likelihood, theta: np.ndarray, order: int = 2) -> str:
        is_whole = sum(likelihood.blocks.collect(lambda block: len(block.cases))) == cases
        return "sample" if not is_whole else "Hessians" if order == 2 else "gradients"

    evaluate, build = Likelihood.__call__, Blocks.build
    Likelihood.__call__, Blocks.build = timed(evaluate, of_pass), timed(build, lambda *_: "blocks")

    def undo() -> None:
        Likelihood.__call__, Blocks.build = evaluate, staticmethod(build)

    return undo


def best(job: Callable[[], object]) -> float:
    return min(timeit.repeat(job, number=1, repeat=7))


def floor(frame: pd.DataFrame, cases: int, passes: int, hessians: int) -> float:
    variables = frame.filter(regex="^x").to_numpy().T.copy()  # (variable, row)
    is_long = "alt" in frame
    alternatives = frame["alt" if is_long else "y"].nunique()
    utilities, powers = np.ones((2, cases * alternatives))
    one_pass = best(lambda: np.ones(len(variables)) @ variables) + best(lambda: np.exp(utilities, out=powers))
    weights = len(variables) + alternatives - 1 if is_long else (len(variables) + 1) * (alternatives - 1)
    means = np.ones((weights, cases))
    one_hessian = best(lambda: means @ means.T) + is_long * best(lambda: variables @ variables.T)
    return best(variables.copy) + passes * one_pass + hessians * one_hessian


def profile(name: str) -> dict[str, float]:
    frame, fit = WORKLOADS[name].make(), getattr(contenders, WORKLOADS[name].contenders[0])
    cases = frame["case"].nunique() if "case" in frame else len(frame)
    undo, runs = watch(cases), []
    for _ in range(9):
        seconds.clear(), calls.clear()
        whole = timeit.timeit(lambda: fit(frame), number=1)
        runs.append({"whole": whole, "checks and the rest": whole - seconds.total(), **seconds})
    undo()
    passes = calls["gradients"] + calls["Hessians"]
    with threadpool_limits(1):
        least = floor(frame, cases, passes, calls["Hessians"])
    fastest = min(runs, key=lambda run: run["whole"]) | {"floor": least}
    return {phase: round(1000 * value, 1) for phase, value in fastest.items()} | {"passes": passes}


if __name__ == "__main__":
    names = sys.argv[1:] or ["cracker", "logit", "brands", "binary", "softmax", "nested"]
    print("Milliseconds, of the fastest of nine fits")
    print(pd.DataFrame({name: profile(name) for name in names}).T.fillna(0).to_string())
