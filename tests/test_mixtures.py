"""The mixed and latent-class logits."""

import sys
import tracemalloc
import types
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.special
from simulation import (
    TRUTH,
    assert_recovers,
    attributes,
    choose,
    data_of,
    logit,
    logit_frame,
    segmented_frame,
    systematic,
    thinned,
)

import choicekit as ck
from choicekit.estimation import likelihood
from choicekit.kernels import devices, importance

PEOPLE, TASKS = 700, 8


def panel(tastes, seed=0, people=PEOPLE, tasks=TASKS):
    """`tastes` makes each person's price and quality weights from two normal draws and their income."""
    rng = np.random.default_rng(seed)
    frame = attributes(rng, people * tasks, "abc", tasks)
    price, quality = tastes(*rng.normal(size=(2, people))[:, frame["person"]], frame["income"])
    frame = frame.assign(true_price=price)
    return choose(frame, price * frame["price"] + quality * frame["quality"] + rng.gumbel(size=len(frame)))


def mixed(frame, **options):
    return ck.MixedLogit("price + quality | 0", data_of(frame, panel="person"), **options)


def triangular(z):
    return np.sign(z) * 6**0.5 * (1 - np.sqrt(2 * scipy.special.ndtr(-np.abs(z))))


BOTH = {"price": "normal", "quality": "normal"}
SPREAD = {"price": -1, "quality": 0.5, "sd:price": 0.6, "sd:quality": 0.8}
RECOVERIES = {
    "normal": (lambda u, v, _: (-1 + 0.6 * u, 0.5 + 0.8 * v), {"random": BOTH}, SPREAD),
    "lognormal": (
        lambda u, v, _: (-np.exp(0.2 + 0.6 * u), np.exp(-0.5 + 0.8 * v)),
        {"random": {"price": "-lognormal", "quality": "lognormal"}},
        SPREAD | {"price": 0.2, "quality": -0.5},
    ),
    "bounded": (
        lambda u, v, _: (-1 + 0.6 * triangular(u), 0.5 + 0.8 * 12**0.5 * (scipy.special.ndtr(v) - 0.5)),
        {"random": {"price": "triangular", "quality": "uniform"}},
        SPREAD,
    ),
    "correlated": (
        lambda u, v, _: (-1 + 0.6 * u, 0.5 + 0.8 * (0.6 * u + 0.8 * v)),
        {"random": BOTH, "correlated": True},
        SPREAD | {"corr:price:quality": 0.6},
    ),
    "shifted": (
        lambda u, _, income: (-np.exp(0.2 - 0.3 * income + 0.6 * u), 0.5),
        {"random": {"price": "-lognormal"}, "shift": {"price": "I(income + 5)"}},
        {"price": 1.7, "price:I(income + 5)": -0.3, "sd:price": 0.6, "quality": 0.5},
    ),
    "willingness to pay": (
        lambda u, v, _: (-np.exp(0.2 + 0.6 * u), np.exp(0.2 + 0.6 * u) * (0.5 + 0.8 * v)),
        {"random": {"price": "-lognormal", "quality": "normal"}, "wtp_space": "price"},
        SPREAD | {"price": 0.2},
    ),
}


class TestMixedRecovery:
    @pytest.fixture(scope="class", params=RECOVERIES)
    @classmethod
    def name(cls, request):
        return request.param

    @pytest.fixture(scope="class")
    @classmethod
    def fit(cls, name):
        tastes, options, _ = RECOVERIES[name]
        return mixed(panel(tastes).query("case % 11 > 1"), **options).fit()

    def test_the_parameters(self, fit, name):
        assert_recovers(fit, RECOVERIES[name][2])

    def test_the_simulation_error_is_small(self, fit):
        assert fit.estimation.details["simulation_error"] <= 0.15

    def test_other_draws_give_the_same_likelihood(self, fit):
        assert fit.model.with_params(fit.params).llf == pytest.approx(fit.llf, abs=2)


def test_random_constants_in_a_cross_section():
    rng = np.random.default_rng(0)
    frame = attributes(rng, 6000)
    noise = rng.gumbel(size=len(frame)) + 2 * rng.normal(size=len(frame)) * (frame["alt"] == "b")
    fit = ck.MixedLogit(
        "price + quality", data_of(choose(frame, systematic(frame) + noise)), random={"asc:b": "normal"}
    ).fit()
    assert_recovers(fit, TRUTH | {"sd:asc:b": 2})


