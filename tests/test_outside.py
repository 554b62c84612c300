"""The outside option is never a product, and is open to every case."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulation import (
    assert_recovers,
    attributes,
    choose,
    data_of,
    logit,
    logit_frame,
    nested_frame,
    sales_frame,
    squeezed,
    systematic,
)

import choicekit as ck
from choicekit.results.sample import Observed


@pytest.fixture(scope="module")
def survey():
    """Three products, and a row of zeros for none."""
    rng = np.random.default_rng(0)
    frame = attributes(rng, 3000, ["a", "b", "c", "none"], tasks=10)
    is_product = frame["alt"] != "none"
    frame[["price", "quality"]] = frame[["price", "quality"]].mul(is_product, axis=0)
    utility = (2 + 0.5 * frame["income"]) * is_product - frame["price"] + 0.5 * frame["quality"]
    return choose(frame, utility + rng.gumbel(size=len(frame)))


@pytest.fixture(scope="module")
def added(survey):
    """The same survey, with the option added by choicekit."""
    return data_of(survey.query("alt != 'none'"), panel="person").with_outside_option("none")


@pytest.fixture(scope="module")
def fit(added):
    return ck.MultinomialLogit("log(price) + quality | income", added).fit()


@pytest.mark.filterwarnings("ignore:Column .* holds numbers as text")
@pytest.mark.parametrize("cell", [0, np.nan, 99, "-"])
def test_the_cells_of_declared_rows_are_ignored(survey, fit, cell):
    columns = {name: survey[name].mask(survey["alt"] == "none", cell) for name in ("price", "quality", "income")}
    declared = logit(survey.assign(**columns), fit.specification.formula, outside="None", panel="person")
    pd.testing.assert_series_equal(declared.params, fit.params)


def test_declared_rows_need_no_panel_member_and_may_be_the_base(survey, fit):
    frame = survey.assign(**{name: survey[name].mask(survey["alt"] == "none") for name in ("person", "income")})
    declared = ck.MultinomialLogit(
        fit.specification.formula, data_of(frame, outside="none", panel="person"), base="none"
    ).fit()
    assert declared.bse["quality"] == pytest.approx(fit.bse["quality"])


def test_a_dummy_for_it_is_told_why_it_is_not_needed(survey):
    with pytest.raises(ck.ChoiceKitError, match="has a constant of its own"):
        logit(survey.eval("none = alt == 'none'"), "none + price | 0", outside="none")


def test_adding_one_beside_the_real_one_points_to_that(survey):
    with pytest.raises(ck.ChoiceKitError, match="'no_buy' is never chosen.*'none' means"):
        ck.MultinomialLogit("price", data_of(survey).with_outside_option("no_buy")).fit()


def test_a_label_that_no_row_has_is_refused(survey):
    with pytest.raises(ck.ChoiceKitError, match="with_outside_option"):
        data_of(survey, outside="nothing")


def test_blank_rows_point_to_the_declaration(survey):
    with pytest.raises(ck.ChoiceKitError, match="outside='none'"):
        logit(survey.assign(price=survey["price"].mask(survey["alt"] == "none")))


@pytest.mark.parametrize("formula", ["price + quality | 0", "center(price) + quality | 0"])
def test_it_keeps_its_constant(added, formula):
    fit = ck.MultinomialLogit(formula + " + income", added).fit()
    assert list(fit.params.index[:3]) == [formula.split()[0], "quality", "asc:none"]
    assert_recovers(fit, {formula.split()[0]: -1, "quality": 0.5})


@pytest.mark.parametrize("own", ["I(alt == 'none')", "I(alt != 'none')", "product"])
def test_a_formula_may_have_that_constant_itself(added, own):
    fit = ck.MultinomialLogit(f"price + {own} | 0", added.assign(product=1)).fit()
    assert list(fit.params.index) == ["price", own]
    assert fit.llf == pytest.approx(ck.MultinomialLogit("price | 0", added).fit().llf)


def test_a_chooser_variable_may_act_on_it_alone(survey):
    frame = survey.assign(income=survey["income"].mask(survey["alt"] == "none"))
    fit = logit(frame, "price + quality + income:I(alt == 'none') | 0", outside="none")
    assert_recovers(fit, {"income:I(alt == 'none')": -0.5, "asc:none": -2})


def test_one_missing_chooser_cell_drops_only_its_case(survey):
    frame = survey.query("alt != 'none'")
    data = data_of(frame.assign(income=frame["income"].mask(frame.index == 5))).with_outside_option("none")
    assert ck.MultinomialLogit("price | income", data, missing="drop").fit().nobs == 2999


@pytest.mark.parametrize("rows", ["alt != 'none'", "alt != 'none' or choice == 1"])
class TestEveryCaseGetsIt:
    def test_in_predict(self, survey, fit, rows):
        some = survey.query(rows)
        pd.testing.assert_series_equal(fit.predict(some), fit.predict(survey)[some.index])

    def test_in_a_market(self, survey, fit, rows):
        shares = ck.Market(fit, survey.query(rows)).shares().estimate
        pd.testing.assert_series_equal(shares, ck.Market(fit).shares().estimate)


def test_a_row_that_is_marked_unavailable_stays_so(survey, fit):
    data = ck.ChoiceData(survey.eval("on = alt != 'none'"), "case", "alt", available="on")
    assert fit.predict(data)[survey["alt"] != "none"].sum() == pytest.approx(3000)


def test_validation_scores_a_forced_choice_without_it(survey):
    forced = survey[(survey["alt"] != "none") | (survey["choice"] == 1) | (survey["case"] % 2 == 0)]
    fit = logit(forced, outside="none")
    assert ck.validate(fit).scores.loc["model", "log-loss"] == pytest.approx(-fit.llf / fit.nobs, abs=0.005)


def test_data_that_have_it_need_a_model_that_has_it(survey):
    with pytest.raises(ck.ChoiceKitError, match="fitted without one"):
        logit(survey).predict(data_of(survey, outside="none"))


def test_shares_of_the_category_stand_beside_those_of_the_market(fit):
    shares = ck.Market(fit).shares()
    bought = shares.estimate.drop("none")
    pd.testing.assert_series_equal(shares.category.estimate, bought / bought.sum())
    assert "Shares of the category" in str(shares)


def test_a_scenario_gives_the_change_in_them(fit):
    before, after = ck.Market(fit), ck.Market(fit).scale("price", {"a": 1.1})
    change = after.shares().category.estimate - before.shares().category.estimate
    pd.testing.assert_series_equal(after.versus(before).category.estimate, change)


def test_a_price_for_all_leaves_it_alone(survey, added):
    declared, right = logit(survey, outside="none"), ck.MultinomialLogit("price + quality", added).fit()
    np.testing.assert_allclose(*(ck.Market(each).set("price", 3).shares().estimate for each in (declared, right)))


@pytest.mark.parametrize("label", ["none", "z"])
@pytest.mark.parametrize("answer", [ck.Market, ck.importances, lambda fit: ck.wtp(fit, "price")])
def test_undeclared_rows_are_fitted_but_never_taken_for_a_product(survey, answer, label):
    fit = logit(survey.replace({"alt": {"none": label}}).reset_index())
    assert f"outside='{label}'" in fit.alerts[0]
    with pytest.raises(ck.ChoiceKitError, match=f"outside='{label}'"):
        answer(fit)


def test_a_loaded_model_remembers_undeclared_rows(survey, tmp_path):
    logit(survey).save(tmp_path / "model.json")
    with pytest.raises(ck.ChoiceKitError, match="outside='none'"):
        ck.Market(ck.load(tmp_path / "model.json"), survey.head(4))


SHUFFLED = {
    "unlabelled and shuffled": lambda frame: (frame.sample(frac=1, random_state=0).drop(columns="alt"), {"alt": None}),
    "rotating labels": lambda frame: (frame.assign(alt=(frame.index + frame["case"]) % 4), {}),
    "concept ids": lambda frame: (frame.assign(alt=frame.index), {}),
    "declared by a place that varies": lambda frame: (
        frame.query("alt != 'c' or choice == 1 or case % 2 == 0").drop(columns="alt"),
        {"alt": None, "outside": 4},
    ),
}


@pytest.mark.parametrize("relabel", SHUFFLED.values(), ids=SHUFFLED)
def test_rows_whose_label_changes_are_never_taken_for_a_product(survey, relabel):
    frame, roles = relabel(survey.head(2000))
    with pytest.raises(ck.ChoiceKitError, match="label or place changes"):
        ck.Market(logit(frame, "price + quality | 0", **roles))


def test_a_base_level_in_each_case_is_no_suspect():
    frame = logit_frame(labels="abc").assign(size=lambda f: (f.index + f["case"]) % 3)
    assert logit(frame.eval("big = size == 1").eval("huge = size == 2"), "big + huge | 0").alerts == ()


class TestNumberedLikeTheProducts:
    @pytest.fixture
    def fit(self, survey):
        return logit(survey.assign(alt=survey.index % 4 + 1), "price | 0", outside=4)

    def test_a_row_of_zeros_under_another_label_is_refused(self, fit):
        with pytest.raises(ck.ChoiceKitError, match="alternative 'none'.*Leave such rows out"):
            fit.predict(pd.DataFrame({"case": 1, "alt": ["A", "B", "none"], "price": [2, 3, 0]}))

    def test_a_product_under_its_number_is_refused(self, fit):
        with pytest.raises(ck.ChoiceKitError, match="takes 4 for .bought nothing."):
            fit.predict(pd.DataFrame({"case": 1, "alt": range(1, 6), "price": 2}))

    def test_unless_the_fits_own_rows_were_filled_in(self, survey):
        frame = survey.assign(alt=survey.index % 4 + 1, price=survey["price"].replace(0, 2))
        fit = logit(frame, "price | 0", outside=4)
        assert fit.predict(frame).equals(fit.predict())


def test_a_model_that_recorded_nothing_goes_by_the_markets_rows(survey, tmp_path):
    frame = survey.replace({"alt": {"none": "z"}})
    logit(frame).save(tmp_path / "model.json")
    loaded = ck.load(tmp_path / "model.json")
    as_from_format_1 = replace(loaded, saved=replace(loaded.saved, observed=Observed(support=None)))
    with pytest.raises(ck.ChoiceKitError, match="outside='z'"):
        ck.Market(as_from_format_1, frame)


def test_a_free_product_can_be_declared_one(survey):
    assert "none" in ck.Market(logit(survey, outside=False)).elasticities("price").estimate


def test_a_product_that_another_column_describes_is_no_suspect(travel):
    assert ck.MultinomialLogit("wait", travel).fit().alerts == ()


def test_the_nest_of_all_products_is_always_tried(added):
    truth = {"price": -1, "asc:none": -2, "lambda:products": 0.5}
    given = ck.NestedLogit("price | 0", added, nests={"products": ["a", "b", "c"]}).with_params(truth)
    frame = choose(added.frame, np.log(given.predict()) + np.random.default_rng(1).gumbel(size=len(added.frame)))
    test = ck.iia_test(logit(frame, "price | 0", outside="none"))
    assert test.suggested_nests == {"products": ["a", "b", "c"]}
    assert "against buying nothing" in test.findings


def test_products_under_new_names_stay_in_the_nest_of_all_products(added):
    truth = {"price": -1, "asc:none": -2, "lambda:products": 0.5}
    given = ck.NestedLogit("price | 0", added, nests={"products": ["a", "b", "c"]}).with_params(truth)
    shelf = pd.DataFrame({"case": 1, "alt": ["a", "b"], "price": [1.5, 2]})
    np.testing.assert_allclose(given.predict(shelf.assign(alt=["new", "newer"])), given.predict(shelf))


def test_it_is_never_suggested_in_a_nest_with_brands():
    frame = nested_frame(4000).replace({"alt": {"d": "none"}})
    test = ck.iia_test(logit(frame, outside="none"), nests={"odd": ["c", "none"]})
    assert test.suggested_nests is not None
    assert "none" not in str(test.suggested_nests)


class TestMarketSize:
    @pytest.fixture
    def frame(self):
        """Price moves the category's volume much less than it moves brands' shares."""
        frame = sales_frame(300).assign(size=lambda f: 5000 * (1 + f["case"] % 3))
        pull = np.exp(systematic(frame)).groupby(frame["case"]).transform("sum")
        return frame.assign(units=frame["units"] * pull**0.3 * frame["size"] / 5000)

    @pytest.fixture
    def fit(self, frame):
        data = ck.ChoiceData(frame, "case", "alt", count="units").with_outside_option("none", "size")
        return ck.MultinomialLogit("price + quality", data).fit()

    def test_a_logits_responses_say_that_they_rest_on_it(self, fit):
        assert "market size 'size' decides" in ck.Market(fit).elasticities("price").alerts[0]

    def test_the_suggested_tree_does_not_rest_on_it(self, fit):
        assert ck.Market(ck.iia_test(fit).suggested_fit).elasticities("price").alerts == ()

    def test_data_without_it_say_so(self, fit, frame):
        assert "counts as one buyer" in squeezed(ck.Market(fit, frame.drop(columns=["units", "size"])).sales())

    def test_weeks_without_sales_count_by_it(self, fit, frame):
        plans = frame.assign(price=frame["price"] * 1e4 / frame["size"])
        np.testing.assert_allclose(
            *(ck.Market(fit, each).shares().estimate for each in (plans, plans.drop(columns="units")))
        )
