"""From a fit and some data to a market's demand, part by part."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from choicekit.aliases import Frame, Label
from choicekit.data.cases import Cases
from choicekit.data.names import matches
from choicekit.data.source import Source
from choicekit.design.support import Support, observe, undeclared_outside
from choicekit.errors import ChoiceKitError
from choicekit.market.accounts import Costs, Owners, with_accounts
from choicekit.market.demand import Demand, Demands
from choicekit.market.offers import Offers
from choicekit.market.population import Population, populations_of
from choicekit.market.whole import alternatives_of, joined
from choicekit.results.alerts import refuse_undeclared_outside
from choicekit.results.fit import Fit
from choicekit.results.new_data import offering_outside
from choicekit.results.sample import Sample
from choicekit.results.specification import Specification


class Opening(NamedTuple):
    parts: Demands
    notes: list[str]
    is_local: bool


def open_market(fit: Fit, data: Frame, price: str | None, cost: Costs, owner: Owners, history: Frame) -> Opening:
    specification = fit.specification
    design, sample, is_named = specification.design, specification.sample, specification.layout.named
    given = fit.require_training("Market without data").cases if data is None else fit.accept(data, ["weight", "count"])
    offered = given.mapped(partial(offering_outside, sample=sample, design=design))
    cases = specification.completeness().complete_cases(offered).mapped(partial(_sized, sample=sample))
    cases.parts.collect(partial(design.codes, named=is_named))
    support = _support(fit, cases)
    if not cases.parts.sum(lambda part: part.case_mass().sum()) > 0:
        raise ChoiceKitError("Every case in this market has a weight of zero. Check the weights or counts.")

    alternatives = alternatives_of(cases.parts)
    terms = _Terms(specification, support, alternatives, price, cost, owner)
    opened = cases.parts.paired(populations_of(fit, cases, data, history)).map(lambda pair: terms.demand(*pair))
    of_model = [note for notes in opened.collect(lambda pair: pair[1]) for note in notes]
    parts = joined(opened.map(lambda pair: pair[0]), alternatives)

    notes = [f"Cases dropped for missing values: {offered.nobs - cases.nobs:,}."] if cases.nobs < offered.nobs else []
    notes += [] if specification.mixture is None else [_whose_tastes(parts)]
    notes += dict.fromkeys(of_model)
    size = sample.origin.market_size
    if size is not None and parts.first(lambda demand: _lacks_size(demand.cases, size)):
        notes.append(f"These data lack the market size '{size}', so each case counts as one buyer.")
    return Opening(parts, notes, cases.is_local)


@dataclass(frozen=True)
class _Terms:
    """What all the parts of a market share. It holds no data, so it can be sent to wherever a partition is."""

    specification: Specification
    support: Support
    alternatives: list[Label]
    price: str | None
    cost: Costs
    owner: Owners

    def demand(self, cases: Cases, population: Population) -> tuple[Demand, tuple[str, ...]]:
        """That of one part, and the model's notes on it."""
        specification, own = self.specification, set(cases.alternatives)
        elsewhere = [label for label in self.alternatives if label not in own]
        variables = specification.design.variables.columns
        cases, accounts = with_accounts(cases, variables, self.price, self.cost, self.owner, elsewhere)
        cases, drifting, notes = specification.unobserved(cases, population.uncertainty.points)
        offers = Offers(specification, self.support, cases, cases, accounts, population.people)
        offers = _with_price_as_number(offers, self.price)
        for column, (codes, moves) in drifting.items():
            offers = offers.with_drift(column, codes, 1.0, moves)
        return Demand(population, offers, np.arange(len(population.points))), notes


def _support(fit: Fit, cases: Source) -> Support:
    """The values that the model was fitted on. A model with an undeclared outside option is refused."""
    refuse_undeclared_outside(fit.observed.undeclared_outside, "Market answers")
    if fit.observed.support is not None:
        return fit.observed.support
    # A format 1 file recorded neither, so the market's own cases stand in.
    design, outcome = fit.specification.design, fit.specification.sample.roles.outcome
    undeclared = cases.parts.first(partial(undeclared_outside, design=design, outcome=outcome))
    refuse_undeclared_outside(undeclared, "Market answers")
    return observe(design, cases)


def _whose_tastes(parts: Demands) -> str:
    def headcounts(demand: Demand) -> tuple[int, int]:
        person, members = demand.offers.person, demand.cases.members
        return len(np.unique(person[person >= 0])), 0 if members is None else len(members.labels)

    known, people = parts.sum(headcounts)
    if not known:
        return "Everyone has the population's tastes, since nobody's own choices are known."
    return f"{known:,} of {people:,} people have their own tastes, from their choices."


def _lacks_size(cases: Cases, size: Label) -> bool:
    return cases.roles.count is None and not matches(size, cases.table.columns)


def _with_price_as_number(offers: Offers, price: str | None) -> Offers:
    """A price that was fitted as levels is interpolated. If those are words, the market has no revenue."""
    if price is None:
        return offers
    offers = offers.interpolating(price)
    return offers if offers.is_numeric(price) else replace(offers, accounts=replace(offers.accounts, price=None))


def _sized(cases: Cases, sample: Sample) -> Cases:
    """Weeks that have no sales yet count by their market size, as those with sales do."""
    sizes = matches(sample.origin.market_size, cases.table.columns)
    if cases.roles.count is not None or sample.origin.market_size is None or not sizes:
        return cases
    by_row = cases.amounts(sizes[0], "market size", describes_case=True)
    return cases.with_mass(
        cases.case_mass() * cases.by_case(by_row, f"The market size '{sizes[0]}'", "Give each case one.")
    )
