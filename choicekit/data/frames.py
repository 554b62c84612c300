"""Tables of any library as pandas frames."""

from collections.abc import Mapping

import pandas as pd

from choicekit.aliases import Frame
from choicekit.errors import ChoiceKitError, listing


def to_pandas(frame: object) -> pd.DataFrame:
    """A pandas frame that later edits to the original cannot reach."""
    # With no arguments, assign copies as little as is safe: nothing under copy-on-write, and everything without it.
    table = frame.assign() if isinstance(frame, pd.DataFrame) else _converted(frame)
    if not len(table):
        raise ChoiceKitError("The data have no rows. Check the file or the filter that made them.")
    for place, dtype in enumerate(table.dtypes):
        if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "ordered"):
            categories = table.iloc[:, place].array.__arrow_array__().to_pandas().set_axis(table.index)
            table.isetitem(place, _without_chance_order(categories))
    return table


def assigned(table: Frame, columns: Mapping[str, object]) -> Frame:
    try:
        return table.assign(**columns)
    except (ValueError, TypeError) as error:
        raise ChoiceKitError(f"Cannot assign {listing(columns)}: {error}. Give a value for each row.") from error


def _converted(frame: object) -> pd.DataFrame:
    import narwhals

    table = narwhals.from_native(frame, eager_only=True, pass_through=True)
    if not isinstance(table, narwhals.DataFrame):
        raise ChoiceKitError(
            f"Expected a pandas, Polars or Arrow table in local memory, not {type(frame).__name__}. "
            "To load a file, use choicekit.read; collect a lazy frame first."
        )
    converted = table.to_pandas()
    # An Arrow table that pandas wrote has the order that its author gave the categories.
    if getattr(getattr(frame, "schema", None), "pandas_metadata", None) is None:
        for place, (_, column) in enumerate(list(converted.items())):
            if column.dtype == "category":
                converted.isetitem(place, _without_chance_order(column))
    return converted


def _without_chance_order(column: pd.Series) -> pd.Series:
    """Polars and Arrow list unordered categories as they first appear, which must not decide the base."""
    if column.cat.ordered:
        return column
    categories = column.cat.categories
    if categories.dtype.kind == "O":
        return column.astype(categories.dtype)
    return column.cat.reorder_categories(categories.sort_values())
