"""What each command does. Every job takes the options that were given."""

import json
from contextlib import suppress
from typing import Any

import click
import pandas as pd

import choicekit as ck
from choicekit.cli.loading import (
    EXAMPLE,
    ROLES,
    Options,
    choice_data,
    data_for,
    fitted,
    number,
    pairs,
    pick,
    plain_table,
)
from choicekit.data.names import matches
from choicekit.display.document import Document
from choicekit.errors import ChoiceKitError
from choicekit.models.logit import plain_logit
from choicekit.paths import check_writable, to_path, write_file
from choicekit.reporting import glance
from choicekit.results.saving import plain

NOT_CONVERGED = 3


def _show(*results: Any) -> None:
    click.echo("\n\n".join(map(repr, results)))


def _check_target(options: Options, name: str) -> None:
    """Refuse before any work a path that would destroy an input, or whose folder is missing."""
    if name not in options:
        return
    target = to_path(options[name])
    check_writable(target)
    for source in pick(options, "file", "saved").values():
        with suppress(OSError):  # Either may not exist.
            if target.samefile(to_path(source)):
                raise ChoiceKitError(f"--{name} would overwrite the input '{target}'. Give another name.")


def inspect(options: Options) -> None:
    if not pick(options, *ROLES) and not options["file"].startswith(EXAMPLE):
        table = plain_table(options, [], [])
        _show(Document(glance.columns(table)))
        click.echo(
            f"\n{len(table):,} rows. To check them as choice data, name the columns: --case, --alt and --choice."
        )
        return
    data = choice_data(options)
    roles = [*data.case, *data.roles().values()]
    numeric = [name for name, column in data.table.items() if column.dtype.kind in "biuf" and name not in roles]
    _show(data, Document(glance.columns(data.table)), Document(glance.alternatives(data, numeric)))
    if data.has_choices:
        data.require_choices()


def fit(options: Options) -> None:
    _check_target(options, "save")
    result = fitted(options)
    if "save" in options:
        result.save(options["save"])
    logit = plain_logit(result) if "iia" in options and result.converged else None
    test = logit and ck.iia_test(logit, nests=result.model.options.get("nests"), **pick(options, "seed"))
    if "json" in options:
        facts = {
            name: getattr(result, name) for name in ("llf", "llnull", "aic", "bic", "nobs", "converged", "cov_type")
        }
        answer = {name: getattr(result, name).to_dict() for name in ("params", "bse", "pvalues")} | facts
        answer["dropped"] = result.model.sample.dropped
        if test:
            answer["iia"] = {name: getattr(test, name) for name in ("pvalue", "rejected", "method", "suggested_nests")}
            answer["iia"]["hausman"] = test.hausman.to_dict("index")
        click.echo(json.dumps(plain(answer), indent=2))
    else:
        shown: list[Any] = [result]
        with suppress(ChoiceKitError):  # A probit has no odds ratios, and nor has a fit that did not converge.
            shown.append(ck.odds_ratios(result))
        if logit:
            shown += [test] + (
                [] if logit is result else [ck.compare({"logit": logit, result.model.title.lower(): result})]
            )
        _show(*shown)
    if not result.converged:
        raise SystemExit(NOT_CONVERGED)


def _as_text(value: Any) -> Any:
    """A spreadsheet that opens a CSV would run a label such as "=A1" as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def predict(options: Options) -> None:
    _check_target(options, "output")
    result = ck.load(options["saved"])
    data = data_for(result, options)
    prediction = result.predict(data)
    if isinstance(data, pd.DataFrame):
        table = pd.concat([data, prediction.add_prefix("probability ")], axis=1)
    else:
        table = pd.concat([data.table[[*data.case, data.alt]], prediction], axis=1)
    table = table.apply(lambda column: column if column.dtype.kind in "biuf" else column.map(_as_text))
    written = table.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")
    if "output" in options:
        write_file(options["output"], written.encode("utf-8" if written.isascii() else "utf-8-sig"))
    else:
        click.echo(written, nl=False)


def scenario(options: Options) -> None:
    result = ck.load(options["saved"])
    before = ck.Market(result, data_for(result, options))

    def numbers(flag: str) -> dict[str, float]:
        given = pairs(options.get(flag.replace("-", "_"), ()), flag)
        return {name: number(value, flag) for name, value in given.items()}

    after = before = before.calibrate(numbers("calibrate")) if "calibrate" in options else before
    for name, like in pairs(options.get("add", ()), "add").items():
        after = after.add(name, like=like)
    columns = result.model.design.variables.columns()
    for flag in ("set", "scale"):
        for target, written in pairs(options.get(flag, ()), flag).items():
            column, _, alternative = (target, "", "") if matches(target, columns) else target.partition(":")
            is_number = flag == "scale" or all(columns[name] for name in matches(column, columns))
            value = number(written, flag) if is_number else written
            after = getattr(after, flag)(column, {alternative: value} if alternative else value)
    after = after.remove(*options["remove"]) if "remove" in options else after
    shown: list[Any] = [before.shares() if after is before else after.versus(before, **pick(options, "price"))]
    if "elasticities" in options:
        shown.append(after.elasticities(options["elasticities"]))
    if costs := numbers("best-price"):
        shown.append(after.best_price(list(costs), costs, **pick(options, "price")))
    _show(*shown)


def report(options: Options) -> None:
    _check_target(options, "output")
    _show(ck.report(fitted(options), options["output"], **pick(options, "price", "title", "order", "seed")))
    click.echo(f"\nWrote {options['output']}")
