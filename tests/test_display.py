"""Tables and plots."""

import io
import re
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from simulation import data_of, logit, nested_frame
from statsmodels.iolib.summary2 import summary_col
from wcwidth import wcswidth

import choicekit as ck

HOSTILE = "<img src=x>|$\\input{a}_%$"
FRAME = nested_frame(1500).replace({"alt": {"a": "농심 새우깡", "b": HOSTILE}}).eval("price = price * 10000")


@pytest.fixture(scope="module")
def given():
    fit = ck.MultinomialLogit("price + quality", data_of(FRAME), base="c").fit()
    return SimpleNamespace(
        fit=fit,
        market=ck.Market(fit),
        nested=ck.NestedLogit("price + quality", data_of(FRAME), nests={"$a_{": ["c", HOSTILE]}, base="c").fit(),
        regression=ck.LogisticRegression("choice ~ price + quality", FRAME).fit(),
    )


RESULTS = {
    "summary": lambda given: given.nested.summary(),
    "odds": lambda given: ck.odds_ratios(given.fit),
    "iia": lambda given: ck.iia_test(given.fit),
    "compare": lambda given: ck.compare({HOSTILE: given.fit, "nested": given.nested}),
    "elasticities": lambda given: given.market.elasticities("price"),
    "change": lambda given: given.market.remove("c").versus(given.market),
    "pricing": lambda given: given.market.best_price(HOSTILE),
}


class TestUsersTextStaysText:
    @pytest.fixture(scope="class", params=RESULTS)
    @classmethod
    def result(cls, given, request):
        return RESULTS[request.param](given)

    def test_in_a_terminal(self, result):
        assert HOSTILE in repr(result)

    def test_in_html_and_markdown(self, result):
        assert "<img" not in result._repr_html_() + result.to_markdown()

    def test_under_mathjax(self, result):
        assert "mathjax_ignore" in result._repr_html_()

    def test_in_latex(self, result):
        assert r"\input" not in result.to_latex()
        assert r"\textbackslash{}input\{a\}\_\%\$" in result.to_latex()

    def test_in_a_markdown_tables_columns(self, result):
        for table in re.findall(r"(?:^\|.*\n)+", result.to_markdown(), re.MULTILINE):
            assert len({len(re.findall(r"(?<!\\)\|", line)) for line in table.splitlines()}) == 1

    def test_while_the_frame_has_numbers(self, result):
        assert len(result.to_frame().select_dtypes("number").columns)


class TestTerminal:
    @pytest.fixture
    def lines(self, given):
        return [line for line in repr(given.fit).splitlines() if line.startswith(("price", "quality", "asc:"))]

    def test_small_numbers_keep_their_digits(self, lines, given):
        assert float(lines[0].split()[1]) == pytest.approx(given.fit.params["price"], rel=1e-3)

    def test_a_small_change_keeps_two_digits(self, given):
        change = given.market.scale("price", {"c": 1.0001}).versus(given.market)
        assert f"{100 * change.estimate['c']:+.4f}" in str(change)

    def test_korean_lines_up(self, lines):
        assert len({wcswidth(line[: line.index(".")]) for line in lines}) == 1

    def test_a_ratio_near_one_is_not_shown_as_one(self, given):
        assert float(repr(ck.odds_ratios(given.fit)).splitlines()[4].split()[1]) < 1

    def test_control_codes_in_a_label_do_not_reach_it(self):
        assert "\x1b" not in repr(logit(FRAME.replace({"alt": {"d": "z\x1b[2J"}})))


class TestStatsmodelsSummaryCol:
    @pytest.fixture
    def table(self, given, tmp_path):
        given.nested.save(tmp_path / "model.json")
        return summary_col([given.fit, ck.load(tmp_path / "model.json")], stars=True).tables[0]

    def test_it_has_the_estimates(self, table, given):
        assert table.loc["quality"].iloc[0] == f"{given.fit.params['quality']:.4f}***"

    def test_it_has_the_cases(self, table):
        assert table.loc["Cases"].tolist() == ["1500", "1500"]


PLOTS = {
    "coefficients": (lambda given, ax: given.fit.plot(ax=ax), HOSTILE),
    "odds": (lambda given, ax: ck.odds_ratios(given.fit).plot(ax), HOSTILE),
    "heat map": (lambda given, ax: given.market.elasticities("price").plot(ax), HOSTILE),
    "scenario": (lambda given, ax: given.market.remove("c").versus(given.market).plot(ax), HOSTILE),
    "profit": (lambda given, ax: given.market.best_price([HOSTILE, "c"]).plot(ax), HOSTILE),
    "demand": (lambda given, ax: given.market.best_price("c").demand.plot(ax), "market share"),
    "calibration": (lambda given, ax: ck.validate(given.fit).plot(ax), "predicted probability"),
    "tree": (lambda given, ax: given.nested.plot("model", ax), "$a_{"),
    "sigmoid": (lambda given, ax: given.regression.plot("model", ax), "fitted log-odds"),
    "sigmoid along a column": (lambda given, ax: given.regression.plot("model", ax, x="price"), "price"),
}


@pytest.mark.filterwarnings("ignore:Glyph")
class TestEveryPlot:
    @pytest.fixture(scope="class", params=PLOTS)
    @classmethod
    def drawn(cls, given, request):
        draw, words = PLOTS[request.param]
        figure, ax = plt.subplots()
        returned = draw(given, ax)
        figure.savefig(io.BytesIO(), format="png")
        plt.close(figure)
        labels = [each for each in figure.findobj(plt.Text) if words in each.get_text() and each.get_visible()]
        return SimpleNamespace(ax=ax, returned=returned, labels=labels)

    def test_it_draws_on_the_callers_axes(self, drawn):
        assert drawn.returned is drawn.ax

    def test_its_labels_are_there_and_are_not_read_as_mathematics(self, drawn):
        assert {each.get_parse_math() for each in drawn.labels} == {False}


def test_a_plot_shows_the_estimates(given):
    ax = ck.odds_ratios(given.fit).plot()
    plt.close(ax.figure)
    np.testing.assert_allclose(ax.lines[1].get_xdata(), np.exp(given.fit.params))


@pytest.mark.parametrize(
    ("name", "label"), [("nested", "lambda:ab (no effect at 1)"), ("mixed", "price (log of its size)")]
)
def test_a_plot_marks_what_is_not_a_weight(fitted, name, label):
    ax = fitted(name).plot()
    plt.close(ax.figure)
    assert label in [each.get_text() for each in ax.get_yticklabels()]
