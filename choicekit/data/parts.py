"""Work over the pieces of a data set. Local data are one piece; `partitioned.py` has many, held by Dask."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")


def add(left: Any, right: Any) -> Any:
    """Add numbers, arrays, or tuples of them field by field."""
    if isinstance(left, tuple):
        fields = map(add, left, right)
        return left._make(fields) if hasattr(left, "_make") else tuple(fields)
    return None if left is None else left + right


def add_all(items: Iterable[T]) -> T:
    return reduce(add, items)


class Parts(Generic[T]):
    """Pieces that are in this process."""

    def __init__(self, pieces: list[Any]) -> None:
        self.pieces = pieces

    def map(self, function: Callable[[T], U]) -> "Parts[U]":
        """New pieces, which stay where the old ones are."""
        return Parts(self.collect(function))

    def collect(self, function: Callable[[T], U]) -> list[U]:
        """A small result from each piece, in order."""
        return [function(piece) for piece in self.pieces]

    def paired(self, other: "Parts[U]") -> "Parts[tuple[T, U]]":
        """Each piece with its counterpart from the same part of the data."""
        return Parts(list(zip(self.pieces, other.pieces, strict=True)))

    def sum(self, function: Callable[[T], U]) -> U:
        return add_all(self.collect(function))

    def first(self, function: Callable[[T], U]) -> U:
        return type(self)(self.pieces[:1]).collect(function)[0]
