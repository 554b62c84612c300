"""What is wrong with a fit that converged. These sentences go with every answer that is drawn from it."""

from itertools import islice, product

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.data.names import matches
from choicekit.data.outside import undeclared_message
from choicekit.design.slopes import slope_depends_on, utility_slopes
from choicekit.design.support import Support
from choicekit.errors import ChoiceKitError, listing
from choicekit.results.specification import Specification

_MOST_POINTS = 100


def refuse_undeclared_outside(label: Label, purpose: str) -> None:
    if label is not None:
        raise ChoiceKitError(f"{purpose} cannot be given. {undeclared_message(label)}")


def wrong_sign(specification: Specification, support: Support | None, theta: Array, price: str) -> list[str]:
    """Whether utility rises with the price: for any class, alternative or level, with other columns at their means."""
    design, rising = specification.design, []
    try:
        view = specification.weights()
        for point in _typical_points(specification, support or {}, price):
            slopes = utility_slopes(design, price, point, specification.sample.roles.alt)[0] @ view.function(theta)
            levels = [f"{name} {value}" for name, value in point.items() if isinstance(value, str)]
            for kind in np.flatnonzero(slopes > 0).tolist():
                rising.append(", ".join(levels if view.columns is None else [*levels, view.columns[kind]]))
    except ChoiceKitError:
        return []  # The model has no weights, or the price no slope, as when it is a category.
    if not rising:
        return []
    where = f" for {listing(rising, 4, quote=False)}" if rising[0] else ""
    return [
        f"Utility rises with {price}{where}, which is the wrong sign for a price, so answers about it are not to be "
        "trusted. Look for an omitted variable that goes with it, such as quality."
    ]


def _typical_points(specification: Specification, support: Support, price: str) -> list[dict[str, Label]]:
    """Values for the columns that the slope depends on: each level of a category, and the mean of a number."""
    design, alt = specification.design, specification.sample.roles.alt
    values: dict[str, list[Label]] = {}
    for name in slope_depends_on(design, price, alt):
        if matches(name, [alt]):
            values[name] = [str(label) for label in design.alternatives if label != design.variables.outside]
        elif levels := design.variables.levels_of(name):
            values[name] = list(levels)
        elif name in support:
            values[name] = [support[name].mean]
        else:
            return []
    return [dict(zip(values, point, strict=True)) for point in islice(product(*values.values()), _MOST_POINTS)]
