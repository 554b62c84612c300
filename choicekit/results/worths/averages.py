"""An average over people that keeps each person's own figures."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Self

import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.names import text
from choicekit.display.estimate import Estimate
from choicekit.display.files import write_table
from choicekit.errors import ChoiceKitError
from choicekit.paths import FileName
from choicekit.progress import with_progress

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Averages(Estimate):
    """An `Estimate` that averages over people, with their sampling weights."""

    _longest = 250
    _people: pd.DataFrame | None = field(default=None, kw_only=True)
    _about: dict[Label, Array] = field(default_factory=dict, kw_only=True)

    @classmethod
    def of(cls, estimate: Estimate, people: pd.DataFrame | None, about: dict[Label, Array]) -> Self:
        return cls(
            **{each.name: getattr(estimate, each.name) for each in fields(estimate)}, _people=people, _about=about
        )

    @property
    def people(self) -> pd.DataFrame:
        """Each person's own figures."""
        if self._people is None:
            raise ChoiceKitError(
                "These figures are not known for each person. Fit a HierarchicalLogit, on data with panel=."
            )
        return self._people.copy()

    @with_progress
    def save(self, path: FileName) -> None:
        """Write each person's id, any segment and sampling weight, and their figures.

        Parameters
        ----------
        path : str or path
            Ending in ``.csv``, ``.tsv``, ``.xlsx`` or ``.parquet``.

        Examples
        --------
        >>> fit = ck.LatentClassLogit(".", ck.examples.load("conjoint"), classes=2, starts=2).fit()
        >>> fit.utilities().save("utilities.xlsx")
        """
        people = flattened(self.people)
        write_table(
            pd.concat([pd.DataFrame(self._about, people.index), people], axis=1).reset_index(allow_duplicates=True),
            path,
        )

    def _draw(self, ax: "Axes | None") -> "Axes":
        from choicekit.display import plots

        if self.chart == "bars" and self.estimate.ndim == 1:
            return super()._draw(ax)
        values, lower, upper = map(pd.DataFrame, (self.estimate, self.lower, self.upper))
        return plots.levels(values, lower, upper, self.title, self.kind, ax)


def flattened(table: pd.DataFrame) -> pd.DataFrame:
    """With one header row."""
    headers = [": ".join(filter(None, map(text, each))) if isinstance(each, tuple) else text(each) for each in table]
    return table.set_axis(headers, axis=1)
