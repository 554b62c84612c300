"""The linear part of utility, and the sums over its variables from which every derivative is built.

Write x for the vector of all variables of one slot and case, with a place for every weight. It is never formed,
except by `dense`: constants, chooser and per-alternative variables stay in their compact arrays.
"""

import numpy as np

from choicekit.aliases import Array
from choicekit.design.block import Block
from choicekit.kernels.products import inner


class Utility:
    """V = w·x on blocks.

    Parameters
    ----------
    shape
        The numbers of generic, chooser and per-alternative variables.
    owners
        For each alternative code, the alternative whose weights it uses. Only prediction may share an owner.
    """

    def __init__(self, shape: tuple[int, int, int], owners: Array) -> None:
        generic, chooser, specific = shape
        self.alternatives = count = int(owners.max()) + 1
        self.generic = slice(0, generic)
        self.chooser = slice(generic, generic + chooser * (count - 1))
        self.specific = slice(self.chooser.stop, self.chooser.stop + specific * count)
        self.size = self.specific.stop
        # The position of each (variable, alternative) weight. The base's chooser weights point past the end, at 0.
        index = np.full((chooser + specific, count), self.size)
        index[:chooser, 1:] = np.arange(self.chooser.start, self.chooser.stop).reshape(chooser, count - 1)
        index[chooser:] = np.arange(self.specific.start, self.size).reshape(specific, count)
        self._chooser_index, self._specific_index = index[:chooser, owners], index[chooser:, owners]

    def places_of(self, codes: Array, nowhere: int) -> tuple[Array, Array]:
        """(variable, code): the positions of some alternatives' chooser weights, and of their per-alternative ones.

        The base's chooser weights are `nowhere`, as are all those of the code after the last.
        """
        index = np.pad(
            np.vstack([self._chooser_index, self._specific_index]), ((0, 0), (0, 1)), constant_values=self.size
        )
        places = np.where(index < self.size, index, nowhere)[:, codes]
        return places[: len(self._chooser_index)], places[len(self._chooser_index) :]

    def values(self, weights: Array, block: Block, offset: bool = True) -> Array:
        """Utilities, as (slot, case)."""
        grid = block.shape
        generic = np.dot(weights[self.generic], _flat(block.generic)) if len(block.generic) else np.zeros(grid)
        utility = generic.reshape(grid)
        padded = np.append(weights[: self.size], 0)
        if len(block.chooser):
            own = padded[self._chooser_index][:, block.alts]
            if own.shape[2] == 1:
                first = int(block.alts[0, 0] == 0)  # The base's weights are 0, and skipping it halves a binary model.
                utility[first:] += np.dot(own[:, first:, 0].T, block.chooser)
            else:
                utility += np.einsum("cjn,cn->jn", own, block.chooser)
        if len(block.specific):
            utility += (padded[self._specific_index][:, block.alts] * block.specific).sum(axis=0)
        if offset and block.offset is not None:
            utility += block.offset
        return utility

    def case_sums(self, factor: Array, block: Block, size: int | None = None) -> Array:
        """Σ over slots of factor·x, as (weight, case), with zero rows added up to `size`."""
        cases = factor.shape[1]
        sums = np.empty((size or self.size, cases))
        sums[self.size :] = 0
        np.einsum("kjn,jn->kn", block.generic, factor, out=sums[self.generic])
        if len(block.chooser):
            own = sums[self.chooser].reshape(len(block.chooser), -1, cases)
            np.multiply(block.chooser[:, None], self._by_alternative(factor, block)[1:], out=own)
        if len(block.specific):
            sums[self.specific] = self._by_alternative(block.specific * factor, block).reshape(-1, cases)
        return sums

    def total(self, factor: Array, block: Block) -> Array:
        """Σ over slots and cases of factor·x."""
        total = np.empty(self.size)
        total[self.generic] = np.dot(_flat(block.generic), factor.ravel())
        if len(block.chooser):
            total[self.chooser] = inner(self._by_alternative(factor, block)[1:], block.chooser).T.ravel()
        if len(block.specific):
            total[self.specific] = self._over_cases(block.specific * factor, None, block).ravel()
        return total

    def gram(self, factor: Array, block: Block) -> Array:
        """Σ over slots and cases of factor·xx′."""
        # The extra row and column take what falls on the base's chooser weights.
        gram = np.zeros((self.size + 1, self.size + 1))
        generic = np.arange(self.generic.stop)[:, None]
        weighted = [(generic, block.generic * factor)]
        gram[self.generic, self.generic] = inner(_flat(weighted[0][1]), _flat(block.generic))
        if len(block.specific):
            weighted.append((self._specific_index, block.specific * factor))
            for index, values in weighted:
                for column, variable in zip(self._specific_index, block.specific, strict=True):
                    gram[index, column] = gram[column, index] = self._over_cases(values * variable, None, block)[..., 0]
        if len(block.chooser):
            weighted.append((self._chooser_index, block.chooser[:, None] * factor))
            columns = self._chooser_index.T
            for index, values in weighted:
                rows = index[..., None]
                gram[rows, columns] = gram[columns, rows] = self._over_cases(values, block.chooser, block)
        return gram[:-1, :-1]

    def dense(self, block: Block) -> Array:
        """The variables x themselves, as (weight, slot, case)."""
        (slots, cases), dense = block.shape, np.zeros((self.size + 1, *block.shape))
        dense[self.generic] = block.generic
        for indexes, variables in ((self._chooser_index, block.chooser), (self._specific_index, block.specific)):
            for index, variable in zip(indexes, variables, strict=False):  # A tangent has no chooser variables.
                dense[index[block.alts], np.arange(slots)[:, None], np.arange(cases)] = variable
        return dense[:-1]

    def has_a_slot_for_each(self, block: Block) -> bool:
        """Whether the slots are the alternatives, in order."""
        return block.alts.shape == (self.alternatives, 1) and (block.alts[:, 0] == np.arange(self.alternatives)).all()

    def _by_alternative(self, values: Array, block: Block) -> Array:
        """(..., slot, case) as (..., alternative, case)."""
        if self.has_a_slot_for_each(block):
            return values
        spread = np.zeros((*values.shape[:-2], self.alternatives + 1, values.shape[-1]))
        if block.alts.shape[1] == 1 and values.shape[-1] > 1:
            spread[..., block.alts[:, 0], :] = values
        else:
            spread[..., np.where(block.present, block.alts, -1), np.arange(values.shape[-1])] = values
        return spread[..., :-1, :]

    def _over_cases(self, values: Array, variables: Array | None, block: Block) -> Array:
        """Σ over cases of (..., slot, case) times each variable, or times 1, as (..., alternative, variable)."""
        cases = values.shape[-1]
        right = np.ones((1, cases)) if variables is None else variables
        if block.alts.shape[1] > 1 or cases == 1:
            return inner(self._by_alternative(values, block), right)
        sums = np.zeros((*values.shape[:-2], self.alternatives, len(right)))
        by_slot = inner(values, right) if values.ndim == 2 else inner(values.swapaxes(0, 1), right).swapaxes(0, 1)
        sums[..., block.alts[:, 0], :] = by_slot
        return sums


def _flat(values: Array) -> Array:
    return values.reshape(len(values), values.shape[1] * values.shape[2])