def test_likelihood_agrees_with_quadrature():
    frame = thinned(panel(RECOVERIES["normal"][0], people=40), 0.7)
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    utility = pd.DataFrame(
        np.outer(frame["price"], -1 + 0.9 * nodes) + 0.5 * frame[["quality"]].to_numpy(), frame.index
    )
    logs = (utility - np.log(np.exp(utility).groupby(frame["case"]).transform("sum"))).mul(frame["choice"], axis=0)
    exact = np.log(np.exp(logs.groupby(frame["person"]).sum()) @ weights / weights.sum()).sum()
    given = mixed(frame, random={"price": "normal"}).with_params({"price": -1, "quality": 0.5, "sd:price": 0.9})
    assert given.llf == pytest.approx(exact, abs=0.03)


def test_same_seed_same_answer_whatever_the_order_or_threads(monkeypatch):
    frame, fits = panel(RECOVERIES["normal"][0], people=600), []
    for threads, rows in (("1", frame), ("3", frame.sample(frac=1, random_state=0))):
        monkeypatch.setenv("CHOICEKIT_THREADS", threads)
        fits.append(mixed(rows, random=BOTH, draws=32).fit())
    assert fits[0].params.equals(fits[1].params)
    assert not fits[0].params.equals(mixed(frame, random=BOTH, draws=32, seed=1).fit().params)


class TestAVarianceOfZero:
    @pytest.fixture(scope="class")
    @classmethod
    def fit(cls):
        return ck.MixedLogit(
            "price + quality", data_of(logit_frame(600, seed=1, tasks=6), panel="person"), random=BOTH
        ).fit()

    @pytest.fixture
    def ratio(self, fit):
        return ck.lr_test(ck.MultinomialLogit("price + quality", fit.model.cases).fit(), fit)

    def test_the_fit_converges(self, fit):
        assert fit.converged

    def test_it_has_no_standard_error(self, fit):
        assert set(fit.bse[fit.params == 0].isna()) == {True}

    def test_no_deviation_is_negative(self, fit):
        assert (fit.params.filter(like="sd:") >= 0).all()

    def test_the_summary_says_so(self, fit):
        assert "estimated at 0" in str(fit)

    def test_the_likelihood_ratio_keeps_the_logit(self, ratio):
        assert ratio.pvalue > 0.05

    def test_the_likelihood_ratio_allows_for_the_boundary(self, ratio):
        assert "boundary" in ratio.note


def test_lognormal_of_the_wrong_sign_is_named():
    with pytest.raises(ck.ChoiceKitError, match="Use '-lognormal'"):
        mixed(logit_frame(600, tasks=6), random={"price": "lognormal"}).fit()


@pytest.mark.parametrize(("options", "roles"), [({"shift": {"price": "varying"}}, {}), ({}, {"weight": "varying"})])
def test_what_belongs_to_a_person_must_not_vary(options, roles):
    data = data_of(logit_frame(60, tasks=6).eval("varying = case + 1"), panel="person", **roles)
    with pytest.raises(ck.ChoiceKitError, match="varies within panel member 0"):
        ck.MixedLogit("price", data, random={"price": "normal"}, **options)


class TestOwnTastes:
    @pytest.fixture(scope="class")
    @classmethod
    def frame(cls):
        return panel(lambda u, v, _: (-1 + 1.2 * u, 0.5), people=300, tasks=14)

    @pytest.fixture(scope="class")
    @classmethod
    def fit(cls, frame):
        return mixed(frame.query("case % 14 < 10 and person > 0"), random={"price": "normal"}).fit()

    @pytest.fixture
    def truth(self, frame):
        return frame.groupby("person")["true_price"].first().iloc[1:]

    @pytest.fixture
    def later(self, fit, frame):
        later = frame.query("case % 14 >= 10")
        return later.assign(known=fit.predict(later, history=fit.model.cases.frame), new=fit.predict(later))

    def test_partworths_follow_the_true_ones(self, fit, truth):
        assert fit.partworths().estimate["price"].corr(truth) > 0.8

    def test_their_intervals_cover(self, fit, truth):
        worths = fit.partworths()
        assert 0.9 < truth.between(worths.lower["price"], worths.upper["price"]).mean() < 0.99

    def test_they_predict_later_choices_better(self, later):
        log_scores = np.log(later.query("choice == 1")[["known", "new"]]).mean()
        assert log_scores["known"] > log_scores["new"] + 0.1

    def test_a_stranger_has_the_populations(self, later):
        stranger = later.query("person == 0")
        assert stranger["known"].equals(stranger["new"])

    def test_predictions_sum_to_one(self, later):
        np.testing.assert_allclose(later.groupby("case")["known"].sum(), 1)


