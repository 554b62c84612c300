"""Attribute importances, as in conjoint analysis."""

from collections.abc import Callable
from typing import Literal, cast

import numpy as np

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.design.attributes import Attributes, Piece
from choicekit.display.estimate import Estimate
from choicekit.errors import ChoiceKitError, check_option
from choicekit.estimation.blocks import build_shard
from choicekit.results.alerts import refuse_undeclared_outside
from choicekit.results.fit import Fit, checked
from choicekit.results.people import MixtureModel

_MOST_STRANGERS = 200
"""Without a panel, a mixture's people are all of its possible tastes, in a sample of this many cases."""

Tastes = Callable[[int], tuple[Array, Array]]
"""At a point: weights (person or 1, kind, weight), and the chance of each kind (person or 1, kind)."""


def importances(fit: Fit, by: Literal["class"] | None = None) -> Estimate:
    """Attribute importances: each person's, then averaged.

    An attribute's importance is the range of its part-worths over the values in the data, as a share of the sum of
    those ranges. A person's part-worths include their own tastes, where the model has them, and their own chooser
    variables; other attributes are at their means.

    Parameters
    ----------
    fit : Fit
    by : {None, "class"}
        "class" gives a column for each latent class.

    Returns
    -------
    Estimate
    """
    model = checked(fit, "importances").model
    check_option("by", by, [None, "class"])
    data = model.estimation_data("importances").local("importances")
    refuse_undeclared_outside(model.undeclared_outside, "Importances")
    if model.design.specific or model.design.set_terms:
        raise ChoiceKitError(
            "Importances need each attribute to have the same weights in every alternative and choice set. Fit the "
            "attributes in the formula's first part."
        )
    classes = model.weights().columns
    if by == "class" and classes is None:
        raise ChoiceKitError("by='class' is for a LatentClassLogit.")
    uncertainty = fit.uncertainty.one_sided()
    person = np.arange(data.nobs) if data.members is None else data.members.codes
    person_weights = np.bincount(person, data.case_mass()) / np.bincount(person)
    pieces = Attributes(model.design, data, person).pieces()
    if not pieces:
        raise ChoiceKitError("Importances need attributes, in the first part of the formula.")
    if by == "class" or not model.layout.by_person:
        tastes = _of_the_model(fit, uncertainty.points)
    elif data.members is not None and data.has_choices:
        tastes = _of_known_people(fit, uncertainty.points, data)
    else:
        chances = data.case_mass() / np.bincount(person)[person]
        sample = np.random.default_rng(0).choice(data.nobs, _MOST_STRANGERS, p=chances / chances.sum())
        pieces = {name: [_of_some(piece, person[sample]) for piece in each] for name, each in pieces.items()}
        tastes, person_weights = _of_strangers(fit, uncertainty.points, data, sample), np.ones(len(sample))

    def averaged(point: int) -> Array:
        weights, chances = tastes(point)
        by_attribute = [np.ptp(sum(piece.utilities(weights) for piece in each), axis=-1) for each in pieces.values()]
        ranges = np.stack(np.broadcast_arrays(*by_attribute))  # (attribute, person, kind)
        shares = ranges / np.maximum(ranges.sum(axis=0), 1e-300)
        if by is None:
            shares = (shares * chances).sum(axis=2, keepdims=True)
        return shares[:, 0] if shares.shape[1] == 1 else np.average(shares, axis=1, weights=person_weights)

    answers = np.array([averaged(point) for point in range(len(uncertainty.points))])
    note = "Each person's, then averaged. They depend on the range of each attribute in the data."
    return Estimate.shaped(
        uncertainty.interval(answers),
        list(pieces),
        classes if by == "class" else None,
        "Attribute importances",
        notes=(note,),
        kind="percent",
        chart="bars",
        alerts=fit.alerts,
    )


def _of_some(piece: Piece, people: Array) -> Piece:
    personal = piece.personal if piece.personal.shape[1] == 1 else piece.personal[:, people]
    return Piece(piece.places, piece.own, personal, piece.others)


def _of_the_model(fit: Fit, points: Array) -> Tastes:
    """The same for everyone, or one kind for each class."""
    view = fit.model.weights()
    return lambda point: (view.function(points[point]).T[None], np.ones((1, 1)))


def _of_known_people(fit: Fit, points: Array, data: Cases) -> Tastes:
    """Each person's mean part-worths, given their choices."""
    model, known = cast(MixtureModel, fit.model), fit.known_people(points)
    assert known is not None
    assert data.members is not None
    order = known.labels.get_indexer(data.members.labels)

    def tastes(point: int) -> tuple[Array, Array]:
        means = []
        for people in np.array_split(order, len(order) // 200 + 1):  # A few at a time, to bound the memory.
            posterior = known.at(point, people)
            means.append(np.vecdot(model.utility_weights(points[point], posterior), posterior.chances[:, None]))
        return np.concatenate(means)[:, None], np.ones((1, 1))

    return tastes


def _of_strangers(fit: Fit, points: Array, data: Cases, sample: Array) -> Tastes:
    """One choice says little about a person, so each has all the tastes of the population."""
    model = cast(MixtureModel, fit.model)
    personal = np.empty((data.nobs, len(model.design.personal_names)))
    for block in build_shard(data, model.design, model.prediction_layout).items:
        personal[block.cases] = block.personal.T
    personal = personal[sample if personal.shape[1] else slice(1)]

    def tastes(point: int) -> tuple[Array, Array]:
        prior = model.kernel_at(points[point]).prior(points[point], personal)
        return model.utility_weights(points[point], prior).mT, prior.chances

    return tastes
