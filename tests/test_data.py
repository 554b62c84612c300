"""ChoiceData: its roles, its checks, wide tables and panel histories."""

import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from simulation import (
    data_of,
    logit,
    logit_frame,
    sales_frame,
    thinned,
)

import choicekit as ck

CLEAN = logit_frame(120, tasks=6)

BOUGHT = CLEAN["alt"].where(CLEAN["choice"] == 1).groupby(CLEAN["case"]).transform("first")


@cache
def clean_llf():
    return pytest.approx(logit(CLEAN).llf)


def edit(where, **values):
    return CLEAN.assign(**{name: CLEAN[name].mask(CLEAN.eval(where), value) for name, value in values.items()})


SAME = {
    "shuffled": (CLEAN.sample(frac=1, random_state=0), {}),
    "repeated index": (CLEAN.set_axis([0] * len(CLEAN)), {}),
    "text ids": (CLEAN.assign(case="t" + (CLEAN["case"] * 7).astype(str)), {}),
    "huge ids": (CLEAN.assign(case=CLEAN["case"].astype("uint64") + np.uint64(2**63)), {}),
    "small integer ids": (CLEAN.assign(case=(CLEAN["case"] * 2 - 120).astype("int8")), {}),
    "date ids": (CLEAN.assign(case=pd.to_datetime(CLEAN["case"], unit="D")), {}),
    "mixed ids": (CLEAN.assign(case=[f"x{n}" if n % 2 else n for n in CLEAN["case"]]), {}),
    "two-column key": (CLEAN.assign(case=CLEAN["case"] % 6), {"case": ["person", "case"]}),
    "yes and no": (CLEAN.assign(choice=CLEAN["choice"].map({1: " Yes", 0: "NO"})), {}),
    "true and false": (CLEAN.assign(choice=CLEAN["choice"] == 1), {}),
    "chosen name": (CLEAN.assign(choice=BOUGHT.str.upper()), {}),
    "chosen number": (CLEAN.assign(choice=BOUGHT.map("abcd".index), alt=CLEAN["alt"].map("abcd".index)), {}),
    "nullable": (CLEAN.convert_dtypes().astype({"alt": "category"}), {}),
    "arrow-backed": (CLEAN.convert_dtypes(dtype_backend="pyarrow"), {}),
    "other case": (CLEAN.rename(columns=lambda name: f" {name.upper()}"), {}),
    "polars": (polars.from_pandas(CLEAN), {}),
    "arrow": (pyarrow.Table.from_pandas(CLEAN), {}),
    "merged spellings": (edit("case == 7 and alt == 'a'", alt="A "), {"label_case": "merge"}),
    "accents in pieces": (edit("alt == 'a'", alt="é").assign(alt=lambda f: f["alt"].mask(f.index == 0, "e\u0301")), {}),
    "unavailable rows": (
        pd.concat(
            [CLEAN.assign(on="yes"), CLEAN.query("alt == 'a'").assign(alt="z", choice=np.nan, price=np.nan, on="no")]
        ),
        {"available": "on"},
    ),
}
REFUSED = {
    "two chosen": (edit("case == 77", choice=1), {}, "4 alternatives as chosen in case 77"),
    "none chosen": (edit("case == 77", choice=0), {}, "No alternative is chosen in case 77"),
    "odd choice": (edit("case == 77 and alt == 'b'", choice=2), {}, "value '2' in case 77, alternative 'b'"),
    "missing choice": (edit("case == 77 and alt == 'b'", choice=np.nan), {}, "missing value in case 77"),
    "mistyped name": (CLEAN.assign(choice=BOUGHT.mask(CLEAN["case"] == 77, "bee")), {}, "case 77.*'bee'"),
    "row twice": (
        pd.concat([CLEAN, CLEAN.query("case == 77").head(1)]),
        {},
        "more than one row for case 77, alternative 'a'",
    ),
    "missing id": (
        edit("case == 77 and alt == 'b'", alt=None),
        {},
        "'alt' has a missing value in data row 310, which holds '77'",
    ),
    "split case": (edit("case == 77 and alt == 'b'", person=99), {"panel": "person"}, "'person' varies within case 77"),
    "unavailable": (CLEAN.eval("on = case != 77 or choice == 0"), {"available": "on"}, "not available.*case 77"),
    "negative weight": (CLEAN.eval("w = 1 - 2 * (case == 77)"), {"weight": "w"}, "negative value in case 77"),
    "varying weight": (CLEAN, {"weight": "price"}, "'price' varies within case 0"),
    "zero weights": (CLEAN.assign(w=0), {"weight": "w"}, "is zero"),
    "a column of values as a role": (CLEAN, {"weight": CLEAN["price"]}, "weight= takes the name"),
    "a list as a role": (CLEAN, {"panel": ["person"]}, "panel= takes the name"),
    "spellings": (edit("case == 7 and alt == 'a'", alt="A"), {}, "'A' and 'a'.*label_case"),
    "a stray label": (edit("case == 7 and alt == 'a' and choice == 0", alt="a."), {}, "'a.' is never chosen"),
    "misspelt role": (CLEAN, {"panel": "persen"}, "Did you mean 'person'"),
    "twin columns": (CLEAN.rename(columns={"price": "Price", "income": "PRICE"}), {}, "more than one column"),
    "no rows": (CLEAN.head(0), {}, "no rows"),
    "no frame": ("file.csv", {}, "choicekit.read"),
}


