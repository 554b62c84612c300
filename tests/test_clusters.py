"""Clustered errors: two ways, with few clusters, and in comparisons."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import t
from simulation import data_of, household_frame, logit, logit_frame, squeezed, store_data, store_frame
from statsmodels.stats.sandwich_covariance import cov_cluster_2groups

import choicekit as ck


def sales_logit(frame, formula="price", **options):
    return ck.MultinomialLogit(formula, store_data(frame)).fit(**options)


def covers(fit, truth):
    lower, upper = fit.conf_int().loc["price"]
    return lower < truth < upper


class TestTwoWay:
    def test_it_is_the_default_on_store_weeks(self):
        assert "clustered by store and week (20 and 60 clusters" in squeezed(sales_logit(store_frame(20, 60)))

    def test_a_key_of_one_column_is_told_how_to_get_it(self):
        data = ck.ChoiceData(store_frame(5, 20).eval("key = store * 100 + week"), "key", "alt", count="units")
        assert "groups=['store', 'week']" in squeezed(ck.MultinomialLogit("price", data).fit())

    def test_a_handful_of_stores_are_no_clusters(self):
        assert list(sales_logit(store_frame(3, 60)).covariance.groups) == ["week"]

    def test_it_matches_statsmodels(self):
        frame = store_frame(60, 70).query("alt == 'a'")
        frame["y"] = (frame["units"] > 333) * 1
        theirs = smf.logit("y ~ price", frame).fit(disp=0)
        expected = cov_cluster_2groups(theirs, frame["store"].to_numpy(), frame["week"].to_numpy())[0]
        ours = ck.LogisticRegression("y ~ price", frame).fit(groups=["store", "week"])
        np.testing.assert_allclose(ours.cov_params(), expected, rtol=1e-3)

    @pytest.mark.slow
    def test_intervals_cover(self):
        truth = sales_logit(store_frame(300, 300), cov="hessian").params["price"]
        assert (
            0.92 <= np.mean([covers(sales_logit(store_frame(20, 25, seed)), truth) for seed in range(1, 151)]) <= 0.99
        )

    @pytest.mark.slow
    def test_shared_shocks_raise_no_false_alarms_about_iia(self):
        assert np.mean([ck.iia_test(sales_logit(store_frame(20, 25, seed))).rejected for seed in range(80)]) <= 0.1

    @pytest.mark.parametrize("groups", [["store", "week"], "store"])
    def test_a_stores_own_constants_are_not_called_exact(self, groups):
        fit = sales_logit(store_frame(12, 40), "price | C(store)", groups=groups)
        assert (fit.bse > 0.7 * fit.with_cov("robust").bse).drop("price").all()


class TestFewClusters:
    @pytest.fixture
    def frame(self):
        return logit_frame(400).eval("shop = case % 5")

    def test_the_errors_are_those_of_refitting_without_each(self):
        frame = household_frame(15, np.random.default_rng(0))
        fit = logit(frame, "price", panel="person")
        shifts = pd.DataFrame(
            logit(rest, "price").params - fit.params for rest in (frame[frame["person"] != each] for each in range(15))
        )
        np.testing.assert_allclose(fit.bse, np.sqrt(14 / 15 * (shifts**2).sum()), rtol=0.05)

    def test_intervals_use_t(self, frame):
        fit = logit(frame, panel="shop")
        np.testing.assert_allclose(fit.conf_int()[1] - fit.params, t.ppf(0.975, 4) * fit.bse)

    def test_derived_intervals_use_it_too(self, frame):
        fit = logit(frame, panel="shop")
        np.testing.assert_allclose(np.log(ck.odds_ratios(fit).upper), fit.conf_int()[1])

    @pytest.mark.slow
    def test_intervals_cover_with_fifteen_households(self):
        rng = np.random.default_rng(0)
        truth = logit(household_frame(8000, rng), "price").params["price"]
        fits = (logit(household_frame(15, rng), "price", panel="person") for _ in range(400))
        assert 0.925 <= np.mean([covers(fit, truth) for fit in fits]) <= 0.975

    def test_more_parameters_than_clusters_still_have_errors(self, frame):
        assert logit(frame, "price + quality | income", panel="shop").bse.gt(0).all()

    def test_only_a_joint_test_that_is_too_large_is_refused(self, frame):
        fit = logit(frame, panel="shop")
        assert ck.wald_test(fit, "price").pvalue == pytest.approx(fit.pvalues["price"])
        with pytest.raises(ck.ChoiceKitError, match="5 restrictions cannot be tested together on 5 clusters"):
            ck.wald_test(fit, list(fit.params.index))

    @pytest.mark.parametrize("name", ["nested", "probit", "mixed", "latent"])
    def test_the_jackknife_is_near_the_sandwich_in_every_model(self, fitted, name):
        model = fitted(name).model
        frame = model.cases.frame.eval("few = person % 49").eval("many = person % 50")
        fit = model.on(data_of(frame, panel=model.specification.sample.roles.panel)).fit(groups="few")
        assert 0.85 < (fit.bse / fit.with_cov("cluster", groups="many").bse).median() < 1.25


class TestCriterion:
    def best(self, frame, **roles):
        return ck.compare({each: logit(frame, each, **roles) for each in ("price", "price | income", "1")}).best

    def test_noise_does_not_win_on_a_panel(self):
        rng = np.random.default_rng(0)
        assert [self.best(household_frame(60, rng), panel="person") for _ in range(40)].count("price") >= 36

    def test_noise_does_not_win_under_uneven_weights(self):
        frames = (logit_frame(600, seed).eval("w = 1 + 30 * (case % 10 == 0)") for seed in range(40))
        assert [self.best(frame, weight="w") for frame in frames].count("price") >= 36

    def test_counts_in_other_units_rank_alike(self):
        def gap(scale):
            frame = store_frame(20, 30).eval(f"units = units * {scale}")
            return sales_logit(frame, "1").bic - sales_logit(frame).bic

        assert gap(1000) == pytest.approx(1000 * gap(1))

    def test_it_does_not_depend_on_the_errors_that_were_asked_for(self):
        fit = logit(household_frame(60, np.random.default_rng(0)), panel="person")
        assert fit.with_cov("hessian").bic == pytest.approx(fit.bic)

    def test_fits_that_are_clustered_differently_get_no_verdict(self):
        frame = logit_frame(400, tasks=4)
        assert ck.compare({"one": logit(frame, "price", panel="person"), "other": logit(frame)}).best is None
