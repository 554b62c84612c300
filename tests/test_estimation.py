"""Estimates that do not exist, fits that fail, covariances, fixed parameters and limits."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import OptimizeResult, linprog
from simulation import (
    assert_recovers,
    choose,
    data_of,
    logit,
    logit_frame,
    nested_frame,
    squeezed,
    thinned,
)

import choicekit as ck
from choicekit.estimation import logit_fit

FRAME = logit_frame(400, tasks=8)


def regression(**columns):
    return ck.LogisticRegression("y ~ " + " + ".join(name for name in columns if name != "y"), pd.DataFrame(columns))


class TestSeparation:
    def test_the_smallest_example(self):
        with pytest.raises(ck.ChoiceKitError, match="'x' predicts.*penalty='firth'"):
            regression(x=[1, 2, 3], y=[0, 0, 1]).fit()

    def test_firths_penalty_gives_it_an_estimate(self):
        fit = regression(x=[1, 2, 3], y=[0, 0, 1]).fit(penalty="firth")
        assert fit.converged
        assert 0 < fit.params["x"] < 3

    @pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
    def test_quasi_complete(self, unit):
        with pytest.raises(ck.ChoiceKitError, match="exist: 'coupon' predicts"):
            logit(FRAME.assign(coupon=unit * FRAME["choice"] * (FRAME["case"] == 7)), "price + coupon + quality")

    def test_by_a_combination(self):
        frame = FRAME.eval("other = quality + choice * (case % 40 == 0)")
        with pytest.raises(ck.ChoiceKitError, match="exist: 'quality' and 'other' together"):
            logit(frame, "price + quality + other")

    def test_in_data_large_enough_to_start_from_a_sample(self):
        frame = logit_frame(200_000).eval("coupon = choice * (case == 5)")
        with pytest.raises(ck.ChoiceKitError, match="'coupon' predicts"):
            logit(frame, "price + coupon")

    @pytest.fixture(params="ac")
    def brand(self, request):
        return request.param

    @pytest.fixture
    def never_chosen(self, brand):
        return FRAME[~FRAME["case"].isin(FRAME.query("alt == @brand and choice == 1")["case"])]

    def test_a_brand_that_is_never_chosen_is_named(self, never_chosen, brand):
        with pytest.raises(ck.ChoiceKitError, match=f"'{brand}' is never chosen"):
            ck.NestedLogit("price", data_of(never_chosen), nests={"bd": ["b", "d"]}).fit()

    def test_firths_penalty_gives_it_a_constant(self, never_chosen):
        assert ck.MultinomialLogit("price", data_of(never_chosen)).fit(penalty="firth").converged

    def test_without_constants_it_is_no_fault(self, never_chosen):
        assert logit(never_chosen, "price | 0").converged

    def test_always_chosen(self):
        with pytest.raises(ck.ChoiceKitError, match="'c' is always chosen"):
            logit(FRAME.query("alt != 'c' or choice == 1"))

    def test_a_strong_effect_is_not_refused(self):
        x = np.linspace(-1, 1, 2001)
        y = x > 0
        y[[1000, 1001]] = True, False
        assert regression(x=x, y=y).fit().params["x"] > 500

    def test_an_outlier_is_not_refused(self):
        fit = regression(x=[1, 2, 3, 4, 5, 1e9], y=[0, 1, 0, 1, 1, 1]).fit()
        assert fit.params["x"] == pytest.approx(1.0904, abs=1e-3)

    @pytest.mark.parametrize("status", [1, 4])
    def test_a_failed_linear_program_rules_nothing_out(self, status, monkeypatch):
        monkeypatch.setattr("scipy.optimize.linprog", lambda *_, **__: OptimizeResult(status=status))
        with pytest.raises(ck.ChoiceKitError, match="check for separation could not finish"):
            regression(x=[1, 2, 3], y=[0, 0, 1]).fit()

    def test_a_healthy_fit_runs_no_linear_program(self, monkeypatch):
        monkeypatch.setattr(logit_fit, "separating_direction", None)
        assert logit(FRAME).converged

    @given(st.integers(0, 10_000))
    def test_it_agrees_with_the_whole_linear_program(self, seed):
        rng = np.random.default_rng(seed)
        x, y = rng.integers(-2, 3, (10, 3)).astype(float), np.arange(10) % 2
        x[:, 0] += 2 * y
        signed = np.column_stack([np.ones(10), x]) * (2 * y - 1)[:, None]
        exists = linprog(-signed.sum(axis=0), -signed, np.zeros(10), bounds=(-1, 1)).fun > -1e-9
        try:
            found = regression(a=x[:, 0], b=x[:, 1], c=x[:, 2], y=y).fit().converged
        except ck.ChoiceKitError:
            found = False
        assert found == exists


class TestUnconverged:
    @pytest.fixture
    def fit(self):
        with pytest.warns(ck.ChoiceKitWarning, match="maxiter=1"):
            return ck.MultinomialLogit("price + quality", data_of(FRAME)).fit(maxiter=1)

    def test_its_flag(self, fit):
        assert not fit.converged

    @pytest.mark.parametrize("show", [str, lambda fit: fit._repr_html_(), lambda fit: str(ck.compare({"short": fit}))])
    def test_it_says_so_wherever_it_is_shown(self, fit, show):
        assert "DID NOT CONVERGE" in show(fit)

    def test_it_says_so_once_loaded(self, fit, tmp_path):
        fit.save(tmp_path / "model.json")
        assert "DID NOT CONVERGE" in str(ck.load(tmp_path / "model.json"))

    @pytest.mark.parametrize("use", [ck.odds_ratios, ck.Market, ck.iia_test])
    def test_nothing_is_derived_from_it(self, fit, use):
        with pytest.raises(ck.ChoiceKitError, match="converged"):
            use(fit)


@pytest.mark.parametrize("role", ["weight", "count"])
def test_cases_that_count_for_nothing_are_no_observations(role):
    frame = FRAME.eval("weight = 1 * (case % 4 == 0)").eval("count = weight * choice")
    roles = {"weight": "weight"} if role == "weight" else {"count": "count", "choice": None}
    fit, right = logit(frame, **roles), logit(frame.query("weight > 0"))
    assert [fit.nobs, fit.llf] == pytest.approx([right.nobs, right.llf])
    assert "no weight or no sales: 300" in squeezed(fit)


class TestCovariance:
    def test_a_panel_is_clustered_by_default(self):
        assert logit(FRAME, panel="person").cov_type == "cluster"

    def test_groups_give_the_same_as_a_panel(self):
        pd.testing.assert_series_equal(logit(FRAME).with_cov("cluster", "person").bse, logit(FRAME, panel="person").bse)

    def test_clusters_of_one_case_are_the_robust_errors(self):
        fit = logit(FRAME, panel="person")
        pd.testing.assert_series_equal(fit.with_cov("cluster", groups="case").bse, fit.with_cov("robust").bse)

    def test_one_cluster_is_refused(self):
        with pytest.raises(ck.ChoiceKitError, match="'shop' has only one value.*'robust'"):
            logit(FRAME.assign(shop=1), panel="shop")

    def test_results_are_immutable(self):
        fit = logit(FRAME)
        params = fit.params
        params[:] = 0
        assert fit.params["price"] < 0
        with pytest.raises(AttributeError):
            fit.llf = 0


@pytest.mark.parametrize("name", ["price", "asc:b", "income:c"])
class TestFixingAParameterAtItsEstimate:
    @pytest.fixture
    def free(self):
        return logit(FRAME.eval("income = income + 50"), "price | income | quality")

    @pytest.fixture
    def held(self, free, name):
        return free.model.fit(fixed={name: free.params[name]}, start={"quality:a": 1})

    def test_it_moves_no_other(self, free, held):
        np.testing.assert_allclose(held.params, free.params, atol=1e-6)

    def test_it_alone_has_no_error(self, held, name):
        assert list(held.bse.index[held.bse.isna()]) == [name]

    def test_it_is_not_counted(self, free, held):
        assert held.df_model == free.df_model - 1

    def test_the_others_errors_are_conditional_on_it(self, free, held, name):
        covariance = free.cov_params()
        conditional = np.diag(covariance) - covariance[name] ** 2 / covariance.loc[name, name]
        np.testing.assert_allclose(held.bse.drop(name), np.sqrt(conditional.drop(name)), rtol=1e-5)


@pytest.mark.parametrize(
    ("params", "words"), [({"prise": 1}, "Did you mean"), ({}, "lacks 'price'"), ({"price": np.nan}, "finite")]
)
def test_with_params_refusals(params, words):
    with pytest.raises(ck.ChoiceKitError, match=words):
        ck.MultinomialLogit("price | 0", data_of(FRAME)).with_params(params)


class TestTwentyOfFiftyThousandProducts:
    @pytest.fixture(scope="class")
    @classmethod
    def frame(cls):
        rng = np.random.default_rng(0)
        alt = (rng.integers(50_000, size=(5000, 1)) + 997 * np.arange(20)) % 50_000
        frame = pd.DataFrame(
            {"case": np.repeat(np.arange(5000), 20), "alt": alt.ravel(), "price": rng.normal(size=alt.size)}
        )
        huge = pd.DataFrame({"case": -1, "alt": np.arange(50_000), "price": rng.normal(size=50_000)})
        frame = pd.concat([frame, huge], ignore_index=True)
        return choose(frame, rng.gumbel(size=len(frame)) - frame["price"])

    @pytest.fixture(scope="class")
    @classmethod
    def work(cls, frame):
        ck.Market(logit(FRAME)).shares()  # So that imports are not counted.
        tracemalloc.start()
        fit = logit(frame, "price | 0")
        nested = ck.NestedLogit("price | 0", data_of(frame), nests={"low": range(20_000)}).fit()
        work = SimpleNamespace(
            nested=nested, shares=ck.Market(fit).shares(), predicted=nested.predict(), measures=fit.measures
        )
        work.peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return work

    def test_memory_follows_the_rows(self, work, frame):
        assert work.peak < 600 * len(frame)

    def test_a_nested_logit_recovers(self, work):
        assert_recovers(work.nested, {"price": -1, "lambda:low": 1})

    def test_probabilities_add_up(self, work):
        assert [work.shares.estimate.sum(), work.predicted.sum()] == pytest.approx([1, 5001])

    def test_constants_beat_equal_shares(self, work):
        assert work.measures["llnull"] > work.measures["llequal"]

    def test_constants_for_all_of_them_are_refused_with_the_size(self, frame):
        with pytest.raises(ck.ChoiceKitError, match=r"50,000 parameters.*GiB.*\| 0"):
            logit(frame, "price")


@given(
    seed=st.integers(0, 1000),
    labels=st.lists(st.text("abcXYZ가나$<1", min_size=1, max_size=4), min_size=4, max_size=4, unique_by=str.lower),
    base=st.integers(0, 3),
    unit=st.sampled_from([1e-9, 1e-3, 1, 1e9]),
    offset=st.sampled_from([0, 1e3, 1e7]),
    nested=st.booleans(),
)
def test_order_labels_units_and_base_change_no_probability(seed, labels, base, unit, offset, nested):
    def predictions(frame, names, base):
        options = {"nests": {"n": names[:2]}} if nested else {}
        model = ck.NestedLogit if nested else ck.MultinomialLogit
        fit = model("price | income | quality", data_of(frame), base=base, **options).fit()
        return fit.predict().sort_index(), fit.tvalues[["price", f"quality:{names[1]}"]]

    frame = thinned(nested_frame(400, seed), 0.8)
    moved = {name: (frame[name] + offset) * unit for name in ("price", "income", "quality")}
    changed = frame.assign(alt=frame["alt"].map(dict(zip("abcd", labels, strict=True))), **moved).sample(
        frac=1, random_state=seed
    )
    for one, other in zip(
        predictions(frame, list("abcd"), None), predictions(changed, labels, labels[base]), strict=True
    ):
        np.testing.assert_allclose(one, other, atol=1e-5)
