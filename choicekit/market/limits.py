"""Settings that no market can have, and those that the data do not speak for."""

import re
from collections import Counter
from functools import partial

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.data import history
from choicekit.data.labels import used_only
from choicekit.data.names import fold, matches, text
from choicekit.data.parts import Parts
from choicekit.design.missing import Completeness
from choicekit.design.support import ColumnSupport
from choicekit.display.numbers import cell
from choicekit.errors import ChoiceKitError, listing, unknown
from choicekit.market.offers import Offers
from choicekit.results.specification import is_named_like_a_price

_NAMED_AS_A_LOG = re.compile(r"(^|[\W_])(log|ln)(10)?($|[\W_])|^(log|ln|l)(price|cost|fare)|^(log|ln)p$")
NO_OUTSIDE = "This market has no outside option, so nobody can stop buying. That overstates what a higher price earns."
_NOTICEABLE = 0.05
"""The share of a product's cases that must be beyond the observed range before a table says so."""


def refuse_impossible(offers: Offers, column: Label) -> None:
    """After a scenario has changed a column: no gap, no negative price, and no level that the data never had."""
    design, cases = offers.specification.design, offers.cases
    Completeness(design.variables, "raise").incomplete_cases(cases)
    name = design.variables.name_of(column)
    if design.variables.is_numeric(name):
        values = cases.of_products(cases.numbers(name))
        is_an_amount = name in design.attributes or is_named_like_a_price(name)
        if is_an_amount and offers.support[name].low >= 0 and (values < 0).any():
            raise ChoiceKitError(
                f"This would make {name} negative ({cell(values.min())}), which it never is in the data. To cut it "
                "by 5%, scale it by 0.95."
            )
    elif name in dict(design.variables.comparisons):
        known = [*design.variables.compared_levels.get(name, []), *offers.levels_of(name)]
        used = used_only(cases.coded(name), cases.product_rows).labels.tolist()
        for label, place in zip(used, cases.match_labels(used, known), strict=True):
            if place < 0:
                raise unknown(f"level of '{name}' called", label, map(text, known))


def refuse_percentages(offers: Offers, column: Label, purpose: str) -> None:
    """Refuse a column in which a percentage change means nothing."""
    support = offers.support_of(column)
    if support.changes_sign:
        sign = f"runs from {cell(support.low)} to {cell(support.high)}"
    elif _NAMED_AS_A_LOG.search(fold(column)):
        sign = "is a logarithm by its name"
    else:
        return
    raise ChoiceKitError(
        f"'{column}' {sign}, so a percentage change in it means nothing, and {purpose} needs one. If it is logged or "
        "centred, fit the raw column, with log() or center() in the formula; or use marginal_effects."
    )


def resting_on_market_size(offers: Offers) -> tuple[str, ...]:
    """An alert for answers about substitution, if a guess and not the data says how much goes to "bought nothing"."""
    specification = offers.specification
    size = specification.sample.origin.market_size
    if size is None or offers.outside is None or specification.nest_of_all_products is not None:
        return ()
    return (
        f"In this model the market size '{size}' decides how much lost volume leaves the category. A nested model "
        "with all the products in one nest lets the data decide.",
    )


def beyond_range(offers: Offers) -> tuple[str, ...]:
    return parts_beyond_range(Parts([offers]))


def parts_beyond_range(parts: Parts[Offers]) -> tuple[str, ...]:
    """An alert for each column whose values leave those that the model was fitted on."""
    support, alternatives = parts.first(lambda offers: (_checked_support(offers), offers.alternatives))
    places = {name: _where_beyond(parts, name, column, alternatives) for name, column in support.items()}
    return tuple(
        f"{name} is beyond the observed range in {listing(where, 4, quote=False)}. There the answer rests on the "
        "formula's shape, and not on data."
        for name, where in places.items()
        if where
    )


def _checked_support(offers: Offers) -> dict[str, ColumnSupport]:
    ignored = [*history.COLUMNS, offers.cases.roles.alt, *offers.unobserved]
    return {name: column for name, column in offers.support.items() if not matches(name, ignored)}


def _where_beyond(parts: Parts[Offers], name: str, support: ColumnSupport, alternatives: list[Label]) -> list[str]:
    beyond = parts.sum(partial(_count_beyond, name=name))
    if not beyond:
        return []
    rows, places = parts.sum(lambda offers: _count(*_whose(offers, name))), []
    for label in [None] if None in beyond else alternatives:
        if (share := beyond[label] / max(rows[label], 1)) > _NOTICEABLE:
            whose = "the cases" if label is None else f"the cases of {label}"
            low, high = support.span_of(label)
            places.append(f"{share:.0%} of {whose} (observed: {cell(low)} to {cell(high)})")
    return places


def _whose(offers: Offers, name: str) -> tuple[Array, list[Label]]:
    """The alternative of each product's row, as codes and labels. A chooser's column has the one label None."""
    cases = offers.cases
    if offers.specification.design.describes_chooser(name):
        return cases.of_products(np.zeros(len(cases.table), int)), [None]
    alts = cases.coded(cases.roles.alt)
    return cases.of_products(alts.codes), alts.labels.tolist()


def _count(codes: Array, labels: list[Label]) -> Counter[Label]:
    counts = np.bincount(codes)
    return Counter({labels[code]: int(counts[code]) for code in np.flatnonzero(counts)})


def _count_beyond(offers: Offers, name: str) -> Counter[Label]:
    cases, support = offers.cases, offers.support[name]
    values, (codes, labels) = cases.of_products(cases.numbers(name)), _whose(offers, name)
    low, high = np.array([support.span_of(label) for label in labels]).T
    slack = 1e-9 * (support.high - support.low)
    rows = np.flatnonzero((values < low.max() - slack) | (values > high.min() + slack))  # Only these can be.
    is_beyond = (values[rows] < (low - slack)[codes[rows]]) | (values[rows] > (high + slack)[codes[rows]])
    return _count(codes[rows[is_beyond]], labels)
