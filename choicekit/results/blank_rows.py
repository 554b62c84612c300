"""New data in which "bought nothing" would be taken for a product, or a product for it."""

from collections.abc import Callable
from numbers import Real

import numpy as np

from choicekit.data.cases import Cases
from choicekit.data.names import matches
from choicekit.data.outside import blank_rows, sounds_like_none
from choicekit.design.design import Design
from choicekit.design.support import looks_like_a_product
from choicekit.results.sample import Observed


def refuse_misread_outside(data: Cases, design: Design, observed: Callable[[], Observed]) -> None:
    """`observed` may take a pass over the estimation data, so it is asked for only once there is a suspect."""
    if data.shelf is None or data.roles.rules_out_outside:
        return
    outside, is_blank = design.variables.outside, blank_rows(data, design.attributes)
    if is_blank.any() and observed().undeclared_outside is None:
        codes, labels = data.coded(data.roles.alt)
        is_suspect = [
            not data.roles.is_labelled or not matches(label, design.labels)
            if outside is not None
            else sounds_like_none(label)
            for label in labels
        ]
        support = observed().support or {}
        if any(support[name].low > 0 for name in support.keys() & design.attributes.keys()):
            remedy = "Fit the model with outside=." if outside is None else "Leave such rows out: the model adds them."
            problem = 'Every attribute is 0, as for "bought nothing" and for no product of the fit,'
            data.refuse_rows(is_blank & np.array(is_suspect)[codes], problem, remedy)

    # A number, unlike a word, can fall to a product by chance.
    if isinstance(outside, Real) and (is_outside := data.shelf.rows_of(outside)).any():
        support = observed().support or {}
        if not observed().outside_has_attributes:
            data.refuse_rows(
                is_outside & looks_like_a_product(data, design, support),
                f'The model takes {outside} for "bought nothing", yet it has a product\'s attributes',
                f"Give the products other labels, in a column '{data.roles.alt}'.",
            )
