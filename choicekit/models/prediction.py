"""Probabilities for each row of a table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.design.building import BlockBuilder
from choicekit.design.design import Design
from choicekit.design.layout import Cut, Layout
from choicekit.design.variables import complete_cases
from choicekit.estimation.blocks import Shard
from choicekit.kernels.base import Kernel


@dataclass(frozen=True)
class Predictor:
    """It holds no data, so it can be sent to wherever a partition is."""

    design: Design
    kernel: Kernel
    layout: Layout
    missing: str
    theta: Array
    adjust: Callable[[BlockBuilder, Array], None] | None
    adds_outside: bool
    """Whether every case is offered the outside option, though it has no row for it."""

    def __call__(self, data: Cases) -> Any:
        offered = data
        if self.adds_outside and isinstance(data, ChoiceData):
            offered = data.without_choices().with_outside_option(self.design.variables.outside)
        used, kept = complete_cases(self.design.variables, offered, self.missing)
        builder = BlockBuilder(self.design, used, self.layout)
        width = 1 if used.alt is not None else len(used.alternatives)
        # The extra place takes the empty slots, whose row is -1.
        shares = np.zeros(len(used.table) * width + 1)

        def fill(cut: Cut) -> None:
            block = builder.build(cut)
            shares[block.rows] = self.kernel.probabilities(self.theta, block)

        Shard(builder.cuts).map(fill)
        if self.adjust is not None:
            self.adjust(builder, shares)
        table = shares[:-1].reshape(-1, width)
        if kept is not None:
            table, complete = np.full((len(kept), width), np.nan), table
            table[kept] = complete
        if used.alt is None:
            return pd.DataFrame(table, data.table.index, used.alternatives)
        return pd.Series(table[: len(data.table), 0], data.table.index, name="probability")
