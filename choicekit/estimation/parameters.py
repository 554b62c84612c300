"""All the parameters of a model: `theta`, which the kernel works with, and `params`, which are reported.

They differ by each group's transform, and by centring: blocks hold some variables less their centres, so that a
constant in `theta` has taken up each such weight times its centre.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from choicekit.aliases import Array
from choicekit.design.design import Design
from choicekit.design.formula import find_parameter
from choicekit.errors import ChoiceKitError, listing
from choicekit.estimation.groups import Group

NamedValues: TypeAlias = Mapping[str, float]
"""A dict or a Series."""


class Centring(NamedTuple):
    """One centred variable: the constant in `theta` is the reported one plus the weight times the centre."""

    constant: int
    weight: int
    centre: float


def centrings_of(design: Design, first: int = 0) -> list[Centring]:
    """Those of a design whose weights start at a given place in `theta`."""
    if design.centres is None:
        return []
    constants, found = [first + place for place in design.constant_positions], []
    for place in np.flatnonzero(design.centres).tolist():
        code, centre = design.weights[place].alternative, float(design.centres[place])
        if code:
            found.append(Centring(constants[code - 1], first + place, centre))
        else:  # The base has no constant, so all the others move the opposite way.
            found += [Centring(constant, first + place, -centre) for constant in constants]
    return found


@dataclass(frozen=True)
class Parameters:
    groups: Sequence[Group]
    """The weights come first."""
    centrings: Sequence[Centring] = ()
    """No constant in them is also a weight in them, which makes undoing them a change of sign."""
    owners: Mapping[int, int] = field(default_factory=dict)
    """For each parameter that belongs to one weight of the design, as its mean or its spread does: that weight."""

    @classmethod
    def of(cls, design: Design, *others: Group, weight_names: Sequence[str] | None = None) -> Self:
        """A design's weights, and then any other groups."""
        weights = Group(design.names if weight_names is None else weight_names)
        return cls([weights, *others], centrings_of(design), {place: place for place in range(len(weights.names))})

    @cached_property
    def names(self) -> list[str]:
        return [name for group in self.groups for name in group.names]

    @property
    def weight_count(self) -> int:
        return len(self.groups[0].names)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def _spans(self) -> list[tuple[Group, slice]]:
        ends = accumulate((len(group.names) for group in self.groups), initial=0)
        return list(zip(self.groups, (slice(start, end) for start, end in pairwise(ends)), strict=True))

    def places_of(self, group: Group) -> range:
        return next(range(span.start, span.stop) for each, span in self._spans if each == group)

    def belonging_to(self, weight: int) -> list[int]:
        return [place for place, owner in self.owners.items() if owner == weight]

    @cached_property
    def nulls(self) -> dict[str, float]:
        """What each is tested against."""
        return {name: group.null for group in self.groups for name in group.names}

    @cached_property
    def joint(self) -> list[int]:
        """Those whose reported values are not linear in `theta`."""
        return [place for group in self.groups if group.joint_subject for place in self.places_of(group)]

    @property
    def has_a_null_on_a_boundary(self) -> bool:
        return any(group.null_is_on_boundary and group.names for group in self.groups)

    def start(self) -> Array:
        return np.concatenate([group.start() for group in self.groups])

    # Between `theta` and `params`.

    @cached_property
    def _centring_arrays(self) -> tuple[Array, Array, Array]:
        constants, weights, centres = np.reshape(self.centrings, (-1, 3)).T
        return constants.astype(int), weights.astype(int), centres

    def _taken_up(self, values: Array) -> Array:
        constants, weights, centres = self._centring_arrays
        return np.bincount(constants, values[weights] * centres, len(values))

    def uncentred(self, theta: Array) -> Array:
        """The linear part of `reported`."""
        return theta - self._taken_up(theta) if self.centrings else theta

    def linear_rows(self, places: Sequence[int]) -> Array:
        """(place, parameter): some rows of the matrix of `uncentred`."""
        constants, weights, centres = self._centring_arrays
        rows = np.zeros((len(places), len(self)))
        for row, place in zip(rows, places, strict=True):
            row[place] = 1
            row[weights[constants == place]] -= centres[constants == place]
        return rows

    def reported(self, theta: Array) -> Array:
        linear = self.uncentred(theta)
        return np.concatenate([group.reported(linear[span]) for group, span in self._spans])

    def working(self, params: Array) -> Array:
        """The inverse of `reported`. It refuses values that the model cannot have."""
        linear = np.concatenate([group.working(params[span]) for group, span in self._spans])
        return linear + self._taken_up(linear)

    # Bounds.

    def admits(self, theta: Array) -> bool:
        return all(group.admits(theta[span]) for group, span in self._spans)

    def bounds_reached(self, theta: Array, information: Array) -> dict[int, float]:
        curvatures = np.diagonal(information)
        return {
            span.start + at: value
            for group, span in self._spans
            for at, value in group.bounds_reached(theta[span], curvatures[span]).items()
        }

    def runaways(self, theta: Array) -> dict[int, str]:
        return {span.start + at: to for group, span in self._spans for at, to in group.runaways(theta[span]).items()}

    # Values that a user gives by name.

    def by_position(self, values: NamedValues | None, what: str) -> dict[int, float]:
        if values is None:
            return {}
        if not hasattr(values, "items"):
            example = self.names[0] if self.names else "price"
            raise ChoiceKitError(f"{what} takes values by name, such as {{'{example}': -0.5}}.")
        places, found = {name: place for place, name in enumerate(self.names)}, {}
        for name, value in values.items():
            if not isinstance(value, int | float | np.number) or not np.isfinite(value):
                raise ChoiceKitError(f"{what} gives '{name}' the value {value!r}. It must be a finite number.")
            found[places[name if name in places else find_parameter(name, self.names)]] = float(value)
        return found

    def check_can_hold(self, places: set[int]) -> None:
        for group in self.groups:
            own = set(self.places_of(group))
            if group.joint_subject and own & places and not own <= places:
                raise ChoiceKitError(
                    f"{listing(group.names)} describe {group.joint_subject}, so fixed= must hold all of them or none."
                )
