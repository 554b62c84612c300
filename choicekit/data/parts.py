"""Work over the pieces of a data set. Local data are one piece; `partitioned.py` has many, held by Dask."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Generic, TypeVar, cast

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
Piece = TypeVar("Piece", covariant=True)


def add(left: T, right: T) -> T:
    """Add numbers, arrays, or tuples of them field by field. None stays None."""
    if isinstance(left, tuple) and isinstance(right, tuple):
        make = getattr(left, "_make", tuple)
        return cast(T, make(map(add, left, right)))
    return left if left is None else left + right  # type: ignore[operator]


def add_all(items: Iterable[T]) -> T:
    return reduce(add, items)


class Parts(Generic[Piece]):
    """Pieces that are in this process."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = pieces

    def map(self, function: Callable[[Piece], U]) -> "Parts[U]":
        """New pieces, which stay where the old ones are."""
        return Parts(self.collect(function))

    def collect(self, function: Callable[[Piece], U]) -> list[U]:
        """A small result from each piece, in order."""
        return [function(piece) for piece in self.pieces]

    def paired(self, other: "Parts[U]") -> "Parts[tuple[Piece, U]]":
        """Each piece with its counterpart from the same part of the data."""
        return cast("type[Parts[tuple[Piece, U]]]", type(self))(list(zip(self.pieces, other.pieces, strict=True)))

    def crossed(self, other: "Parts[U]", function: Callable[[Piece, U], V]) -> "Parts[list[V]]":
        """For each piece, what it takes from each of the other's. This is how parts pass things to one another."""
        kind, width = cast("type[Parts[object]]", type(other)), len(other.pieces)
        pairs = cast("Parts[tuple[Piece, U]]", kind([(own, theirs) for own in self.pieces for theirs in other.pieces]))
        taken = pairs.map(lambda pair: function(*pair)).pieces
        by_piece = [list(taken[start : start + width]) for start in range(0, len(taken), width)]
        return cast("Parts[list[V]]", kind(by_piece))

    def where(self, test: Callable[[Piece], bool]) -> "Parts[Piece]":
        return type(self)([piece for piece, is_kept in zip(self.pieces, self.collect(test), strict=True) if is_kept])

    def sum(self, function: Callable[[Piece], U]) -> U:
        return add_all(self.collect(function))

    def first(self, function: Callable[[Piece], U]) -> U:
        return type(self)(self.pieces[:1]).collect(function)[0]
