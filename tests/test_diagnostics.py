"""IIA, other tests, ratios, comparison and validation."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2
from simulation import (
    attributes,
    choose,
    data_of,
    logit,
    logit_frame,
    nested_frame,
    squeezed,
)

import choicekit as ck

FRAME = logit_frame(400, tasks=8)


class TestIIA:
    @pytest.mark.slow
    def test_false_alarms(self):
        assert 0.02 <= np.mean([ck.iia_test(logit(logit_frame(300, seed))).rejected for seed in range(300)]) <= 0.08

    def test_power(self):
        assert np.mean([ck.iia_test(logit(nested_frame(600, seed))).rejected for seed in range(40)]) > 0.7

    @pytest.mark.slow
    def test_repeated_choices_on_a_panel_raise_no_more_alarms(self):
        def rejected(seed, **roles):
            once = logit_frame(150, seed)
            return ck.iia_test(
                logit(pd.concat(once.assign(case=once["case"] + 1000 * n) for n in range(4)), **roles)
            ).rejected

        assert np.mean([rejected(seed, panel="person") for seed in range(150)]) <= 0.09
        assert np.mean([rejected(seed) for seed in range(30)]) > 0.4

    @pytest.fixture
    def of_nests(self):
        return ck.iia_test(logit(nested_frame(3000)), nests={"first": ["a", "b"]})

    def test_it_suggests_the_true_nests(self, of_nests):
        assert sorted(of_nests.suggested_nests.values()) == [["a", "b"], ["c", "d"]]

    def test_the_verdict_names_the_pair(self, of_nests):
        assert "a and b" in of_nests.verdict

    def test_it_names_its_method(self, of_nests):
        assert "score tests" in of_nests.method

    def test_a_proposed_nest_of_two_is_that_pair(self, of_nests):
        assert of_nests.scores.loc["first", "z"] == pytest.approx(of_nests.scores.loc["a and b", "z"])

    def test_it_finds_differing_tastes(self):
        rng = np.random.default_rng(0)
        frame = attributes(rng, 3000)
        utility = (0.5 + 2 * rng.normal(size=3000)[frame["case"]]) * frame["quality"] - frame["price"]
        verdict = ck.iia_test(logit(choose(frame, utility + rng.gumbel(size=len(frame))))).verdict
        assert "MixedLogit with random={'quality': 'normal'" in verdict

    def test_a_panel_shows_tastes_that_single_choices_do_not(self):
        rng = np.random.default_rng(0)
        frame = attributes(rng, 3000, tasks=15).assign(display=lambda f: rng.integers(2, size=len(f)))
        quality, display = rng.normal(size=(2, 200))[:, frame["person"]]
        utility = 2 * quality * frame["quality"] + 1.5 * display * frame["display"] - frame["price"]
        fit = logit(choose(frame, utility + rng.gumbel(size=len(frame))), "price + quality + display", panel="person")
        test = ck.iia_test(fit)
        assert ("display" in test.suggested_tastes, "display" in test.findings) == (True, False)

    def test_a_score_statistic_is_that_of_its_artificial_variable(self):
        frame = nested_frame(4000, scale=0.9)
        fit = logit(frame)
        inside = fit.predict() * frame["alt"].isin(["a", "b"])
        frame["z"] = np.log((inside / inside.groupby(frame["case"]).transform("sum")).where(inside > 0, 1))
        wald = logit(frame, "price + quality + z").with_cov("robust").tvalues["z"]
        assert ck.iia_test(fit).scores.loc["a and b", "z"] == pytest.approx(wald, abs=0.15)

    def test_no_nests_are_suggested_under_iia(self):
        assert ck.iia_test(logit(FRAME)).suggested_nests is None

    @pytest.fixture(params=[("ab", "price + quality"), ("abcd", "1")], ids=["two alternatives", "constants only"])
    def untestable(self, request):
        labels, formula = request.param
        return ck.iia_test(logit(logit_frame(labels=labels), formula))

    def test_with_nothing_to_test_there_is_no_verdict(self, untestable):
        assert (np.isnan(untestable.pvalue), untestable.rejected) == (True, False)

    def test_it_says_that_there_is_nothing_to_test(self, untestable):
        assert "nothing to test" in str(untestable)

    def test_hausman_by_hand_when_the_base_is_dropped_with_another(self):
        frame = logit_frame(800, labels="abcde")
        whole = ck.MultinomialLogit("price | income", data_of(frame), base="c").fit()
        kept = frame[frame["alt"] > "b"]
        part = logit(kept[kept.groupby("case")["choice"].transform("sum") == 1], "price | income")
        names = part.params.index
        gap = part.params - whole.params[names]
        expected = gap @ np.linalg.solve(part.cov_params() - whole.cov_params().loc[names, names], gap)
        row = ck.iia_test(logit(frame, "price | income"), drop=["a", "b"]).hausman.loc["a, b"]
        assert [row["statistic"], row["df"]] == pytest.approx([expected, 5], rel=1e-4)

    def test_a_negative_statistic_has_no_p_value(self, travel):
        table = ck.iia_test(ck.MultinomialLogit("cost + wait", travel).fit()).hausman
        assert table["pvalue"].isna().equals(table["statistic"] < 0)

    def test_a_negative_statistic_is_explained(self, travel):
        assert "not positive definite" in squeezed(ck.iia_test(ck.MultinomialLogit("cost + wait", travel).fit()))

    def test_under_clustering_only_the_robust_p_value_is_given(self, cracker_fit):
        is_given = ck.iia_test(cracker_fit).hausman[["pvalue", "robust_pvalue"]].notna()
        assert is_given.eq([False, True]).all(axis=None)

    def test_a_panel_is_advised_to_try_loyalty(self, cracker_fit):
        assert "loyalty" in ck.iia_test(cracker_fit).verdict

    @pytest.mark.slow
    def test_the_sandwich_form_has_its_nominal_mean(self):
        rows = [ck.iia_test(logit(logit_frame(1000, seed)), drop="a").hausman.iloc[0] for seed in range(100)]
        assert np.mean([row["robust_statistic"] / row["df"] for row in rows]) == pytest.approx(1, abs=0.2)

    def test_loyalty_is_not_advised_when_the_model_has_it(self):
        data = data_of(nested_frame(3000, tasks=6), panel="person").with_loyalty()
        test = ck.iia_test(ck.MultinomialLogit("price + quality + loyalty", data).fit())
        assert test.rejected
        assert "with_loyalty" not in test.verdict

    def test_a_context_logit_is_not_sent_to_long_form(self):
        better = {"price": "lower", "quality": "higher"}
        test = ck.iia_test(ck.ContextLogit("price + quality", data_of(nested_frame(3000)), attributes=better).fit())
        assert test.rejected
        assert "long form" not in test.verdict

    def test_a_softmax_regression_is_tested(self):
        fit = ck.LogisticRegression("alt ~ income + price", FRAME.query("choice == 1")).fit()
        assert len(ck.iia_test(fit).hausman) == 4

    def test_other_models_are_refused(self, fitted):
        with pytest.raises(ck.ChoiceKitError, match="plain logit"):
            ck.iia_test(fitted("nested"))


class TestWald:
    @pytest.fixture
    def fit(self):
        return logit(FRAME, "poly(price, 2) + quality + I(quality ** 2)")

    def test_one_restriction_is_a_squared_z(self, fit):
        for name in fit.params.index:
            assert ck.wald_test(fit, f"{name} = 0").pvalue == pytest.approx(fit.pvalues[name])

    def test_several_linear_restrictions(self, fit):
        rows = np.array([[0, 0, 2, 0, -1, 0, 0], [0, 0, 0, 0, 0, 1, -1]])
        gaps = rows @ fit.params - [1e-1, 0]
        test = ck.wald_test(fit, "2*quality - asc:b = 1e-1, asc:c = asc:d")
        assert test.statistic == pytest.approx(
            gaps @ np.linalg.solve(rows @ fit.cov_params().to_numpy() @ rows.T, gaps)
        )
        assert test.df == 2

    @pytest.mark.parametrize(
        ("text", "words"),
        [("qualty = 0", "Did you mean"), ("quality * asc:b = 0", "linear"), ("quality, quality", "repeats")],
    )
    def test_refusals(self, fit, text, words):
        with pytest.raises(ck.ChoiceKitError, match=words):
            ck.wald_test(fit, text)


class TestLikelihoodRatio:
    @pytest.mark.parametrize("formula", ["price + quality", "poly(price, 2)", "0 | 1 | price"])
    def test_nested_models(self, formula):
        small, large = logit(FRAME, "price"), logit(FRAME, formula)
        expected = chi2.sf(2 * (large.llf - small.llf), len(large.params) - 4)
        assert ck.lr_test(small, large).pvalue == pytest.approx(expected)

    @pytest.mark.parametrize("roles", [{"panel": "person"}, {"weight": "w"}, {"choice": None, "count": "choice"}])
    def test_no_p_value_where_it_does_not_hold(self, roles):
        frame = FRAME.eval("w = 1 + case % 2")
        test = ck.lr_test(logit(frame, "price", **roles), logit(frame, **roles))
        assert np.isnan(test.pvalue)
        assert "wald_test" in test.note

    def test_equal_names_do_not_make_models_nested(self):
        def context(formula, **attributes):
            return ck.ContextLogit(formula, data_of(FRAME), attributes=attributes).fit()

        def nested(formula, shared):
            nests = {"ab": ["a", "b"], "cd": ["c", "d"]}
            return ck.NestedLogit(formula, data_of(FRAME), nests=nests, shared_lambda=shared).fit()

        def held(formula, base):
            return ck.MultinomialLogit(formula, data_of(FRAME), base=base).fit(fixed={"asc:c": 1})

        unrelated = [
            (logit(FRAME.eval("price = price ** 2"), "price"), logit(FRAME)),
            (
                context("price", price="lower", quality="higher"),
                context("price + quality", price="lower", quality="lower"),
            ),
            (nested("price", shared=False), nested("price + poly(quality, 2)", shared=True)),
            (held("price", "a"), held("price + quality", "b")),
        ]
        assert all(np.isnan(ck.lr_test(*pair).pvalue) for pair in unrelated)
        related = [
            (held("price", "a"), held("price + quality", "a")),
            (logit(FRAME.iloc[::-1], "price"), nested("price + quality", shared=True)),
            (nested("price", shared=True), nested("price", shared=False)),
        ]
        assert all(ck.lr_test(*pair).pvalue >= 0 for pair in related)

    def test_unrelated_models_get_no_p_value(self):
        assert np.isnan(ck.lr_test(logit(FRAME, "quality"), logit(FRAME, "poly(price, 2)")).pvalue)

    def test_other_data_are_refused(self):
        with pytest.raises(ck.ChoiceKitError, match="same observations"):
            ck.lr_test(logit(FRAME, "price"), logit(logit_frame(400, seed=1)))

    @pytest.mark.parametrize(("price", "is_nested"), [("price", True), ("price ** 2", False)])
    def test_a_loaded_fit_is_judged_by_its_columns_names_and_ranges(self, price, is_nested, tmp_path):
        logit(FRAME.eval(f"price = {price}"), "price").save(tmp_path / "small.json")
        assert np.isfinite(ck.lr_test(ck.load(tmp_path / "small.json"), logit(FRAME)).pvalue) == is_nested


class TestRatios:
    def test_a_logits_odds_ratios_have_its_intervals(self, fitted):
        np.testing.assert_allclose(ck.odds_ratios(fitted("logit")).lower, np.exp(fitted("logit").conf_int()[0]))

    def test_a_nested_logits_are_within_the_nest(self, fitted):
        params = fitted("nested").params
        within = np.exp(params[["price", "quality", "asc:b"]] / params["lambda:ab"])
        assert ck.odds_ratios(fitted("nested")).estimate.to_dict() == pytest.approx(within.to_dict())

    def test_they_say_so(self, fitted):
        assert "Within-nest" in str(ck.odds_ratios(fitted("nested")))

    def test_a_standard_deviation_has_none(self, fitted):
        assert not ck.odds_ratios(fitted("mixed")).estimate.index.str.startswith("sd").any()

    def test_fieller_bounds_are_where_the_wald_test_turns(self):
        fit = logit(FRAME)
        for bound in (ck.wtp(fit, "price").lower, ck.wtp(fit, "price").upper):
            assert ck.wald_test(fit, f"quality + {bound['quality']} * price = 0").pvalue == pytest.approx(0.05)

    def test_a_weak_price_gives_infinite_bounds_and_the_reason(self):
        result = ck.wtp(logit(FRAME.assign(price=np.random.default_rng(5).normal(size=len(FRAME)))), "price")
        assert np.isinf([result.lower, result.upper]).all()
        assert "no finite bounds" in squeezed(result)

    def test_a_slope_that_is_not_constant_needs_a_place(self):
        with pytest.raises(ck.ChoiceKitError, match="depends on 'income' and 'price'"):
            ck.wtp(logit(FRAME, "log(price) + price:income + quality"), "price")

    def test_it_is_taken_at_that_place(self):
        fit = logit(FRAME, "log(price) + price:income + quality")
        slope = fit.params["log(price)"] / 2 + 3 * fit.params["price:income"]
        found = ck.wtp(fit, "price", at={"price": 2, "income": 3}).estimate["quality"]
        assert found == pytest.approx(-fit.params["quality"] / slope)

    def test_a_price_weight_for_each_alternative(self):
        fit = logit(FRAME, "quality | 1 | price")
        found = ck.wtp(fit, "price", at={"alt": "c"}).estimate["quality"]
        assert found == pytest.approx(-fit.params["quality"] / fit.params["price:c"])

    def test_a_scaled_price_keeps_its_units(self):
        fits = logit(FRAME, "scale(price) + quality"), logit(FRAME)
        np.testing.assert_allclose(*(ck.wtp(fit, "price").estimate for fit in fits))

    def test_importances_ignore_where_a_chooser_variable_has_its_zero(self):
        near, far = (ck.importances(logit(FRAME, f"price | I(income + {offset})")).estimate for offset in (0, 50))
        np.testing.assert_allclose(near, far)

    def test_importances_include_each_persons_own_interactions(self):
        fit = logit(FRAME, "price + quality + quality:income | 0", panel="person")
        slopes = fit.params["quality"] + fit.params["quality:income"] * FRAME.groupby("person")["income"].first()
        quality, price = slopes.abs() * np.ptp(FRAME["quality"]), -fit.params["price"] * np.ptp(FRAME["price"])
        assert ck.importances(fit).estimate["quality"] == pytest.approx((quality / (quality + price)).mean())

    def test_loyalty_is_no_attribute(self):
        fit = ck.MultinomialLogit("price + quality + loyalty | 0", data_of(FRAME, panel="person").with_loyalty()).fit()
        assert list(ck.importances(fit).estimate.index) == ["price", "quality"]

    def test_an_importance_is_never_below_zero(self):
        assert ck.importances(logit(FRAME.eval("noise = sin(case * price)"), "price + noise")).lower.min() >= 0

    def test_importances_by_class(self, fitted):
        table = ck.importances(fitted("latent"), by="class").estimate
        assert table.loc["price", "class1"] > 0.5 > table.loc["price", "class2"]

    def test_importances(self):
        fit = logit(FRAME.assign(size=np.resize(["s", "m", "l"], len(FRAME))), "price + size | 0")
        ranges = np.array([-fit.params["price"] * np.ptp(FRAME["price"]), np.ptp([0, *fit.params.filter(like="size")])])
        np.testing.assert_allclose(ck.importances(fit).estimate, ranges / ranges.sum())


class TestCompare:
    @pytest.fixture
    def fits(self):
        return {"small": logit(FRAME, "price"), "large": logit(FRAME)}

    def test_the_table_has_the_errors(self, fits):
        assert ck.compare(fits).to_frame().loc["quality (s.e.)", "large"] == fits["large"].bse["quality"]

    def test_the_verdict(self, fits):
        assert "BIC is lowest for large" in str(ck.compare(fits))

    def test_other_data_get_no_verdict(self, fits):
        assert "cannot be compared" in squeezed(ck.compare(fits | {"other": logit(FRAME.query("case > 0"))}))

    def test_an_attraction_likelihood_is_kept_apart_and_counts_get_a_verdict(self, fitted):
        data = fitted("attraction").model.cases
        fits = {"shares": fitted("attraction")} | {
            formula: ck.MultinomialLogit(formula, data).fit() for formula in ("price", "quality")
        }
        table = ck.compare(fits)
        assert table.to_frame().loc[["Log-likelihood", "BIC"], "shares"].isna().all()
        assert table.best == "price"


class TestValidation:
    @pytest.fixture
    def by_time(self):
        model = ck.MultinomialLogit("price + quality", data_of(FRAME, panel="person"))
        return ck.validate(model, by="time", holdout=0.25).scores

    @pytest.fixture
    def late(self):
        return FRAME.query("case % 8 >= 6").assign(predicted=logit(FRAME.query("case % 8 < 6")).predict)

    def test_the_log_loss_by_time_matches_a_split_by_hand(self, by_time, late):
        assert by_time.loc["model", "log-loss"] == pytest.approx(-np.log(late.query("choice == 1")["predicted"]).mean())

    def test_so_does_the_hit_rate(self, by_time, late):
        likeliest = late.loc[late.groupby("case")["predicted"].idxmax()]
        assert by_time.loc["model", "hit rate"] == pytest.approx(likeliest["choice"].mean())

    def test_a_panel_has_two_baselines(self, by_time):
        assert list(by_time.index) == ["model", "market share", "same as last time"]

    def test_members_are_never_on_both_sides(self, monkeypatch):
        seen, on = [], ck.MultinomialLogit.on
        monkeypatch.setattr(ck.MultinomialLogit, "on", lambda model, data: seen.append(data.frame) or on(model, data))
        ck.validate(logit(FRAME, panel="person"), folds=5)
        assert all((frame.groupby("person").size() == 32).all() for frame in seen)
        assert (pd.concat(seen).groupby("person").size() == 4 * 32).all()

    def test_loyalty_on_the_cracker_data_does_not_leak(self, cracker):
        scores = ck.validate(
            ck.MultinomialLogit("price + display + feature + loyalty", cracker.with_loyalty()), by="time"
        ).scores
        assert 0.75 < scores.loc["same as last time", "hit rate"] < scores.loc["model", "hit rate"] < 0.87

    def test_calibration_intervals_allow_for_repeated_choices(self):
        once = logit_frame(300)
        repeated = pd.concat(once.assign(case=once["case"] + 1000 * n) for n in range(4))
        tables = (ck.validate(logit(frame, panel="person")).calibration for frame in (once, repeated))
        np.testing.assert_allclose(*((table["95% upper"] - table["95% lower"]).iloc[:4] for table in tables), rtol=0.2)

    def test_offers_that_never_repeat(self):
        unique, repeated = (ck.validate(logit(rows, "price | 0")) for rows in (FRAME.assign(alt=FRAME.index), FRAME))
        assert unique.scores.iloc[0, 0] == pytest.approx(repeated.scores.iloc[0, 0])

    def test_regression(self):
        scores = ck.validate(ck.LogisticRegression("choice ~ price", FRAME)).scores
        assert scores.loc["market share", "hit rate"] == pytest.approx(0.75)
        assert scores.loc["model", "log-loss"] < scores.loc["market share", "log-loss"]
