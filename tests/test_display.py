"""Tables and plots."""

import io
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from simulation import data_of, logit, nested_frame
from statsmodels.iolib.summary2 import summary_col
from wcwidth import wcswidth

import choicekit as ck

HOSTILE = "<img src=x>|$\\input{a}_%$"
FRAME = nested_frame(1500).replace({"alt": {"a": "농심 새우깡", "b": HOSTILE}}).eval("price = price * 10000")
FIT = ck.MultinomialLogit("price + quality", data_of(FRAME), base="c").fit()
NESTED = ck.NestedLogit("price + quality", data_of(FRAME), nests={"$a_{": ["c", HOSTILE]}, base="c").fit()
MARKET = ck.Market(FIT)
RESULTS = {
    "summary": NESTED.summary,
    "odds": lambda: ck.odds_ratios(FIT),
    "iia": lambda: ck.iia_test(FIT),
    "compare": lambda: ck.compare({HOSTILE: FIT, "nested": NESTED}),
    "elasticities": lambda: MARKET.elasticities("price"),
    "change": lambda: MARKET.remove("c").versus(MARKET),
    "pricing": lambda: MARKET.best_price(HOSTILE),
}


@pytest.mark.parametrize("name", RESULTS)
def test_users_text_stays_text(name):
    result = RESULTS[name]()
    assert HOSTILE in repr(result)
    assert "<img" not in result._repr_html_() + result.to_markdown()
    assert "mathjax_ignore" in result._repr_html_()
    assert r"\input" not in result.to_latex()
    assert r"\textbackslash{}input\{a\}\_\%\$" in result.to_latex()
    for table in re.findall(r"(?:^\|.*\n)+", result.to_markdown(), re.MULTILINE):
        assert len({len(re.findall(r"(?<!\\)\|", line)) for line in table.splitlines()}) == 1
    assert len(result.to_frame().select_dtypes("number").columns)


def test_small_numbers_keep_their_digits_and_korean_lines_up():
    lines = [line for line in repr(FIT).splitlines() if line.startswith(("price", "quality", "asc:"))]
    assert float(lines[0].split()[1]) == pytest.approx(FIT.params["price"], rel=1e-3)
    assert len({wcswidth(line[: line.index(".")]) for line in lines}) == 1
    assert float(repr(ck.odds_ratios(FIT)).splitlines()[4].split()[1]) < 1


def test_control_codes_in_a_label_do_not_reach_the_terminal():
    assert "\x1b" not in repr(logit(FRAME.replace({"alt": {"d": "z\x1b[2J"}})))


def test_statsmodels_summary_col():
    table = summary_col([FIT, NESTED], stars=True).tables[0]
    assert table.loc["quality"].iloc[0] == f"{FIT.params['quality']:.4f}***"
    assert table.loc["Cases"].tolist() == ["1500", "1500"]


REGRESSION = ck.LogisticRegression("choice ~ price + quality", FRAME).fit()
PLOTS = {
    "coefficients": (lambda ax: FIT.plot(ax=ax), HOSTILE),
    "odds": (lambda ax: ck.odds_ratios(FIT).plot(ax), HOSTILE),
    "heat map": (lambda ax: MARKET.elasticities("price").plot(ax), HOSTILE),
    "scenario": (lambda ax: MARKET.remove("c").versus(MARKET).plot(ax), HOSTILE),
    "profit": (lambda ax: MARKET.best_price([HOSTILE, "c"]).plot(ax), HOSTILE),
    "demand": (lambda ax: MARKET.best_price("c").demand.plot(ax), "market share"),
    "calibration": (lambda ax: ck.validate(FIT).plot(ax), "predicted probability"),
    "tree": (lambda ax: NESTED.plot("model", ax), "$a_{"),
    "sigmoid": (lambda ax: REGRESSION.plot("model", ax), "fitted log-odds"),
    "sigmoid along a column": (lambda ax: REGRESSION.plot("model", ax, x="price"), "price"),
}


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", PLOTS)
def test_plots_draw_on_the_callers_axes(name):
    draw, words = PLOTS[name]
    figure, ax = plt.subplots()
    assert draw(ax) is ax
    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)
    labels = [each for each in figure.findobj(plt.Text) if words in each.get_text() and each.get_visible()]
    assert labels
    assert not any(each.get_parse_math() for each in labels)


def test_a_plot_shows_the_estimates():
    ax = ck.odds_ratios(FIT).plot()
    plt.close(ax.figure)
    np.testing.assert_allclose(ax.lines[1].get_xdata(), np.exp(FIT.params))


@pytest.mark.parametrize(
    ("name", "label"), [("nested", "lambda:ab (no effect at 1)"), ("mixed", "price (log of its size)")]
)
def test_a_plot_marks_what_is_not_a_weight(fitted, name, label):
    ax = fitted(name).plot()
    plt.close(ax.figure)
    assert label in [each.get_text() for each in ax.get_yticklabels()]
