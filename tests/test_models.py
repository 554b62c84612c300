"""Each model recovers simulated parameters and shows the behaviour that it is for."""

import numpy as np
import pandas as pd
import pytest
from simulation import (
    TRUTH,
    assert_recovers,
    attributes,
    choose,
    data_of,
    logit,
    logit_frame,
    nested_frame,
    sales_frame,
    systematic,
)

import choicekit as ck
from choicekit.design.layout import Layout
from choicekit.results.specification import Specification


def test_logit_recovers_all_three_parts():
    rng = np.random.default_rng(0)
    frame = attributes(rng, 5000).assign(time=lambda f: rng.normal(size=len(f)))
    utility = (
        systematic(frame) + 0.4 * frame["income"] * (frame["alt"] == "c") - 0.6 * frame["time"] * (frame["alt"] == "a")
    )
    fit = logit(choose(frame, utility + rng.gumbel(size=len(frame))), "price + quality | income | time")
    assert_recovers(fit, TRUTH | {"income:b": 0, "income:c": 0.4, "time:a": -0.6, "time:d": 0})


class TestSoftmaxRegression:
    @pytest.fixture
    def fit(self):
        rng = np.random.default_rng(0)
        x = rng.normal(size=4000)
        y = (np.outer(x, [0, 1, -0.5]) + np.array([0, 0.3, -0.2]) + rng.gumbel(size=(4000, 3))).argmax(axis=1)
        frame = pd.DataFrame({"age": x, "party": np.array(["Green", "Labour", "Tory"])[y]})
        return ck.LogisticRegression("party ~ age", frame).fit()

    def test_recovers(self, fit):
        assert_recovers(fit, {"Intercept:Labour": 0.3, "age:Labour": 1, "Intercept:Tory": -0.2, "age:Tory": -0.5})

    def test_a_prediction_has_a_column_for_each_outcome(self, fit):
        assert list(fit.predict(pd.DataFrame({"age": [0.0]})).columns) == ["Green", "Labour", "Tory"]

    def test_an_intercept_is_the_log_odds_at_zero(self, fit):
        new = fit.predict(pd.DataFrame({"age": [0.0]}, index=["x"])).loc["x"]
        assert new["Labour"] / new["Green"] == pytest.approx(np.exp(fit.params["Intercept:Labour"]))


@pytest.mark.parametrize(
    "model", [ck.MultinomialLogit, lambda *given: ck.NestedLogit(*given, nests={"ab": ["a", "b"]})]
)
class TestAStartFromASampleOfBlocks:
    @pytest.fixture
    def whole(self, model):
        return model("price + quality", data_of(nested_frame(6000))).fit()

    @pytest.fixture
    def in_small_blocks(self, model, whole, monkeypatch):
        monkeypatch.setattr(Specification, "layout", Layout(numbers=5000))
        built = model("price + quality", whole.model.cases)
        assert built.blocks.sample(12) is not None
        return built

    def test_the_estimates_are_the_same(self, whole, in_small_blocks):
        np.testing.assert_allclose(in_small_blocks.fit().params, whole.params, atol=1e-7)

    def test_the_errors_are_the_same(self, whole, in_small_blocks):
        np.testing.assert_allclose(in_small_blocks.fit().bse, whole.bse, rtol=1e-4)

    def test_the_number_of_threads_changes_no_digit(self, in_small_blocks, monkeypatch):
        def on_threads(count):
            monkeypatch.setenv("CHOICEKIT_THREADS", count)
            return in_small_blocks.fit().params

        assert on_threads("1").equals(on_threads("3"))


class TestWeightsAndCountsEqualRepeatedCases:
    @pytest.fixture
    def fits(self):
        frame = logit_frame(200).eval("weight = 1 + case % 2")
        return (
            logit(pd.concat([frame, frame.query("weight == 2").eval("case = case + 1000")])),
            logit(frame.eval("weight = weight * 1e6"), weight="weight"),
            logit(frame.eval("n = choice * weight"), choice=None, count="n"),
        )

    def test_in_the_estimates(self, fits):
        repeated, weighted, counted = fits
        np.testing.assert_allclose([weighted.params, counted.params], [repeated.params] * 2, atol=1e-7)

    def test_in_the_likelihood(self, fits):
        repeated, weighted, counted = fits
        assert [weighted.llf, counted.llf] == pytest.approx([repeated.llf / 1.5, repeated.llf])

    def test_but_their_errors_are_robust(self, fits):
        assert [fit.cov_type for fit in fits] == ["hessian", "robust", "robust"]


