"""What is wrong with a fit that converged. These sentences go with every answer that is drawn from it."""

import re
from itertools import islice, product
from typing import Any

import numpy as np

from choicekit.arrays import Array
from choicekit.data.names import fold, matches
from choicekit.data.outside import undeclared_message
from choicekit.design.design import Design
from choicekit.design.slopes import slope_depends_on, utility_slopes
from choicekit.errors import ChoiceKitError, listing
from choicekit.results.records import FittedModel

_WORDS_FOR_PRICE = {"price", "cost", "fare", "fee", "preis", "prix", "precio", "prezzo", "가격"}
_MOST_POINTS = 100


def price_column(design: Design, price: Any = None) -> str | None:
    """The price as the formula spells it: the named column, else one called price, else the only one like it."""
    if price is not None:
        return design.variables.name_of(price)
    numeric = [name for name, is_numeric in design.attributes.items() if is_numeric]
    alike = [name for name in numeric if _WORDS_FOR_PRICE.intersection(re.findall(r"[^\W\d_]+", fold(name)))]
    found = matches("price", design.attributes) or alike
    return found[0] if len(found) == 1 else None


def refuse_undeclared_outside(label: Any, purpose: str) -> None:
    if label is not None:
        raise ChoiceKitError(f"{purpose} cannot be given. {undeclared_message(label)}")


def price_alerts(model: FittedModel, theta: Array, price: str | None) -> list[str]:
    """Whether utility rises with the price: for any class, alternative or level, with other columns at their means."""
    if price is None or model.design.describes_chooser(price):
        return []
    view, alt = model.weights(), model.sample.roles["alt"]
    weights, rising = view.function(theta), []
    for point in _typical_points(model, price):
        try:
            slopes = utility_slopes(model.design, price, point, alt)[0] @ weights
        except ChoiceKitError:
            return []  # It has no slope, as when it is a category.
        levels = [f"{name} {value}" for name, value in point.items() if isinstance(value, str)]
        for kind in np.flatnonzero(slopes > 0):
            rising.append(", ".join(levels + ([] if view.columns is None else [view.columns[kind]])))
    if not rising:
        return model.mixed_price_alerts(theta, price)
    where = f" for {listing(rising, 4, quote=False)}" if rising[0] else ""
    return [
        f"Utility rises with {price}{where}, which is the wrong sign for a price, so answers about it are not to be "
        "trusted. Look for an omitted variable that goes with it, such as quality."
    ]


def _typical_points(model: FittedModel, price: str) -> list[dict[str, Any]]:
    """Values for the columns that the slope depends on: each level of a category, and the mean of a number."""
    design, alt = model.design, model.sample.roles["alt"]
    variables, values = design.variables, {}
    for name in slope_depends_on(design, price, alt):
        levels = [each for code, each in variables.levels.items() if variables.expressions[code].bare_column == name]
        if matches(name, [alt]):
            values[name] = [str(label) for label in design.alternatives if label != variables.outside]
        elif levels or name in variables.compared_levels:
            values[name] = levels[0] if levels else variables.compared_levels[name]
        elif model.support is not None and name in model.support:
            values[name] = [model.support[name].mean]  # type: ignore[list-item]
        else:
            return []
    return [dict(zip(values, point, strict=True)) for point in islice(product(*values.values()), _MOST_POINTS)]
