"""Files as people save and type them."""

from functools import cache

import numpy as np
import pandas as pd
import polars
import pyreadstat
import pytest
from simulation import (
    ROLES,
    logit,
    logit_frame,
)

import choicekit as ck

CLEAN = (
    logit_frame(120).drop(columns=["person", "income"]).assign(price=lambda f: (f["price"] * 1000).round(2)).round(4)
)

KOREAN = CLEAN.replace({"alt": {"a": "가", "b": "나 다", "c": "라", "d": "마"}})
CSV = CLEAN.to_csv(index=False)


def csv(frame=CLEAN, **options):
    return frame.to_csv(index=False, **options)


def prices(pattern):
    return CLEAN.assign(price=CLEAN["price"].map(pattern))


def european(price):
    return f"{price:,.2f} €".translate(str.maketrans(",.", ".,"))


@cache
def clean_params():
    return logit(CLEAN).params


def assert_clean(path, **options):
    fit = ck.MultinomialLogit("price + quality", ck.read(path, **ROLES | options)).fit()
    np.testing.assert_allclose(fit.params, clean_params(), rtol=1e-6)
    return fit


TEXTS = {
    "semicolons and decimal commas": csv(sep=";", decimal=",").encode(),
    "quoted decimal commas": csv(decimal=",").encode(),
    "tabs in UTF-16": csv(KOREAN, sep="\t").encode("utf-16"),
    "byte-order mark and CRLF": csv(KOREAN, lineterminator="\r\n").encode("utf-8-sig"),
    "title and empty rows": ('"Purchases, by case",,,\n\n' + CSV.replace("\n5,", "\n,,,,\n\n5,") + ",,,,\n").encode(),
    "old Mac line ends and a title": ("Title\n\n" + CSV).replace("\n", "\r").encode(),
    "Windows line ends and a title": ("Title\n\n" + CSV).replace("\n", "\r\n").encode(),
    "German true and false": csv(CLEAN.assign(choice=CLEAN["choice"].map({1: "WAHR", 0: "FALSCH"})), sep=";").encode(),
    "separator hint": ("sep=;\n" + csv(sep=";")).encode(),
    "padded": CSV.replace(",", " , ").replace("price", "PRICE").encode(),
    "trailing separators": CSV.replace("\n", ",\n").encode(),
    "row names": CLEAN.to_csv(index_label=False).encode(),
    "dollars": csv(prices("${:,.2f}".format)).encode(),
    "euros": csv(prices(european), sep=";", decimal=",").encode(),
    "spaces in thousands": csv(prices(lambda price: f"{price:,.2f}".replace(",", "\u00a0"))).encode(),
    "accounting negatives": csv(CLEAN.assign(quality=[f"({-x})" if x < 0 else x for x in CLEAN["quality"]])).encode(),
    "currency far down": csv(CLEAN.assign(price=[*CLEAN["price"][:-1], f"${CLEAN['price'].iloc[-1]}"])).encode(),
    "TRUE and FALSE": csv(CLEAN.assign(choice=CLEAN["choice"].map({1: "TRUE", 0: "FALSE"}))).encode(),
    "None and NA": csv(CLEAN.replace({"alt": {"a": "NA", "b": "None"}})).encode(),
    "long ids and an empty row": (csv(CLEAN.assign(case=CLEAN["case"] + 10**17)) + ",,,,\n").encode(),
    "very long ids": csv(CLEAN.assign(case=[10**24 + case for case in CLEAN["case"]])).encode(),
    "ids like numbers": csv(CLEAN.assign(case=[f"1.{case}" for case in CLEAN["case"]])).encode(),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_files(name, tmp_path):
    (tmp_path / "data.csv").write_bytes(TEXTS[name])
    assert_clean(tmp_path / "data.csv")


WHOLE = CLEAN.assign(
    price=CLEAN["price"].round().map(lambda price: f"{price:,.0f}".replace(",", ".")),
    quality=(CLEAN["quality"] * 10).round().astype(int),
)


@pytest.mark.parametrize("separator", ",;")
class TestThousandsOrDecimals:
    @pytest.fixture
    def path(self, separator, tmp_path):
        (tmp_path / "data.csv").write_text(csv(WHOLE, sep=separator))
        return tmp_path / "data.csv"

    def test_it_is_asked(self, path):
        with pytest.raises(ck.ChoiceKitError, match="'price' is ambiguous.*decimal="):
            assert_clean(path)

    def test_the_option_settles_it(self, path):
        low, high = (ck.read(path, **ROLES, decimal=mark).frame["price"] for mark in ".,")
        np.testing.assert_allclose([low * 1000, high], [CLEAN["price"].round()] * 2)


def test_an_ambiguous_number_far_down_is_still_seen(tmp_path):
    (tmp_path / "data.csv").write_text(csv(WHOLE.assign(price=["950"] * (len(WHOLE) - 1) + ["1.200"]), sep=";"))
    with pytest.raises(ck.ChoiceKitError, match="'1.200' could be 1.2 or 1200"):
        assert_clean(tmp_path / "data.csv")


def read_prices(tmp_path, cells, other=("x", "y"), separator=";"):
    frame = pd.DataFrame({"case": 1, "alt": ["a", "b"], "choice": [1, 0], "price": cells, "other": other})
    (tmp_path / "data.csv").write_text(csv(frame, sep=separator), encoding="utf-8")
    return ck.read(tmp_path / "data.csv", **ROLES).numbers("price").tolist()


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["70,- €", "69,50 €"], {}, [70, 69.5]),
        (["5-", "(6)"], {}, [-5, -6]),
        (["7,000원", "900원"], {}, [7000, 900]),
        (["$990", "$1,290"], {"other": ["1,3", "2"], "separator": ","}, [990, 1290]),
        (["990", "1.290"], {"other": ["0,5", "2"]}, [990, 1290]),
        (["10%", "2,5 %"], {}, [0.1, 0.025]),
    ],
)
def test_numbers_with_one_reading(cells, options, expected, tmp_path):
    assert read_prices(tmp_path, cells, **options) == expected


