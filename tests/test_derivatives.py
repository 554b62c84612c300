"""Every analytic derivative against finite differences, on every layout of a block."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from simulation import data_of, logit_frame, sales_frame, thinned

import choicekit as ck
from choicekit.estimation.barrier import ByEntries
from choicekit.estimation.likelihood import Likelihood
from choicekit.kernels.logit import Logit

FORMULA = "price | income | quality"
NORMALS = {"price": "normal", "quality:b": "normal", "asc:c": "normal"}
SHAPES = {"price": "-lognormal", "quality:b": "uniform", "asc:c": "triangular", "quality:c": "lognormal"}
SCALE = "I(case % 4 / 4) + age"
MODELS = {
    "logit": ck.MultinomialLogit,
    "nested": partial(ck.NestedLogit, nests={"ab": ["a", "b"], "cd": ["c", "d"]}),
    "deep nested": partial(ck.NestedLogit, nests={"top": ["a", {"mid": ["b", {"low": ["c", "d"]}]}], "one": ["e"]}),
    "nest of nests": partial(ck.NestedLogit, nests={"top": {"ab": ["a", "b"], "cd": ["c", "d"]}}, shared_lambda=True),
    "overlapping": partial(
        ck.NestedLogit, nests={"x": ["a", "b", "c"], "y": ["b", "c", "d"], "z": ["c", "e"], "one": ["a"]}
    ),
    "crossed": partial(ck.NestedLogit, nests=["row", "column"]),
    "scaled logit": partial(ck.MultinomialLogit, scale=SCALE),
    "scaled overlapping": partial(ck.NestedLogit, nests={"x": ["a", "b"], "y": ["b", "c"]}, scale=SCALE),
    "scaled mixed": partial(ck.MixedLogit, random=SHAPES, shift={"price": "age"}, draws=16, scale=SCALE),
    "scaled latent": partial(ck.LatentClassLogit, classes=2, membership="age", scale=SCALE),
    "probit": partial(ck.MultinomialProbit, draws=16),
    "mixed": partial(ck.MixedLogit, random=NORMALS, draws=16),
    "correlated": partial(ck.MixedLogit, random=NORMALS | {"price": "-lognormal"}, correlated=True, draws=16),
    "shapes": partial(ck.MixedLogit, random=SHAPES, shift={"price": "income", "asc:c": "age"}, draws=16),
    "wtp, lognormal price": partial(ck.MixedLogit, random=SHAPES, wtp_space="price", shift={"price": "age"}, draws=16),
    "wtp, normal price": partial(ck.MixedLogit, random=SHAPES | {"price": "normal"}, wtp_space="price", draws=16),
    "wtp, fixed price": partial(ck.MixedLogit, random={"asc": "normal"}, wtp_space="price", draws=16),
    "latent": partial(ck.LatentClassLogit, classes=3, membership="income + age"),
}


def sets(keep):
    frame = thinned(logit_frame(90, labels="abcdef", tasks=4), keep)
    frame = frame[frame["case"] % 7 != 0].assign(
        weight=lambda f: 1 + f["person"] % 3, age=lambda f: f["person"] % 5 / 2
    )
    frame["row"], frame["column"] = np.divmod(frame["alt"].map("abcdef".index), 3)
    return data_of(frame, panel="person", weight="weight")


def differences(function, theta, step=1e-5):
    return np.array(
        [(function(theta + move) - function(theta - move)) / (2 * step) for move in step * np.eye(len(theta))]
    )


def some_values(model):
    theta = np.random.default_rng(1).uniform(0.3, 0.9, len(model.specification.parameters.names))
    if isinstance(model, ck.MultinomialProbit):
        theta[model.specification.parameters.weight_count :] = np.tril(0.3 + 0.7 * np.eye(5))[np.tril_indices(5)][1:]
    return theta


def check(model, hessian=True):
    theta = some_values(model)
    likelihood = Likelihood(model.specification.kernel_at(theta), model.blocks)
    terms = likelihood(theta)
    assert likelihood(theta, 0).value == pytest.approx(terms.value)
    np.testing.assert_allclose(
        terms.gradient, differences(lambda at: likelihood(at, 0).value, theta), rtol=1e-5, atol=1e-5
    )
    if hessian:
        numeric = differences(lambda at: likelihood(at, 1).gradient, theta)
        np.testing.assert_allclose(-terms.information, numeric, rtol=1e-5, atol=1e-5)
    kernel = likelihood.kernel
    scores = model.blocks.sum(lambda block: kernel.scores(theta, block, kernel.prepare(block)).sum(axis=1))
    np.testing.assert_allclose(scores, terms.gradient, atol=1e-9)


@pytest.mark.parametrize("price", ["normal", "-lognormal"])
def test_a_mixed_logit_whose_every_weight_is_correlated(price):
    """With many tasks, its Hessian is summed by pairs of weights, and in several batches."""
    data = data_of(thinned(logit_frame(200, tasks=20), 0.8), panel="person")
    random = {"price": price, "quality": "normal", "asc": "normal"}
    check(ck.MixedLogit("price + quality", data, random=random, correlated=True, draws=16))


class TestAProbitByItsCovariance:
    @pytest.fixture
    def entries(self):
        model = MODELS["probit"](FORMULA, sets(0.7))
        theta, specification = some_values(model), model.specification
        likelihood = Likelihood(specification.kernel_at(theta), model.blocks)
        entries = ByEntries(likelihood, specification.error_covariance, specification.parameters.weight_count)
        return entries, entries.point(theta)

    def test_the_gradient_with_the_barrier(self, entries):
        entries, point = entries
        numeric = differences(lambda at: entries.penalised(at, 0).value, point)
        np.testing.assert_allclose(entries.penalised(point, 1).gradient, numeric, rtol=1e-5, atol=1e-5)

    def test_the_information_of_the_barrier(self, entries):
        entries, point = entries
        numeric = differences(lambda at: entries.barrier(at).gradient, point)
        np.testing.assert_allclose(-entries.barrier(point).information, numeric, rtol=1e-5, atol=1e-5)

    def test_short_forward_differences_give_the_hessian(self, entries):
        entries, point = entries
        numeric = differences(lambda at: entries.unpenalised(at, 1).gradient, point)
        hessian = entries.hessian(point, entries.unpenalised(point, 2).information)
        np.testing.assert_allclose(-hessian, numeric, atol=1e-3 * np.abs(numeric).max())


@pytest.mark.parametrize("keep", [1, 0.7, 0.2], ids=["complete", "ragged", "sparse"])
@pytest.mark.parametrize("name", MODELS)
def test_kernel(name, keep):
    check(MODELS[name](FORMULA, sets(keep)), hessian=name != "probit")


@pytest.mark.parametrize("keep", [1, 0.7, 0.2], ids=["complete", "ragged", "sparse"])
@pytest.mark.parametrize("name", MODELS)
def test_slopes_of_the_probabilities(name, keep):
    model = MODELS[name](FORMULA, sets(keep))
    theta, rng = some_values(model), np.random.default_rng(2)
    block = max(model.blocks.collect(lambda block: block), key=lambda block: block.alts.size)
    moves = {part: rng.normal(size=getattr(block, part).shape) for part in ("generic", "specific")}
    kernel, slots = model.specification.kernel, block.shape[0]

    def shares(by_slot):
        moved = {part: getattr(block, part) + by_slot[:, None] * move for part, move in moves.items()}
        return kernel.probabilities(theta, replace(block, **moved))

    slopes = kernel.slopes(theta, block, replace(block, chooser=block.chooser[:0], offset=None, **moves))
    analytic = np.eye(slots)[:, :, None] * slopes.own - np.einsum("jnr,knr->kjn", slopes.responding, slopes.moving)
    np.testing.assert_allclose(analytic, differences(shares, np.zeros(slots)), atol=1e-6)


def test_sparse_sets_use_the_compact_layout():
    blocks = ck.MultinomialLogit(FORMULA, sets(0.2)).blocks.collect(lambda block: block.alts.shape[1])
    assert max(blocks) > 1


@pytest.mark.parametrize(
    "model",
    [
        ck.MultinomialLogit,
        ck.AttractionModel,
        partial(ck.NestedLogit, nests={"n": ["a", "b"]}),
        MODELS["scaled overlapping"],
    ],
)
def test_counts(model):
    check(
        model(
            FORMULA,
            ck.ChoiceData(
                sales_frame(30).eval("age = case % 3").sample(frac=0.8, random_state=0), "case", "alt", count="units"
            ),
        )
    )


@pytest.mark.parametrize("labels", ["ab", "abc"])
def test_regression(labels):
    check(ck.LogisticRegression("alt ~ price + income", logit_frame(80, labels=labels).query("choice == 1")))


def test_firth_penalty():
    model = ck.MultinomialLogit(FORMULA, sets(0.7))
    kernel, blocks = Logit(model.specification.kernel.utility), model.blocks
    likelihood, theta = Likelihood(kernel, blocks), np.full(len(model.specification.parameters.names), 0.2)
    gradient = blocks.sum(
        partial(kernel.penalty_gradient, theta, covariance=np.linalg.inv(likelihood(theta).information))
    )
    numeric = differences(lambda at: np.linalg.slogdet(likelihood(at).information)[1] / 2, theta)
    np.testing.assert_allclose(gradient, numeric, atol=1e-6)
