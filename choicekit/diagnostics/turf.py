"""The sets of items that reach the most people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from math import comb
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Frame, Label
from choicekit.data.names import find_each, text
from choicekit.diagnostics.validation.scoring import wilson
from choicekit.display.document import Displayable
from choicekit.display.estimate import LOWER, UPPER
from choicekit.display.sections import Heading, Section, Table, Text
from choicekit.errors import ChoiceKitError, brief, check_count, listing
from choicekit.progress import count_pass, progress
from choicekit.results.fit import Fit, checked
from choicekit.results.worths.panel import Panel
from choicekit.results.worths.utilities import MOST_VALUES, scorer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_WORK = 6e8
"""Sets of all but the last item, times people, beyond which the search is no longer exhaustive."""
_BEAM_WORK, _CHUNK_NUMBERS = 4_000_000, 200_000


@dataclass(frozen=True, repr=False, eq=False)
class Turf(Displayable):
    """Total unduplicated reach and frequency.

    Attributes
    ----------
    frame : DataFrame
        The best sets: their ``items`` as a tuple, their ``reach`` with its interval, and their ``frequency``, which is
        the mean number of items that reach a person and which breaks ties.
    items : list
        Those of the best set.
    is_exact : bool
        Whether every set was tried.
    """

    frame: pd.DataFrame
    items: list[Label]
    is_exact: bool
    _notes: tuple[str, ...]
    _alerts: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        return self.frame.copy()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the best sets' reach.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> fit = ck.LatentClassLogit(".", ck.examples.load("maxdiff"), classes=2, starts=2).fit()
        >>> ck.turf(fit, size=2, favourites=2).plot().get_title()
        'People reached'
        """
        from choicekit.display import plots

        return plots.bars(self.frame.set_index("items").iloc[:, :3], "People reached", "percent", ax)

    def sections(self) -> list[Section]:
        table = self.frame.assign(items=[", ".join(map(text, each)) for each in self.frame["items"]])
        return [
            Heading("The sets that reach the most people"),
            Text(f"{listing(self.items, 30, quote=False)}: {table['reach'].iloc[0]:.1%} of people.", "lead"),
            Table(table, {"reach": "percent", LOWER: "percent", UPPER: "percent", "frequency": "hundredths"}),
            *(Text(words, "alert") for words in self._alerts),
            *map(Text, self._notes),
        ]