@pytest.mark.parametrize(
    ("cells", "options", "words"),
    [
        (["990", "1.290"], {"other": ["15.03", "15.03"]}, "ambiguous"),
        (["990", "1,290"], {"other": ["1,3", "2"], "separator": ","}, "ambiguous"),
        (["99¢", "$1.29"], {}, "mixes units"),
    ],
)
def test_numbers_that_another_column_does_not_settle(cells, options, words, tmp_path):
    with pytest.raises(ck.ChoiceKitError, match=words):
        read_prices(tmp_path, cells, **options)


def test_na_is_no_panel_member(tmp_path):
    (tmp_path / "data.csv").write_text(csv(CLEAN.assign(who=CLEAN["case"].mask(CLEAN["case"] == 3)), na_rep="NA"))
    with pytest.raises(ck.ChoiceKitError, match="'who' has a missing value in case 3"):
        ck.read(tmp_path / "data.csv", **ROLES, panel="who")


@pytest.mark.parametrize(("name", "engine"), [("data.xlsx", "xlsxwriter"), ("data.ods", "odf")])
def test_merged_cells(name, engine, tmp_path):
    CLEAN.set_index(["case", "alt"]).to_excel(tmp_path / name, engine=engine, startrow=2, startcol=1)
    assert_clean(tmp_path / name)


def test_labels_from_zero_and_a_wide_file_by_code(tmp_path):
    coded = CLEAN.assign(alt=CLEAN["alt"].map("abcd".index))
    pyreadstat.write_sav(coded, str(tmp_path / "long.sav"), variable_value_labels={"alt": dict(enumerate("abcd"))})
    assert_clean(tmp_path / "long.sav")
    wide = pd.DataFrame({"fare1": [1, 2], "fare2": [2, 1], "took": [1, 2]})
    pyreadstat.write_sav(wide, str(tmp_path / "wide.sav"), variable_value_labels={"took": {1: "A", 2: "B"}})
    assert ck.read(tmp_path / "wide.sav", choice="took").outcome.first_picks().tolist() == [True, False, False, True]


def test_a_code_page_is_not_guessed(tmp_path):
    (tmp_path / "data.csv").write_bytes(csv(KOREAN).encode("cp949"))
    with pytest.raises(ck.ChoiceKitError, match="encoding='cp949'"):
        ck.read(tmp_path / "data.csv", **ROLES)


def test_a_code_page_can_be_stated(tmp_path):
    (tmp_path / "data.csv").write_bytes(csv(KOREAN).encode("cp949"))
    assert "asc:나 다" in assert_clean(tmp_path / "data.csv", encoding="cp949").params


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no columns"),
        (CSV.splitlines()[0], "no rows"),
        (CSV + "1,2,3,4,5,6,7\n", "does not fit its header"),
        (CSV.replace("case", "trip"), "no column 'case'"),
        (CSV.replace(str(CLEAN["price"][9]), "NA"), "'price' has a missing value in case 2"),
        (CSV.replace(str(CLEAN["price"][9]), "ask"), "the text 'ask'"),
        (CSV.replace("quality", "price"), "more than one column"),
    ],
)
def test_faulty_text_files(content, words, tmp_path):
    (tmp_path / "data.csv").write_text(content)
    with pytest.raises(ck.ChoiceKitError, match=words):
        assert_clean(tmp_path / "data.csv")


@pytest.mark.parametrize("name", ["absent.csv", "fake.xlsx", "fake.parquet", "fake.dta", "fake.sav"])
def test_unreadable_files(name, tmp_path):
    if name.startswith("fake"):
        (tmp_path / name).write_text(CSV)
    with pytest.raises(ck.ChoiceKitError, match=name):
        ck.read(tmp_path / name, **ROLES)


def test_workbook_with_a_cover_sheet_a_title_and_typed_numbers(tmp_path):
    typed = CLEAN.assign(price=[f"${price:,.2f}" if at % 2 else price for at, price in enumerate(CLEAN["price"])])
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame({"About": ["A survey"]}).to_excel(book, sheet_name="Cover")
        typed.replace({"alt": {"a": "NA", "b": "None"}}).to_excel(
            book, sheet_name="Data", index=False, startrow=3, startcol=1
        )
        book.sheets["Data"].write("A1", "Purchases")
    assert_clean(tmp_path / "data.xlsx")


