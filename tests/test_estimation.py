"""Estimates that do not exist, fits that fail, covariances, fixed parameters and limits."""

import tracemalloc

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
    every_model,
    logit,
    logit_frame,
    nested_frame,
    thinned,
)

import choicekit as ck
from choicekit.estimation import logit_fit

FRAME = logit_frame(400, tasks=8)


def regression(**columns):
    return ck.LogisticRegression("y ~ " + " + ".join(name for name in columns if name != "y"), pd.DataFrame(columns))


class TestSeparation:
    def test_the_smallest_example(self):
        model = regression(x=[1, 2, 3], y=[0, 0, 1])
        with pytest.raises(ck.ChoiceKitError, match="'x' predicts.*penalty='firth'"):
            model.fit()
        fit = model.fit(penalty="firth")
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

    @pytest.mark.parametrize("brand", "ac")
    def test_never_chosen(self, brand):
        frame = FRAME[~FRAME["case"].isin(FRAME.query("alt == @brand and choice == 1")["case"])]
        with pytest.raises(ck.ChoiceKitError, match=f"'{brand}' is never chosen"):
            ck.NestedLogit("price", data_of(frame), nests={"bd": ["b", "d"]}).fit()
        assert ck.MultinomialLogit("price", data_of(frame)).fit(penalty="firth").converged
        assert logit(frame, "price | 0").converged

    def test_always_chosen(self):
        with pytest.raises(ck.ChoiceKitError, match="'c' is always chosen"):
            logit(FRAME.query("alt != 'c' or choice == 1"))

    def test_a_strong_effect_or_an_outlier_is_not_refused(self):
        x = np.linspace(-1, 1, 2001)
        y = x > 0
        y[[1000, 1001]] = True, False
        assert regression(x=x, y=y).fit().params["x"] > 500
        assert regression(x=[1, 2, 3, 4, 5, 1e9], y=[0, 1, 0, 1, 1, 1]).fit().params["x"] == pytest.approx(
            1.0904, abs=1e-3
        )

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


def test_a_fit_that_did_not_converge_never_passes_for_one(tmp_path):
    with pytest.warns(ck.ChoiceKitWarning, match="maxiter=1"):
        fit = ck.MultinomialLogit("price + quality", data_of(FRAME)).fit(maxiter=1)
    fit.save(tmp_path / "model.json")
    assert not fit.converged
    for shown in (str(fit), fit._repr_html_(), str(ck.compare({"short": fit})), str(ck.load(tmp_path / "model.json"))):
        assert "DID NOT CONVERGE" in shown
    for use in (ck.odds_ratios, ck.Market, ck.iia_test):
        with pytest.raises(ck.ChoiceKitError, match="converged"):
            use(fit)


@pytest.mark.parametrize("name", every_model())
def test_no_steps_is_never_convergence(name):
    with pytest.warns(ck.ChoiceKitWarning, match="did not converge"):
        assert not every_model()[name]().fit(maxiter=0).converged


@pytest.mark.parametrize("role", ["weight", "count"])
def test_cases_that_count_for_nothing_are_no_observations(role):
    frame = FRAME.eval("weight = 1 * (case % 4 == 0)").eval("count = weight * choice")
    roles = {"weight": "weight"} if role == "weight" else {"count": "count", "choice": None}
    fit, right = logit(frame, **roles), logit(frame.query("weight > 0"))
    assert [fit.nobs, fit.llf] == pytest.approx([right.nobs, right.llf])
    assert "no weight or no sales: 300" in " ".join(str(fit).split())


class TestCovariance:
    def test_clusters(self):
        fit = logit(FRAME, panel="person")
        assert fit.cov_type == "cluster"
        pd.testing.assert_series_equal(logit(FRAME).with_cov("cluster", groups="person").bse, fit.bse)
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
def test_fixing_a_parameter_at_its_estimate_changes_nothing(name):
    model = ck.MultinomialLogit("price | income | quality", data_of(FRAME.eval("income = income + 50")))
    free = model.fit()
    held = model.fit(fixed={name: free.params[name]}, start={"quality:a": 1})
    np.testing.assert_allclose(held.params, free.params, atol=1e-6)
    assert held.bse.isna().sum() == 1
    assert held.df_model == free.df_model - 1
    covariance = free.cov_params()
    conditional = np.diag(covariance) - covariance[name] ** 2 / covariance.loc[name, name]
    np.testing.assert_allclose(held.bse.drop(name), np.sqrt(conditional.drop(name)), rtol=1e-5)


def test_fixing_works_in_every_model(any_fit):
    name = any_fit.params.index[0]
    held = any_fit.model.fit(fixed={name: any_fit.params[name] * 1.05}, start=any_fit.params)
    assert held.params[name] == pytest.approx(any_fit.params[name] * 1.05)
    assert any_fit.llf - 30 < held.llf < any_fit.llf + 1
    np.testing.assert_allclose(any_fit.model.with_params(any_fit.params).predict(), any_fit.predict(), atol=1e-9)


@pytest.mark.parametrize(
    ("params", "words"), [({"prise": 1}, "Did you mean"), ({}, "lacks 'price'"), ({"price": np.nan}, "finite")]
)
def test_with_params_refusals(params, words):
    with pytest.raises(ck.ChoiceKitError, match=words):
        ck.MultinomialLogit("price | 0", data_of(FRAME)).with_params(params)


class TestLimits:
    def catalogue(self):
        rng = np.random.default_rng(0)
        alt = (rng.integers(50_000, size=(5000, 1)) + 997 * np.arange(20)) % 50_000
        frame = pd.DataFrame(
            {"case": np.repeat(np.arange(5000), 20), "alt": alt.ravel(), "price": rng.normal(size=alt.size)}
        )
        huge = pd.DataFrame({"case": -1, "alt": np.arange(50_000), "price": rng.normal(size=50_000)})
        frame = pd.concat([frame, huge], ignore_index=True)
        return choose(frame, rng.gumbel(size=len(frame)) - frame["price"])

    def test_twenty_of_fifty_thousand_products_take_memory_by_rows(self):
        frame = self.catalogue()
        logit(FRAME)
        tracemalloc.start()
        fit = logit(frame, "price | 0")
        nested = ck.NestedLogit("price | 0", data_of(frame), nests={"low": range(20_000)}).fit()
        shares, predicted, null = ck.Market(fit).shares(), nested.predict(), fit.llnull
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert_recovers(nested, {"price": -1, "lambda:low": 1})
        assert [shares.estimate.sum(), predicted.sum()] == pytest.approx([1, 5001])
        assert null > fit.measures["llequal"]
        assert peak < 600 * len(frame)

    def test_constants_for_all_of_them_are_refused_with_the_size(self):
        with pytest.raises(ck.ChoiceKitError, match=r"50,000 parameters.*GiB.*\| 0"):
            logit(self.catalogue(), "price")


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