@dataclass(frozen=True)
class _Reach:
    reaches: Array
    """(item, person)"""
    mass: Array
    """(person,): 0 for those whom the items that must be in reach already"""

    def best_extensions(self, sets: Iterator[Array], count: int, is_ordered: bool) -> Array:
        """The best of some (set, item), each with one more item. If `is_ordered`, that comes after their others."""
        gains, frequency = (self.reaches * self.mass).T, 1e-9 * self.reaches.mean(axis=1)
        found, values = [], []
        for some in sets:
            is_missed = ~self.reaches[some].any(axis=1)  # (set, person)
            by_item = is_missed.astype(float) @ np.column_stack([gains, self.mass])
            merit = (
                (by_item[:, :-1] - by_item[:, -1:]).round(12) + frequency + frequency[some].sum(axis=1, keepdims=True)
            )
            np.put_along_axis(merit, some, -np.inf, axis=1)
            if is_ordered and some.size:
                merit[np.arange(len(frequency)) < some[:, -1:]] = -np.inf
            best = np.argpartition(-merit.ravel(), min(count, merit.size) - 1)[:count]
            found.append(np.column_stack([some[best // len(frequency)], best % len(frequency)]))
            values.append(merit.ravel()[best])
            count_pass()
        distinct, firsts = np.unique(np.sort(np.vstack(found)), axis=0, return_index=True)
        merits = np.concatenate(values)[firsts]
        return distinct[np.argsort(-merits, kind="stable")[: min(count, np.isfinite(merits).sum())]]

    @property
    def _chunk(self) -> int:
        return max(_CHUNK_NUMBERS // len(self.mass), 1)

    def exhaustive(self, size: int, count: int) -> Array:
        every = combinations(range(len(self.reaches) - 1), size - 1)
        chunks = iter(lambda: list(islice(every, self._chunk)), [])
        return self.best_extensions((np.array(chunk, int) for chunk in chunks), count, is_ordered=True)

    def searched(self, size: int, count: int) -> Array:
        """Grow the best sets an item at a time, and then swap their items until that gains nothing."""
        width = int(np.clip(_BEAM_WORK // len(self.mass), 200, 2000))

        def extended(sets: Array) -> Array:
            chunks = np.array_split(sets, len(sets) // self._chunk + 1)
            return self.best_extensions(iter(filter(len, chunks)), width, is_ordered=False)

        sets = best = np.empty((1, 0), int)
        for _ in range(size):
            sets = extended(sets)
        while not np.array_equal(sets[:count], best):
            best, kept = sets[:count], sets[: max(width // size, count)]
            sets = extended(np.unique(np.vstack([np.delete(kept, at, axis=1) for at in range(size)]), axis=0))
        return sets[:count]


def _reaching(scores: Array, threshold: float | None, favourites: int | None) -> tuple[Array, str]:
    """Which items reach whom, as (person, item), and the rule in words."""
    if favourites is not None:
        if threshold is not None:
            raise ChoiceKitError("Give threshold= or favourites=, not both.")
        check_count("favourites", favourites, 1, scores.shape[1])
        return scores >= np.sort(scores)[:, [-favourites]], f"it is among their top {favourites}"
    if threshold is not None and not (isinstance(threshold, Real) and 0 < threshold < 100):
        raise ChoiceKitError(f"threshold is a score between 0 and 100, not {brief(threshold)}.")
    least = 200 / scores.shape[1] if threshold is None else threshold
    if scores.max() <= least:
        raise ChoiceKitError(f"Nobody's score passes {least:.3g}; the highest is {scores.max():.3g}. Lower threshold=.")
    if scores.min() > least:
        raise ChoiceKitError(f"Every score passes {least:.3g}, since each person's sum to 100. Raise threshold=.")
    why = ", which is twice the average" if threshold is None else ""
    return scores > least, f"their score for it passes {least:.3g}{why}"


def turf(
    fit: Fit,
    size: int,
    threshold: float | None = None,
    favourites: int | None = None,
    include: Sequence[Label] | None = None,
    exclude: Sequence[Label] | None = None,
    sets: int = 10,
    data: Frame = None,
) -> Turf:
    """The sets of a MaxDiff's items that reach the most people, with their sampling weights.

    It tries every set where that takes a few seconds, and says whether it did.

    Parameters
    ----------
    fit : Fit
        One that knows each person's tastes, such as a `HierarchicalLogit`'s.
    size : int
        The items in a set, with those of `include`.
    threshold : float, optional
        An item reaches a person whose score for it, of 100 in all, passes this. By default, twice the average score.
    favourites : int, optional
        In its place: each person is reached by this many of their top items.
    include, exclude : list, optional
        Items that every set has, and that none has.
    sets : int
        How many to show.
    data : ChoiceData, optional
        As for `importances`.

    Returns
    -------
    Turf

    Examples
    --------
    >>> fit = ck.HierarchicalLogit(".", ck.examples.load("maxdiff")).fit()
    >>> "free breakfast" in ck.turf(fit, size=3).items
    True
    """
    panel = Panel(checked(fit, "turf"), data, None, "turf", MOST_VALUES)
    figures, items = scorer(panel, "turf"), next(iter(panel.levels.values()))
    scores = panel.each_person(figures, pd.Index(items))
    if scores is None:
        raise ChoiceKitError("turf needs each person's own tastes. Fit a HierarchicalLogit, on data with panel=.")
    reaches, rule = _reaching(scores.to_numpy(), threshold, favourites)
    kept, barred = ([] if each is None else find_each(each, items, "item") for each in (include, exclude))
    if both := set(kept) & set(barred):
        raise ChoiceKitError(f"{listing(both)} cannot be both in include= and in exclude=.")
    fixed = np.array([items.index(item) for item in kept], int)
    free = np.flatnonzero([item not in kept + barred for item in items])
    wanted = check_count("size", size, len(kept) + 1, len(kept) + len(free)) - len(kept)
    check_count("sets", sets, 1, 200)
    mass = panel.mass / panel.mass.sum()
    search = _Reach(np.ascontiguousarray(reaches[:, free].T), mass * ~reaches[:, fixed].any(axis=1))
    is_exact = comb(len(free) - 1, wanted - 1) * max(len(mass), 300) <= _MOST_WORK
    with progress("TURF"):
        found = free[search.exhaustive(wanted, sets) if is_exact else search.searched(wanted, sets)]
    found = np.sort(np.column_stack([np.tile(fixed, (len(found), 1)), found]))
    hits = reaches[:, found].sum(axis=2).T  # (set, person)
    reach = np.minimum((hits > 0) @ mass, 1)
    columns = {"items": [tuple(items[at] for at in each) for each in found], "reach": reach}
    columns |= dict(zip((LOWER, UPPER), wilson(reach, 1 / np.vecdot(mass, mass)), strict=True)) | {
        "frequency": hits @ mass
    }
    how = (
        f"All {comb(len(free), wanted):,} sets were tried."
        if is_exact
        else "The sets are too many to try, so these are the best that a search found."
    )
    notes = (
        f"An item reaches a person if {rule}. {how}",
        "The intervals allow for the sample of people, with their scores taken as known. The first set was picked on "
        "these same people, so its lead over the next is overstated.",
    )
    frame = pd.DataFrame(columns, pd.RangeIndex(1, len(found) + 1, name="rank"))
    return Turf(frame, list(frame["items"].iloc[0]), is_exact, notes, fit.alerts)