class TestNested:
    def test_recovers(self):
        fit = ck.NestedLogit(
            "price + quality", data_of(nested_frame(5000)), nests={"ab": ["a", "b"], "cd": ["c", "d"]}
        ).fit()
        assert_recovers(fit, TRUTH | {"lambda:ab": 0.5, "lambda:cd": 0.5})
        assert fit.tvalues["lambda:ab"] == pytest.approx((fit.params["lambda:ab"] - 1) / fit.bse["lambda:ab"])

    def test_three_levels_with_absent_nests(self):
        rng = np.random.default_rng(0)
        frame = attributes(rng, 6000).sample(frac=0.75, random_state=0)
        nests, truth = {"top": ["a", {"low": ["b", "c"]}]}, TRUTH | {"lambda:top": 0.7, "lambda:low": 0.35}
        given = ck.NestedLogit("price + quality", ck.ChoiceData(frame, "case", "alt"), nests=nests).with_params(truth)
        full = (
            frame[frame.groupby("case")["alt"].transform("size") == 4]
            .pipe(lambda f: f[f["case"] == f["case"].iloc[0]])
            .sort_values("alt")
        )
        a, b, c, d = systematic(full)
        low = 0.35 * np.logaddexp(b / 0.35, c / 0.35)
        top = 0.7 * np.logaddexp(a / 0.7, low / 0.7)
        by_hand = np.exp((b - low) / 0.35 + (low - top) / 0.7 + top - np.logaddexp(top, d))
        assert given.predict()[full.index[1]] == pytest.approx(by_hand)
        frame = choose(frame, np.log(given.predict()) + rng.gumbel(size=len(frame)))
        assert_recovers(ck.NestedLogit("price + quality", data_of(frame), nests=nests).fit(), truth)

    def test_nest_of_one_has_no_lambda(self, travel):
        fit = ck.NestedLogit("cost + wait", travel, nests={"fly": ["air"], "ground": ["bus", "car", "train"]}).fit()
        assert [name for name in fit.params.index if "lambda" in name] == ["lambda:ground"]
        assert "fixed at 1 for 'fly'" in str(fit)

    def test_says_when_lambda_is_out_of_range(self, travel):
        fit = ck.NestedLogit("cost + wait", travel, nests={"public": ["train", "bus"], "other": ["car", "air"]}).fit()
        assert "'other' is 1.957" in str(fit)
        assert "'public' is" not in str(fit)

    def test_lambda_of_one_is_the_logit(self):
        frame = logit_frame()
        fit = ck.NestedLogit("price + quality", data_of(frame), nests={"ab": ["a", "b"]}).fit(fixed={"lambda:ab": 1})
        assert [fit.llf, fit.aic] == pytest.approx([logit(frame).llf, logit(frame).aic])

    @pytest.mark.parametrize(
        ("nests", "words"),
        [
            (None, "suggested_nests"),
            ({"n": ["a", "bb"]}, "Did you mean 'b'"),
            ({"n": ["a", "b", "b"]}, "lists an alternative twice"),
            ({"n": list("abcd")}, "every alternative"),
            ({"n": []}, "empty"),
            ({"n": ["a", {"n": ["b", "c"]}]}, "Two nests"),
        ],
    )
    def test_bad_trees(self, nests, words):
        with pytest.raises(ck.ChoiceKitError, match=words):
            ck.NestedLogit("price", data_of(logit_frame(50)), nests=nests).fit()

    def test_unidentified_lambda_is_not_called_converged(self):
        with pytest.warns(ck.ChoiceKitWarning, match="did not converge"):
            assert not ck.NestedLogit("1", data_of(logit_frame()), nests={"ab": ["a", "b"]}).fit().converged


def test_red_bus_blue_bus():
    frame = pd.DataFrame({"case": 1, "alt": ["blue", "car", "red"], "time": 1.0})
    data = ck.ChoiceData(frame, "case", "alt")
    plain = ck.MultinomialLogit("time | 0", data).with_params({"time": -1})
    nested = ck.NestedLogit("time | 0", data, nests={"bus": ["red", "blue"]}).with_params(
        {"time": -1, "lambda:bus": 0.01}
    )
    probit = ck.MultinomialProbit("time | 0", data, base="car").with_params(
        {"time": -1, "sd:red": 1, "corr:blue:red": 0.9999}
    )
    assert [fit.predict()[1] for fit in (plain, nested, probit)] == pytest.approx([1 / 3, 0.5, 0.5], abs=0.005)


