"""Centring chooser and per-alternative variables, so that a large offset costs no precision."""

from dataclasses import replace

import numpy as np
import pandas as pd

from choicekit.aliases import Array
from choicekit.data.cases import Cases
from choicekit.data.source import Source
from choicekit.design.block import Block
from choicekit.design.building import BlockBuilder
from choicekit.design.design import Design
from choicekit.design.layout import Layout

_CASES_FOR_A_MEDIAN = 500


def centred(design: Design, data: Source, allowed: Array) -> Design:
    """Centre the variables whose weights `allowed` masks, on the first block's medians, which no outlier can move."""
    generic, chooser, specific = design.shape
    constants_take_it_up = design.constants and chooser + specific > 1
    if not constants_take_it_up and not design.personal:
        return design

    def first_block(part: Cases) -> Block:
        builder = BlockBuilder(design, part, Layout().for_prediction())
        return builder.build(builder.cuts[0])

    block = data.parts.first(first_block)
    some = slice(None, None, len(block.cases) // _CASES_FOR_A_MEDIAN + 1)
    if design.personal:
        design = replace(design, personal_centres=np.median(block.personal[:, some], axis=1))
    if not constants_take_it_up:
        return design
    size = len(design.alternatives)
    chooser_allowed, specific_allowed = design.split(allowed)
    chooser_medians = np.median(block.chooser[:, some], axis=1) * chooser_allowed.all(axis=1)
    chooser_medians[0] = 0  # The constants themselves.
    specific_medians = _medians_by_alternative(block, size) * specific_allowed
    centres = [np.zeros(generic), np.repeat(chooser_medians, size - 1), specific_medians.ravel()]
    return replace(design, centres=np.concatenate(centres))


def _medians_by_alternative(block: Block, size: int) -> Array:
    """Of the per-alternative variables, as (variable, alternative)."""
    if not len(block.specific):
        return np.zeros((0, size))
    present = block.present
    values = pd.DataFrame(block.specific[:, present].T)
    medians = values.groupby(np.broadcast_to(block.alts, present.shape)[present]).median()
    return medians.reindex(range(size), fill_value=0).to_numpy().T
