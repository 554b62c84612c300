"""Long choice data, validated."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self
from unicodedata import is_normalized, normalize

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data import history, wide
from choicekit.data.cases import Cases
from choicekit.data.frames import to_pandas
from choicekit.data.labels import check_spelling, has_text_labels, merge_spellings, respelt
from choicekit.data.names import as_list, check_name, matches, new_name, text
from choicekit.data.numbers import to_numbers
from choicekit.data.outside import add_rows, cases_without
from choicekit.data.sets import find_chosen, find_sets, more_cases, places_in_case
from choicekit.errors import ChoiceKitError, check_option, listing

LABEL_CASE_REMEDY = (
    "Pass label_case='merge' if they mean the same thing, or label_case='keep' if they do not "
    "(--label-case on the command line)."
)

COLUMN_ROLES = ("case", "alt", "choice", "panel", "weight", "available", "count")
UNLABELLED = "The alternatives are known only by their place in the case. If a column names them, give it as alt=."


class ChoiceData(Cases):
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

    Attributes
    ----------
    alternatives : list
        The labels of the alternatives that are ever on offer, in sorted or categorical order.
    nobs : int
        The number of cases.
    credit : str or None
        The origin of example data.
    """

    credit: str | None = None
    unanswered: Array | None = None

    def __new__(cls, frame: Any = None, *args: Any, **roles: Any) -> Self:
        if cls is ChoiceData and hasattr(frame, "__dask_graph__"):
            from choicekit.data.partitioned import PartitionedData

            return object.__new__(PartitionedData)  # type: ignore[return-value]
        return object.__new__(cls)

    def __init__(
        self,
        frame: Any,
        case: str | Sequence[str],
        alt: str | None = None,
        choice: str | None = None,
        panel: str | None = None,
        weight: str | None = None,
        available: str | None = None,
        count: str | None = None,
        label_case: str = "raise",
        outside: Any = None,
    ) -> None:
        columns = {"alt": alt, "choice": choice, "panel": panel, "weight": weight}
        self._open(frame, case, **columns, available=available, count=count, label_case=label_case, outside=outside)
        if self.outside is not None and self.outside not in self._alternatives:
            raise ChoiceKitError(
                f"outside={outside!r} names no alternative that is on offer; there are {listing(self._alternatives)}. "
                "To add such rows, leave it out and call with_outside_option."
            )

    @classmethod
    def of_part(cls, frame: Any, **roles: Any) -> "ChoiceData":
        """As the constructor, for some cases among many: these need not have a row for the outside option."""
        data = cls.__new__(cls, frame)
        data._open(frame, **roles)
        return data

    def _open(self, frame: Any, case: Any, label_case: str = "raise", outside: Any = None, **columns: Any) -> None:
        check_option("label_case", label_case, ["raise", "merge", "keep"])
        check_name(outside, "outside= takes the label of an alternative")
        self.table, self._read, self.label_case = self._table_from(frame), {}, label_case
        self.case = tuple(self.role_column("case", name) for name in as_list(case))
        self.alt, self.choice, self.panel, self.weight, self.available, self.count = (
            self.role_column(role, columns.get(role)) for role in COLUMN_ROLES[1:]
        )
        if self.choice is not None and self.count is not None:
            raise ChoiceKitError("Give choice= for single choices or count= for units sold, not both.")
        if not self.case or None in self.case or self.alt in self.case:
            raise ChoiceKitError("case= must name the choice occasion, in other columns than alt=.")
        self.rules_out_outside = outside is False
        self.outside = None if outside is False else outside
        if self.alt is None:
            self.alt, self.is_labelled = new_name("alt", list(self.table.columns)), False
            self.remarks = (UNLABELLED,)
            self._number_alternatives()
        self._index()

    def _number_alternatives(self) -> None:
        self.table[self.alt] = places_in_case(self)

    _table_from = staticmethod(to_pandas)

    def _index(self) -> None:
        if self.label_case == "merge":
            for name, column in self.table.items():
                if name not in self.case and has_text_labels(column):
                    self.table[name] = merge_spellings(column)
        for name in (self.alt, self.panel):
            if name is not None and has_text_labels(self.column(name)):
                self._check_labels(name)
        self.sets = find_sets(self)
        self._alternatives, self.nobs = self.sets.alts.labels.tolist(), len(self.sets.sizes)
        self._spell_outside_as_found()
        self._read_panel_and_weight()
        self.outcome: Array | None = None
        self.unanswered = self.case_units = None
        if self.choice is not None:
            self.outcome, self.unanswered = find_chosen(self)
        elif self.count is not None:
            self.outcome = self._amounts(self.count, "count")
            self.case_units = self.sets.case_sums(self.outcome)
            if self.sets.offered is not None:
                problem = f"Column '{self.count}' shows sales of an alternative that is not available"
                sold = (self.outcome > 0) & ~self.sets.offered
                self.refuse_rows(sold, problem, "Correct one of the two columns.", offered_only=False)

    def _spell_outside_as_found(self) -> None:
        if self.outside is not None and (place := self.match_labels([self.outside], self._alternatives)[0]) >= 0:
            self.outside = self._alternatives[place]

    def _to_numbers(self, column: pd.Series) -> Array:
        if self.outside is None or column.dtype.kind in "biufmMc" or column.name == self.count:
            return to_numbers(column)
        # The outside option's cells may hold a dash or a word.
        is_outside = self.coded(self.alt).codes == self.match_labels([self.outside], self.coded(self.alt).labels)[0]
        cells = column.astype(object)
        return to_numbers(cells.mask(is_outside & pd.to_numeric(cells, errors="coerce").isna()))

    def _check_labels(self, name: Any) -> None:
        labels = self.coded(name).labels.tolist()
        # An accent or a Korean syllable stored in pieces, as macOS does, is the same text.
        if pieces := {each: normalize("NFC", each) for each in labels if not is_normalized("NFC", str(each))}:
            self.table[name], self._read = respelt(self.table[name], pieces), {}
        if self.label_case == "raise":
            check_spelling(name, self.coded(name).labels.tolist(), LABEL_CASE_REMEDY)

    @classmethod
    def from_wide(
        cls,
        frame: Any,
        choice: str | None = None,
        case: str | Sequence[str] | None = None,
        panel: str | None = None,
        weight: str | None = None,
        available: str | None = None,
        count: str | None = None,
        alternatives: Sequence[Any] | Mapping[Any, Any] | None = None,
        label_case: str = "raise",
        outside: Any = None,
    ) -> "ChoiceData":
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
        available, count : str, optional
            The shared name of per-alternative columns, such as ``"av"`` for ``av_A`` and ``av_B``.
            Columns called ``av``, ``avail``, ``available`` or ``availability`` are found by default.
        alternatives : list or dict, optional
            The labels, when they cannot be told from the choice column and the headers. A dict also names the codes
            of the choice column: ``{1: "train", 2: "car"}``.
        panel, weight, label_case, outside
            As for `ChoiceData`.

        Returns
        -------
        ChoiceData
            With the alternative in a new column, ``alt``.
        """
        long = wide.lengthen(to_pandas(frame), choice, case, available, count, alternatives, keep=[panel, weight])
        data = cls(long.table, **long.roles, panel=panel, weight=weight, label_case=label_case, outside=outside)
        if isinstance(alternatives, Mapping):
            data.choice_codes = {text(code): label for code, label in alternatives.items()}
        data.remarks, data.filled, data.case_ids_are_positions = long.remarks, long.filled, case is None
        return data

    @property
    def frame(self) -> pd.DataFrame:
        """A copy of the long table. Use `assign` to change the data."""
        return self.table.copy(deep=False)

    def assign(self, **columns: Any) -> Self:
        """Add or replace columns, as `pandas.DataFrame.assign` does.

        Parameters
        ----------
        **columns
            Values, or functions of the long table, by column name.

        Returns
        -------
        ChoiceData
        """
        try:
            table = self.table.assign(**columns)
        except (ValueError, TypeError) as error:
            raise ChoiceKitError(f"Cannot assign {listing(columns)}: {error}. Give a value for each row.") from error
        data = self.rebuilt(table)
        data.history = {name: settings for name, settings in self.history.items() if name not in columns}
        return data

    def with_outside_option(self, label: Any = "none", market_size: str | None = None) -> Self:
        """Add "bought nothing" to every case that lacks it. It is chosen in the cases where no row is.

        It has a constant and no attributes. For rows that the data have already, use `outside=` instead.

        Parameters
        ----------
        label : str
            The new alternative's name.
        market_size : str, optional
            For data with counts, the column with the number of potential buyers in each case.

        Returns
        -------
        ChoiceData
        """
        data = self.local("with_outside_option")
        if label is None or isinstance(label, bool):
            raise ChoiceKitError(f"The outside option needs a label, such as 'none', and not {label!r}.")
        check_name(label, "The outside option is given by a label")
        if data.outside is None and matches(label, data._alternatives):
            raise ChoiceKitError(
                f"The data already have an alternative '{label}'. If its rows mean \"bought nothing\", declare them "
                f"with outside={label!r} in ChoiceData or read."
            )
        if data.outside is not None and not matches(label, [data.outside]):
            raise ChoiceKitError(f"The data already have the outside option '{data.outside}', and can have only one.")
        if market_size is not None and data.count is None:
            raise ChoiceKitError("market_size goes with count=. With single choices, each case is one potential buyer.")
        label = label if data.outside is None else data.outside
        market_size = data.role_column("market_size", market_size)
        if not cases_without(data, label).any():
            return data
        return data.rebuilt(add_rows(data, label, market_size), outside=label, market_size=market_size)

    def declaring_outside(self, label: Any) -> Self:
        """The same data, in which any rows with this label are the outside option."""
        return self.rebuilt(self.table, outside=label)

    def without_choices(self) -> Self:
        """The same cases for prediction alone."""
        data = copy.copy(self)
        data.choice = data.count = data.outcome = data.unanswered = data.case_units = None
        return data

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
        """
        data = self.local("with_loyalty")
        settings = {"smoothing": smoothing, "start": 1 / len(data._alternatives), "order": order, "dayfirst": dayfirst}
        return data._with_history("loyalty", settings)

    def _with_history(self, name: str, settings: Mapping[str, Any]) -> Self:
        data = self.with_values({name: history.COLUMNS[name](self, **settings)})
        data.history = {**self.history, name: settings}
        return data

    def with_last_choice(self, order: str | None = None, dayfirst: bool | None = None) -> Self:
        """Add the column ``last_choice``: 1 for what the panel member chose last time, and 0 on a first case.

        Parameters
        ----------
        order, dayfirst
            As for `with_loyalty`.

        Returns
        -------
        ChoiceData
        """
        return self.local("with_last_choice")._with_history("last_choice", {"order": order, "dayfirst": dayfirst})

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
        """
        return history.switching(self.local("switching"), order, dayfirst)

    def roles(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*COLUMN_ROLES, "label_case", "outside")}

    def rebuilt(self, table: pd.DataFrame, **roles: Any) -> Self:
        data = copy.copy(self)
        data.table, data._read, data.before_nudge = self._table_from(table), {}, None
        vars(data).update(roles)
        data._index()
        return data

    def for_prediction(self, table: pd.DataFrame, weight: str) -> Self:
        return self.rebuilt(table, choice=None, count=None, weight=weight)

    @property
    def case_of_row(self) -> Array:
        return self.sets.cases.codes

    @property
    def case_rows(self) -> Array:
        return self.sets.first_rows

    @property
    def case_labels(self) -> pd.Index:
        return self.sets.cases.labels

    def describe_row(self, row: int) -> str:
        case = ", ".join(str(self.table[name].iloc[row]) for name in self.case)
        return f"case {case if len(self.case) == 1 else f'({case})'}, alternative '{self.table[self.alt].iloc[row]}'"

    def by_case(self, values: Array, what: str, remedy: str) -> Array:
        if (varies := self.sets.varies(values)).any():
            raise ChoiceKitError(
                f"{what} varies within case {self.case_labels[self.case_of_row[varies.argmax()]]}. {remedy}"
            )
        return values[self.sets.first_rows]

    def rows_of(self, alternative: Any) -> Array:
        """A mask of one alternative's rows; all false if the data lack it."""
        code = self.match_labels([alternative], self._alternatives)[0]
        return (self.sets.alts.codes == code) & (code >= 0)

    def offered_rows(self) -> Array | None:
        return self.sets.offered

    def product_rows(self) -> Array | None:
        return self.sets.products

    def where_cases_are_described(self, rows: Array) -> Array:
        return rows if self.outside is None else rows & self.sets.describes_case

    def alternative_with_only(self, rows: Array) -> Any:
        code = self.sets.alts.codes[rows.argmax()]
        is_whole = np.count_nonzero(self.sets.alts.codes[self.sets.rows] == code) == np.count_nonzero(rows)
        is_alone = (self.sets.alts.codes[rows] == code).all()
        return self._alternatives[code] if is_whole and is_alone and self.outside is None else None

    def varies_within_cases(self, name: Any) -> bool:
        codes = self.coded(name).codes
        is_known = (codes >= 0) & (codes[self.sets.first_rows] >= 0)[self.case_of_row]
        return bool((self.sets.varies(codes) & is_known).any())

    def missing_choices(self) -> dict[str, Array]:
        return {} if self.unanswered is None else {self.choice: self.unanswered}

    def has_cases_without_choice(self) -> bool:
        return self.outcome is not None and self.count is None and bool(np.count_nonzero(self.outcome) < self.nobs)

    def has_any_choice(self) -> bool:
        return self.outcome is not None and bool(self.outcome.any())

    def require_choices(self) -> None:
        super().require_choices()
        if self.outcome is not None and self.has_cases_without_choice():
            empty = self.sets.case_sums(self.outcome) == 0
            written = self.table[self.choice].iloc[self.sets.first_rows[empty.argmax()]]
            raise ChoiceKitError(
                f"No alternative is chosen in case {self.case_labels[int(empty.argmax())]}{more_cases(empty)}: column "
                f"'{self.choice}' says '{written}'. Correct or remove such cases. If they mean \"bought nothing\", "
                "use data.with_outside_option('none') (--outside on the command line)."
            )

    def __repr__(self) -> str:
        people = f" by {len(self.members.labels):,} panel members" if self.members is not None else ""
        given = self.roles() | {"case": list(self.case), "label_case": None}
        roles = ", ".join(f"{role}={name!r}" for role, name in given.items() if name is not None)
        lines = [
            f"ChoiceData: {self.nobs:,} cases{people}",
            f"Alternatives: {listing(self.alternatives, 12, quote=False)}",
            f"Columns: {listing(self.table.columns, 20, quote=False)}",
            f"Roles: {roles}",
        ]
        return "\n".join([*lines, *self.remarks, *filter(None, [self.credit])])