class TestProbitOnRaggedSets:
    @pytest.fixture(scope="class")
    @classmethod
    def fit(cls):
        rng = np.random.default_rng(0)
        frame, deviations = attributes(rng, 3000), np.array([1, 1.3, 0.8])
        covariance = np.array([[1, 0.7, 0.2], [0.7, 1, 0.3], [0.2, 0.3, 1]]) * np.outer(deviations, deviations)
        errors = np.pad(rng.multivariate_normal(np.zeros(3), covariance, 3000), ((0, 0), (1, 0))).ravel()
        kept = rng.random(len(frame)) < 0.85
        frame = choose(frame[kept], (systematic(frame) + errors)[kept])
        return ck.MultinomialProbit("price + quality", data_of(frame), draws=64).fit()

    def test_recovers(self, fit):
        assert_recovers(fit, TRUTH | {"sd:c": 1.3, "sd:d": 0.8, "corr:b:c": 0.7, "corr:b:d": 0.2, "corr:c:d": 0.3})

    def test_it_raises_no_alert(self, fit):
        assert "barely identified" not in str(fit)

    def test_its_predictions_give_its_likelihood(self, fit):
        assert np.log(fit.predict()[fit.model.cases.frame["choice"] == 1]).sum() == pytest.approx(fit.llf, abs=2)


class TestAProbitWithTooFewCasesForItsBrands:
    @pytest.fixture(scope="class")
    @classmethod
    def frame(cls):
        rng = np.random.default_rng(0)
        frame = attributes(rng, 400, "abcdefg")
        return choose(frame, systematic(frame) + rng.normal(0, 0.5**0.5, len(frame)))

    @pytest.fixture(scope="class")
    @classmethod
    def fit(cls, frame):
        return ck.MultinomialProbit("price + quality", data_of(frame), draws=32).fit()

    def test_it_recovers_the_weights(self, fit):
        assert_recovers(fit, TRUTH)

    def test_it_says_that_a_penalty_holds_it(self, fit):
        assert "a penalty holds" in " ".join(fit.alerts)

    def test_its_likelihood_is_without_the_penalty(self, fit, frame):
        assert np.log(fit.predict()[frame["choice"] == 1]).sum() == pytest.approx(fit.llf, abs=1)

    def test_the_base_does_not_change_the_answer(self, fit, frame):
        other = ck.MultinomialProbit("price + quality", data_of(frame), draws=32, base="e").fit()
        np.testing.assert_allclose(other.predict(), fit.predict(), atol=0.03)


def normal_errors(cases, seed, twins=0.0):
    """Independent ones, except that a's and b's have the correlation `twins`."""
    rng = np.random.default_rng(seed)
    frame, errors = attributes(rng, cases), rng.normal(size=(cases, 4))
    errors[:, 1] = twins * errors[:, 0] + (1 - twins**2) ** 0.5 * errors[:, 1]
    return frame.assign(utility=systematic(frame) + errors.ravel() / 2**0.5)


def probit_of(frame, **options):
    return ck.MultinomialProbit("price + quality", data_of(choose(frame, frame["utility"])), draws=16, **options).fit()


@pytest.mark.parametrize("pair", ["cd", "ac"])
def test_a_probit_names_brands_that_never_meet(pair):
    frame = normal_errors(600, seed=5)
    fit = probit_of(frame[frame["alt"] != np.where(frame["case"] % 2, *pair)])
    assert_recovers(fit, TRUTH)
    assert f"No case offers {pair[0]} with {pair[1]}" in " ".join(fit.alerts)


def test_a_probit_whose_first_brands_are_twins_names_a_better_base():
    frame = normal_errors(1500, seed=0, twins=0.995)
    fit = probit_of(frame)
    better = probit_of(frame, base=fit.alerts[-1].split("'")[1])
    assert abs(better.tvalues["price"]) > 1.3 * abs(fit.tvalues["price"])


def test_a_probit_shows_no_simulation_noise_as_switching():
    market = ck.Market(probit_of(normal_errors(300, seed=1)))
    assert list(market.remove("d").versus(market).source_of_volume.estimate.index) == ["d"]


@pytest.mark.parametrize("show", [lambda *fits: ck.compare(dict(enumerate(fits))), ck.lr_test])
def test_a_table_of_two_fits_repeats_their_alerts(show):
    frame = logit_frame(300).assign(price=lambda rows: -rows["price"] + 5)
    small, large = (ck.MultinomialLogit(formula, data_of(frame)).fit() for formula in ("price", "price + quality"))
    assert " ".join(str(show(small, large)).split()).count(large.alerts[0]) == 1