class TestTwoSheetsThatFit:
    @pytest.fixture
    def path(self, tmp_path):
        with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
            for name in ("May", "June"):
                CLEAN.to_excel(book, sheet_name=name, index=False)
        return tmp_path / "two.xlsx"

    def test_it_is_asked(self, path):
        with pytest.raises(ck.ChoiceKitError, match="'May' and 'June'.*sheet="):
            ck.read(path, **ROLES)

    def test_the_option_settles_it(self, path):
        assert_clean(path, sheet="june")


def test_parquet_with_an_index(tmp_path):
    CLEAN.set_index(["case", "alt"]).to_parquet(tmp_path / "data.parquet")
    assert_clean(tmp_path / "data.parquet")


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels(suffix, tmp_path):
    coded = CLEAN.rename(columns={"case": "trip"}).assign(alt=CLEAN["alt"].map("abcd".index) + 1)
    labels = {"alt": dict(enumerate("abcd", 1)), "choice": {0: "passed over", 1: "taken"}, "price": {99: "refused"}}
    getattr(pyreadstat, f"write_{suffix}")(coded, str(tmp_path / f"data.{suffix}"), variable_value_labels=labels)
    assert "asc:b" in assert_clean(tmp_path / f"data.{suffix}", case="trip").params


def test_wide_file(tmp_path):
    table = CLEAN.pivot(index="case", columns="alt", values=["price", "quality"])
    table.columns = table.columns.map("_".join)
    table["choice"] = CLEAN.query("choice == 1").set_index("case")["alt"]
    (tmp_path / "wide.csv").write_text("Survey;;\n" + csv(table, sep=";", decimal=","))
    assert_clean(tmp_path / "wide.csv", case=None, alt=None)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_text(suffix, tmp_path):
    CLEAN.to_csv(tmp_path / f"data.csv.{suffix}", index=False, sep=";", decimal=",")
    assert_clean(tmp_path / f"data.csv.{suffix}")


def test_an_ambiguous_column_that_is_never_used_is_kept_as_written(tmp_path):
    (tmp_path / "data.csv").write_text(csv(WHOLE.assign(price=1, lot="1.200")))
    assert set(ck.read(tmp_path / "data.csv", **ROLES).frame["lot"]) == {"1.200"}


def test_an_ambiguous_wide_column_is_refused_and_not_made_a_category(tmp_path):
    (tmp_path / "data.csv").write_text("cost_a,cost_b,fee_a,took\n1,2,1.200,a\n2,1,2.400,b\n")
    with pytest.raises(ck.ChoiceKitError, match="'fee' is ambiguous"):
        ck.MultinomialLogit("fee | 0", ck.read(tmp_path / "data.csv", choice="took"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("role", [{"panel": "who"}, {}], ids=["as the panel", "with no role"])
def test_leading_zeros_far_down_keep_ids_apart(role, encoding, tmp_path):
    frame = logit_frame(3000).assign(who=lambda f: f["case"].astype(str).replace("2999", "007"))
    (tmp_path / "data.csv").write_text(csv(frame), encoding)
    assert ck.read(tmp_path / "data.csv", **ROLES, **role).frame["who"].nunique() == 3000


def test_padded_numbers_with_no_twin_are_numbers(tmp_path):
    (tmp_path / "data.csv").write_text(csv(CLEAN.assign(month=(CLEAN["case"] % 12 + 1).map("{:02}".format))))
    assert ck.read(tmp_path / "data.csv", **ROLES).frame["month"].tolist() == (CLEAN["case"] % 12 + 1).tolist()


def test_a_stata_integer_column_with_a_gap_stays_numbers(tmp_path):
    wide = pd.DataFrame({"price_a": 1.0, "price_b": 2.0, "wait_b": pd.array([10, None, 40], "Int16"), "y": list("aba")})
    wide.to_stata(tmp_path / "gap.dta", write_index=False)
    np.testing.assert_equal(
        ck.read(tmp_path / "gap.dta", choice="y").frame["wait"].to_numpy(), [0, 10, 0, np.nan, 0, 40]
    )


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_a_stated_encoding_applies_to_stata_and_spss(suffix, tmp_path):
    path = tmp_path / f"data.{suffix}"
    frame = CLEAN.rename(columns={"case": "trip"}).replace({"alt": {"a": "QQQQ"}})
    if suffix == "dta":
        frame.to_stata(path, write_index=False, version=114)
    else:
        pyreadstat.write_sav(frame, str(path))
    path.write_bytes(path.read_bytes().replace(b"QQQQ", "농심".encode("cp949")))
    assert "농심" in ck.read(path, **ROLES | {"case": "trip"}, encoding="cp949").alternatives


def test_parquet_from_polars_has_the_base_of_plain_text(tmp_path):
    polars.from_pandas(CLEAN.iloc[::-1]).cast({"alt": polars.Categorical}).write_parquet(tmp_path / "data.parquet")
    assert_clean(tmp_path / "data.parquet")
