"""A block by person, for models in which each person has weights of their own."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from choicekit.aliases import Array
from choicekit.design.block import ABSENT, Block
from choicekit.kernels.devices import module_of
from choicekit.kernels.tastes import Tastes
from choicekit.kernels.utility import Utility

_CENTRING_STEPS = 5
_STEP_LENGTHS = [1.0, 0.5, 0.2, 0.05, 0.0]
_PROBE = 1e-5


class Panel(NamedTuple):
    """A rival is a slot that was not chosen. A person's rows run (rival, task)."""

    differences: Array
    """(person, row, weight): the rival's variables less the chosen slot's"""
    offset: Array | None
    """(person, row, 1): `ABSENT` where there is no rival"""
    personal: Array
    """(person, variable)"""
    mass: Array
    tasks: int

    @staticmethod
    def of(block: Block, utility: Utility, xp: ModuleType) -> "Panel":
        slots, cases = block.shape
        chosen, columns = block.chosen.argmax(axis=0), np.arange(cases)
        rivals = np.arange(slots - 1)[:, None]
        rivals = rivals + (rivals >= chosen)  # (rival, case): every slot but the chosen one

        def by_person(values: Array) -> Array:
            """(variable, rival, case) to (person, row, variable)."""
            grouped = values.reshape(len(values), slots - 1, cases // block.tasks, block.tasks).transpose(2, 1, 3, 0)
            return xp.asarray(np.ascontiguousarray(grouped).reshape(len(grouped), -1, len(values)))

        variables = utility.dense(block)
        is_empty = block.cells[rivals, columns] < 0
        return Panel(
            by_person(variables[:, rivals, columns] - variables[:, chosen, columns][:, None]),
            by_person(ABSENT * is_empty[None]) if is_empty.any() else None,
            xp.asarray(block.unit_personal.T),
            xp.asarray(block.unit_mass),
            block.tasks,
        )

    def in_single_precision(self) -> "Panel":
        offset = None if self.offset is None else self.offset.astype(np.float32)
        return self._replace(differences=self.differences.astype(np.float32), offset=offset)

    def of_people(self, some: slice) -> "Panel":
        offset = None if self.offset is None else self.offset[some]
        return Panel(self.differences[some], offset, self.personal[some], self.mass[some], self.tasks)

    def log_likelihoods(self, weights: Array) -> tuple[Array, Array]:
        """For weights (person, weight, draw): that of each person's choices (person, draw), and the rivals' shares."""
        xp = module_of(weights)
        odds = self.differences @ weights  # (person, row, draw): each rival's against what was chosen
        if self.offset is not None:
            odds += self.offset
        if odds.size and not odds.max() <= (ceiling := 600 if odds.itemsize == 8 else 75):  # Looking is the quicker.
            xp.minimum(odds, ceiling, out=odds)
        xp.exp(odds, out=odds)
        by_task = odds.reshape(len(odds), odds.shape[1] // self.tasks, self.tasks, odds.shape[2])
        total = xp.einsum("prtd->ptd", by_task)  # With few draws, this is several times faster than `sum`.
        total += 1
        by_task *= 1 / total[:, None]  # In place, so the odds become shares.
        return -xp.einsum("ptd->pd", xp.log(total, out=total)), odds


def posterior_modes(panel: Panel, tastes: Tastes, theta: Array) -> tuple[Array, Array]:
    """Each person's posterior mode among the normal draws and the curvature there, by Gauss–Newton steps.

    The number of steps is fixed, so that nobody's draws depend on who shares their block.
    """
    xp, count, dimensions = module_of(panel.mass), len(panel.mass), len(tastes.random)
    identity, lengths = xp.eye(dimensions), xp.asarray(_STEP_LENGTHS)
    probes = xp.concatenate([xp.zeros((dimensions, 1)), _PROBE * identity], axis=1)

    def slope_and_curvature(mode: Array) -> tuple[Array, Array]:
        """Of minus the log posterior: (person, dimension, 1) and (person, dimension, dimension)."""
        weights = tastes.at(theta, mode + probes, panel.personal).weights
        slopes = panel.differences @ ((weights[:, :, 1:] - weights[:, :, :1]) / _PROBE)  # (person, row, dimension)
        weighted = slopes * panel.log_likelihoods(weights[:, :, :1])[1]
        means = weighted.reshape(count, slopes.shape[1] // panel.tasks, panel.tasks, dimensions).sum(axis=1)
        of_choices = slopes.transpose(0, 2, 1) @ weighted - means.transpose(0, 2, 1) @ means
        ridge = 1e-10 * (slopes * weighted).sum(axis=(1, 2))[:, None, None]  # It outweighs that difference's rounding.
        return means.sum(axis=1)[:, :, None] + mode, identity + of_choices + identity * ridge

    mode = xp.zeros((count, dimensions, 1))
    for _ in range(_CENTRING_STEPS):
        slope, curvature = slope_and_curvature(mode)
        trials = mode - xp.linalg.solve(curvature, slope) * lengths  # (person, dimension, length)
        heights = panel.log_likelihoods(tastes.at(theta, trials, panel.personal).weights)[0]
        # The slight tilt towards long steps keeps rounding from deciding between equal heights.
        best = (heights - (trials * trials).sum(axis=1) / 2 + 1e-9 * lengths).argmax(axis=1)
        mode = trials[xp.arange(count), :, best][:, :, None]
    return mode, slope_and_curvature(mode)[1]
