"""How often each level was chosen when it was shown, before any model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.data.labels import Coded
from choicekit.data.names import as_list, check_name, is_private, matches, text
from choicekit.data.outcomes import BestWorst
from choicekit.data.segments import segments_of
from choicekit.data.source import is_source
from choicekit.display.document import Displayable
from choicekit.display.numbers import Format
from choicekit.display.sections import Heading, Section, Table, Text
from choicekit.errors import ChoiceKitError
from choicekit.progress import with_progress

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LEVELS, _MOST_NUMBERS = 300, 20
RATE = "chosen when shown"


@dataclass(frozen=True, repr=False, eq=False)
class Counts(Displayable):
    """Counts analysis.

    Attributes
    ----------
    frame : DataFrame
        For each level: the times shown and chosen, and their ratio, also for the worst and for each segment.
    tests : DataFrame
        For each attribute: whether its levels are chosen equally often.
    """

    frame: pd.DataFrame
    tests: pd.DataFrame
    _notes: tuple[str, ...]

    def sections(self) -> list[Section]:
        formats: dict[str, Format] = {
            name: "count" if name in ("shown", "chosen") else "percent" for name in self.frame
        }
        tests = Table(self.tests, {"χ²": "hundredths", "df": "count", "p": "p", "p, clustered": "p"})
        return [Heading("Counts"), Table(self.frame, formats), tests, *map(Text, self._notes)]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw how often each level was chosen when it was shown.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> ck.counts(ck.examples.load("conjoint")).plot().get_title()
        'Chosen when shown'
        """
        from choicekit.display import plots

        frame = self.frame[[RATE]].assign(lower=np.nan, upper=np.nan)
        return plots.bars(frame, RATE.capitalize(), "percent", ax)


def _default_attributes(data: Cases) -> tuple[list[Label], list[Label]]:
    """Those that are counted, and those with too many values for that."""
    if data.origin.attributes:
        return list(data.origin.attributes), []
    roles = [*data.roles.case, *data.roles.columns().values()]
    varying = [
        name for name in data.table if name not in roles and not is_private(name) and data.varies_within_cases(name)
    ]
    is_few = {
        name: len(data.coded(name).labels) <= (_MOST_NUMBERS if data.table[name].dtype.kind in "iuf" else _MOST_LEVELS)
        for name in varying
    }
    counted = [data.roles.alt] if data.roles.is_labelled else []
    return counted + [name for name in varying if is_few[name]], [name for name in varying if not is_few[name]]


def _without_differences(data: Cases) -> Array:
    """A mask of a survey's tasks that offered only copies of one concept, as those with no recorded levels do."""
    if not data.origin.attributes or data.roles.outside is not None:
        return np.zeros(data.nobs, bool)
    differs = np.any([data.differs_within_case(data.coded(name).codes) for name in data.origin.attributes], axis=0)
    return np.bincount(data.case_of_row, differs, data.nobs) == 0


def _levels(data: Cases, attribute: Label, rows: Array) -> Coded:
    """At some rows, with −1 where a value is missing. "a:b" crosses two attributes."""
    check_name(attribute, "attributes= lists the names of columns")
    names = [attribute] if matches(attribute, data.table.columns) else text(attribute).split(":")
    columns = [data.coded(data.column_name(name)) for name in names]
    codes = np.array([each.codes[rows] for each in columns])
    sizes, is_known = [len(each.labels) for each in columns], (codes >= 0).all(axis=0)
    used, known = np.unique(np.ravel_multi_index(codes[:, is_known], sizes), return_inverse=True)
    if len(used) > _MOST_LEVELS:
        raise ChoiceKitError(f"'{attribute}' has {len(used):,} values. Group them into at most {_MOST_LEVELS}.")
    parts = [each.labels[at].map(text) for each, at in zip(columns, np.unravel_index(used, sizes), strict=True)]
    levels = np.full(len(rows), -1)
    levels[is_known] = known
    return Coded(levels, pd.Index([" × ".join(each) for each in zip(*parts, strict=True)]))


