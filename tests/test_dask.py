"""Partitioned data: in this process, and in the last class on a real cluster of two worker processes."""

import os
import signal
import sys
from functools import cache

import cloudpickle
import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from simulation import (
    data_of,
    logit,
    nested_frame,
    sales_frame,
    segmented_frame,
    store_data,
    store_frame,
    thinned,
)

import choicekit as ck
from choicekit.data import ranks
from choicekit.data.partitioned import DaskParts
from choicekit.design.layout import Layout
from choicekit.diagnostics.iia import pools
from choicekit.estimation import likelihood
from choicekit.market import sampling
from choicekit.models.latent.specification import LatentSpecification

# The last partition alone has the level "rare", and none ends where a case or a person does.
FRAME = thinned(segmented_frame(150, 8), 0.8).assign(
    pack=lambda f: np.where(f["quality"] > 0, np.where(f["case"] > 1000, "rare", "big"), "small"),
    w=lambda f: 1 + f["person"] % 4,
)
MODELS = {
    "context": lambda data: ck.ContextLogit("price", data, attributes={"price": "lower", "quality": "higher"}),
    "probit": lambda data: ck.MultinomialProbit("price + quality", data, draws=8),
    "logit": lambda data: ck.MultinomialLogit("poly(price, 2) + bs(quality, df=4) + pack | scale(income)", data),
    "nested": lambda data: ck.NestedLogit("price + quality", data, nests={"ab": ["a", "b"]}),
    "mixed": lambda data: ck.MixedLogit(
        "price + quality", data, random={"price": "normal", "quality": "normal"}, draws=32
    ),
}


