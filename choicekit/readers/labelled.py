"""Stata and SPSS files, whose codes may have labels."""

import codecs
from pathlib import Path

import pandas as pd

from choicekit.aliases import Label
from choicekit.data.headers import names_in_headers
from choicekit.data.names import matches
from choicekit.readers import cells

SUFFIXES = (".dta", ".sav", ".zsav")


def read_labelled(file: Path, reading: cells.Reading, encoding: str | None) -> pd.DataFrame:
    """A column becomes a category only if every value has a label, and 0/1 columns stay numbers."""
    import pyreadstat

    read = pyreadstat.read_dta if file.suffix.lower() == ".dta" else pyreadstat.read_sav
    # The library takes iconv's names, such as euc-kr, where Python also allows euc_kr and other aliases.
    table, facts = read(str(file), encoding=encoding and codecs.lookup(encoding).name.replace("_", "-"))
    # An integer column with a gap arrives as Python objects.
    table = table.infer_objects()
    labels: dict[Label, dict[Label, str]] = dict(facts.variable_value_labels)
    alt, choice = (next(iter(matches(name, table.columns)), None) for name in (reading.alt, reading.choice))
    if alt in labels and choice is not None and choice not in labels and not table[choice].isin([0, 1]).all():
        labels[choice] = labels[alt]
    for name, column in list(table.items()):
        values = set(column.dropna().unique())
        names = labels.get(name, {})
        if name == choice and alt is None:
            # A wide file's headers have either the codes or the labels, and the choice must be written the same way.
            stays_coded = not names_in_headers(list(table.columns), list(names.values()))
        else:
            names_alternatives = name == alt or (name == choice and names == labels.get(alt))
            stays_coded = values <= {0, 1} and not names_alternatives
        has_distinct_labels = values <= set(names) and len(set(names.values())) == len(names)
        if values and has_distinct_labels and not stays_coded:
            table[name] = pd.Categorical(column.map(names), [names[code] for code in sorted(values)])
        elif pd.api.types.is_string_dtype(column):
            table[name] = cells.stripped(column)
        else:
            table[name] = cells.whole_if_possible(column)
    return table