def test_wtp_distribution_matches_a_lognormal_by_hand():
    model = mixed(logit_frame(12, tasks=6), random={"price": "-lognormal"})
    quantiles = model.with_params({"price": 0, "sd:price": 0.5, "quality": 2}).wtp_distribution("price").estimate
    np.testing.assert_allclose(
        quantiles.loc["quality"], 2 * np.exp(0.5 * scipy.special.ndtri([0.05, 0.25, 0.5, 0.75, 0.95])), rtol=3e-3
    )


def test_wtp_distribution_includes_the_spread_of_shifting_variables():
    frame = logit_frame(3000, tasks=2)
    model = mixed(frame, random={"quality": "normal"}, shift={"quality": "income"})
    quantiles = model.with_params({"price": -1, "quality": 1, "sd:quality": 0, "quality:income": 2}).wtp_distribution(
        "price"
    )
    np.testing.assert_allclose(
        quantiles.estimate.loc["quality"], 1 + 2 * frame["income"].quantile([0.05, 0.25, 0.5, 0.75, 0.95]), atol=0.2
    )


class TestManyTastes:
    @pytest.fixture(scope="class")
    @classmethod
    def model(cls):
        rng, frame = np.random.default_rng(0), logit_frame(2400, tasks=12)
        x = pd.DataFrame(rng.normal(0, 0.7, (len(frame), 16))).add_prefix("x")
        own = 0.3 + 0.6 * rng.normal(size=(frame["person"].nunique(), 16))
        utility = (x * own[frame["person"]]).sum(axis=1) + rng.gumbel(size=len(frame))
        data = data_of(choose(frame.join(x), utility), panel="person")
        return ck.MixedLogit(" + ".join(x) + " | 0", data, random="normal", draws=512)

    @pytest.fixture(scope="class")
    @classmethod
    def fit(cls, model):
        return model.fit()

    def test_they_are_recovered(self, fit):
        assert np.abs((fit.params - np.repeat([0.3, 0.6], 16)) / fit.bse).max() < 3.5

    def test_steering_by_scores_ends_where_newtons_method_does(self, model, fit, monkeypatch):
        monkeypatch.setattr("choicekit.estimation.simulated.fit._FEW_PARAMETERS", 100)
        newton = model.fit()
        assert np.abs((fit.params - newton.params) / newton.bse).max() < 0.1
        np.testing.assert_allclose(fit.bse, newton.bse, rtol=0.05)


class TestManyCorrelatedTastes:
    @staticmethod
    def model(root):
        rng, frame = np.random.default_rng(1), logit_frame(3000, tasks=12)
        x = pd.DataFrame(rng.normal(size=(len(frame), len(root)))).add_prefix("x")
        own = 0.3 + rng.normal(size=(frame["person"].nunique(), root.shape[1])) @ root.T
        utility = (x * own[frame["person"]]).sum(axis=1) + rng.gumbel(size=len(frame))
        data = data_of(choose(frame.join(x), utility), panel="person")
        return ck.MixedLogit(" + ".join(x) + " | 0", data, random="normal", correlated=True, draws=512)

    def test_pivoting_changes_neither_estimates_nor_errors(self, monkeypatch):
        # The spreads rise down the rows, so pivoting reverses them.
        model = self.model(np.diag(np.linspace(0.5, 1, 7)) + 0.2 * np.tri(7, k=-1))
        fit = model.fit()
        monkeypatch.setattr("choicekit.estimation.simulated.fit._FEW_PARAMETERS", 100)
        newton = model.fit()
        assert np.abs((fit.params - newton.params) / newton.bse).max() < 0.2
        np.testing.assert_allclose(fit.bse, newton.bse, rtol=0.12)  # Each has simulation error of its own.

    @pytest.fixture(scope="class")
    @classmethod
    def singular(cls):
        """Seven tastes that follow three factors, and their standard deviations."""
        root = np.random.default_rng(2).normal(0, 0.5, (7, 3))
        return cls.model(root).fit(), np.linalg.norm(root, axis=1)

    def test_a_singular_covariance_is_recovered(self, singular):
        fit, deviations = singular
        assert fit.converged
        assert np.abs((fit.params.filter(like="sd:") - deviations) / fit.bse.filter(like="sd:")).max() < 3.5

    def test_a_correlated_taste_that_does_not_vary_is_not_significant(self):
        rng, names = np.random.default_rng(0), [f"x{at}" for at in range(8)]
        frame = attributes(rng, 300 * 12, tasks=12)
        frame[names] = rng.normal(0, 0.7, (len(frame), 8))
        tastes = np.linspace(-0.8, 0.8, 8) + rng.normal(size=(300, 8)) * ([0.7] * 5 + [0] * 3)
        frame = choose(frame, (frame[names] * tastes[frame["person"]]).sum(axis=1) + rng.gumbel(size=len(frame)))
        data = data_of(frame, panel="person")
        fit = ck.MixedLogit(" + ".join(names) + " | 0", data, random="normal", correlated=True, draws=128).fit()
        assert (fit.pvalues.filter(like="sd:") < 0.05).tolist() == [True] * 5 + [False] * 3
        assert "may be 0" in " ".join(fit.alerts)

    def test_a_singular_covariance_is_said_to_be_so(self, singular):
        assert "is estimated as singular" in " ".join(str(singular[0].summary()).split())


