"""Formulas: what they mean, what they refuse, and what stays frozen at prediction."""

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from hypothesis import given
from hypothesis import strategies as st
from simulation import (
    data_of,
    logit,
    logit_frame,
    squeezed,
)

import choicekit as ck
from choicekit.design.formula import parse

FRAME = logit_frame(300).assign(
    fuel=lambda f: np.random.default_rng(0).choice(["diesel", "electric", "petrol"], len(f)),
    size=lambda f: np.random.default_rng(1).choice(["big", "small"], len(f)),
)


@pytest.mark.parametrize(
    "terms",
    [
        "fuel * price",
        "fuel:price",
        "fuel * size",
        "fuel:size",
        "0 + fuel + size",
        "size + size:fuel:price",
        "poly(price, 3)",
        "bs(price, df=5)",
        "scale(price) + center(quality)",
        "log1p(abs(quality)) + sqrt(price) + exp(quality)",
    ],
)
def test_columns_agree_with_formulaic(terms):
    matrix = model_matrix(
        terms, FRAME.astype({"fuel": object, "size": object}), context={"log1p": np.log1p, "sqrt": np.sqrt}
    )
    expanded = pd.DataFrame(np.asarray(matrix)).add_prefix("x").assign(choice=FRAME["choice"])
    theirs = ck.LogisticRegression("choice ~ 0 + " + " + ".join(expanded.columns[:-1]), expanded).fit()
    ours = ck.LogisticRegression(f"choice ~ {terms}", FRAME).fit()
    assert ours.params.to_dict() == pytest.approx(dict(zip(matrix.columns, theirs.params, strict=True)), abs=1e-6)


_NAMES = st.sampled_from(["price", "x1", "a_b", "Price", "log", "C", "I", "e1", "in", "None", "True", "lambda"])


@given(st.none() | _NAMES, st.lists(_NAMES, min_size=1, max_size=5), st.sampled_from(["", "|0", " | 0"]))
def test_a_sum_of_columns_is_read_as_formulaic_reads_it(outcome, names, ending):
    text = (f"{outcome} ~ " if outcome else "") + " + ".join(names) + ending
    plain, padded = parse(text), parse(f" {text}")  # The padding sends it to formulaic.
    assert (plain.outcome, plain.parts) == (padded.outcome, padded.parts)


def test_parameter_names():
    frame = FRAME.rename(columns={"quality": "it's good", "size": "C"}).eval("scale = price ** 2")
    fit = logit(
        frame,
        "choice ~ log(price) + fuel + C(C, levels=['small', 'big']) + scale + I(`it's good`^2) | income | `it's good`",
    )
    assert list(fit.params.index) == [
        "log(price)",
        "fuel[T.electric]",
        "fuel[T.petrol]",
        "C(C, levels=['small', 'big'])[T.big]",
        "scale",
        "I(`it's good` ** 2)",
        "asc:b",
        "asc:c",
        "asc:d",
        "income:b",
        "income:c",
        "income:d",
        *(f"it's good:{alt}" for alt in "abcd"),
    ]


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("prise", "Did you mean 'price'"),
        ("price +", "Cannot read the formula"),
        ("price | 1 | quality | income", "4 parts"),
        ("price - 1", r"\| 0"),
        ("quality ~ price", "left side is 'quality'"),
        ("price + choice", "what the model explains"),
        ("log(quality)", r"'log\(quality\)' is infinite or undefined in case \d+, alternative '.'.*quality is -"),
        ("price | quality", "'quality' varies within case 0"),
        ("price + income", r"'income' does not vary within any case.*second part"),
        (
            "price + I(2 * price - quality) + quality + fuel",
            r"'price', 'I\(2 \* price - quality\)' and 'quality' are collinear",
        ),
        ("price + alt", r"'alt\[T.b\]' and 'asc:b' are collinear"),
        ("C(price)", "1,200 levels"),
        ("price | C(case)", "300 levels"),
        ("C(person % 200):C(case % 199)", "parameters for 4 alternatives"),
        ("(price + quality + income + fuel) ** 30", "limit"),
        ("I(price * (fuel != 'disel'))", "Did you mean 'diesel'"),
        ("0 | 0", "no parameters"),
    ],
)
def test_refusals(formula, words):
    with pytest.raises(ck.ChoiceKitError, match=words):
        logit(FRAME, formula)


