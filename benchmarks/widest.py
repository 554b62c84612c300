"""Time the simulated models as they near their limits, from a frame to standard errors, on simulated data.

CHOICEKIT_THREADS=1 python benchmarks/widest.py
"""

import time
from typing import Any

import pandas as pd
import workloads
from calls import ROLES, formula

import choicekit as ck


def show(name: str, model: Any, frame: pd.DataFrame, terms: str = "", **options: Any) -> None:
    started = time.perf_counter()
    data = ck.ChoiceData(frame, **ROLES, panel="person" if "person" in frame else None)
    fit = model(formula(frame) + terms, data, **options).fit()
    print(f"{name:56}{time.perf_counter() - started:7.1f} s, converged={fit.converged}", flush=True)


if __name__ == "__main__":
    for count, correlated in ((6, False), (20, False), (40, False), (10, True), (20, True)):
        name = f"Mixed logit, 300 people, {count} {'correlated' if correlated else 'independent'} tastes"
        frame = workloads.tastes(300, count, tasks=12, correlation=0.3 * correlated)
        show(name, ck.MixedLogit, frame, " | 0", random="normal", correlated=correlated)
    for brands in (6, 10, 20):
        show(f"Probit, 1,000 cases, {brands} brands", ck.MultinomialProbit, workloads.logit(1000, brands, 3))
