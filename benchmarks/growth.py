"""Time the calls and commands for surveys, store sales and prices, at one size and at ten times that.

    python benchmarks/growth.py [WORD ...]

Words select the rows whose names contain them. All data are simulated. A question's time leaves out its fit.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import workloads
from calls import FOLDER, Job, command, show_growth
from questions import ROLES, shelf

import choicekit as ck

LEVELS = {"brand": list("abcde"), "size": list("sml"), "pack": ["can", "box", "jar"], "price": [2, 3, 4, 5]}
WEIGHTS = {"brand[T.b]": 0.5, "brand[T.c]": -0.4, "size[T.l]": 0.7, "pack[T.jar]": 0.3, "price": -0.6, "asc:none": -2}
ITEMS = [f"item {at}" for at in range(25)]
PRODUCTS = pd.DataFrame({name: levels[:3] for name, levels in LEVELS.items()}, index=["one", "two", "three"])


def file(name: str, size: int = 0) -> Path:
    return Path(FOLDER.name) / f"{size}-{name}"


@cache
def plan(versions: int = 30) -> Any:
    return ck.Experiment(LEVELS, 4, tasks=10, versions=versions, params=WEIGHTS, none=True, holdout=2)


@cache
def survey(people: int) -> Any:
    plan().save(file("design.csv"), labels=file("labels.csv"))
    data = plan().simulate(people, spread=dict.fromkeys(WEIGHTS, 0.8) | {"price": 0.2}, path=file("r.csv", people))
    return data.assign(segment=lambda rows: pd.factorize(rows["respondent"])[0] % 4)


def survey_files(people: int) -> list[Any]:
    survey(people)
    return [file("r.csv", people), "--design", file("design.csv"), "--labels", file("labels.csv")]


@cache
def maxdiff(people: int) -> Any:
    return ck.Experiment(ITEMS, 5, tasks=15, versions=10).simulate(people, spread=1)


@cache
def conjoint_fit(people: int) -> Any:
    return ck.HierarchicalLogit(".", survey(people)).fit()


@cache
def maxdiff_fit(people: int) -> Any:
    return ck.HierarchicalLogit(".", maxdiff(people)).fit()


def lineup(people: int) -> Any:
    return ck.Market(conjoint_fit(people), cost=1).lineup(PRODUCTS)


@cache
def saved_conjoint(people: int) -> Path:
    conjoint_fit(people).save(file("model.json", people), people=True)
    PRODUCTS.rename_axis("product").to_csv(file("products.csv"))
    return file("model.json", people)


def lineup_files(people: int) -> list[Any]:
    return [saved_conjoint(people), *survey_files(people), "--lineup", file("products.csv")]


@cache
def stores(count: int) -> Any:
    frame = workloads.sales(count, 52, 20).eval("region = store % 5").eval("tier = alt % 4").eval("cost = cost + 2")
    return ck.ChoiceData(frame, ["store", "week"], "alt", count="share").with_outside_option(-1, market_size=1)


def aggregate(count: int, **options: Any) -> Any:
    settings = {"instruments": {"price": ["cost"]}, "absorb": ["store:alt", "week"]}
    return ck.AggregateLogit("price + x0 + x1", stores(count), **settings | options).fit()


sales_fit = cache(aggregate)


def chain(count: int) -> Any:
    return ck.Market(sales_fit(count), cost="cost", owner="firm")


@cache
def purchases(cases: int) -> Any:
    frame = shelf(cases, 9).eval("person = case // 10").eval("row = alt // 3").eval("column = alt % 3")
    rng = np.random.default_rng(1)
    frame["cost"] = frame["price"] + rng.normal(0, 0.3, len(frame))
    shared = rng.normal(0, 1.2, (cases, 3, 1)) + rng.normal(0, 1, (cases, 1, 3))  # By row and by column.
    utility = (0.3 * frame["x1"] - frame["price"] + shared.ravel() + rng.gumbel(size=len(frame))).to_numpy()
    frame["choice"] = utility == np.repeat(utility.reshape(cases, 9).max(axis=1), 9)
    return ck.ChoiceData(frame.eval("age = person % 7 / 7"), **ROLES, panel="person")


def purchase_fit(cases: int, model: Any = ck.MultinomialLogit, **options: Any) -> Any:
    return model("price + x1 + x2", purchases(cases), **options).fit()


@cache
def nested_fit(cases: int) -> Any:
    return purchase_fit(cases, ck.NestedLogit, nests="row")


def shop(cases: int) -> Any:
    return ck.Market(nested_fit(cases), cost=3, owner={0: "us", 1: "us"})


@cache
def rankings(cases: int) -> Any:
    frame = shelf(cases, 6)
    utility = frame["x1"] - frame["price"] + np.random.default_rng(0).gumbel(size=len(frame))
    return ck.ChoiceData(
        frame.assign(rank=utility.groupby(frame["case"]).rank(ascending=False)), "case", "alt", rank="rank"
    )


def merger(market: Any) -> Any:
    return market.equilibrium(owner="merged", by="region").versus(market).prices()


def worth_of_a_jar(market: Any) -> Any:
    return market.set("pack", {"one": "jar"}).versus(market).wtp("one")


def choicekit(*words: Any) -> None:
    command("-m", "choicekit", *words)()


# For each unit, its larger number, and the calls on so many. A first run prepares what they start from.
CALLS: dict[tuple[str, int], dict[str, Callable[[int], Any]]] = {
    ("versions", 300): {
        "Experiment": plan.__wrapped__,
        "Experiment, MaxDiff": lambda n: ck.Experiment(ITEMS, 5, tasks=15, versions=n),
        "sample_size": lambda n: plan(n).sample_size(precision=0.1, spread=1),
        "command design": lambda n: choicekit(
            "design", "--attribute", "a=1,2,3,4", "--attribute", "b=x,y,z", "--attribute", "c=u,v", "--versions", n
        ),
    },
    ("people", 3000): {
        "simulate": lambda n: plan().simulate(n, spread=1),
        "read_survey": lambda n: ck.read_survey(*survey_files(n)[::2]),
        "counts": lambda n: ck.counts(survey(n), by="segment"),
        "HierarchicalLogit": conjoint_fit.__wrapped__,
        "its summary": lambda n: conjoint_fit(n).summary(),
        "partworths": lambda n: conjoint_fit(n).partworths(),
        "utilities": lambda n: conjoint_fit(n).utilities(by="segment"),
        "utilities, saved": lambda n: conjoint_fit(n).utilities().save(file("utilities.xlsx")),
        "importances": lambda n: ck.importances(conjoint_fit(n), by="segment"),
        "respondents": lambda n: conjoint_fit(n).respondents(),
        "validate, fixed tasks": lambda n: ck.validate(conjoint_fit(n), holdout=survey(n).holdout),
        "save": lambda n: conjoint_fit(n).save(file("again.json"), people=True),
        "load": lambda n: ck.load(saved_conjoint(n)),
        "lineup, shares": lambda n: lineup(n).shares(by="segment"),
        "lineup, first choices": lambda n: lineup(n).shares(first_choice=True),
        "lineup, wtp": lambda n: worth_of_a_jar(lineup(n)),
        "lineup, best_price": lambda n: lineup(n).best_price("one"),
        "lineup, equilibrium": lambda n: lineup(n).equilibrium().prices(),
        "sensitivity": lambda n: lineup(n).sensitivity("one"),
        "best_line": lambda n: lineup(n).best_line(LEVELS, size=3, objective="profit"),
        "report, conjoint": lambda n: ck.report(conjoint_fit(n), file("report.html"), by="segment"),
        "simulator, conjoint": lambda n: ck.simulator(lineup(n), file("simulator.html")),
        "command counts": lambda n: choicekit("counts", *survey_files(n)),
        "command fit --utilities": lambda n: choicekit("fit", *survey_files(n), "--formula", ".", "--utilities"),
        "command scenario": lambda n: choicekit("scenario", *lineup_files(n)),
        "command simulator": lambda n: choicekit("simulator", *lineup_files(n), "--output", file("simulator.html")),
    },
    ("people", 1000): {
        "HierarchicalLogit, MaxDiff": maxdiff_fit.__wrapped__,
        "turf": lambda n: ck.turf(maxdiff_fit(n), 5),
    },
    ("stores", 300): {
        "AggregateLogit": aggregate,
        "AggregateLogit, nested": partial(aggregate, nests="tier"),
        "diversion": lambda n: chain(n).diversion("price"),
        "sales": lambda n: chain(n).sales(by="region"),
        "with_implied_costs": lambda n: chain(n).with_implied_costs(by="store").prices(),
        "best_price, by store": lambda n: chain(n).best_price([0, 5], by="store"),
        "merger, by region": lambda n: merger(chain(n)),
        "report, store sales": lambda n: ck.report(sales_fit(n), file("report.html"), cost="cost"),
        "simulator, store sales": lambda n: ck.simulator(chain(n), file("simulator.html")),
    },
    ("cases", 100_000): {
        "crossed nests": partial(purchase_fit, model=ck.NestedLogit, nests=["row", "column"]),
        "scale=": partial(purchase_fit, scale="age"),
        "instruments=": partial(purchase_fit, instruments={"price": ["cost"]}),
        "rank=": lambda n: ck.MultinomialLogit("price + x1", rankings(n)).fit(),
        "two-way clusters": lambda n: nested_fit(n).with_cov("cluster", ["person", "age"]),
        "iia_test on columns": lambda n: repr(ck.iia_test(purchase_fit(n), nests=["row", "column"])),
        "calibrate": lambda n: shop(n).calibrate({0: 0.2}).shares(),
        "best_price, with a floor and a gap": lambda n: shop(n).best_price(
            [0, 1], volume_floor=0.9, gaps={(0, 1): (0, 0.5)}
        ),
        "equilibrium": lambda n: shop(n).equilibrium().prices(),
        "report, purchases": lambda n: ck.report(nested_fit(n), file("report.html"), cost=3),
        "simulator, purchases": lambda n: ck.simulator(shop(n), file("simulator.html")),
    },
}


def prepared(call: Callable[[int], Any], size: int) -> Job:
    call(size)
    return partial(call, size)


if __name__ == "__main__":
    for (unit, size), calls in CALLS.items():
        show_growth([(name, size, partial(prepared, call)) for name, call in calls.items()], sys.argv[1:], unit)
