"""Filling blocks from a table, by a frozen design."""

import copy
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.names import PRIVATE
from choicekit.data.outcomes import Slots, Stage
from choicekit.design.block import ABSENT, Block
from choicekit.design.design import Design
from choicekit.design.layout import Cut, Layout, cuts
from choicekit.design.terms import Term
from choicekit.errors import ChoiceKitError

MAX_NUMBERS = 2**31
"""The most numbers that the blocks of one table may hold: 16 GiB."""
APPEAL = f"{PRIVATE}appeal"
"""A column that is added to utility as it is, where data have it."""
_NOT_A_CHOOSER = (
    "The second part of a formula, like scale=, is for what describes the chooser. "
    "Put it in the first part for one weight, or in the third for a weight per alternative."
)
_NOT_PERSONAL = "The model takes it to describe the chooser, so it must have one value for that person."


class BlockBuilder:
    """Checks and evaluates a table once; `build` then makes the block for any of its `cuts`, on any thread.

    With `is_relative`, generic variables are measured from their value in each case's first slot, which changes no
    probability and removes any offset.
    """

    def __init__(
        self, design: Design, data: Cases, layout: Layout, weight_scale: float = 1.0, is_relative: bool = True
    ) -> None:
        _check_size(design, data)
        self.design, self.layout, self.is_relative = design, layout, is_relative
        self.codes = design.codes(data, layout.named)
        self.values: dict[str, Array] = {}
        self._evaluate(data, design.variables.expressions)
        if layout.by_person and data.case_weight is not None:
            remedy = "This model weights whole people, so give all of a person's cases one weight."
            data.check_by_member(data.case_weight, f"The weight column '{data.roles.weight}'", remedy)
        self.keys = data.person_keys(layout.by_person) if layout.simulated else None
        self.mass = data.case_mass() * weight_scale
        self.cuts = list(cuts(data, layout, *footprint(design)))

    def with_changed(self, data: Cases, column: Label) -> Self:
        """For the same cases with other values in one column."""
        builder = copy.copy(self)
        builder._evaluate(data, self.design.variables.reading(column))
        return builder

    def _evaluate(self, data: Cases, codes: Collection[str]) -> None:
        design, variables = self.design, self.design.variables
        variables.refuse_misspellings(data)
        self.data = data = _with_case_values_outside(data, design)
        self.values = self.values | {code: variables.evaluate(code, data) for code in codes}
        for code in _factors(design.chooser + design.scale, among=codes):
            for column in np.atleast_2d(self.values[code]):
                data.check_by_case(column, f"'{variables.expressions[code].label}'", _NOT_A_CHOOSER)
        for code in _factors(design.personal, among=codes):
            what = f"'{variables.expressions[code].label}'"
            for column in np.atleast_2d(self.values[code]):
                by_case = data.by_case(column, what, _NOT_PERSONAL)
                if self.layout.by_person:
                    data.check_by_member(by_case, what, _NOT_PERSONAL)

    def slots(self, cut: Cut) -> Slots:
        return self.data.slots(cut.cases, np.argsort(self.codes, kind="stable"), cut.is_aligned)

    def build(self, cut: Cut, slots: Slots | None = None) -> Block:
        slots = slots or self.slots(cut)
        alts = self.codes[slots.alternatives]
        generic, chooser, specific = self._utility_variables(slots, alts)
        stage = self._stage(slots, cut)
        if stage.sign is not None:
            for variables in (generic, chooser, specific):
                variables *= stage.sign
        present, cells, mass = slots.present, slots.cells, self.mass[cut.cases]
        if stage.offered is not None:
            present = stage.offered if present is None else present & stage.offered
            cells = np.where(present, cells, -1)
        if cut.is_real is not None:
            cells, mass = np.where(cut.is_real, cells, -1), mass * cut.is_real
        units, members = cut.cases[:: cut.tasks], self.data.members
        return Block(
            generic,
            chooser,
            specific,
            self._personal_variables(slots),
            alts,
            offset=self._offset(slots, present),
            chosen=stage.chosen,
            mass=mass,
            cases=cut.cases,
            cells=cells,
            tasks=cut.tasks,
            members=None if members is None else members.codes[units],
            keys=None if self.keys is None else self.keys[units],
            stages=cut.stages,
            sign=stage.sign,
            scaling=self._scale_variables(slots),
        )

    def refill(self, block: Block, cut: Cut, slots: Slots, column: Label) -> Block:
        """A prediction block after `with_changed`. Only the terms that read the column are filled again."""
        design = self.design
        if column == APPEAL:
            return replace(block, offset=self._offset(slots, slots.present))
        if design.describes_chooser(column) or design.set_terms is not None:
            return self.build(cut, slots)
        changed = design.reading(column, design.generic + design.specific)
        generic = block.generic.copy() if design.reading(column, design.generic) else block.generic
        specific = block.specific.copy() if design.reading(column, design.specific) else block.specific
        self._fill_attributes(generic, specific, slots, block.alts, only=changed)
        return replace(block, generic=generic, specific=specific)

    def rise_from(self, below: Self, block: Block, slots: Slots, column: Label, step: float) -> Block:
        """A tangent: how much larger a block's attributes are than with another value of a column, for each `step`."""
        design, is_product = self.design, self._is_product(slots)
        generic, specific = np.zeros(block.generic.shape), np.zeros(block.specific.shape)
        changed = design.reading(column, design.generic + design.specific)
        for term, out, place in self._attribute_terms(generic, specific, only=changed):
            assert slots.rows is not None
            high, low = (term.take(each.values, slots.rows, design.variables) for each in (self, below))
            np.subtract(high, low, out=out[place], dtype=float)
            out[place] *= 1 / step if is_product is None or design.reaches_outside(term) else is_product / step
        return replace(block, generic=generic, specific=specific, chooser=block.chooser[:0], offset=None)

    def _offset(self, slots: Slots, present: Array | None) -> Array | None:
        appeal = np.nan_to_num(self.data.numbers(APPEAL)[slots.rows]) if APPEAL in self.data.table else None
        return appeal if present is None else np.where(present, 0 if appeal is None else appeal, ABSENT)

    def _stage(self, slots: Slots, cut: Cut) -> Stage:
        if self.data.outcome is None or not self.layout.with_outcome:
            return Stage(np.broadcast_to(0.0, slots.cells.shape))
        return self.data.outcome.stage(slots, cut.stages)

    def _utility_variables(self, slots: Slots, alts: Array) -> tuple[Array, Array, Array]:
        design, grid = self.design, slots.cells.shape
        generic_count, chooser_count, specific_count = design.shape
        generic = np.empty((generic_count, *grid))
        specific = np.empty((specific_count, *grid))
        generic_end = self._fill_attributes(generic, specific, slots, alts)

        chooser = np.empty((chooser_count, grid[1]))
        constants = int(design.constants)
        chooser[:constants] = 1
        chooser_end = constants + self._fill(chooser[constants:], design.chooser, slots.case_rows)

        # The generic variables that are not terms of the formula come last.
        added, is_product = generic[generic_end:], self._is_product(slots)
        if design.set_terms is not None:
            values = np.array([self.values[code][slots.rows] for code in design.set_terms.expressions], float)
            rivals = np.ones(grid, bool) if slots.present is None else slots.present
            rivals = rivals if is_product is None else rivals & is_product
            of_set, chooser[chooser_end:] = design.set_terms.compute(values, rivals, alts)
            added[: len(of_set)] = of_set
        if design.outside_constant:
            added[-1] = 0 if is_product is None else ~is_product
        if self.is_relative:
            added -= added[:, :1].copy()
        if design.centres is not None:
            chooser -= design.split(design.centres)[0][:, :1]
        return generic, chooser, specific

    def _is_product(self, slots: Slots) -> Array | None:
        """A mask of the slots that are not the outside option's; None if the model has none."""
        products = self.data.product_rows
        return None if self.design.variables.outside is None or products is None else products[slots.rows]

    def _attribute_terms(
        self, generic: Array, specific: Array, only: Collection[Term] | None
    ) -> Iterator[tuple[Term, Array, slice]]:
        """The terms of the first and third parts, or only some, each with its array and its place in that."""
        design = self.design
        for out, terms, places in (
            (specific, design.specific, design.specific_places),
            (generic, design.generic, design.generic_places),
        ):
            for term, place in zip(terms, places, strict=True):
                if only is None or term in only:
                    yield term, out, place

    def _fill_attributes(
        self, generic: Array, specific: Array, slots: Slots, alts: Array, only: Collection[Term] | None = None
    ) -> int:
        """It gives the number of generic columns."""
        design, is_product = self.design, self._is_product(slots)
        for term, out, place in self._attribute_terms(generic, specific, only):
            assert slots.rows is not None
            columns = out[place]
            taken = term.take(self.values, slots.rows, design.variables)
            if is_product is not None and not design.reaches_outside(term):
                taken = taken * is_product
            np.subtract(taken, taken[:, :1] if out is generic and self.is_relative else 0, out=columns, dtype=float)
            if out is specific and design.centres is not None:
                columns -= design.split(design.centres)[1][place][:, design.owners[alts]]
        return design.generic_places[-1].stop if design.generic else 0

    def _personal_variables(self, slots: Slots) -> Array:
        personal = np.empty((len(self.design.personal_names), len(slots.cases)))
        self._fill(personal, self.design.personal, slots.case_rows)
        if self.design.personal_centres is not None:
            personal -= self.design.personal_centres[:, None]
        return personal

    def _scale_variables(self, slots: Slots) -> Array:
        scaling = np.empty((len(self.design.scale_names), len(slots.cases)))
        self._fill(scaling, self.design.scale, slots.case_rows)
        return scaling

    def _fill(self, out: Array, terms: list[Term], rows: Array | slice) -> int:
        filled = 0
        for term in terms:
            columns = term.take(self.values, rows, self.design.variables)
            out[filled : filled + len(columns)] = columns
            filled += len(columns)
        return filled