def test_tastes_that_do_not_vary_do_not_keep_the_search_going():
    steps = []
    for seed in range(6):
        model = ck.MixedLogit(
            "price + quality", data_of(logit_frame(1200, tasks=6, seed=seed), panel="person"), random="normal", draws=32
        )
        steps.append(model.fit().estimation.iterations)
    assert max(steps) < 50


class DeviceArray(np.ndarray):
    """Like a CuPy array, it refuses to be combined with an array that is on the host."""

    def __array_ufunc__(self, ufunc, method, *inputs, out=None, **options):
        assert not any(type(each) is np.ndarray and each.ndim for each in inputs), f"{ufunc.__name__} got a host array"
        out = {"out": tuple(map(np.asarray, out))} if out else {}
        return np.asarray(getattr(ufunc, method)(*map(np.asarray, inputs), **out, **options)).view(DeviceArray)

    def __setitem__(self, key, value):
        assert not (type(value) is np.ndarray and value.ndim), "a host array was assigned"
        super().__setitem__(key, value)


def stand_in(source):
    class Module(types.ModuleType):
        def __getattr__(self, name):
            def call(*args, **options):
                result = getattr(source, name)(*args, **options)
                return (
                    tuple(each.view(DeviceArray) for each in result)
                    if isinstance(result, tuple)
                    else result.view(DeviceArray)
                )

            return (
                stand_in(np.linalg)
                if name == "linalg"
                else call
                if not name.startswith("__")
                else getattr(source, name)
            )

    return Module(source.__name__)


FREE_BYTES = 20_000_000


@pytest.fixture
def cupy(monkeypatch):
    cupy = stand_in(np)
    cupy.cuda = types.SimpleNamespace(runtime=types.SimpleNamespace(memGetInfo=lambda: (FREE_BYTES, 10 * FREE_BYTES)))
    cupy.get_default_memory_pool = lambda: types.SimpleNamespace(free_bytes=lambda: 0)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(devices, "is_cupy_array", lambda values: isinstance(values, DeviceArray))
    monkeypatch.setattr(devices, "array_namespace", lambda values, **_: cupy if isinstance(values, DeviceArray) else np)
    monkeypatch.setattr(devices, "to_device", lambda values, _: np.array(values))
    monkeypatch.setitem(sys.modules, "cupyx.scipy.special", stand_in(scipy.special))
    yield cupy
    importance._quantiles.cache_clear()


def test_a_gpu_chunk_fits_the_free_memory(cupy):
    rng, names = np.random.default_rng(0), [f"x{at}" for at in range(12)]
    frame = logit_frame(1200, tasks=6)
    frame[names] = rng.normal(size=(len(frame), len(names)))
    model = ck.MixedLogit(" + ".join(names) + " | 0", data_of(frame, panel="person"), random="normal", correlated=True)
    theta = np.full(len(model.specification.parameters), 0.1)
    kernel = replace(model.specification.kernel_at(theta), device="gpu", draws=128)
    block = model.blocks.collect(lambda block: block)[0]
    prepared = kernel.prepare(block)
    kernel.evaluate(theta, block, prepared, order=0)  # This imports what the draws need.
    tracemalloc.start()
    kernel.evaluate(theta, block, prepared, order=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert FREE_BYTES / 8 < peak < 0.7 * FREE_BYTES


def test_a_full_gpu_says_what_to_do(cupy):
    def full(*_):
        raise MemoryError("out of memory")

    cupy.einsum = full
    with pytest.raises(ck.ChoiceKitError, match="GPU ran out of memory"):
        mixed(logit_frame(60, tasks=6), random=BOTH).fit(device="gpu")


@pytest.mark.parametrize("name", ["bounded", "shifted", "willingness to pay"])
def test_the_gpu_path_keeps_device_and_host_arrays_apart(name, cupy):
    model = mixed(thinned(panel(RECOVERIES[name][0], people=80), 0.8), **RECOVERIES[name][1], draws=32)
    on_device = model.fit(device="gpu")
    importance._quantiles.cache_clear()
    np.testing.assert_allclose(on_device.params, model.fit().params, atol=1e-6)
    assert type(on_device.theta) is np.ndarray


def test_gpu_without_cupy_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ck.ChoiceKitError, match=r"pip install .*gpu"):
        mixed(logit_frame(60, tasks=6), random=BOTH).fit(device="gpu")