@pytest.fixture(scope="module", autouse=True)
def in_this_process():
    """What is sent to a partition still goes through a pickle, as it would to a worker."""
    tasks = DaskParts._tasks
    with dask.config.set(scheduler="synchronous"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(DaskParts, "_tasks", lambda parts, work: tasks(parts, cloudpickle.loads(cloudpickle.dumps(work))))
        yield


def both(frame=FRAME, **roles):
    roles = {"panel": "person", "weight": "w"} | roles
    return data_of(frame, **roles), data_of(dask.dataframe.from_pandas(frame, npartitions=3, sort=False), **roles)


def awkward(frame):
    """With ragged sets, text ids whose order is not the rows', weights, and no "b" for the first people."""
    frame = thinned(frame, 0.8)
    is_gone = (frame["person"] < 30) & (frame["alt"] == "b")
    frame = frame[~is_gone & ~frame["case"].isin(frame.loc[is_gone & (frame["choice"] == 1), "case"])]
    frame = frame[frame.groupby("case")["alt"].transform("size") > 1]
    return frame.assign(
        case="trip " + frame["case"].astype(str),
        person="person " + frame["person"].astype(str),
        number=frame["person"],
        income=frame["person"] % 5,
        w=1 + frame["person"] % 3,
        region=np.where(frame["person"] < 10, "west", np.where(frame["person"] % 2, "north", "east")),
        maker=frame["alt"].map({"a": "zeta", "b": "zeta", "c": "eta", "d": "eta"}),
    )


SEGMENTED = awkward(segmented_frame(120, 6))
NESTED = awkward(nested_frame(1200, scale=0.3, tasks=4))
PANEL = {"panel": "person", "weight": "w"}
ACCOUNTS = {"cost": {"a": 1, "b": 0.5, "c": 1, "d": 2}, "owner": {"a": "us", "b": "us"}}


def in_ranges(frame):
    """Partitions that need no shuffle. The first lacks "b", and the second is empty."""
    frame = frame.assign(case=frame["case"].str[5:].astype(int), person=frame["number"])
    spans = [(0, 29), (0, -1), (30, 10**6)]
    return frame, dask.dataframe.from_map(lambda span: frame[frame["number"].between(*span)], spans)


def shuffled(frame):
    """Partitions that every person straddles."""
    return frame, dask.dataframe.from_pandas(frame.sample(frac=1, random_state=0, ignore_index=True), npartitions=2)


def latent(table, **roles):
    return ck.LatentClassLogit("price + quality | 0", data_of(table, **roles), classes=2, starts=2).fit()


def assert_same_table(local, spread):
    """Its words, among which are its notes and alerts, and its numbers."""
    assert (spread.title, spread.notes, spread.alerts) == (local.title, local.notes, local.alerts)
    for side in ("estimate", "lower", "upper"):
        expected, found = (pd.DataFrame(getattr(table, side)) for table in (local, spread))
        # Dask has a type of its own for text.
        types = {"check_index_type": False, "check_column_type": False}
        pd.testing.assert_frame_equal(found, expected, rtol=1e-5, atol=1e-5 * expected.abs().max(axis=None), **types)


def assert_same_test(local, spread):
    pd.testing.assert_frame_equal(spread.scores, local.scores, atol=1e-6)
    assert spread.findings == local.findings


def assert_same(spread, local):
    pd.testing.assert_series_equal(spread.params, local.params, atol=1e-6)
    pd.testing.assert_series_equal(spread.bse, local.bse, rtol=1e-5)


class TestItEqualsTheLocalFit:
    @pytest.fixture(scope="class", params=MODELS)
    @classmethod
    def fits(cls, request):
        return [MODELS[request.param](data).fit() for data in reversed(both())]

    def test_in_its_estimates(self, fits):
        assert_same(*fits)

    def test_in_its_measures(self, fits):
        assert fits[0].measures == pytest.approx(fits[1].measures)

    def test_in_its_sample(self, fits):
        assert fits[0].specification.sample == fits[1].specification.sample

    def test_in_its_predictions(self, fits):
        pd.testing.assert_series_equal(fits[0].predict().compute().sort_index(), fits[1].predict(), atol=1e-6)


def test_predictions_keep_the_frames_order_on_an_index_that_repeats():
    frame = FRAME.sample(frac=1, random_state=0).set_axis(np.arange(len(FRAME)) % 7)
    local, spread = (ck.MultinomialLogit("price", data).fit() for data in both(frame))
    pd.testing.assert_series_equal(spread.predict().compute(), local.predict(), atol=1e-6)


def test_categories_made_by_each_partition_keep_the_base_of_plain_text():
    frame = dask.dataframe.from_pandas(FRAME, npartitions=5).astype({"alt": "category", "pack": "category"})
    assert_same(*(ck.MultinomialLogit("price + pack", data_of(each)).fit() for each in (frame, FRAME)))


@pytest.mark.parametrize("known", [False, True])
def test_the_spelling_of_categories_is_checked_across_partitions(known):
    frame = FRAME.assign(alt=FRAME["alt"].mask(FRAME["case"] > 1100, FRAME["alt"].str.upper()))
    spread = dask.dataframe.from_pandas(frame, npartitions=12).astype({"alt": "category"})
    with pytest.raises(ck.ChoiceKitError, match="differ only by letter case"):
        data_of(spread.categorize("alt") if known else spread)


def test_a_declared_outside_option_and_unlabelled_alternatives():
    assert_same(*(ck.MultinomialLogit("price | 0", data).fit() for data in both(outside="d")))
    assert_same(*(ck.MultinomialLogit("price", data).fit() for data in both(FRAME.drop(columns="alt"), alt=None)))


@pytest.mark.parametrize("stores", [12, 50])
def test_two_way_clusters_that_straddle_partitions(stores):
    frame = store_frame(stores, weeks=6)
    tables = frame, dask.dataframe.from_pandas(frame, npartitions=3)
    assert_same(*(ck.MultinomialLogit("price", store_data(each)).fit() for each in tables))


def test_a_partition_reports_its_size_so_that_it_can_be_spilled():
    assert sum(both()[0].parts.collect(sys.getsizeof)) >= FRAME.select_dtypes("number").to_numpy().nbytes


def test_counts():
    frame = sales_frame()
    tables = frame, dask.dataframe.from_pandas(frame, npartitions=3)
    assert_same(
        *(
            ck.AttractionModel("quality", ck.ChoiceData(each, "case", "alt", count="units"), cross=["price"]).fit()
            for each in tables
        )
    )


def test_shuffled_parquet_with_missing_values(tmp_path):
    frame = FRAME.assign(price=FRAME["price"].mask(FRAME["case"] == 17)).sample(frac=1, random_state=0)
    dask.dataframe.from_pandas(frame, npartitions=4, sort=False).to_parquet(tmp_path)
    spread = data_of(dask.dataframe.read_parquet(tmp_path))
    with pytest.raises(ck.ChoiceKitError, match="'price' has a missing value in case 17"):
        ck.MultinomialLogit("price", spread)
    assert_same(*(ck.MultinomialLogit("price", data, missing="drop").fit() for data in (spread, data_of(frame))))


def test_the_checks_are_the_local_ones():
    with pytest.raises(ck.ChoiceKitError, match="more than one row for case 0"):
        data_of(dask.dataframe.from_pandas(pd.concat([FRAME, FRAME.head(1)], ignore_index=True), npartitions=3))
    with pytest.raises(ck.ChoiceKitError, match="'coupon' predicts"):
        ck.MultinomialLogit("price + coupon", both(FRAME.eval("coupon = choice * (case == 9)"))[1]).fit()


def test_a_case_in_two_partitions_and_two_households_is_refused():
    twice = pd.concat([FRAME, FRAME.query("case == 0").assign(person=999)], ignore_index=True)
    with pytest.raises(ck.ChoiceKitError, match="case 0"):
        data_of(dask.dataframe.from_pandas(twice, npartitions=5), panel="person")


def test_ranks_over_several_ranges_are_those_of_one_table(monkeypatch):
    monkeypatch.setattr(ranks, "_KEYS_IN_A_RANGE", 200)
    local, spread = (data_of(table, case=["region", "case"]) for table in shuffled(SEGMENTED))
    found = spread.parts.paired(ranks.by_case_rank(spread.parts, np.array))
    ranked = pd.concat(found.collect(lambda part: pd.Series(part[1], part[0].case_labels)))
    assert ranked.sort_values().index.tolist() == local.case_labels.tolist()


class TestLatentClasses:
    @pytest.fixture(scope="class")
    @classmethod
    def fits(cls):
        sources = (data_of(table, **PANEL) for table in in_ranges(SEGMENTED))
        models = (
            ck.LatentClassLogit("price + quality", each, classes=2, membership="income", starts=2) for each in sources
        )
        return [model.fit() for model in models]

    def test_the_estimates_are_the_local_ones(self, fits):
        assert_same(*fits)

    def test_the_summary_is_the_local_one(self, fits):
        assert str(fits[1]) == str(fits[0])

    @pytest.mark.parametrize("roles", [PANEL, {}])
    @pytest.mark.parametrize("numbers", [800_000, 1000], ids=["few blocks", "many blocks"])
    def test_the_search_has_the_same_starts(self, roles, numbers, monkeypatch):
        monkeypatch.setattr(LatentSpecification, "layout", Layout(by_person=True, numbers=numbers))
        sources = (data_of(table, **roles) for table in shuffled(SEGMENTED))
        models = [ck.LatentClassLogit("price | 0", each, classes=3, starts=1) for each in sources]
        with pytest.warns(ck.ChoiceKitWarning, match="did not converge"):
            local, spread = (model.fit(maxiter=0).params for model in models)
        pd.testing.assert_series_equal(spread, local, atol=1e-6)

    def test_the_predictions_are_the_local_ones(self, fits):
        pd.testing.assert_series_equal(fits[1].predict().compute(), fits[0].predict(), atol=1e-6)

    @pytest.mark.parametrize("is_local", [True, False])
    def test_a_history_may_know_nobody_in_a_partition(self, fits, is_local):
        local, spread = (data_of(table, **PANEL) for table in shuffled(in_ranges(SEGMENTED)[0].query("number > 50")))
        found = fits[1].predict(history=local if is_local else spread).compute()
        pd.testing.assert_series_equal(found, fits[0].predict(history=local), atol=1e-6)

    def test_a_market_knows_each_persons_tastes(self, fits):
        assert_same_table(*(ck.Market(fit).shares() for fit in fits))

    def test_a_market_finds_its_people_in_other_partitions(self, fits):
        plans = shuffled(in_ranges(SEGMENTED)[0].drop(columns="choice").query("case % 2 == 0"))
        assert_same_table(*(ck.Market(fit, table).shares() for fit, table in zip(fits, plans, strict=True)))


class TestTheIIATest:
    @pytest.fixture(scope="class")
    @classmethod
    def results(cls):
        return [ck.iia_test(logit(table, **PANEL), nests="maker") for table in in_ranges(NESTED)]

    def test_the_scores_are_the_local_ones(self, results):
        assert_same_test(*results)

    def test_the_advice_is_the_local_one(self, results):
        assert results[1].suggested_nests == ["maker"]
        assert results[1].verdict == results[0].verdict

    def test_the_hausman_table_is_the_local_one(self, results):
        pd.testing.assert_frame_equal(results[1].hausman, results[0].hausman, rtol=1e-5)

    @pytest.mark.parametrize("groups", [None, ["person", "week"]])
    def test_units_fall_into_the_same_pools(self, groups, monkeypatch):
        monkeypatch.setattr(pools, "MOST_POOLS", 100)
        frame = awkward(nested_frame(600, scale=1, tasks=4)).assign(week=lambda f: f["case"].str[-2:])
        models = (ck.MultinomialLogit("price + quality", data_of(table)) for table in shuffled(frame))
        assert_same_test(*(ck.iia_test(model.fit(groups=groups)) for model in models))

    def test_a_product_whose_nest_differs_between_partitions_is_refused(self):
        frame = NESTED.assign(maker=NESTED["maker"].mask((NESTED["number"] < 30) & (NESTED["alt"] == "a"), "eta"))
        with pytest.raises(ck.ChoiceKitError, match="puts 'a' in a second nest"):
            ck.iia_test(logit(in_ranges(frame)[1]), nests="maker")


@cache
def markets():
    return [ck.Market(logit(table, **PANEL), **ACCOUNTS) for table in in_ranges(NESTED)]


class TestAMarket:
    @pytest.mark.parametrize(
        ("question", "by"), [("shares", None), ("shares", "region"), ("sales", None), ("sales", "owner")]
    )
    def test_its_tables_are_the_local_ones(self, question, by):
        assert_same_table(*(getattr(market, question)(by=by) for market in markets()))

    @pytest.mark.parametrize(
        "scenario",
        [
            lambda market: market.scale("price", {"b": 3}).shift("price", 0.1).set("quality", {"a": 1}),
            lambda market: market.add("bb", like="b", price=2).remove("b"),
        ],
        ids=["edits", "launch"],
    )
    def test_a_scenario_may_name_what_a_partition_lacks(self, scenario):
        assert_same_table(*(scenario(market).sales() for market in markets()))

    @pytest.mark.parametrize(("question", "by"), [("shares", "large"), ("sales", None)])
    def test_intervals_come_from_the_same_sample(self, question, by, monkeypatch):
        monkeypatch.setattr(sampling, "_WORK", 1)
        fit, frame = logit(NESTED, **PANEL), awkward(nested_frame(4000, tasks=4)).eval("large = number > 200")
        local, spread = (getattr(ck.Market(fit, table), question)(by=by) for table in shuffled(frame))
        assert sampling.NOTE in local.notes
        assert_same_table(local, spread)

    def test_a_partition_may_have_no_case_in_the_sample(self, monkeypatch):
        monkeypatch.setattr(sampling, "_WORK", 1)
        fit, frame = logit(NESTED, **PANEL), awkward(nested_frame(2000, tasks=4))
        tables = in_ranges(frame.assign(w=np.where(frame["number"] < 30, 1e-6, 1)))
        assert_same_table(*(ck.Market(fit, table).sales() for table in tables))

    def test_every_case_is_offered_the_outside_option(self):
        frame = NESTED.query("alt != 'd'")
        fit = ck.MultinomialLogit("price", data_of(frame).with_outside_option()).fit()
        assert_same_table(*(ck.Market(fit, table).shares().category for table in in_ranges(frame)))

    def test_a_column_describes_the_chooser_only_if_it_does_in_every_partition(self):
        frame = NESTED.assign(deal=np.where(NESTED["number"] < 30, NESTED["income"], NESTED["quality"]))
        fit = logit(frame, "price + price:deal")
        assert_same_table(*(ck.Market(fit, table).set("deal", {"a": 0}).shares() for table in in_ranges(frame)))

    def test_a_scenario_may_set_a_level_that_a_partition_lacks(self):
        frame = NESTED.assign(
            pack=np.where(NESTED["quality"] > 0, np.where(NESTED["number"] < 30, "big", "tin"), "bag")
        )
        fit = logit(frame, "price + I(pack == 'bag')")
        assert_same_table(*(ck.Market(fit, table).set("pack", {"a": "tin"}).shares() for table in in_ranges(frame)))

    @pytest.mark.parametrize(
        "question",
        [
            lambda market: market.elasticities("price"),
            lambda market: market.shares(first_choice=True),
            lambda market: market.versus(market),
            lambda market: market.calibrate({"a": 0.3}),
            lambda market: market.best_price("a"),
            lambda market: market.equilibrium(),
            lambda market: market.frame,
        ],
    )
    def test_other_questions_say_what_to_do(self, question):
        with pytest.raises(ck.ChoiceKitError, match=r"needs local data.*Market\(fit, sample\)"):
            question(markets()[1])


def test_what_reaches_the_client_does_not_grow_with_the_data(monkeypatch):
    monkeypatch.setattr(pools, "MOST_POOLS", 20)
    collect, sizes = DaskParts.collect, []

    def measured(parts, function):
        results = collect(parts, function)
        sizes.append(len(cloudpickle.dumps(results)))
        return results

    def largest_message(people):
        sizes.clear()
        table = in_ranges(awkward(segmented_frame(people, 3)))[1]
        ck.iia_test(logit(table))
        ck.Market(latent(table, panel="person")).scale("price", 2).sales(by="region")
        return max(sizes)

    monkeypatch.setattr(DaskParts, "collect", measured)
    assert largest_message(2000) < 1.2 * largest_message(200)


def test_anything_else_says_that_it_needs_local_data():
    data = data_of(in_ranges(NESTED)[1])
    for use in (lambda: ck.validate(ck.MultinomialLogit("price", data).fit()), data.with_loyalty):
        with pytest.raises(ck.ChoiceKitError, match="needs local data"):
            use()


class TestOnACluster:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def client(cls):
        with (
            LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
            Client(cluster) as client,
        ):
            yield client

    @pytest.fixture(scope="class")
    @classmethod
    def fits(cls, client):
        return [latent(table, **PANEL) for table in in_ranges(SEGMENTED)]

    def test_latent_classes(self, fits):
        assert_same(*fits)

    def test_a_prediction_keeps_its_partitions_until_it_is_computed(self, fits):
        local, spread = in_ranges(SEGMENTED)
        pd.testing.assert_series_equal(fits[1].predict(spread).compute(), fits[0].predict(local), atol=1e-6)

    def test_a_scenario(self, fits):
        assert_same_table(*(ck.Market(fit, **ACCOUNTS).scale("price", {"b": 2}).sales(by="owner") for fit in fits))

    def test_the_iia_test(self):
        assert_same_test(*(ck.iia_test(logit(table)) for table in shuffled(NESTED)))

    @pytest.mark.slow
    def test_killing_a_worker_in_mid_fit_changes_nothing(self, client, monkeypatch):
        local, spread = (MODELS["mixed"](data) for data in both())
        expected, passes, killed = local.fit(), iter(range(1000)), []

        def kill_on_the_eighth_pass():
            if next(passes) == 8:
                holdings = client.has_what()
                killed.append(client.run(os.getpid)[max(holdings, key=lambda worker: len(holdings[worker]))])
                os.kill(killed[0], signal.SIGKILL)

        monkeypatch.setattr(likelihood, "count_pass", kill_on_the_eighth_pass)
        assert_same(spread.fit(), expected)
        assert killed