def test_a_probit_that_starts_on_a_singular_covariance_is_no_fit():
    model = ck.MultinomialProbit("price", data_of(logit_frame(120, seed=2)), draws=16)
    with pytest.warns(ck.ChoiceKitWarning, match="start values"):
        assert not model.fit(start={"corr:b:c": 1}).converged


def test_probit_says_when_correlations_are_barely_identified():
    assert "barely identified" in str(ck.MultinomialProbit("price + quality", data_of(logit_frame(120, seed=2))).fit())


class TestAttraction:
    def data(self, frame):
        return ck.ChoiceData(frame, "case", "alt", count="units")

    def test_recovers(self, fitted):
        assert_recovers(fitted("attraction"), TRUTH)

    def test_it_predicts_shares(self, fitted):
        np.testing.assert_allclose(fitted("attraction").predict().groupby(sales_frame()["case"]).sum(), 1)

    def test_its_r_squared(self, fitted):
        assert fitted("attraction").measures["r2"] > 0.9

    def test_its_baseline_has_constants_only(self, fitted):
        assert fitted("attraction").llnull == pytest.approx(ck.AttractionModel("1", self.data(sales_frame())).fit().llf)

    @pytest.fixture
    def crossed(self):
        frame = sales_frame(400)
        price_of_a = frame.query("alt == 'a'").set_index("case")["price"][frame["case"]].to_numpy()
        frame["units"] *= (
            price_of_a ** np.where(frame["alt"] == "b", 0.8, 0) * np.exp(frame["price"]) / frame["price"] ** 2
        )
        return ck.AttractionModel("log(price) + quality", self.data(frame), cross=["log(price)"]).fit()

    def test_cross_effects_recover(self, crossed):
        assert_recovers(
            crossed, {"log(price)[a]:b": 2.8, "log(price)[a]:c": 2, "log(price)[c]:c": -2, "log(price)[d]:b": 0}
        )

    def test_cross_effects_escape_iia(self, crossed):
        responses = ck.Market(crossed).elasticities("price").estimate["a"]
        assert responses["b"] - responses["c"] > 0.5

    def test_cross_effects_need_every_brand(self, crossed):
        with pytest.raises(ck.ChoiceKitError, match="exactly the brands"):
            crossed.predict(sales_frame().iloc[1:])

    def test_zero_sales_point_to_the_logit(self):
        frame = sales_frame(10)
        frame.loc[5, "units"] = 0
        with pytest.raises(ck.ChoiceKitError, match="case 1, alternative 'b'.*MultinomialLogit with count="):
            ck.AttractionModel("price", self.data(frame))


class TestContext:
    BETTER = {"price": "lower", "quality": "higher"}  # noqa: RUF012

    def given(self, **weights):
        data = ck.ChoiceData(attributes(np.random.default_rng(0), 3000), "case", "alt")
        params = {"price": -1, "quality": 1, "compromise": 0, "attraction": 0, "similarity": 0} | weights
        return ck.ContextLogit("price + quality | 0", data, attributes=self.BETTER).with_params(params), params

    def shares(self, fit, **products):
        frame = pd.DataFrame(products, index=["price", "quality"]).T.reset_index(names="alt").assign(case=1)
        return dict(zip(products, fit.predict(frame), strict=True))

    def test_recovers(self):
        given, truth = self.given(compromise=0.5, attraction=0.4, similarity=-0.8)
        frame = given.model.cases.frame
        frame = choose(frame, np.log(given.predict()) + np.random.default_rng(1).gumbel(size=len(frame)))
        assert_recovers(ck.ContextLogit("price + quality | 0", data_of(frame), attributes=self.BETTER).fit(), truth)

    def test_a_decoy_raises_its_target(self):
        fit, pair = self.given(attraction=1)[0], {"target": (3, 1), "rival": (2, 0)}
        assert self.shares(fit, **pair, decoy=(3, 0.6))["target"] > self.shares(fit, **pair)["target"] + 0.1

    def test_an_extreme_makes_its_neighbour_a_compromise(self):
        three = self.shares(self.given(compromise=1)[0], cheap=(1, -1), middle=(2, 0), dear=(3, 1))
        assert three["middle"] > 2 * three["cheap"]

    def test_similar_alternatives_share(self):
        three = self.shares(self.given(similarity=-1)[0], alone=(1, -1), one=(3, 1), other=(3.2, 1.2))
        assert three["alone"] > 1.5 * three["one"]

    def test_pairs_say_nothing_about_compromise(self):
        with pytest.raises(ck.ChoiceKitError, match="context term 'compromise'"):
            ck.ContextLogit("price + quality", data_of(logit_frame(labels="ab")), attributes=self.BETTER).fit()
