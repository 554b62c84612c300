"""Units, revenue and profit, against sums of predictions made by hand."""

import numpy as np
import pandas as pd
import pytest
from simulation import TRUTH, choose, data_of, logit, logit_frame, systematic, thinned

import choicekit as ck

OWNERS = {"a": "us", "b": "us"}
FRAME = (
    thinned(logit_frame(400), 0.7)
    .eval("w = 10 + case % 3")
    .eval("unit_cost = 0.5 + 0.1 * quality")
    .assign(maker=lambda frame: frame["alt"].replace(OWNERS), region=lambda frame: frame["case"] % 2)
)


@pytest.fixture(scope="module")
def fit():
    return logit(FRAME, weight="w", outside="d")


@pytest.fixture(scope="module")
def market(fit):
    return ck.Market(fit, cost="unit_cost", owner="maker")


def by_hand(fit, frame=FRAME, by="alt"):
    rows = frame.assign(units=fit.predict(frame) * frame["w"]).query("alt != 'd'")
    rows = rows.eval("revenue = units * price").eval("profit = revenue - units * unit_cost")
    return rows.groupby(by)[["units", "revenue", "profit"]].sum()


@pytest.mark.parametrize("by", ["alt", "maker", "region"])
class TestByAnyColumn:
    @pytest.fixture
    def change(self, market, by):
        return market.shift("price", {"a": 0.5}).versus(market).sales(by)

    @pytest.fixture
    def dearer(self, fit, by):
        return by_hand(fit, FRAME.eval("price = price + 0.5 * (alt == 'a')"), by)

    def test_sales(self, fit, market, by):
        pd.testing.assert_frame_equal(market.sales(by).estimate, by_hand(fit, by=by))

    def test_their_total(self, fit, market, by):
        pd.testing.assert_series_equal(market.sales(by).total.estimate, by_hand(fit).sum())

    def test_their_change(self, fit, change, dearer, by):
        pd.testing.assert_frame_equal(change.estimate, dearer - by_hand(fit, by=by))

    def test_their_change_in_percent(self, fit, change, dearer, by):
        pd.testing.assert_frame_equal(change.percent.estimate, dearer / by_hand(fit, by=by) - 1)


@pytest.mark.parametrize("cost", [0.5, dict.fromkeys("abc", 0.5), pd.Series(0.5, list("ABC"))])
def test_costs_by_product(fit, cost):
    pd.testing.assert_frame_equal(ck.Market(fit, cost=cost).sales().estimate, by_hand(fit, FRAME.assign(unit_cost=0.5)))


def test_given_costs_replace_a_column_of_that_name_in_the_market_alone(fit):
    frame = FRAME.assign(cost=9)
    assert (set(ck.Market(fit, frame, cost=1).shift("cost", 1).frame["cost"]), set(frame["cost"])) == ({2}, {9})


def test_owners_by_product(fit, market):
    np.testing.assert_allclose(
        ck.Market(fit, cost="unit_cost", owner=OWNERS).sales("owner").estimate, market.sales("maker").estimate
    )


def test_without_costs_profit_is_unknown_and_not_revenue(fit):
    market = ck.Market(fit)
    assert market.add("new", like="a").versus(market).sales().estimate["profit"].isna().all()


def test_a_total_that_cannot_move_shows_no_rounding():
    market = ck.Market(logit(FRAME))
    assert market.scale("price", {"a": 1.1}).versus(market).sales().total.upper["units"] == 0


def test_a_change_in_cost_moves_only_profit(market):
    change = market.shift("unit_cost", 1).versus(market).sales().total.estimate
    assert change.tolist() == pytest.approx([0, 0, -market.sales().total.estimate["units"]])


def test_a_launch_may_have_its_own_cost_and_owner(market):
    sales = market.add("new", like="a", price=2, unit_cost=2, maker="them").sales("maker").estimate.loc["them"]
    assert sales[["revenue", "profit"]].tolist() == pytest.approx([2 * sales["units"], 0])


def test_cannibalisation_follows_the_owner(market):
    after = market.add("new", like="a")
    assert after.versus(market).cannibalisation.estimate.equals(
        after.versus(market, own=["a", "b"]).cannibalisation.estimate
    )


def test_a_best_price_says_which_of_the_owners_products_it_leaves_out(market):
    assert any("same owner sells b," in alert for alert in market.best_price("a").alerts)


@pytest.mark.parametrize(("by", "is_said"), [("maker", True), ("region", False)])
def test_rows_that_change_their_group_are_pointed_out(market, by, is_said):
    change = market.set("maker", {"c": "us"}).remove("b").versus(market).sales(by)
    assert any("move between rows" in note for note in change.notes) == is_said


def test_a_removed_product_loses_all_its_sales(market):
    assert market.remove("c").versus(market).sales().percent.estimate.loc["c"].tolist() == pytest.approx([-1] * 3)


def test_the_frame_has_the_scenario_and_nothing_of_choicekits_own(market):
    frame = market.remove("c").set("price", 2).frame
    assert (list(frame), set(frame["price"]), set(frame["alt"])) == (list(FRAME), {2}, set("abd"))


def test_a_best_price_uses_the_markets_costs(market):
    best = market.best_price("a")
    own = FRAME.query("alt == 'a'")
    at_best = market.scale("price", {"a": best.estimate["a"] / np.average(own["price"], weights=own["w"])})
    choices = market.frame.groupby("case")["w"].first().sum()
    assert best.peak.estimate["profit per choice"] == pytest.approx(
        at_best.sales().estimate.loc["a", "profit"] / choices
    )


@pytest.mark.parametrize(
    ("question", "words"),
    [
        (lambda fit: ck.Market(fit, cost={"a": 1}), "no value for 'b' and 'c'"),
        (lambda fit: ck.Market(fit, cost="costs"), "no column 'costs'"),
        (lambda fit: ck.Market(fit, owner={"z": "us"}), "no product 'z'"),
        (lambda fit: ck.Market(fit, FRAME.assign(unit_cost=np.nan), cost="unit_cost"), "missing or infinite in case 0"),
        (lambda fit: ck.Market(fit).shift("price", -5), "negative"),
        (lambda fit: ck.Market(ck.LogisticRegression("choice ~ price", FRAME).fit()).sales(), "long choice data"),
    ],
)
def test_refusals(fit, question, words):
    with pytest.raises(ck.ChoiceKitError, match=words):
        question(fit)


@pytest.mark.slow
def test_intervals_for_changes_in_profit_cover():
    frame, rng = logit_frame(400).drop(columns="choice"), np.random.default_rng(0)

    def change(fit):
        market = ck.Market(fit, cost=1)
        return market.scale("price", {"a": 1.1}).versus(market).sales()

    truth = change(ck.MultinomialLogit("price + quality", data_of(frame, choice=None)).with_params(TRUTH)).estimate[
        "profit"
    ]
    samples = [change(logit(choose(frame, systematic(frame) + rng.gumbel(size=len(frame))))) for _ in range(300)]
    assert 0.93 <= np.mean([truth.between(each.lower["profit"], each.upper["profit"]) for each in samples]) <= 0.97
