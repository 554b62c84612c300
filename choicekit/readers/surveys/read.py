"""A survey tool's export to choice data."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from choicekit.aliases import Label
from choicekit.data.choice_data import ChoiceData
from choicekit.data.names import as_list, check_name, find, text
from choicekit.data.numbers import to_numbers
from choicekit.errors import ChoiceKitError, brief
from choicekit.paths import FileName, to_path
from choicekit.progress import with_progress
from choicekit.readers.cells import Reading
from choicekit.readers.files import read_table
from choicekit.readers.surveys import qualtrics, sawtooth
from choicekit.readers.surveys.layouts import CHO_SUFFIX, CONJOINTLY, Layout, layout_of
from choicekit.readers.surveys.tasks import CONCEPT, PERSON, TASK, Tasks, choice_data

_TAKES: dict[Layout | None, tuple[str, ...]] = {
    "Sawtooth responses": ("design", "exercise"),
    "Qualtrics MaxDiff": ("best", "worst"),
    "Qualtrics conjoint": ("choices",),
    "Qualtrics embedded": ("choices", "exercise"),
    "Qualtrics matrix": ("choices", "best", "worst"),
}


@with_progress
def read_survey(
    path: FileName,
    design: FileName | None = None,
    labels: FileName | Mapping[str, Sequence[Label]] | None = None,
    choices: Sequence[str] | None = None,
    best: Label = None,
    worst: Label = None,
    *,
    keep: Sequence[str] | str | None = None,
    weight: str | None = None,
    exercise: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> ChoiceData:
    """Read a conjoint or MaxDiff export from Sawtooth, Qualtrics or Conjointly. Its headers show its layout.

    Levels become categories, and "none" the outside option. Unanswered tasks are left out and counted. In a formula,
    ``.`` then stands for all the attributes.

    Parameters
    ----------
    path : str or path
        The responses: a table that `read` can open, or a ``.cho`` file.
    design : str or path, optional
        Sawtooth's design file, which its responses need.
    labels : str, path or dict, optional
        Names for level numbers: a table with a column for each attribute, or a list for each.
    choices : list of str, optional
        In a Qualtrics conjoint, the column with each task's answer. For matrix questions, those that are the MaxDiff.
    best, worst : optional
        The codes that mark those in a Qualtrics MaxDiff, unless they are words such as "Most" and "Least".
    keep : list of str, optional
        The respondents' own columns to keep, such as a segment. No other is read into the data, and addresses and
        names are refused.
    weight : str, optional
        Their sampling weight.
    exercise : str, optional
        Which one to read, if the file has several.
    encoding, sheet
        As for `read`.

    Returns
    -------
    ChoiceData
        With the columns ``respondent``, ``task``, ``concept`` and ``choice``. Its `holdout` has the fixed tasks.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("one.cho").write_text("7 0 2 1 1   2 1   1 2   2 1   3 10")
    >>> data = ck.read_survey("one.cho", labels={"brand": ["Alto", "Brava"], "price": [2, 3]})
    >>> data.frame[["concept", "choice"]].to_dict("list")
    {'concept': ['1', '2', 'none'], 'choice': [0, 0, 1]}
    """
    for name, value in {"best": best, "worst": worst, "weight": weight, "exercise": exercise}.items():
        check_name(value, f"{name}= takes one name or code")
    is_cho = not hasattr(path, "columns") and to_path(path).suffix.lower() == CHO_SUFFIX
    table = pd.DataFrame() if is_cho else read_table(path, Reading(keep_padding=True), encoding, sheet)
    layout = layout_of(table)
    if not is_cho and layout in (None, "Sawtooth design"):
        what = (
            "a design. Give the responses first, and this as design=" if layout else "no export that read_survey knows"
        )
        raise ChoiceKitError(f"'{path}' is {what}. For an ordinary table of choices, use read.")
    given = {"design": design, "choices": choices, "best": best, "worst": worst, "exercise": exercise}
    for name, value in given.items():
        if value is not None and name not in _TAKES.get(layout, ()):
            raise ChoiceKitError(f"{name}= would do nothing here, since the file's layout is {layout or CHO_SUFFIX}.")

    columns = None if choices is None else as_list(choices)
    if layout is None:
        tasks = sawtooth.read_cho(to_path(path), encoding)
    elif layout == "Sawtooth responses":
        if design is None:
            raise ChoiceKitError("Sawtooth's responses say only which concept was picked. Give design= (--design) too.")
        tasks = sawtooth.read_responses(table, read_table(design, Reading(), encoding), exercise)
    elif layout == "Sawtooth long":
        tasks = sawtooth.read_long_file(table)
    elif layout == "Conjointly":
        tasks = _read_conjointly(table)
    else:
        tasks = _read_qualtrics(qualtrics.Export.of(table), layout, columns, best, worst, exercise)
    return choice_data(tasks, read_labels(labels, encoding), as_list(keep), weight)


def _read_qualtrics(
    export: qualtrics.Export, layout: Layout, choices: list[str] | None, best: Label, worst: Label, exercise: str | None
) -> Tasks:
    if layout == "Qualtrics MaxDiff":
        return qualtrics.read_maxdiff_project(export, best, worst)
    if layout == "Qualtrics matrix":
        return qualtrics.read_matrix(export, choices, best, worst)
    if layout == "Qualtrics conjoint":
        return qualtrics.read_conjoint_project(export, choices)
    return qualtrics.read_embedded(export, choices, exercise)


def _read_conjointly(table: pd.DataFrame) -> Tasks:
    """A column is an attribute if it tells the concepts of a task apart, and otherwise the respondent's own."""
    *ids, response = (find(name, list(table.columns)) for name in CONJOINTLY)
    rows = table.drop(columns=ids).set_axis(pd.MultiIndex.from_frame(table[ids], names=[PERSON, TASK, CONCEPT]))
    picks, rows = pd.Series(to_numbers(rows[response]), rows.index), rows.drop(columns=response)
    varies = rows.groupby(level=[PERSON, TASK]).nunique().max() > 1
    levels = rows.loc[:, varies].astype(object).map(text, na_action="ignore")
    tasks = sawtooth.from_rows(levels, picks, is_none=levels.isna().all(axis=1), is_coded=False)
    return replace(tasks, people=rows.loc[:, ~varies].groupby(level=PERSON).first())


def read_labels(
    labels: FileName | Mapping[str, Sequence[Label]] | None, encoding: str | None
) -> dict[str, list[Label]] | None:
    if labels is None:
        return None
    if isinstance(labels, Mapping):
        if not all(isinstance(each, Iterable) and not isinstance(each, str) for each in labels.values()):
            raise ChoiceKitError(f"labels= gives a list of levels for each attribute, not {brief(labels)}.")
        return {text(name): list(each) for name, each in labels.items()}
    table = (
        labels if isinstance(labels, pd.DataFrame) else read_table(labels, Reading(may_be_one_column=True), encoding)
    )
    if not isinstance(
        labels, pd.DataFrame
    ):  # Again, now that its columns are known to be labels, so that "$9.90" stays as it is.
        table = read_table(labels, Reading(labels=list(table.columns), may_be_one_column=True), encoding)
    # A short column ends in empty cells, which also make whole numbers look like fractions.
    # An apostrophe before a sign is there to keep a spreadsheet from running the label.
    return {
        text(name).strip(): [
            re.sub(r"^'(?=[=+@-])", "", text(label)) for label in column.iloc[: column.notna().cumsum().argmax() + 1]
        ]
        for name, column in table.items()
    }