@pytest.mark.parametrize(
    "code",
    [
        "open({path!r}, 'w')",
        "I(open({path!r}, 'w'))",
        "price.to_csv({path!r})",
        "np.save({path!r}, price)",
        "I([open({path!r}, 'w') for _ in price])",
        "poly(price, open({path!r}, 'w'))",
        "C(fuel, levels=open({path!r}, 'w'))",
        "{{__import__('os').mkdir({path!r})}}",
        "I(price.__class__)",
    ],
)
def test_no_code_runs(code, tmp_path):
    with pytest.raises(ck.ChoiceKitError):
        logit(FRAME, code.format(path=str(tmp_path / "made")))
    assert not list(tmp_path.iterdir())


def test_crossing_many_categories_is_refused_before_it_is_expanded():
    columns = {f"f{number}": FRAME["size"] for number in range(40)}
    with pytest.raises(ck.ChoiceKitError, match="limit is 3,000"):
        logit(FRAME.assign(**columns), ":".join(columns))


@pytest.mark.parametrize("formula", ["size + size:rich", "size * rich", "rich * size", "size * C(rich)"])
def test_a_category_crossed_with_a_chooser_variable(formula):
    frame = FRAME.assign(rich=(FRAME["income"] > 0) * 1, small=(FRAME["size"] == "small") * 1)
    assert logit(frame, formula).llf == pytest.approx(logit(frame, "small + small:rich").llf)


class TestTermsAsTheFormulaSpeltThem:
    TERMS = ("I(price/10)", 'C(size, levels=["small","big"])', "I(quality^2)")

    @pytest.fixture
    def model(self):
        return ck.MultinomialLogit(" + ".join(self.TERMS) + " + price:quality", data_of(FRAME))

    def test_in_fixed(self, model):
        fit = model.fit(fixed={"I(price/10)": -9, f"{self.TERMS[1]}[T.big]": 0, "quality:price": 0})
        assert fit.bse.isna().tolist() == [True, True, False, True, False, False, False]

    def test_in_a_wald_test(self, model):
        fit = model.fit()
        assert ck.wald_test(fit, "(I(quality^2) - 0) * 2 = 0").pvalue == pytest.approx(fit.pvalues["I(quality ** 2)"])

    def test_in_random(self, model):
        mixed = ck.MixedLogit(model.specification.formula, data_of(FRAME), random=dict.fromkeys(self.TERMS, "normal"))
        assert sum(name.startswith("sd:") for name in mixed.specification.parameters.names) == 3


def test_numbers_stored_as_text_are_never_dummies():
    with pytest.warns(ck.ChoiceKitWarning, match="numbers as text"):
        assert logit(FRAME.astype({"price": str})).llf == pytest.approx(logit(FRAME).llf)


def test_amounts_with_a_unit_are_not_dummies():
    with pytest.raises(ck.ChoiceKitError, match=r"should hold numbers but has the text '\d+ min'"):
        logit(FRAME.assign(time=(FRAME["price"] * 10).map("{:.0f} min".format)), "time")


def test_categories_that_differ_by_case():
    frame = FRAME.assign(fuel=FRAME["fuel"].mask(FRAME.index == 0, "Diesel"))
    with pytest.raises(ck.ChoiceKitError, match="'Diesel' and 'diesel'"):
        logit(frame, "fuel")


