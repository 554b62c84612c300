"""The page and the workbook."""

import os
import re
import shutil
import subprocess

import openpyxl
import pandas as pd
import pytest
from simulation import logit, logit_frame, nested_frame, sales_frame, segmented_frame

import choicekit as ck
from choicekit.display.sections import Table

SCRIPT = "<script>document.title='ran'</script>"
FIT = logit(nested_frame(1500, tasks=5).replace({"alt": {"a": "=1+1", "b": "농심", "c": SCRIPT}}), panel="person")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    ck.report(FIT, path, price="price", title="Snacks <b>")
    return path


def test_the_page_is_whole_and_self_contained(page):
    text = page.read_text(encoding="utf-8")
    for words in ("IIA is rejected", "suggested nests", "Willingness to pay", "same as last time", "Seed", "numpy"):
        assert words in text
    assert "Not available" not in text
    assert "<script" not in text
    assert all(address.startswith(("data:", "#")) for address in re.findall(r'(?:src|href)="([^"]*)', text))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_the_page_in_a_browser(page, tmp_path):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, "--dump-dom", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=60).stdout
    assert "<title>Snacks &lt;b&gt;</title>" in shown
    assert "asc:농심" in shown
    assert shown.count("<img") == 4


def test_the_workbook_has_numbers_as_numbers_and_labels_as_text(tmp_path):
    ck.report(FIT, tmp_path / "report.xlsx", price="price")
    book = openpyxl.load_workbook(tmp_path / "report.xlsx")
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=1+1"} == {"s"}
    assert not any(cell.data_type == "f" for cell in cells)
    assert next(row[1] for row in book["Estimates"].values if row[0] == "price") == pytest.approx(FIT.params["price"])


def test_every_model_gets_a_report_even_once_loaded(any_fit, tmp_path):
    shown = str(ck.report(any_fit, tmp_path / "report.html", price="price"))
    assert shown.count("Not available") == ("from the multinomial probit" in " ".join(shown.split()))
    any_fit.save(tmp_path / "model.json")
    assert "needs the estimation data" in str(ck.report(ck.load(tmp_path / "model.json"), tmp_path / "report.xlsx"))


@pytest.mark.parametrize(
    ("name", "price", "words"), [("report.pdf", None, ".html or .xlsx"), ("report.html", "cost", "'cost'")]
)
def test_refusals(name, price, words, tmp_path):
    with pytest.raises(ck.ChoiceKitError, match=words):
        ck.report(FIT, tmp_path / name, price=price)


def test_models_that_a_report_adds_keep_the_fixed_parameters(tmp_path):
    data = FIT.model.cases
    fit = ck.NestedLogit("price + quality", data, nests={"n": ["=1+1", "농심"]}).fit(fixed={"quality": 0})
    shown = ck.report(fit, tmp_path / "report.html", nests={"m": [SCRIPT, "d"]}).sections()
    table = next(each.frame for each in shown if "this model" in getattr(each, "frame", []))
    assert table.loc["quality"].tolist() == [0, 0, 0, 0]


def table_in(report, wanted):
    return next(each.frame for each in report.sections() if isinstance(each, Table) and wanted(each.frame))


def test_the_answers_come_from_the_model_that_it_prefers(tmp_path):
    report = ck.report(FIT, tmp_path / "report.xlsx", price="price")
    expected = ck.Market(ck.iia_test(FIT).suggested_fit).elasticities("price").to_frame()
    pd.testing.assert_frame_equal(table_in(report, lambda frame: "price of" in frame.index.names), expected)
    assert "come from the nested logit" in " ".join(str(report).split())


def test_differing_tastes_lead_to_a_mixed_logit(tmp_path):
    report = ck.report(logit(segmented_frame(200), panel="person"), tmp_path / "report.xlsx", price="price")
    assert "come from the mixed logit" in " ".join(str(report).split())


def test_a_rejected_logit_with_no_rival_is_flagged(tmp_path):
    fit = ck.MultinomialLogit(
        "price", ck.ChoiceData(sales_frame(300).eval("units = units * price ** 6"), "case", "alt", count="units")
    ).fit()
    assert "assume IIA, which the data reject" in " ".join(str(ck.report(fit, tmp_path / "report.xlsx")).split())


def test_the_held_out_score_is_over_folds(tmp_path):
    fit = logit(logit_frame())
    table = table_in(ck.report(fit, tmp_path / "report.xlsx"), lambda frame: "log-loss" in frame)
    pd.testing.assert_frame_equal(table, ck.validate(fit).scores)


def test_a_lognormals_fixed_value_is_not_taken_for_a_weight(fitted, tmp_path):
    fit = fitted("mixed").model.fit(fixed={"price": 0.1})
    table = next(
        each.frame for each in ck.report(fit, tmp_path / "r.xlsx").sections() if "logit" in getattr(each, "frame", [])
    )
    assert table.loc["price", "logit"] < -0.5


def test_many_brands_get_their_own_elasticities_on_the_page_and_every_pair_in_the_workbook(tmp_path):
    fit = logit(logit_frame(600, labels="abcdefg"))
    shown = ck.report(fit, tmp_path / "report.xlsx", price="price").sections()
    own = next(each.frame for each in shown if isinstance(each, Table) and each.frame.index.name == "price of")
    assert own["estimate"].tolist() == pytest.approx(
        ck.Market(fit).elasticities("price").estimate.to_numpy().diagonal()
    )
    assert (
        sum(row[:2] == ("a", "g") for row in openpyxl.load_workbook(tmp_path / "report.xlsx")["Elasticities"].values)
        == 1
    )


def test_places_on_a_screen_are_not_headlined_as_brands(tmp_path):
    fit = logit(logit_frame().drop(columns="alt"), alt=None)
    assert "changes an alternative's share by" in " ".join(
        str(ck.report(fit, tmp_path / "r.xlsx", price="price")).split()
    )
