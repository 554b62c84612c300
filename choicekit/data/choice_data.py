"""Long choice data, as users make and change them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Frame, Label
from choicekit.data import history, wide
from choicekit.data.cases import Cases, Shelf
from choicekit.data.continuation import with_earlier_cases
from choicekit.data.description import check_outside_is_offered, describe, origin_for
from choicekit.data.frames import assigned, to_pandas
from choicekit.data.labels import encode
from choicekit.data.long import LongCases
from choicekit.data.names import check_name, matches, new_name, positions
from choicekit.data.outside import append_alternative, find_undeclared, with_outside_rows
from choicekit.data.roles import HistoryColumn, LabelCase, Roles, role_column
from choicekit.data.source import Source
from choicekit.errors import ChoiceKitError, listing
from choicekit.progress import with_progress


class ChoiceData(LongCases):
    """Long choice data: one row for each case and alternative.

    Rows may come in any order and choice sets may differ by case. The object is immutable; its methods
    return new data.

    Parameters
    ----------
    frame : DataFrame
        A pandas, Polars, Arrow or Dask table.
    case : str or list of str
        The column, or columns, that identify a choice occasion.
    alt : str, optional
        The column that names the alternative. Without it, alternatives are unlabelled: they are numbered by their
        place in the case, in a new column ``alt``, and get no constants.
    choice : str, optional
        What was chosen: 1 and 0, yes and no, true and false, or the chosen alternative's name on every row
        of the case. With neither `choice` nor `count`, the data serve for prediction.
    panel : str, optional
        Who chose. Standard errors are then clustered by this column.
    weight : str, optional
        Sampling weights, constant within a case. They are rescaled to a mean of one.
    available : str, optional
        Whether the alternative was on offer. Other columns may be empty where it was not.
    count : str, optional
        Units sold, in place of `choice`, for aggregate data.
    label_case : {"raise", "merge", "keep"}
        What to do with labels that differ only by letter case or padding. "merge" writes each in its
        commonest spelling, in every text column but the case id.
    outside : label or False, optional
        The alternative whose rows mean "bought nothing". Its attribute cells are ignored, so they may be zeros or
        blanks. False says that there is none, though a product may be 0 in every attribute.
    rank : str, optional
        In place of `choice`: 1 for the best, 2 for the next, and so on. It may stop early, with the rest empty or 0.
    worst : str, optional
        Beside `choice`, and written like it: the worst of the rest.
    buy : str, optional
        Beside `choice`, for a dual response: whether the pick would be bought. Without `outside`, each case gets a
        row for "none".

    Attributes
    ----------
    alternatives : list
        The labels of the alternatives that are ever on offer, in sorted or categorical order.
    nobs : int
        The number of cases.
    credit : str or None
        The origin of example data.
    holdout : ChoiceData or None
        The fixed tasks of a survey that `read_survey` read.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"trip": [1, 1, 2, 2], "brand": list("abab"), "bought": [1, 0, 0, 1]})
    >>> ck.ChoiceData(frame, case="trip", alt="brand", choice="bought").alternatives
    ['a', 'b']
    """

    holdout: "ChoiceData | None" = None

    def __new__(cls, frame: Frame = None, *given: Label, **named: Label) -> Self:
        if not hasattr(frame, "__dask_graph__"):
            return object.__new__(cls)
        data = with_roles(frame, *given, **named)
        check_outside_is_offered(data)
        return data  # type: ignore[return-value]

    @with_progress
    def __init__(
        self,
        frame: Frame,
        case: str | Sequence[str],
        alt: str | None = None,
        choice: str | None = None,
        panel: str | None = None,
        weight: str | None = None,
        available: str | None = None,
        count: str | None = None,
        label_case: LabelCase = "raise",
        outside: Label = None,
        rank: str | None = None,
        worst: str | None = None,
        buy: str | None = None,
    ) -> None:
        table = to_pandas(frame)
        roles = Roles.named(
            table, case, alt, choice, panel, weight, available, count, label_case, outside, rank, worst, buy
        )
        self._index(table, roles, origin_for(roles))
        if buy is not None and self.roles.outside is None:
            whole = self.with_outside_option()
            self._index(whole.table, whole.roles, whole.origin)
        check_outside_is_offered(self)

    @classmethod
    @with_progress
    def from_wide(
        cls,
        frame: Frame,
        choice: str | None = None,
        case: str | Sequence[str] | None = None,
        panel: str | None = None,
        weight: str | None = None,
        available: str | None = None,
        count: str | None = None,
        alternatives: Sequence[Label] | Mapping[Label, Label] | None = None,
        label_case: LabelCase = "raise",
        outside: Label = None,
        rank: str | None = None,
        worst: str | None = None,
        buy: str | None = None,
    ) -> Self:
        """Make long data from a table with one row for each case.

        Columns such as ``price.A``, ``price_A``, ``A_price`` or ``price1`` become one column, ``price``.
        The others are repeated on each row of their case. A number that only some alternatives have is 0 for
        the rest, which leaves it out of their utility.

        Parameters
        ----------
        frame : DataFrame
            A pandas, Polars or Arrow table.
        choice : str, optional
            The column that names the chosen alternative, or the shared name of 0/1 columns such as ``chose_A``.
        case : str or list of str, optional
            The id of a row. By default rows are numbered from 1, in a new column ``case``.
        available, count, rank : str, optional
            The shared name of per-alternative columns, such as ``"av"`` for ``av_A`` and ``av_B``.
            Columns called ``av``, ``avail``, ``available`` or ``availability`` are found by default.
        alternatives : list or dict, optional
            The labels, when they cannot be told from the choice column and the headers. A dict also names the codes
            of the choice column: ``{1: "train", 2: "car"}``.
        panel, weight, label_case, outside, worst, buy
            As for `ChoiceData`.

        Returns
        -------
        ChoiceData
            With the alternative in a new column, ``alt``.

        Examples
        --------
        >>> import pandas as pd
        >>> wide = pd.DataFrame({"price_a": [2, 3], "price_b": [3, 1], "bought": ["a", "b"]})
        >>> ck.ChoiceData.from_wide(wide, choice="bought").frame["price"].tolist()
        [2, 3, 3, 1]
        """
        check_name(rank, "rank= takes the shared name of several columns")
        long = wide.lengthen(
            to_pandas(frame),
            choice,
            case,
            available,
            rank if count is None else count,
            alternatives,
            keep=[panel, weight, buy],
        )
        roles = choice, panel, weight, long.available, count, label_case, outside, rank, worst, buy
        data = cls(long.table, long.case, long.alt, *roles)
        return data.with_origin(long.origin)

    @property
    def frame(self) -> pd.DataFrame:
        """A copy of the long table. Use `assign` to change the data."""
        return to_pandas(self.table)

    @property
    def credit(self) -> str | None:
        return self.origin.credit

    def assign(self, **columns: object) -> Self:
        """Add or replace columns, as `pandas.DataFrame.assign` does.

        Parameters
        ----------
        **columns
            Values, or functions of the long table, by column name. Functions and single values apply to `holdout` too.

        Returns
        -------
        ChoiceData

        Examples
        --------
        >>> data = ck.examples.load("coffee").assign(is_dear=lambda rows: rows["price"] > 5)
        >>> "is_dear" in data.frame
        True
        """
        data = self.of(assigned(self.table, columns), self.roles, self.origin.without_history(columns))
        if self.holdout is not None:
            data.holdout = self.holdout.assign(
                **{name: each for name, each in columns.items() if callable(each) or np.isscalar(each)}
            )
        return data

    @with_progress
    def with_outside_option(self, label: Label = "none", market_size: str | float | None = None) -> Self:
        """Add "bought nothing" to every case that lacks it. It is chosen in the cases where no row is.

        It has a constant and no attributes. For rows that the data have already, use `outside=` instead.

        Parameters
        ----------
        label : str
            The new alternative's name.
        market_size : str or float, optional
            For data with counts, the column with the number of potential buyers in each case. One number, such as 1
            for shares, becomes the column ``market size``.

        Returns
        -------
        ChoiceData

        Examples
        --------
        >>> import pandas as pd
        >>> frame = pd.DataFrame({"trip": [1, 1, 2, 2], "brand": list("abab"), "bought": [1, 0, 0, 0]})
        >>> ck.ChoiceData(frame, "trip", "brand", "bought").with_outside_option("none").alternatives
        ['a', 'b', 'none']
        """
        check_name(label, "The outside option is given by a label")
        if label is None or isinstance(label, bool):
            raise ChoiceKitError(f"The outside option needs a label, such as 'none', and not {label!r}.")
        declared = self.roles.outside
        if declared is None and matches(label, self._alternatives):
            raise ChoiceKitError(
                f"The data already have an alternative '{label}'. If its rows mean \"bought nothing\", declare them "
                f"with outside={label!r} in ChoiceData or read."
            )
        if declared is not None and not matches(label, [declared]):
            raise ChoiceKitError(f"The data already have the outside option '{declared}', and can have only one.")
        if market_size is not None and self.roles.count is None:
            raise ChoiceKitError("market_size goes with count=. With single choices, each case is one potential buyer.")
        if isinstance(market_size, int | float) and not matches(market_size, self.table.columns):
            column = new_name("market size", list(self.table.columns))
            sized = self.with_values({column: market_size}).offering_outside(label, column)
            return sized.with_origin(replace(sized.origin, size_of_every_market=float(market_size)))
        return self.offering_outside(label, role_column(self.table, "market_size", market_size))

    @with_progress
    def with_loyalty(self, smoothing: float = 0.8, order: str | None = None, dayfirst: bool | None = None) -> Self:
        """Add the column ``loyalty``: the panel member's exponentially smoothed earlier choices.

        This is Guadagni and Little's measure. It starts from equal shares and never uses the current choice.

        Parameters
        ----------
        smoothing : float
            The part of the old loyalty that is kept after each purchase, from 0 up to 1.
        order : str, optional
            A column of numbers or dates that orders each member's cases. By default, numeric case ids do.
        dayfirst : bool, optional
            How to read dates such as 01/02/2024, if the column leaves that open.

        Returns
        -------
        ChoiceData

        Examples
        --------
        >>> ck.examples.load("coffee").with_loyalty(0.8).frame["loyalty"].head(8).round(2).tolist()
        [0.25, 0.25, 0.25, 0.25, 0.2, 0.4, 0.2, 0.2]
        """
        history.check_smoothing(smoothing)
        start = 1 / len(self._alternatives)
        return self._with_history("loyalty", HistoryColumn(order, dayfirst, float(smoothing), start))

    def with_last_choice(self, order: str | None = None, dayfirst: bool | None = None) -> Self:
        """Add the column ``last_choice``: 1 for what the panel member chose last time, and 0 on a first case.

        Parameters
        ----------
        order, dayfirst
            As for `with_loyalty`.

        Returns
        -------
        ChoiceData

        Examples
        --------
        >>> ck.examples.load("coffee").with_last_choice().frame["last_choice"].head(8).tolist()
        [0, 0, 0, 0, 0, 1, 0, 0]
        """
        return self._with_history("last_choice", HistoryColumn(order, dayfirst))

    def _with_history(self, name: str, settings: HistoryColumn) -> Self:
        data = self.with_values({name: history.COLUMNS[name](self, settings)})
        return data.with_origin(replace(self.origin, history=self.origin.history | {name: settings}))

    def switching(self, order: str | None = None, dayfirst: bool | None = None) -> pd.DataFrame:
        """The observed brand-switching matrix.

        Parameters
        ----------
        order, dayfirst
            As for `with_loyalty`.

        Returns
        -------
        DataFrame
            For each previous choice (row), the weighted share of next choices (columns).

        Examples
        --------
        >>> ck.examples.load("coffee").switching().loc["Alto"].round(2).to_dict()
        {'Alto': 0.3, 'Brava': 0.24, 'Casa': 0.22, 'Daily': 0.25}
        """
        return history.switching(self, HistoryColumn(order, dayfirst))

    def __repr__(self) -> str:
        return describe(self, members=None if self.members is None else len(self.members.labels))

    # As a `Shelf`.

    @property
    def shelf(self) -> Shelf:
        return self

    def rows_of(self, alternative: Label) -> Array:
        code = self.match_labels([alternative], self._alternatives)[0]
        return (self.sets.alts.codes == code) & (code >= 0)

    def history_column(self, name: str, settings: HistoryColumn, earlier: Cases | None) -> Array:
        whole: LongCases = self if self.roles.outside is None else self.offering_outside(self.roles.outside)
        if earlier is not None:
            whole.require_choices()
            whole = with_earlier_cases(whole, earlier, settings.order)
        return history.COLUMNS[name](whole, settings)[: len(self.table)]

    def without_alternatives(self, labels: Sequence[Label]) -> Self:
        is_gone = np.isin(self.sets.alts.codes, positions(labels, self._alternatives))
        is_empty = self.sets.case_sums(~is_gone) == 0
        if is_empty.any():
            raise ChoiceKitError(
                f"Without {listing(labels)}, case {self.case_labels[int(is_empty.argmax())]} has nothing to choose. "
                "Give the data an outside option, or leave such cases out of the market."
            )
        weighted = self.with_mass(self.case_mass())
        return weighted.rebuilt(weighted.table[~is_gone])

    def with_copy(self, label: Label, like: Label) -> Self:
        weighted = self.with_mass(self.case_mass())
        table, (codes, labels) = weighted.table, self.coded(self.roles.alt)
        if table[self.roles.alt].dtype != "category":
            # As categories, in the order that they would be sorted in, millions of labels need not be hashed again.
            places, joined = encode(pd.Series([*labels, label], dtype=object))
            table[self.roles.alt] = pd.Categorical.from_codes(places[codes], joined)
        return weighted.rebuilt(append_alternative(table, table[self.rows_of(like)], self.roles.alt, label))

    def offering_outside(self, label: Label, market_size: Label = None) -> Self:
        return with_outside_rows(self, label if self.roles.outside is None else self.roles.outside, market_size)

    def undeclared_outside(self, attributes: Mapping[str, bool], ignored: Sequence[Label]) -> Label:
        if self.roles.rules_out_outside:
            return None
        own = {name: kind for name, kind in attributes.items() if not matches(name, [self.roles.alt, *history.COLUMNS])}
        return find_undeclared(self, own, ignored)

    def previous_choices(self, order: Label) -> Array | None:
        if self.members is None or self.roles.choice is None or (order is None and not history.ids_give_order(self)):
            return None
        return history.previous_choices(self, HistoryColumn(order))


def with_roles(frame: Frame, *given: Label, **named: Label) -> Source:
    """Data from the arguments of `ChoiceData`, which need not have a row for the outside option."""
    if hasattr(frame, "__dask_graph__"):
        from choicekit.data.partitioned import PartitionedData

        roles = Roles.named(frame, *given, **named)
        return PartitionedData(frame, roles, origin_for(roles), ChoiceData.of)
    table = to_pandas(frame)
    roles = Roles.named(table, *given, **named)
    return ChoiceData.of(table, roles, origin_for(roles))