class TestMissing:
    GAPPY = FRAME.assign(price=FRAME["price"].mask(FRAME.index == 9), fuel=FRAME["fuel"].mask(FRAME.index == 30))

    def test_it_is_an_error_by_default(self):
        with pytest.raises(
            ck.ChoiceKitError, match="'price' has a missing value in case 2, alternative 'b'.*missing='drop'"
        ):
            logit(self.GAPPY, "I(price > 2)")
        with pytest.raises(ck.ChoiceKitError, match="'price' is infinite"):
            logit(self.GAPPY.fillna({"price": np.inf}))

    @pytest.fixture
    def dropped(self):
        return ck.MultinomialLogit("scale(price) + fuel", data_of(self.GAPPY), missing="drop").fit()

    def test_drop_removes_whole_cases(self, dropped):
        pd.testing.assert_series_equal(
            dropped.params, logit(FRAME.query("case not in [2, 7]"), "scale(price) + fuel").params
        )

    def test_the_summary_counts_them(self, dropped):
        assert "dropped for missing values: 2 of 300" in squeezed(dropped)

    def test_they_get_no_prediction(self, dropped):
        assert dropped.predict().isna().equals(FRAME["case"].isin([2, 7]).rename("probability"))

    @pytest.fixture
    def unanswered(self):
        return data_of(FRAME.assign(choice=FRAME["choice"].mask(FRAME["case"] == 4)))

    def test_an_unanswered_case_is_an_error(self, unanswered):
        with pytest.raises(ck.ChoiceKitError, match="'choice' has a missing value in case 4.*missing='drop'"):
            ck.MultinomialLogit("price", unanswered)

    def test_it_can_be_dropped(self, unanswered):
        assert ck.MultinomialLogit("price", unanswered, missing="drop").fit().nobs == 299

    def test_it_is_predicted(self, unanswered):
        assert logit(FRAME).predict(unanswered).notna().all()

    def test_a_missing_outcome_in_a_regression(self):
        frame = FRAME.assign(choice=FRAME["choice"].mask(FRAME.index == 3))
        with pytest.raises(ck.ChoiceKitError, match="'choice' has a missing value in the row labelled 3"):
            ck.LogisticRegression("choice ~ price", frame)
        assert ck.LogisticRegression("choice ~ price", frame, missing="drop").fit().nobs == len(frame) - 1


class TestPrediction:
    @pytest.fixture
    def fit(self):
        return logit(FRAME, "poly(price, 2) + bs(quality, df=4) + fuel | scale(income)")

    def test_state_is_frozen_and_matching_is_by_name(self, fit):
        some = FRAME.query("case < 3 and alt != 'a' and fuel != 'diesel'").drop(columns="choice").iloc[::-1, ::-1]
        whole = fit.predict()[some.index]
        predicted = fit.predict(ck.ChoiceData(some, "case", "alt"))
        assert predicted.index.equals(some.index)
        np.testing.assert_allclose(predicted, whole / whole.groupby(some["case"]).transform("sum"))

    @pytest.mark.parametrize(("column", "old"), [("alt", "b"), ("fuel", "petrol")])
    def test_what_is_unseen_is_named(self, fit, column, old):
        with pytest.raises(ck.ChoiceKitError, match="'novel'"):
            fit.predict(FRAME.replace({column: {old: "novel"}}))

    def test_a_new_alternative_needs_no_parameters_of_its_own(self):
        fit = logit(FRAME, "price | 0")
        np.testing.assert_allclose(fit.predict(FRAME.replace({"alt": {"a": "y", "b": "z"}})), fit.predict())

    def test_a_misspelling_of_a_compared_level_is_named(self):
        with pytest.raises(ck.ChoiceKitError, match="'deisel'. Did you mean 'diesel'"):
            logit(FRAME, "I(fuel == 'diesel')").predict(FRAME.replace({"fuel": {"diesel": "deisel"}}))

    def test_another_value_of_a_compared_column_is_just_unequal(self):
        fit = logit(FRAME, "I(fuel == 'diesel')")
        assert fit.predict(FRAME.replace({"fuel": {"petrol": "hydrogen"}})).equals(fit.predict())

    @pytest.mark.parametrize(("label_case", "rows"), [("merge", "case == 3"), ("keep", "alt == 'b'")])
    def test_label_case_is_remembered(self, label_case, rows):
        frame = FRAME.assign(
            alt=FRAME["alt"].mask(FRAME.eval(rows), "A" if label_case == "keep" else FRAME["alt"] + " ")
        )
        fit = logit(frame, label_case=label_case)
        assert fit.predict(frame).equals(fit.predict())

    def test_unavailable_rows_get_zero(self, fit):
        data = ck.ChoiceData(FRAME.eval("on = alt != 'b'"), "case", "alt", available="on")
        assert fit.predict(data).eq(0).equals(FRAME["alt"].eq("b").rename("probability"))
