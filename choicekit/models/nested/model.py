"""Building and estimating a nested logit."""

from collections.abc import Sequence

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.data.choice_data import ChoiceData
from choicekit.design.instruments import Instruments, read_instruments
from choicekit.design.missing import Missing
from choicekit.errors import ChoiceKitError, check_flag
from choicekit.estimation.optimiser import Optimum, Search, maximise
from choicekit.models.base import Model
from choicekit.models.nested.fit import NestedFit
from choicekit.models.nested.overlap import climb_with_allocations
from choicekit.models.nested.specification import NestedOptions, NestedSpecification
from choicekit.models.nested.tree import Nests, read_nests
from choicekit.models.problem import Problem, Solution
from choicekit.models.scale import read_scale


class NestedLogit(Model):
    """A logit in which the alternatives of a nest are closer substitutes.

    Utilities are divided by the nest's λ inside it, as utility maximisation requires. λ = 1 is the plain logit.

    Parameters
    ----------
    formula, data, missing, instruments, scale, base
        As for `MultinomialLogit`.
    nests : dict, str or list
        Such as ``{"ground": ["bus", "train"]}``. A nest may hold a dict of nests, alone or in its list.
        Alternatives that are not listed stand alone, and one that is in several nests is allocated among them. Or a
        column that names each product's nest. Or a list of such columns, each with one λ and one allocation.
    shared_lambda : bool
        Estimate one λ for all nests.

    Examples
    --------
    >>> coffee = ck.examples.load("coffee")
    >>> fit = ck.NestedLogit("price + display", coffee, nests={"premium": ["Alto", "Brava"]}).fit()
    >>> fit.params.filter(like="lambda").round(2).to_dict()
    {'lambda:premium': 0.73}
    """

    specification_class = NestedSpecification
    fit_class = NestedFit
    specification: NestedSpecification

    def __init__(
        self,
        formula: str,
        data: ChoiceData,
        missing: Missing = "raise",
        *,
        nests: Nests | str | Sequence[str] | None,
        shared_lambda: bool = False,
        instruments: Instruments | None = None,
        scale: str | None = None,
        base: Label = None,
    ) -> None:
        if nests is None:
            raise ChoiceKitError(
                "nests is None. If it came from iia_test(fit).suggested_nests, the test found no tree that the data "
                "support: keep the logit, try MixedLogit, or name nests of your own, such as {'ground': ['bus', "
                "'train']}."
            )
        options = NestedOptions(
            **read_nests(nests, data),
            scale=read_scale(scale),
            shared_lambda=check_flag("shared_lambda", shared_lambda),
            instruments=read_instruments(instruments),
            base=base,
        )
        self.build(formula, data, missing, options)

    def estimate(self, problem: Problem) -> Solution:
        specification = self.specification
        for nest in specification.tree.nests:
            holds_all = (
                not specification.allocations
                and nest.has_a_choice
                and len(nest.members) == len(specification.design.alternatives)
            )
            if holds_all and specification.place_of(nest.name) not in problem.fixed:
                raise ChoiceKitError(
                    f"Nest '{nest.name}' holds every alternative, so its λ cannot be told from the scale of the "
                    "weights. Leave at least one alternative out of it."
                )
        if specification.allocations:
            optimum, search = climb_with_allocations(specification, problem)
        else:
            theta, search = problem.begin(problem.logit_start())
            optimum = _climb(problem, theta, search)
        fault = problem.runaway(optimum.theta)
        if fault is not None:
            fault += (
                ", so the data do not support this nest. Try another tree, shared_lambda=True, or hold it with fixed=."
            )
        return problem.conclude(optimum, search, fault)


def _climb(problem: Problem, theta: Array, search: Search) -> Optimum:
    """A large fit starts from a sample's maximum, if every λ is moderate there."""
    sample = problem.blocks.sample(2 * len(theta))
    if sample is not None:
        of_sample = problem.likelihood(sample)
        # It stops well within the sample's own error.
        guess = maximise(of_sample, theta, search.brief(15, tolerance=len(theta) / 4))
        if (
            not guess.failure
            and (np.abs(np.log(guess.theta[problem.parameters.places_of(problem.parameters.groups[1])])) < 2.5).all()
        ):
            return problem.likelihood().maximise_after(of_sample, guess, search)
    return maximise(problem.likelihood(), theta, search)