@pytest.mark.parametrize("name", SAME)
def test_same_result(name):
    frame, roles = SAME[name]
    assert logit(frame, **roles).llf == clean_llf()


@pytest.mark.parametrize("name", REFUSED)
def test_named_error(name):
    frame, roles, words = REFUSED[name]
    with pytest.raises(ck.ChoiceKitError, match=words):
        logit(frame, **roles)


def test_the_frame_is_neither_changed_nor_shared():
    frame = CLEAN.sample(frac=1, random_state=0)
    data, before = data_of(frame), frame.copy()
    frame.loc[:, "price"] = 0.0
    pd.testing.assert_frame_equal(data.frame, before)


def dictionary_encoded(frame, name):
    table = pyarrow.table({column: frame[column].to_numpy() for column in frame})
    return table.set_column(table.column_names.index(name), name, table[name].dictionary_encode())


CATEGORIES_IN_ORDER_OF_APPEARANCE = {
    "polars": lambda frame, name: polars.from_pandas(frame).cast({name: polars.Categorical}),
    "arrow": dictionary_encoded,
    "arrow-backed": lambda frame, name: dictionary_encoded(frame, name).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("make", CATEGORIES_IN_ORDER_OF_APPEARANCE.values(), ids=CATEGORIES_IN_ORDER_OF_APPEARANCE)
@pytest.mark.parametrize("name", ["alt", "pack"])
class TestCategoriesOfOtherLibraries:
    @pytest.fixture
    def frame(self):
        return CLEAN.iloc[::-1].assign(pack=np.resize(["z", "y", "x"], len(CLEAN)))

    def test_they_keep_the_base_of_plain_text(self, make, name, frame):
        pd.testing.assert_series_equal(logit(make(frame, name), "pack").params, logit(frame, "pack").params)

    def test_their_spelling_is_checked(self, make, name, frame):
        frame[name] = frame[name].mask(frame.index == 5, frame[name].str.upper())
        with pytest.raises(ck.ChoiceKitError, match="differ only by letter case"):
            logit(make(frame, name), "pack")


def test_an_enum_gives_the_base():
    assert data_of(polars.from_pandas(CLEAN).cast({"alt": polars.Enum(list("dcba"))})).alternatives == list("dcba")


def test_merging_spellings_keeps_a_categorical_order():
    frame = edit("case == 7 and alt == 'a'", alt="A").astype({"alt": pd.CategoricalDtype(list("dcbaA"))})
    assert data_of(frame, label_case="merge").alternatives == list("dcba")


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
def test_float32_labels_are_what_the_user_types(dtype):
    sizes = CLEAN["alt"].map({"a": 0.1, "b": 0.33, "c": 1, "d": 1.5})
    fit = ck.MultinomialLogit("price", data_of(CLEAN.assign(alt=sizes.astype(dtype))), base=0.33).fit()
    assert list(fit.params.index[1:]) == ["asc:0.1", "asc:1", "asc:1.5"]


def test_a_categorical_order_gives_the_base():
    fit = logit(CLEAN.assign(alt=pd.Categorical(CLEAN["alt"], list("dzcba"))))
    assert list(fit.params.index[2:]) == ["asc:c", "asc:b", "asc:a"]


def test_sorting_the_list_of_alternatives_relabels_nothing():
    data = data_of(CLEAN)
    data.alternatives.reverse()
    assert ck.MultinomialLogit("price + quality", data).fit().params.equals(logit(CLEAN).params)


class TestUnlabelled:
    @pytest.fixture
    def frame(self):
        return thinned(CLEAN, 0.7).drop(columns="alt").sample(frac=1, random_state=0)

    @pytest.fixture
    def fit(self, frame):
        return logit(frame, alt=None)

    def test_they_get_no_constants(self, fit):
        np.testing.assert_allclose(fit.params, logit(thinned(CLEAN, 0.7), "price + quality | 0").params)

    def test_a_plain_frame_is_predicted(self, fit, frame):
        assert fit.predict(frame).equals(fit.predict())

    def test_a_file_whose_case_ids_repeat_is_long(self, fit, frame, tmp_path):
        frame.to_csv(tmp_path / "data.csv", index=False)
        data = ck.read(tmp_path / "data.csv", case="case", choice="choice")
        assert ck.MultinomialLogit("price + quality", data).fit().llf == pytest.approx(fit.llf)

    @pytest.mark.parametrize("formula", ["price | income", "price | 1", "price | 0 | quality"])
    def test_weights_by_place_are_refused(self, frame, formula):
        with pytest.raises(ck.ChoiceKitError, match="unlabelled"):
            logit(frame, formula, alt=None)


class TestWide:
    def wide(self, pattern, labels="abcd"):
        names = dict(zip("abcd", labels, strict=True))
        table = CLEAN.pivot(index="case", columns="alt", values=["price", "quality"])
        table.columns = [pattern.format(name, names[alt]) for name, alt in table.columns]
        return table.assign(bought=BOUGHT.groupby(CLEAN["case"]).first().map(names))

    @pytest.mark.parametrize(
        ("pattern", "labels"),
        [
            ("{}.{}", "abcd"),
            ("{}_{}", ["own", "own_plus", "plus", "농심"]),
            ("{1}_{0}", ["big brand", "b", "c", "d"]),
            ("{}{}", [1, 10, 11, 2]),
            ("{} {}", ["None", "NA", "c", "d"]),
        ],
    )
    def test_patterns(self, pattern, labels):
        data = ck.ChoiceData.from_wide(self.wide(pattern, labels), choice="bought")
        assert set(data.alternatives) == set(labels)
        assert ck.MultinomialLogit("price + quality", data).fit().llf == clean_llf()

    def test_choice_and_availability_columns(self):
        table = self.wide("{}_{}")
        table = table.join(pd.get_dummies(table.pop("bought"), prefix="chose")).assign(
            av_d=lambda t: t["chose_d"] | (t.index % 2 == 0)
        )
        fit = ck.MultinomialLogit(
            "price + quality", ck.ChoiceData.from_wide(table, choice="chose", alternatives=list("abcd"))
        ).fit()
        assert fit.llf == pytest.approx(logit(CLEAN.query("alt != 'd' or choice == 1 or case % 2 == 0")).llf)

    @pytest.fixture
    def without_quality_of_a(self):
        data = ck.ChoiceData.from_wide(self.wide("{}.{}").drop(columns="quality.a"), choice="bought")
        return ck.MultinomialLogit("price | 1 | quality", data).fit()

    def test_a_variable_that_only_some_have_is_zero_for_the_rest(self, without_quality_of_a):
        assert without_quality_of_a.llf == pytest.approx(
            logit(edit("alt == 'a'", quality=0), "price | 1 | quality").llf
        )

    def test_the_summary_says_so(self, without_quality_of_a):
        assert "'quality' has no column for 'a'" in str(without_quality_of_a)

    def test_the_rest_get_no_weight_for_it(self, without_quality_of_a):
        assert np.isnan(without_quality_of_a.bse["quality:a"])

    def test_an_unchosen_alternative_is_kept(self):
        assert ck.ChoiceData.from_wide(self.wide("{}.{}").query("bought != 'c'"), choice="bought").alternatives == list(
            "abcd"
        )

    def test_a_mistyped_choice_is_not_a_new_alternative(self):
        table = self.wide("{}.{}")
        table.loc[4, "bought"] = "bee"
        with pytest.raises(ck.ChoiceKitError, match="case 5.*'bee'"):
            ck.MultinomialLogit("price", ck.ChoiceData.from_wide(table, choice="bought"))

    def test_a_choice_written_as_a_numbered_option(self):
        table = self.wide("{}{}", [1, 2, 3, 4]).assign(bought=lambda table: "choice" + table["bought"].astype(str))
        fit = ck.MultinomialLogit("price + quality", ck.ChoiceData.from_wide(table, choice="bought")).fit()
        assert fit.llf == clean_llf()

    def test_choice_codes_can_be_named(self):
        table = self.wide("{1}_{0}").rename(columns=str.upper).replace({"BOUGHT": {"a": 1, "b": 2, "c": 3, "d": 4}})
        data = ck.ChoiceData.from_wide(table, choice="bought", alternatives=dict(enumerate("abcd", 1)))
        assert ck.MultinomialLogit("price + quality", data).fit().llf == clean_llf()

    def test_unnamed_choice_codes_point_to_the_option(self):
        table = self.wide("{}_{}").replace({"bought": {"a": 1, "b": 2, "c": 3, "d": 4}})
        with pytest.raises(ck.ChoiceKitError, match="alternatives={1: "):
            ck.ChoiceData.from_wide(table, choice="bought")

    def test_another_column_is_not_taken_for_an_alternative(self):
        table = self.wide("{}.{}").assign(price_paid=2.0)
        assert ck.ChoiceData.from_wide(table, choice="bought").alternatives == list("abcd")
        with pytest.raises(ck.ChoiceKitError, match="'price_paid'.*alternatives="):
            ck.ChoiceData.from_wide(table.filter(regex="price|bought"), choice="bought")

    def test_a_column_that_is_absent_only_at_prediction(self):
        table = self.wide("{}.{}").drop(columns="quality.a")
        fit = ck.MultinomialLogit("price + quality", ck.ChoiceData.from_wide(table, choice="bought")).fit()
        assert fit.predict(ck.ChoiceData.from_wide(table.drop(columns="bought"))).equals(fit.predict())
        with pytest.raises(ck.ChoiceKitError, match="no 'price' column for 'c'"):
            fit.predict(ck.ChoiceData.from_wide(table.drop(columns="price.c"), choice="bought"))

    def test_the_columns_of_units_name_the_alternatives(self):
        table = pd.DataFrame({"units_MM": [3, 1], "units_Trop": [1, 2], "price_MM": [1, 2], "price_Trop": [2, 1]})
        assert ck.ChoiceData.from_wide(table, count="units").alternatives == ["MM", "Trop"]

    def test_without_a_choice_column(self):
        assert ck.ChoiceData.from_wide(self.wide("{}.{}").drop(columns="bought")).alternatives == list("abcd")
        with pytest.raises(ck.ChoiceKitError, match="alternatives="):
            ck.ChoiceData.from_wide(self.wide("{}_{}").drop(columns="bought"))


class TestOutsideOption:
    def test_it_has_no_attributes_even_under_a_log(self):
        data = data_of(
            CLEAN.query("alt != 'd'").assign(pack=lambda f: np.where(f["quality"] > 0, "big", "small"))
        ).with_outside_option("none")
        by_hand = edit("alt == 'd'", price=1, quality=1).eval("small = quality <= 0")
        fit = ck.MultinomialLogit("log(price) + pack | income", data).fit()
        assert data.alternatives == ["a", "b", "c", "none"]
        assert fit.llf == pytest.approx(logit(by_hand, "log(price) + small | income").llf)

    def test_with_counts(self):
        data = ck.ChoiceData(sales_frame(5).assign(size=1500), "case", "alt", count="units").with_outside_option(
            "none", "size"
        )
        np.testing.assert_allclose(data.frame.query("alt == 'none'")["units"], 500)


class TestHistory:
    def data(self, **columns):
        bought = ["a", "b", "b", "a", "a"]
        trips = pd.DataFrame({"case": [1, 2, 3, 4, 5], "person": [1, 1, 1, 2, 2], "choice": bought} | columns)
        return data_of(trips.merge(pd.DataFrame({"alt": ["a", "b"]}), how="cross").iloc[::-1], panel="person")

    def of_a(self, data, column="loyalty"):
        return data.frame.query("alt == 'a'").sort_index()[column].tolist()

    def test_loyalty_uses_only_earlier_choices(self):
        assert self.of_a(self.data().with_loyalty(0.8)) == pytest.approx([0.5, 0.6, 0.48, 0.5, 0.6])

    def test_the_last_choice(self):
        assert self.of_a(self.data().with_last_choice(), "last_choice") == [0, 1, 0, 0, 1]

    def test_switching(self):
        assert self.data().switching().to_numpy().tolist() == [[0.5, 0.5], [0, 1]]

    def test_loyalty_decays_while_a_brand_is_off_the_shelf(self):
        whole = data_of(CLEAN, panel="person").with_loyalty().frame["loyalty"]
        ragged = data_of(thinned(CLEAN, 0.5), panel="person").with_loyalty().frame["loyalty"]
        np.testing.assert_allclose(ragged, whole[ragged.index])

    @pytest.mark.parametrize(
        "days",
        [
            ["25/02/2024", "03/02/2024", "10/01/2024", "02/03/2024", "01/04/2024"],
            ["2/25/24", "2/3/24", "1/10/24", "3/2/24", "4/1/24"],
            ["2024-02-25", "2024-02-03", "2024-01-10", "2024-03-02", "2024-04-01"],
            ["2024년 2월 25일", "2024년 2월 3일", "2024. 1. 10.", "2024년 3월 2일", "2024년 4월 1일"],
            ["24년 2월 25일", "24년 2월 3일", "24년 1월 10일", "24년 3월 2일", "24년 4월 1일"],
            ["98.02.25", "98.02.03", "98.01.10", "98.03.02", "98.04.01"],
            ["Feb 25, 2024", "3 Feb 2024", "10-Jan-2024", "Mar 2, 2024", "Apr 1, 2024"],
            ["100", "20", "3", "4", "10"],
        ],
    )
    def test_order_from_a_column(self, days):
        assert self.of_a(self.data(day=days).with_loyalty(order="day")) == pytest.approx([0.32, 0.4, 0.5, 0.5, 0.6])

    @pytest.mark.parametrize("pattern", ["{}.{}.{}", "{}/{}/{}", "{}. {}. {}."])
    def test_a_two_digit_year_that_could_come_first_is_asked_about(self, pattern):
        days = [
            pattern.format(24, *parts) for parts in (("02", 25), ("03", "03"), ("01", 13), ("03", "02"), ("04", 14))
        ]
        with pytest.raises(ck.ChoiceKitError, match="year first or last"):
            self.data(day=days).with_loyalty(order="day")

    def test_dayfirst_puts_a_two_digit_year_last(self):
        days = ["25.02.24", "03.02.24", "10.01.24", "02.03.24", "01.04.24"]
        loyalty = self.of_a(self.data(day=days).with_loyalty(order="day", dayfirst=True))
        assert loyalty == pytest.approx([0.32, 0.4, 0.5, 0.5, 0.6])

    def test_a_saved_model_makes_its_history_columns_again(self, tmp_path):
        data = data_of(CLEAN, panel="person").with_loyalty(0.6).with_last_choice()
        fit = ck.MultinomialLogit("price + loyalty + last_choice", data).fit()
        fit.save(tmp_path / "model.json")
        assert ck.load(tmp_path / "model.json").predict(CLEAN).equals(fit.predict())

    @pytest.mark.parametrize("rows", ["case % 6 == 5", "case % 6 > 2", "case % 2 == 1 and person > 3"])
    @pytest.mark.parametrize("order", [None, "day"])
    def test_a_slice_of_the_panel_keeps_each_members_history(self, rows, order):
        frame = CLEAN.eval("day = -case")
        data = data_of(frame, panel="person").with_loyalty(order=order).with_last_choice(order=order)
        fit, some = ck.MultinomialLogit("price + loyalty + last_choice", data).fit(), frame.query(rows)
        np.testing.assert_allclose(fit.predict(some), fit.predict()[some.index])

    def test_later_cases_go_on_from_the_estimation_data(self):
        early, late = CLEAN.query("case % 6 < 5"), CLEAN.query("case % 6 == 5")
        fit = ck.MultinomialLogit("price + loyalty", data_of(early, panel="person").with_loyalty()).fit()
        np.testing.assert_allclose(fit.predict(late), fit.predict(CLEAN)[late.index])

    def test_a_loaded_model_refuses_a_slice_that_has_no_history(self, tmp_path):
        ck.MultinomialLogit("loyalty", data_of(CLEAN, panel="person").with_loyalty()).fit().save(tmp_path / "m.json")
        with pytest.raises(ck.ChoiceKitError, match="only 1.0 cases for each panel member"):
            ck.load(tmp_path / "m.json").predict(CLEAN.query("case % 6 == 5"))

    def test_another_smoothing_at_prediction_is_refused(self):
        data = data_of(CLEAN, panel="person")
        with pytest.raises(ck.ChoiceKitError, match="smoothing of 0.6"):
            ck.MultinomialLogit("price + loyalty", data.with_loyalty(0.6)).fit().predict(data.with_loyalty(0.9))

    EITHER_WAY = ("01/02/2024", "02/01/2024", "03/03/2024", "01/02/2024", "02/02/2024")

    def test_dates_with_two_readings_are_asked_about(self):
        with pytest.raises(ck.ChoiceKitError, match="dayfirst"):
            self.data(day=self.EITHER_WAY).with_loyalty(order="day")

    def test_dayfirst_settles_them(self):
        data = self.data(day=self.EITHER_WAY).with_loyalty(order="day", dayfirst=True)
        assert self.of_a(data)[:2] == pytest.approx([0.4, 0.5])

    def test_text_ids_give_no_order(self):
        with pytest.raises(ck.ChoiceKitError, match="order="):
            self.data(case=list("vwxyz")).with_loyalty()

    def test_a_key_of_two_columns_gives_no_order(self):
        with pytest.raises(ck.ChoiceKitError, match="order="):
            data_of(CLEAN.eval("shop = case % 3"), case=["shop", "case"], panel="person").with_loyalty()

    def test_the_rows_of_a_wide_table_give_no_order(self):
        wide = pd.DataFrame({"p.a": [1, 2], "p.b": [2, 1], "y": ["a", "b"], "who": 1})
        with pytest.raises(ck.ChoiceKitError, match="order="):
            ck.ChoiceData.from_wide(wide, choice="y", panel="who").with_loyalty()

    def test_a_tie_in_the_order_is_refused(self):
        with pytest.raises(ck.ChoiceKitError, match="Cases 1 and 2"):
            self.data(day=[1, 1, 2, 1, 2]).with_loyalty(order="day")


class TestExamples:
    def test_their_sizes(self):
        sizes = {name: ck.examples.load(name).nobs for name in ("travelmode", "coffee", "cracker", "yogurt")}
        assert sizes == {"travelmode": 210, "coffee": 1200, "cracker": 3292, "yogurt": 2412}

    def test_simulated_data_say_so(self):
        assert "Simulated" in repr(ck.examples.load("coffee"))

    def test_the_coffee_file_is_its_generators(self):
        made = runpy.run_path(Path(__file__).parents[1] / "data/simulate_coffee.py")["simulate"]()
        pd.testing.assert_frame_equal(ck.examples.load("coffee").frame, made)
