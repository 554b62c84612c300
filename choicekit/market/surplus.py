"""The change in consumer surplus between two markets, where the model defines one."""

import numpy as np

from choicekit.aliases import Array
from choicekit.data.names import positions
from choicekit.design.slopes import linear_weight
from choicekit.errors import NotProvided
from choicekit.market.demand import Demand


def surplus_change(before: Demand, after: Demand, price: str | None) -> Array:
    """(point,), in units of the price. `NotProvided` says why there is none."""
    specification = before.offers.specification
    if price is None:
        raise NotProvided("name the price column with price=")
    linear = linear_weight(specification.design, price)
    if linear is None:
        raise NotProvided(f"'{price}' does not have one linear weight, so money has no constant value")
    specification.check_surplus(linear.place)
    _check_comparable(before, after)
    try:
        price_weights = specification.weights().function(before.population.points[0])[linear.place]
    except NotProvided:
        raise NotProvided("this model defines none") from None
    if (price_weights * linear.slope >= 0).any():
        raise NotProvided(f"utility does not fall with '{price}' for everyone")
    return (after.surplus(linear.place) - before.surplus(linear.place)) / linear.slope


def _check_comparable(before: Demand, after: Demand) -> None:
    """Constants and chooser weights are measured from an arbitrary base, so changes in them have no level."""
    old, new = (
        np.zeros(len(demand.cases.alternatives)) if demand.offsets is None else demand.offsets[0]
        for demand in (before, after)
    )
    places = positions(after.cases.alternatives, before.cases.alternatives)
    if any(place >= 0 and offset != old[place] for place, offset in zip(places, new, strict=True)):
        raise NotProvided("the two markets are calibrated differently")
    design = before.offers.specification.design
    for name in filter(design.describes_chooser, design.variables.columns):
        old, new = (demand.cases.column(name).to_numpy()[demand.cases.case_rows] for demand in (before, after))
        if (old != new).any():
            raise NotProvided(f"'{name}' describes the chooser, and differs between the two markets")
