"""Filling blocks from a table, by a frozen design."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.design.block import ABSENT, Block
from choicekit.design.design import Design
from choicekit.design.layout import Cut, Layout, cuts, place
from choicekit.design.terms import Term
from choicekit.errors import ChoiceKitError

MAX_NUMBERS = 2**31
"""The most numbers that the blocks of one table may hold: 16 GiB."""
_NOT_A_CHOOSER = (
    "The second part of a formula is for what describes the chooser. "
    "Put it in the first part for one weight, or in the third for a weight per alternative."
)
_NOT_PERSONAL = "What shifts a person's tastes or class must have one value for that person."


class BlockBuilder:
    """Checks and evaluates a table once; `build` then makes the block for any of its `cuts`, on any thread.

    With `relative`, generic variables are measured from their value in each case's first slot, which changes no
    probability and removes any offset.
    """

    def __init__(
        self, design: Design, data: Cases, layout: Layout, weight_scale: float = 1.0, relative: bool = True
    ) -> None:
        generic, chooser, specific = design.shape
        numbers = (generic + specific) * len(data.table) + chooser * data.nobs
        if numbers > MAX_NUMBERS:
            raise ChoiceKitError(
                f"These variables need {8 * numbers / 2**30:,.0f} GiB for {len(data.table):,} rows; the limit is "
                f"{8 * MAX_NUMBERS // 2**30} GiB. Use fewer levels or cases, or partition the data with Dask."
            )
        variables = design.variables
        variables.refuse_misspellings(data)
        data = _with_case_values_outside(data, design)
        self.design, self.data, self.relative = design, data, relative
        self.codes = design.codes(data, layout.named)
        self.values = {code: variables.evaluate(code, data) for code in variables.expressions}
        for code in dict.fromkeys(code for term in design.chooser for code in term.factors):
            for column in np.atleast_2d(self.values[code]):
                data.by_case(column, f"'{variables.expressions[code].label}'", _NOT_A_CHOOSER)
        for code in dict.fromkeys(code for term in design.personal for code in term.factors):
            for column in np.atleast_2d(self.values[code]):
                what = f"'{variables.expressions[code].label}'"
                by_case = data.by_case(column, what, _NOT_PERSONAL)
                if layout.by_person:
                    data.check_by_member(by_case, what, _NOT_PERSONAL)
        if layout.by_person and data.case_weight is not None:
            remedy = "This model weights whole people, so give all of a person's cases one weight."
            data.check_by_member(data.case_weight, f"The weight column '{data.weight}'", remedy)
        self.inside = None if variables.outside is None else data.product_rows()
        self.reaches_outside = [
            np.array(
                [bool(set(term.factors) & set(design.outside_terms)) for term in terms for _ in term.names(variables)]
            )
            for terms in (design.generic, design.specific)
            if self.inside is not None
        ]
        self.keys = data.person_keys(layout.by_person) if layout.simulated else None
        self.mass = data.case_mass() * weight_scale
        self.cuts = list(cuts(data, layout, generic + specific, len(design.weights) - generic))

    def _fill(self, out: Array, terms: list[Term], rows: Any) -> int:
        filled = 0
        for term in terms:
            columns = term.take(self.values, rows, self.design.variables)
            out[filled : filled + len(columns)] = columns
            filled += len(columns)
        return filled

    def build(self, cut: Cut) -> Block:
        design, at = self.design, place(self.data, cut, self.codes)
        widths, grid, constants = design.shape, at.rows.shape, int(design.constants)
        generic, specific = np.empty((widths[0], *grid)), np.empty((widths[2], *grid))
        chooser, personal = np.empty((widths[1], grid[1])), np.empty((len(design.personal_names), grid[1]))
        chooser[:constants] = 1
        generic_end = self._fill(generic, design.generic, at.sources)
        chooser_end = constants + self._fill(chooser[constants:], design.chooser, at.case_sources)
        self._fill(specific, design.specific, at.sources)
        self._fill(personal, design.personal, at.case_sources)
        inside = None if self.inside is None else self.inside[at.sources]
        if design.set_terms is not None:
            values = np.array([self.values[code][at.sources] for code in design.set_terms.expressions], float)
            rivals = np.ones(grid, bool)
            for mask in (inside, at.present):
                rivals &= True if mask is None else mask
            set_end = len(generic) - design.outside_constant
            generic[generic_end:set_end], chooser[chooser_end:] = design.set_terms.compute(values, rivals, at.alts)
        if inside is not None:
            for columns, reaches in zip((generic, specific), self.reaches_outside, strict=True):
                columns[: len(reaches)] *= inside | reaches.astype(bool)[:, None, None]
            if design.outside_constant:
                generic[-1] = ~inside
        if self.relative:
            generic -= generic[:, :1].copy()
        if design.centres is not None:
            chooser_centres, specific_centres = design.split(design.centres)
            chooser -= chooser_centres[:, :1]
            specific -= specific_centres[:, design.owners[at.alts]]
        if design.personal_centres is not None:
            personal -= design.personal_centres[:, None]
        units, members = cut.cases[:: cut.tasks], self.data.members
        return Block(
            generic,
            chooser,
            specific,
            personal,
            at.alts,
            offset=None if at.present is None else np.where(at.present, 0, ABSENT),
            outcome=at.outcome,
            mass=self.mass[cut.cases] if cut.real is None else self.mass[cut.cases] * cut.real,
            cases=cut.cases,
            rows=at.rows,
            tasks=cut.tasks,
            members=None if members is None else members.codes[units],
            keys=None if self.keys is None else self.keys[units],
        )


def _with_case_values_outside(data: Cases, design: Design) -> Cases:
    """For terms such as ``income:I(alt == "none")``, give the outside option's rows their chooser's values."""
    products = data.product_rows()
    if not design.outside_terms or products is None:
        return data
    terms = [term for term in design.generic + design.specific if set(term.factors) & set(design.outside_terms)]
    expressions = [design.variables.expressions[code] for term in terms for code in term.factors]
    names = {data.column_name(name) for expression in expressions for name in expression.columns} - {data.alt}
    sources = np.where(products, np.arange(len(products)), data.case_rows[data.case_of_row])
    columns = {}
    for name in names:
        columns[name] = data.column(name).array.take(sources)
        if design.variables.is_numeric(name) and data.varies_within_cases(name):
            columns[name] = np.where(products, data.numbers(name), 0)  # An attribute, of which it has none.
    filled = data.with_values(columns)
    if data.before_nudge is not None:
        filled.before_nudge = _with_case_values_outside(data.before_nudge, design)
    return filled


def centred(design: Design, data: Cases, allowed: Array) -> Design:
    """Centre the variables whose weights `allowed` masks, on the first block's medians, which no outlier can move."""
    generic, chooser, specific = design.shape
    shifts_constants = design.constants and chooser + specific > 1
    if not shifts_constants and not design.personal:
        return design

    def first_block(part: Cases) -> Block:
        builder = BlockBuilder(design, part, Layout())
        return builder.build(builder.cuts[0])

    block, size = data.parts.first(first_block), len(design.alternatives)
    some = slice(None, None, len(block.cases) // 500 + 1)
    if design.personal:
        design = replace(design, personal_centres=np.median(block.personal[:, some], axis=1))
    if not shifts_constants:
        return design
    chooser_allowed, specific_allowed = design.split(allowed)
    chooser_medians = np.median(block.chooser[:, some], axis=1) * chooser_allowed.all(axis=1)
    chooser_medians[0] = 0
    medians = np.zeros((0, size))
    if specific:
        present = block.present
        by_alternative = pd.DataFrame(block.specific[:, present].T).groupby(
            np.broadcast_to(block.alts, present.shape)[present]
        )
        medians = by_alternative.median().reindex(range(size), fill_value=0).to_numpy().T
    centres = [np.zeros(generic), np.repeat(chooser_medians, size - 1), (medians * specific_allowed).ravel()]
    return replace(design, centres=np.concatenate(centres))