def _test(levels: Array, chosen: Array, shown: Array, case: Array, cluster: Array) -> dict[str, float]:
    """The customary χ², and a score test in which each person counts once. All are by row."""
    size = levels.max() + 1
    observed, expected = np.bincount(levels, chosen), np.bincount(levels, shown) * chosen.sum() / shown.sum()
    statistic = np.sum((observed - expected) ** 2 / np.maximum(expected, 1e-300))
    # If the attribute does not matter, a case's pick falls evenly on its concepts.
    residuals = chosen - (np.bincount(case, chosen) / np.maximum(np.bincount(case), 1))[case]
    scores = np.bincount(cluster * size + levels, residuals, (cluster.max() + 1) * size).reshape(-1, size)
    explained, _, df, _ = np.linalg.lstsq(scores, np.ones(len(scores)), rcond=1e-9)
    score, rest = (scores @ explained).sum(), len(scores) - df
    clustered = fdtrc(df, rest, score / max(len(scores) - score, 1e-300) * rest / df) if df and rest > 0 else np.nan
    return {"χ²": statistic, "df": size - 1, "p": chdtrc(size - 1, statistic), "p, clustered": clustered}


@with_progress
def counts(data: ChoiceData, attributes: Sequence[str] | str | None = None, by: str | None = None) -> Counts:
    """How often each level was chosen when it was shown, with a χ² for each attribute. It needs no model.

    Parameters
    ----------
    data : ChoiceData
        Sampling weights count, rescaled to a mean of one.
    attributes : list of str, optional
        Columns, or pairs such as ``"brand:price"``. By default a survey's attributes, or every column with few values
        that tells the alternatives apart.
    by : str, optional
        A column of segments.

    Returns
    -------
    Counts

    Examples
    --------
    >>> ck.counts(ck.examples.load("conjoint")).frame.loc["cancelling", "chosen when shown"].round(2).to_dict()
    {'no': 0.18, 'yes': 0.36}
    """
    if not is_source(data) or data.local("counts").shelf is None:
        raise ChoiceKitError(f"counts takes ChoiceData, not {type(data).__name__}. Use read or read_survey first.")
    data.require_choices()
    assert data.outcome is not None
    names, skipped = _default_attributes(data) if attributes is None else (as_list(attributes), [])
    if not names:
        raise ChoiceKitError("No column with few values tells the alternatives apart. Name some with attributes=.")
    picks, mass = data.outcome.first_picks() * 1.0, data.case_mass()
    picks /= np.maximum(np.bincount(data.case_of_row, picks), 1e-300)[data.case_of_row]  # Counts become shares.
    is_answered = np.ones(len(picks), bool) if data.outcome.unanswered is None else ~data.outcome.unanswered
    is_blank = _without_differences(data)
    is_answered = is_answered & ~is_blank[data.case_of_row]
    rows = np.flatnonzero(is_answered if data.product_rows is None else is_answered & data.product_rows)
    case = data.case_of_row[rows]
    shown = (mass if data.case_weight is None else mass / data.case_weight.mean())[case]
    chosen, cluster = shown * picks[rows], case if data.members is None else data.members.codes[case]
    segments = {}
    if by is not None:
        segment, known = segments_of(data, by)
        segments = {f"{known.name}: {text(label)}": segment == code for code, label in enumerate(known)}

    tables, tests = {}, {}
    for name in names:
        codes, labels = _levels(data, name, rows)

        def total(values: Array, codes: Array = codes) -> pd.Series:
            return pd.Series(np.bincount(codes + 1, values)[1:])

        table = pd.DataFrame({"shown": total(shown), "chosen": total(chosen), RATE: total(chosen) / total(shown)})
        if isinstance(data.outcome, BestWorst):
            table["worst when shown"] = total(shown * data.outcome.is_worst[rows]) / total(shown)
            table["best less worst"] = table[RATE] - table["worst when shown"]
        for label, is_in in segments.items():
            table[label] = total(chosen * is_in[case]) / total(shown * is_in[case])
        tables[name] = table.set_axis(labels)
        tests[name] = _test(*(each[codes >= 0] for each in (codes, chosen, shown, case, cluster)))

    unit = "case" if data.members is None else "person"
    notes = [f"The χ² takes every choice as independent, as is customary. The clustered p counts each {unit} once."]
    notes.append("A level that is often shown beside good ones, as under a prohibition, looks better than it is.")
    if data.roles.outside is not None:
        share = 1 - chosen.sum() / shown[np.unique(case, return_index=True)[1]].sum()
        notes.insert(0, f"In {share:.1%} of tasks, the answer was {data.roles.outside}.")
    if is_blank.any():
        notes.append(f"Tasks whose concepts do not differ, and which are left out: {is_blank.sum():,}.")
    if skipped:
        notes.append(f"With too many values to count: {', '.join(map(text, skipped))}.")
    frame = pd.concat(tables, names=["attribute", "level"])
    return Counts(frame, pd.DataFrame.from_dict(tests, orient="index").rename_axis("attribute"), tuple(notes))
