"""Reading the outcome of long data from its column."""

import numpy as np

from choicekit.aliases import Array
from choicekit.data.cases import Cases
from choicekit.data.labels import to_flags
from choicekit.data.names import fold, positions
from choicekit.data.outcomes import Counts, Outcome, Pick
from choicekit.data.sets import ChoiceSets
from choicekit.errors import ChoiceKitError, and_more


def read_outcome(data: Cases, sets: ChoiceSets) -> Outcome | None:
    if data.roles.choice is not None:
        return _read_pick(data, sets)
    return None if data.roles.count is None else _read_counts(data, sets)


def _read_counts(data: Cases, sets: ChoiceSets) -> Counts:
    sold = data.amounts(data.roles.count, "count", describes_case=False)
    if sets.offered is not None:
        problem = f"Column '{data.roles.count}' shows sales of an alternative that is not available"
        data.refuse_rows((sold > 0) & ~sets.offered, problem, "Correct one of the two columns.", offered_only=False)
    return Counts(sold, units=sets.case_sums(sold))


def _read_pick(data: Cases, sets: ChoiceSets) -> Pick:
    """From a column of yes and no, or of the chosen alternative's name."""
    flags = to_flags(data.column(data.roles.choice))
    unanswered = None
    if flags.min() < 0:
        is_blank = (sets.case_sums(flags >= 0) == 0)[sets.cases.codes]
        if is_blank.any():
            flags[is_blank] = 0
            unanswered = is_blank
    is_chosen = flags == 1
    picks = np.bincount(sets.cases.codes[is_chosen], minlength=data.nobs)
    named = _named_rows(data, sets) if flags.max() > 1 or picks.max() > 1 else None
    if named is None:
        _check_flags(data, flags, picks)
    else:
        is_chosen = named
    if sets.offered is not None:
        problem = f"The chosen alternative is not available (column '{data.roles.available}')"
        data.refuse_rows(is_chosen & ~sets.offered, problem, "Correct one of the two columns.", offered_only=False)
    return Pick(is_chosen, unanswered)


def _check_flags(data: Cases, flags: Array, picks: Array) -> None:
    what = f"The choice column '{data.roles.choice}'"
    if flags.min() < 0:
        data.refuse_rows(flags < 0, f"{what} has a missing value", "Write 0 in the rows that were not chosen.")
    if flags.max() > 1:
        data.refuse_rows(
            flags > 1,
            f"{what} has the value '{data.column(data.roles.choice).iloc[int((flags > 1).argmax())]}'",
            "Use 1 and 0, yes and no, true and false, or the chosen alternative's name on every row of the case. "
            "For units sold, use count= instead.",
        )
    if picks.max() > 1:
        case, more = data.case_labels[int(picks.argmax())], and_more(int((picks > 1).sum()) - 1, "case")
        raise ChoiceKitError(
            f"{what} marks {picks.max()} alternatives as chosen in case {case}{more}. Each case has one choice: "
            "split the case, or use count= for units bought."
        )


def _named_rows(data: Cases, sets: ChoiceSets) -> Array | None:
    """The rows that the choice column names, if it holds one alternative's name throughout each case."""
    codes, names = data.coded(data.roles.choice)
    alts = data.coded(data.roles.alt)
    meant = np.array([*positions(names.tolist(), alts.labels.tolist(), loose=True), -1])
    is_all_ones = len(names) == 1 and fold(names[0]) == "1"
    if is_all_ones or (meant < 0).all() or sets.differs(meant[codes]).any():
        return None
    # A name that is no alternative leaves its case without a choice, which `with_outside_option` can mean.
    return meant[codes] == alts.codes
