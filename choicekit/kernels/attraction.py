"""Market-share attraction models, by least squares on log-centred shares."""

from dataclasses import dataclass

import numpy as np

from choicekit.aliases import Array
from choicekit.design.block import Block
from choicekit.kernels.base import NOT_COMPUTED, Terms
from choicekit.kernels.logit import Logit


@dataclass(frozen=True)
class Attraction(Logit):
    """Shares are a logit's. The value is minus half the residual sum of squares."""

    def _residuals(self, theta: Array, block: Block) -> Array:
        present = block.present
        gaps = np.where(present, np.log(np.where(present, block.chosen, 1)) - self.utility.values(theta, block), 0)
        return (gaps - gaps.sum(axis=0) / present.sum(axis=0)) * present

    def evaluate(self, theta: Array, block: Block, prepared: None, order: int) -> Terms:
        residuals, sizes = self._residuals(theta, block), block.present.sum(axis=0)
        return Terms(
            -float(np.vdot(residuals, residuals)) / 2,
            self.utility.total(residuals, block) if order > 0 else NOT_COMPUTED,
            self.information(block.present / sizes, sizes, block) if order > 1 else NOT_COMPUTED,
        )

    def scores(self, theta: Array, block: Block, prepared: None) -> Array:
        return self.utility.case_sums(self._residuals(theta, block), block)
