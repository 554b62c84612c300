"""Market-share attraction models."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.data.names import as_list
from choicekit.design.block import Block
from choicekit.design.formula import Formula, Part, label, single_expression
from choicekit.design.set_terms import CrossTerms, SetTerms
from choicekit.display.document import Section, Text
from choicekit.errors import ChoiceKitError, listing
from choicekit.estimation.identification import independent_columns
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.logit_fit import NoEstimate, identified
from choicekit.estimation.optimiser import maximise
from choicekit.kernels.attraction import Attraction
from choicekit.kernels.utility import Utility
from choicekit.models import refusals
from choicekit.models.base import Model
from choicekit.models.problem import Problem
from choicekit.results.fit import Fit
from choicekit.results.records import Estimation, View


class AttractionModel(Model):
    """Cooper and Nakanishi's market-share models, by least squares on log-centred shares.

    ``log(price)`` in the formula gives the multiplicative (MCI) form and ``price`` the exponential one. The third
    part gives differential effects.

    Parameters
    ----------
    formula, missing, base
        As for `MultinomialLogit`.
    data : ChoiceData
        With ``count=``, and sales above zero in every row.
    cross : list of str, optional
        Variables, such as ``["log(price)"]``, through which every brand acts on every other. This fully extended
        model is the only one here that escapes IIA, and it needs every brand in every case.
    """

    title = "Attraction model"
    explains = "log-centred shares"

    def __init__(
        self, formula: str, data: ChoiceData, missing: str = "raise", *, cross: Sequence[str] = (), base: Any = None
    ) -> None:
        if cross is not None and not isinstance(cross, str | list | tuple):
            raise ChoiceKitError("cross lists the variables that have cross effects, such as ['log(price)'].")
        super().__init__(formula, data, missing, cross=as_list(cross), base=base)

    def _source(self, formula: Formula, data: Any) -> Cases:
        data = super()._source(formula, data)
        if data.choice is not None:
            raise ChoiceKitError(
                "AttractionModel needs units sold, named with count=. For single choices, use MultinomialLogit."
            )
        if data.weight is not None:
            raise ChoiceKitError(
                "AttractionModel counts every case equally and takes no weight=. MultinomialLogit does."
            )
        if data.outside is not None and self.options["cross"]:
            raise ChoiceKitError(
                "cross= needs every alternative to have the variable, and the outside option has none. Leave out one "
                "of them."
            )
        if data.count is not None:
            data.parts.collect(_refuse_zero_sales)
        return data

    def _set_terms(self, alternatives: int) -> SetTerms | None:
        cross = list(dict.fromkeys(map(single_expression, self.options["cross"])))
        return CrossTerms(cross, alternatives) if cross else None

    def _parts(self, formula: Formula) -> list[Part]:
        """A variable's cross effects include its own effect, so it leaves the first and third parts."""
        crossed = [(single_expression(name),) for name in self.options["cross"]]
        return [
            replace(part, terms=[term for term in part.terms if term not in crossed])
            for part in super()._parts(formula)
        ]

    def _configure(self) -> None:
        self.assumes_iia = not self.options["cross"]
        self.names, self.kernel = self.weight_names, Attraction(self._utility())

    def _observations(self) -> int:
        """Centring uses up one row of each case."""
        return sum(self.blocks("fit").collect(_free_rows))

    def _gaussian(self, value: float) -> float:
        """The normal log-likelihood, from the kernel's value."""
        size = self._observations()
        return -size / 2 * (np.log(2 * np.pi * max(-2 * value / size, 1e-300)) + 1)

    def _estimate(self, problem: Problem, **how: Any) -> tuple[Array, Estimation]:
        theta, search = problem.begin(np.zeros(len(self.names)))
        likelihood, free = Likelihood(self.kernel, problem.blocks), np.setdiff1d(np.arange(len(theta)), search.held)
        if (spare := self._observations() - len(free)) < 1:
            raise ChoiceKitError(
                f"{self._observations():,} independent shares are too few for {len(free):,} parameters. Use a smaller "
                "model."
            )
        try:
            identified(likelihood, search)
        except NoEstimate as fault:
            raise refusals.unidentified(self.design, self.names, free[fault.involved], problem.blocks) from None
        optimum = maximise(likelihood, theta, replace(search, tolerance=1e-14 * self._observations()))
        dispersion = max(-2 * optimum.value, 0) / spare
        return problem.conclude(optimum, search, self.kernel, llf=self._gaussian(optimum.value), dispersion=dispersion)

    def loglike(self, theta: Array) -> float:
        return self._gaussian(super().loglike(theta))

    def measures(self, theta: Array, llf: float) -> dict[str, float]:
        blocks, size = self.blocks("Measuring the fit"), len(self.design.alternatives)
        constants = Attraction(Utility((0, 1, 0), np.arange(size)))
        total, gradient, information = blocks.sum(
            lambda block: constants.evaluate(np.zeros(size - 1), _constants_only(block), None, 2)
        )
        keep = independent_columns(information)
        null = total + gradient[keep] @ np.linalg.solve(information[keep][:, keep], gradient[keep]) / 2
        return {"llnull": self._gaussian(null), "r2": 1 - Likelihood(self.kernel, blocks)(theta, 0).value / total}

    def log_odds(self) -> View:
        return self.weights()._replace(
            note="exp(β): the factor by which one more unit multiplies a ratio of two brands' shares."
        )

    def without_surplus(self, price: int) -> str:
        return "an attraction model describes shares, not utility"

    def comments(self, fit: Fit) -> list[Section]:
        notes = [
            "Estimated by least squares on log-centred shares. Its likelihood cannot be compared with a choice model's."
        ]
        if crossed := [label(single_expression(name)) for name in self.options["cross"]]:
            notes.append(
                f"{listing(crossed)} has cross effects, which include its own effect: '{crossed[0]}[a]:b' is the "
                "effect of a's value on b's share relative to the base's. Market(fit).elasticities gives them as "
                "elasticities."
            )
        return list(map(Text, notes))


def _refuse_zero_sales(data: Cases) -> None:
    remedy = "An attraction model takes the log of every share. MultinomialLogit with count= handles zero sales."
    data.refuse_rows(data.numbers(data.count) == 0, f"Column '{data.count}' shows no sales", remedy)


def _free_rows(block: Block) -> int:
    return int(block.present.sum()) - len(block.cases)


def _constants_only(block: Block) -> Block:
    return replace(
        block, generic=block.generic[:0], chooser=np.ones((1, len(block.cases))), specific=block.specific[:0]
    )
