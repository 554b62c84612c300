"""Probabilities for each row of a table."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Frame
from choicekit.data.cases import Cases
from choicekit.data.names import matches
from choicekit.data.parts import Parts
from choicekit.data.source import Source
from choicekit.design.building import BlockBuilder
from choicekit.design.layout import Cut
from choicekit.errors import warn
from choicekit.estimation.blocks import Shard
from choicekit.results.specification import Specification

Adjustment = Callable[[BlockBuilder, Array], None]
"""It may overwrite some of the probabilities, which are by cell."""


@dataclass(frozen=True)
class Predictor:
    """It holds no data, so it can be sent to wherever a partition is."""

    specification: Specification
    theta: Array
    adjust: Adjustment | None = None

    def by_row(self, data: Source, adjustments: Parts[Adjustment | None] | None = None) -> Frame:
        """Every case is offered the outside option, though it may have no row for it. `adjustments` go by part."""
        outside = self.specification.design.variables.outside
        if self.specification.predicts_among_buyers and not matches(outside, data.alternatives):
            warn(
                f"These data lack the outside option '{outside}', and a model saved by choicekit 0.1 then gives "
                "probabilities among those who buy. Fit and save it again, and every case gets the option."
            )
        if adjustments is None:
            return data.by_row(Parts([self._of_part] * len(data.parts.pieces)))
        return data.by_row(adjustments.map(lambda adjust: replace(self, adjust=adjust)._of_part))

    def _of_part(self, data: Cases) -> pd.Series | pd.DataFrame:
        offered, outside = data, self.specification.design.variables.outside
        if outside is not None and data.shelf is not None and not self.specification.predicts_among_buyers:
            offered = data.shelf.without_outcome().offering_outside(outside)
        return data.labelled(self.by_cell(offered)[: data.cell_count])

    def by_cell(self, data: Cases) -> Array:
        """For the alternatives exactly as they are offered. Cases that ``missing="drop"`` removes get NaN."""
        is_incomplete = self.specification.completeness().incomplete_cases(data)
        if is_incomplete is None:
            return self._of_complete(data)
        complete = self.specification.completeness().complete_cases(data)
        shares = np.full(data.cell_count, np.nan)
        is_kept = np.repeat(~is_incomplete[data.case_of_row], data.cell_count // len(data.table))
        shares[is_kept] = self._of_complete(complete)
        return shares

    def _of_complete(self, data: Cases) -> Array:
        kernel, data = self.specification.kernel, self.specification.for_prediction(data, self.theta)
        builder = BlockBuilder(self.specification.design, data, self.specification.layout.for_prediction())
        shares = np.zeros(data.cell_count + 1)  # The extra place takes the empty slots, whose cell is -1.

        def fill(cut: Cut) -> None:
            block = builder.build(cut)
            shares[block.cells] = kernel.probabilities(self.theta, block)

        Shard(builder.cuts).map(fill)
        if self.adjust is not None:
            self.adjust(builder, shares)
        return shares[:-1]
