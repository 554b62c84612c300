"""Time the public calls on awkward simulated inputs, at one size and at ten times that.

    python benchmarks/calls.py [WORD ...]

Words select the rows whose names contain them. Memory is NumPy's and Python's peak, from a second run.
"""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import workloads

import choicekit as ck

ROLES: dict[str, Any] = {"case": "case", "alt": "alt", "choice": "choice"}
FOLDER = tempfile.TemporaryDirectory()
Job = Callable[[], Any]
Call = tuple[str, int, Callable[[int], Job]]
"""A name, the larger size, and what prepares the job for a size."""


def formula(frame: pd.DataFrame) -> str:
    return " + ".join(frame.filter(regex="^x").columns)


def fitting(frame: pd.DataFrame, terms: str = "", **roles: Any) -> Job:
    return lambda: ck.MultinomialLogit(formula(frame) + terms, ck.ChoiceData(frame, **ROLES | roles)).fit()


def plain(cases: int) -> pd.DataFrame:
    return workloads.logit(cases, 8, 5, seed=1).assign(person=lambda frame: frame["case"] // 10)


def shuffled_text(cases: int) -> pd.DataFrame:
    frame = plain(cases).sample(frac=1, random_state=0)
    return frame.assign(case="trip " + frame["case"].astype(str), alt="brand " + frame["alt"].astype(str))


def ragged(frame: pd.DataFrame, keep: float) -> pd.DataFrame:
    return frame[(frame["choice"] == 1) | (np.random.default_rng(0).random(len(frame)) < keep)]


def asking(question: Callable[[Any], Any], make: Callable[[int], pd.DataFrame] = plain) -> Callable[[int], Job]:
    def prepare(cases: int) -> Job:
        fit = fitting(make(cases))()
        return lambda: question(fit)

    return prepare


def saved(cases: int) -> Path:
    path = Path(FOLDER.name) / f"{cases}.csv"
    if not path.exists():
        frame = plain(cases).round(4)
        frame.assign(alt="brand " + frame["alt"].astype(str)).to_csv(path, index=False)
    return path


def widening(cases: int) -> Job:
    frame = plain(cases)
    wide = frame.pivot(index="case", columns="alt", values=formula(frame).split(" + "))
    wide.columns = [f"{name}_{alt}" for name, alt in wide.columns]
    wide["bought"] = frame.query("choice == 1").set_index("case")["alt"]
    return lambda: ck.ChoiceData.from_wide(wide, choice="bought")


def other_model(name: str, make: Callable[[int], pd.DataFrame], **options: Any) -> Callable[[int], Job]:
    def prepare(cases: int) -> Job:
        frame = make(cases)
        roles = ROLES | {"panel": "person" if "person" in frame else None}
        return lambda: getattr(ck, name)(formula(frame), ck.ChoiceData(frame, **roles), **options).fit()

    return prepare


def command(*words: Any) -> Job:
    return lambda: subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)


def command_line_fit(cases: int) -> Job:
    roles = [word for role, name in ROLES.items() for word in (f"--{role}", name)]
    return command("-m", "choicekit", "fit", saved(cases), *roles, "--formula", "x0 + x1 + x2 + x3 + x4")


def thirty_brands(cases: int) -> pd.DataFrame:
    return workloads.nested(cases, nests=6, each=5, variables=4).eval("x0 = x0 + 8")


CALLS: list[Call] = [
    ("fit, 8 alternatives × 5 variables", 250_000, lambda n: fitting(plain(n))),
    ("fit, shuffled rows and text ids", 250_000, lambda n: fitting(shuffled_text(n))),
    ("fit, clustered errors", 250_000, lambda n: fitting(plain(n), panel="person")),
    ("fit, ragged sets", 250_000, lambda n: fitting(ragged(plain(n), 0.6))),
    ("fit, a category of 100 levels", 50_000, lambda n: fitting(plain(n).eval("g = x4 * 1e6 // 1 % 100"), " + C(g)")),
    ("fit, 2 alternatives", 1_000_000, lambda n: fitting(workloads.logit(n, 2, 5))),
    ("fit, 500 alternatives", 60_000, lambda n: fitting(workloads.logit(n, 500, 2, spread=0.1))),
    ("fit, 20 of 500 alternatives", 200_000, lambda n: fitting(workloads.catalogue(n, 20, 500))),
    ("fit, 200 variables", 50_000, lambda n: fitting(workloads.logit(n, 4, 200))),
    ("fit, probit with 8 alternatives", 5000, other_model("MultinomialProbit", lambda n: workloads.logit(n, 8, 3))),
    (
        "fit, mixed with 6 tastes",
        60_000,
        other_model("MixedLogit", lambda n: workloads.tastes(n // 10, 6), random={f"x{k}": "normal" for k in range(6)}),
    ),
    (
        "fit, mixed, 3 more that do not vary",
        60_000,
        other_model("MixedLogit", lambda n: workloads.tastes(n // 10, 6), random="normal"),
    ),
    ("fit, context", 100_000, other_model("ContextLogit", plain, attributes={"x0": "lower", "x1": "higher"})),
    ("pandas.read_csv", 250_000, lambda n: partial(pd.read_csv, saved(n))),
    ("read", 250_000, lambda n: partial(ck.read, saved(n), **ROLES)),
    ("from_wide", 250_000, widening),
    ("with_loyalty", 250_000, lambda n: ck.ChoiceData(plain(n), **ROLES, panel="person").with_loyalty),
    ("fit and summary", 250_000, asking(lambda fit: repr(fit.model.fit()))),
    ("predict", 250_000, asking(lambda fit: fit.predict())),
    ("validate, 5 folds", 250_000, asking(ck.validate)),
    ("iia_test verdict, 30 brands", 20_000, asking(lambda fit: ck.iia_test(fit).pvalue, thirty_brands)),
    ("iia_test everything, 30 brands", 20_000, asking(lambda fit: repr(ck.iia_test(fit)), thirty_brands)),
    ("command line fit", 250_000, command_line_fit),
]


def seconds(job: Job) -> float:
    """The best of up to five runs, stopping after two seconds."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 2:
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return min(times)


def megabytes(job: Job) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def show_growth(calls: list[Call], words: list[str], unit: str = "cases") -> None:
    print(f"{'':36}{unit:>10}{'seconds':>9}{'MB':>7}{'time ×':>8}{'memory ×':>10}")
    for name, cases, prepare in calls:
        if not words or any(word in name for word in words):
            (small, little), (large, much) = (
                (seconds(job), megabytes(job)) for job in map(prepare, (cases // 10, cases))
            )
            print(f"{name:36}{cases:10,}{large:9.3f}{much:7.0f}{large / small:8.1f}{much / little:10.1f}", flush=True)


def main(words: list[str]) -> None:
    show_growth(CALLS, words)
    if not words or "start" in words:
        cracker = ck.MultinomialLogit("price + display + feature", ck.examples.load("cracker")).fit()
        jobs = {
            "elasticities, cracker data": lambda: ck.Market(cracker).elasticities("price"),
            "import pandas": command("-c", "import pandas"),
            "import pandas, choicekit": command("-c", "import pandas, choicekit"),
            "the same, and MultinomialLogit": command("-c", "import pandas; from choicekit import MultinomialLogit"),
            "choicekit --help": command("-m", "choicekit", "--help"),
        }
        for name, job in jobs.items():
            print(f"{name:46}{seconds(job):9.3f}")


if __name__ == "__main__":
    main(sys.argv[1:])
