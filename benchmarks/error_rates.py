"""Measure, on simulated data, how often the IIA verdict errs and how often market intervals cover the truth.

python benchmarks/error_rates.py [SAMPLES]
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from workloads import long_table

import choicekit as ck
from choicekit.results.fit import Fit

WEIGHTS = np.array([-1, 0.5])


def sample(rng: np.random.Generator, cases: int, brands: int = 4, scale: float = 1, spread: float = 0) -> pd.DataFrame:
    """Neighbouring brands form nests with λ = `scale`, and the first weight has a standard deviation of `spread`."""
    x = rng.normal(size=(cases, brands, 2))
    utility = x @ WEIGHTS + np.linspace(0, 0.9, brands) + spread * rng.normal(size=(cases, 1)) * x[..., 0]
    within = utility.reshape(cases, -1, 2) / scale
    frame = long_table(x, (within + (scale - 1) * logsumexp(within, 2, keepdims=True)).reshape(cases, -1), rng)
    return frame.assign(person=frame["case"])


def panel(rng: np.random.Generator, people: int, repeats: int) -> pd.DataFrame:
    """Each person meets three different situations several times, and always chooses as the first time."""
    once = sample(rng, 3 * people).eval("person = case // 3")
    return pd.concat(once.assign(case=once["case"] + 3 * people * repeat) for repeat in range(repeats))


def fit(frame: pd.DataFrame) -> Fit:
    roles = {"panel": "person"} if frame["person"].nunique() < frame["case"].nunique() else {}
    return ck.MultinomialLogit("x0 + x1", ck.ChoiceData(frame, "case", "alt", "choice", **roles)).fit()


DESIGNS: dict[str, Callable[[np.random.Generator], pd.DataFrame]] = {
    "IIA holds: 300 cases, 4 brands": lambda rng: sample(rng, 300),
    "IIA holds: 3,000 cases, 4 brands": lambda rng: sample(rng, 3000),
    "IIA holds: 600 cases, 12 brands": lambda rng: sample(rng, 600, 12),
    "IIA holds: 100 people who repeat each choice 4 times": lambda rng: panel(rng, 100, 4),
    "IIA holds: 30 people who repeat each choice 4 times": lambda rng: panel(rng, 30, 4),
    "IIA holds: 60 people with 10 independent choices": lambda rng: sample(rng, 600).eval("person = case // 10"),
    "Nests with λ = 0.5: 300 cases": lambda rng: sample(rng, 300, scale=0.5),
    "Nests with λ = 0.5: 1,000 cases": lambda rng: sample(rng, 1000, scale=0.5),
    "A taste with sd = 1: 1,000 cases": lambda rng: sample(rng, 1000, spread=1),
}


def answers(fitted: Fit) -> dict[str, object]:
    market = ck.Market(fitted)
    change = market.scale("x0", {0: 1.5}).remove(3).versus(market, price="x0")
    found = {"shares": market.shares(), "elasticities": market.elasticities("x0"), "share changes": change}
    return found | {"surplus": change.surplus, "willingness to pay": ck.wtp(fitted, "x0")}


def main(samples: int = 2000) -> None:
    rng = np.random.default_rng(0)
    print(f"IIA rejected at 5%, in {samples:,} samples")
    for name, make in DESIGNS.items():
        print(f"  {name:55}{np.mean([ck.iia_test(fit(make(rng))).rejected for _ in range(samples)]):7.1%}", flush=True)
    frame, truth = (
        sample(rng, 500),
        dict(zip(["x0", "x1", "asc:1", "asc:2", "asc:3"], [*WEIGHTS, 0.3, 0.6, 0.9], strict=True)),
    )
    given = fit(frame).model.with_params(truth)
    exact, logs, covered = answers(given), np.log(given.predict()), []
    for _ in range(samples // 2):
        utility = logs + rng.gumbel(size=len(frame))
        found = answers(fit(frame.assign(choice=utility == utility.groupby(frame["case"]).transform("max"))))
        covered.append(
            {
                name: np.mean(np.ravel((each.lower <= exact[name].estimate) & (exact[name].estimate <= each.upper)))
                for name, each in found.items()
            }
        )
    print(f"95% intervals that cover, in {samples // 2:,} samples of 500 cases")
    for name, rate in pd.DataFrame(covered).mean().items():
        print(f"  {name:55}{rate:7.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