def test_an_interrupted_fit_leaves_the_model_usable(monkeypatch):
    model, passes = mixed(panel(RECOVERIES["normal"][0], people=100), random=BOTH, draws=32), iter(range(3))

    def interrupt():
        if next(passes, None) is None:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(likelihood, "count_pass", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.fit()
    assert model.fit().converged


class TestLatentClass:
    def model(self, frame, **options):
        return ck.LatentClassLogit("price + quality | 0", data_of(frame, panel="person"), **options)

    @pytest.fixture(scope="class")
    @classmethod
    def fit(cls):
        return cls().model(segmented_frame(600), classes=2).fit()

    def test_recovers_in_order_of_size(self, fit):
        truth = {"price:class1": -2, "quality:class1": 0.2, "price:class2": -0.3, "quality:class2": 1.5}
        assert_recovers(fit, truth | {"membership:class2": np.log(0.35 / 0.65)})

    def test_the_summary_counts_the_starts(self, fit):
        assert "of 25 starts reached" in str(fit)

    def test_people_are_put_in_their_true_class(self, fit):
        is_thrifty = fit.model.cases.frame.groupby("person")["thrifty"].first()
        assert ((fit.class_probabilities()["class1"] > 0.5) == is_thrifty).mean() > 0.95

    def test_a_classs_size_has_an_interval(self, fit):
        assert fit.segments().lower.iloc[0, 0] < 0.65 < fit.segments().upper.iloc[0, 0]

    def test_partworths_average_the_classes(self, fit):
        averaged = fit.class_probabilities() @ fit.params.filter(like="price").to_numpy()
        np.testing.assert_allclose(fit.partworths().estimate["price"], averaged)

    def by_age(self, offset=0):
        frame = segmented_frame(400).eval(f"age = thrifty + income + {offset}")
        return self.model(frame, classes=2, membership="age", starts=3).fit()

    def test_membership_recovers(self):
        assert_recovers(self.by_age(), {"membership:age:class2": -1, "membership:class2": 0.5 + np.log(0.35 / 0.65)})

    def test_a_large_offset_in_it_changes_nothing(self):
        assert self.by_age(1e7).llf == pytest.approx(self.by_age().llf, abs=1e-5)

    def test_its_sizes_sum_to_one(self):
        assert self.by_age().segments().estimate.iloc[0].sum() == pytest.approx(1)

    def test_bic_finds_the_number_of_classes(self):
        assert self.model(segmented_frame(150), classes=3, starts=3).compare_classes().to_frame()["BIC"].idxmin() == 2

    def test_one_class_is_the_logit(self):
        frame = segmented_frame(150)
        table = self.model(frame, classes=2, starts=1).compare_classes().to_frame()
        assert table.loc[1, "log-likelihood"] == pytest.approx(logit(frame, "price + quality | 0").llf)

    def test_their_number_has_no_likelihood_ratio_test(self):
        test = ck.lr_test(*(self.model(segmented_frame(150), classes=count, starts=2).fit() for count in (1, 2)))
        assert np.isnan(test.pvalue)
        assert "number of classes" in test.note

    @pytest.mark.slow
    def test_the_default_starts_find_a_rare_best_maximum(self, cracker):
        """The value is the best of 100 starts, about a tenth of which reached it."""
        for seed in range(2):
            fit = ck.LatentClassLogit("price + display + feature", cracker, classes=2, seed=seed).fit()
            assert fit.llf == pytest.approx(-2328.32, abs=0.01)

    def test_a_separated_class_is_diagnosed(self):
        frame = logit_frame(1200, tasks=12)
        frame.loc[frame["person"] < 30, "choice"] = (frame["alt"] == "a").astype(int)
        with pytest.warns(ck.ChoiceKitWarning, match="class2 .* is separated"):
            fit = ck.LatentClassLogit("price", data_of(frame, panel="person"), classes=2, starts=3).fit()
        assert not fit.converged

    def test_an_empty_class_is_diagnosed(self):
        model = self.model(segmented_frame(100), classes=3, starts=1)
        with pytest.warns(ck.ChoiceKitWarning, match="class3 is empty"):
            model.fit(fixed={"membership:class3": -30})


@pytest.mark.parametrize("name", ["mixed", "latent"])
class TestKnownPeople:
    @pytest.fixture
    def fit(self, fitted, name):
        return fitted(name)

    @pytest.fixture
    def frame(self, fit):
        return fit.model.cases.frame

    def by_segment(self, probabilities, frame):
        return probabilities.groupby([frame["alt"], frame["thrifty"]]).mean().unstack()

    def test_a_market_uses_their_own_tastes(self, fit, frame):
        shelf = frame.drop(columns="choice").assign(price=lambda f: f["price"].mask(f["alt"] == "a", 1))
        expected = self.by_segment(fit.predict(shelf, history=frame), shelf)
        np.testing.assert_allclose(ck.Market(fit, shelf).shares(by="thrifty").estimate, expected, atol=0.002)

    def test_strangers_among_them_have_the_populations(self, fit, frame):
        shelf = frame.drop(columns="choice").eval("person = person + 1000 * thrifty")
        expected = self.by_segment(fit.predict(shelf, history=frame), shelf)
        np.testing.assert_allclose(ck.Market(fit, shelf).shares(by="thrifty").estimate, expected, atol=0.002)

    def test_a_loaded_model_learns_them_from_the_markets_choices(self, fit, frame, tmp_path):
        fit.save(tmp_path / "model.json")
        loaded = ck.Market(ck.load(tmp_path / "model.json"), frame).shares(by="thrifty")
        pd.testing.assert_frame_equal(loaded.upper, ck.Market(fit).shares(by="thrifty").upper)

    def test_they_can_be_turned_off(self, fit, frame):
        shares = ck.Market(fit, history=False).shares(by="thrifty").estimate
        np.testing.assert_allclose(shares, self.by_segment(fit.predict(), frame))

    def test_importances_are_each_persons_then_averaged(self, fit, frame):
        worths = fit.partworths().estimate
        constants = (worths if "asc:b" in worths else fit.params.to_frame().T).filter(like="asc:").assign(base=0)
        ranges = (worths[["price", "quality"]].abs() * np.ptp(frame[["price", "quality"]], axis=0)).assign(
            alt=np.resize(np.ptp(constants.to_numpy(), axis=1), len(worths))
        )
        np.testing.assert_allclose(
            ck.importances(fit).estimate, ranges.div(ranges.sum(axis=1), axis=0).mean(), atol=0.003
        )

    def test_counts_are_no_history(self, fit, frame):
        with pytest.raises(ck.ChoiceKitError, match="counts"):
            fit.partworths(ck.ChoiceData(frame, "case", "alt", panel="person", count="choice"))

    def test_the_hit_rate_says_that_it_does_not_use_them(self, fit):
        assert "hit rate uses the population's tastes" in str(fit)


def test_a_change_in_what_predicts_the_class_moves_known_people_too():
    frame = segmented_frame(400).eval("age = thrifty + income")
    fit = ck.LatentClassLogit(
        "price + quality | 0", data_of(frame, panel="person"), classes=2, membership="age", starts=2
    ).fit()
    known, strangers = (
        ck.Market(fit, history=history).set("price", {"a": 1}).marginal_effects("age").estimate["a"]
        for history in (None, False)
    )
    assert known == pytest.approx(strangers, rel=0.1)


def test_importances_without_a_panel_average_over_the_population():
    model = ck.MixedLogit("price + quality | 0", data_of(frame := logit_frame(100)), random={"quality": "normal"})
    sizes = np.abs(np.random.default_rng(0).normal(size=100_000)) * np.ptp(frame["quality"])
    importance = ck.importances(model.with_params({"price": -1, "quality": 0, "sd:quality": 1})).estimate["quality"]
    assert importance == pytest.approx(np.mean(sizes / (sizes + np.ptp(frame["price"]))), abs=0.005)