def footprint(design: Design) -> tuple[int, int]:
    """How many numbers the variables take for each slot, and for each case."""
    generic, chooser, specific = design.shape
    # A number for each alternative's own weights is held only briefly, and not at all by a regression.
    return generic + specific, chooser + max(len(design.weights) - generic - chooser, 0) // 3


def _check_size(design: Design, data: Cases) -> None:
    generic, chooser, specific = design.shape
    numbers = (generic + specific) * len(data.table) + chooser * data.nobs
    if numbers > MAX_NUMBERS:
        raise ChoiceKitError(
            f"These variables need {8 * numbers / 2**30:,.0f} GiB for {len(data.table):,} rows; the limit is "
            f"{8 * MAX_NUMBERS // 2**30} GiB. Use fewer levels or cases, or partition the data with Dask."
        )


def _factors(terms: Iterable[Term], among: Collection[str]) -> list[str]:
    return list(dict.fromkeys(code for term in terms for code in term.factors if code in among))


def _with_case_values_outside(data: Cases, design: Design) -> Cases:
    """For terms such as ``income:I(alt == "none")``, give the outside option's rows their chooser's values."""
    is_product = data.product_rows
    if not design.outside_terms or is_product is None:
        return data
    terms = [term for term in design.generic + design.specific if design.reaches_outside(term)]
    names = {data.column_name(name) for term in terms for name in term.columns(design.variables)} - {data.roles.alt}
    sources = np.where(is_product, np.arange(len(is_product)), data.case_rows[data.case_of_row])
    columns = {}
    for name in names:
        if design.variables.is_numeric(name) and data.varies_within_cases(name):
            columns[name] = np.where(is_product, data.numbers(name), 0)  # An attribute, of which it has none.
        else:
            columns[name] = data.column(name).array.take(sources)
    filled = data.with_values(columns)
    if data.before_nudge is not None:
        filled.before_nudge = _with_case_values_outside(data.before_nudge, design)
    return filled
