"""What each command does. Every job takes the options that were given."""

import json
from contextlib import suppress

import click
import pandas as pd

import choicekit as ck
from choicekit.aliases import Json
from choicekit.cli import outputs
from choicekit.cli.fitting import fitted
from choicekit.cli.inputs import FOR_CHOICE_DATA, choice_data, data_for, is_example, table_of
from choicekit.cli.options import Options, number, numbers, pairs, pick, refuse_idle
from choicekit.data.names import matches
from choicekit.data.roles import COLUMN_ROLES
from choicekit.diagnostics.iia.result import IIATest
from choicekit.display.document import Document
from choicekit.errors import ChoiceKitError, warn
from choicekit.market.accounts import Costs, Owners
from choicekit.models.rivals import plain_logit
from choicekit.paths import check_writable, to_path, write_file
from choicekit.readers.cells import Reading
from choicekit.reporting import glance
from choicekit.results.fit import Fit
from choicekit.results.new_data import offering_outside
from choicekit.results.saving import plain

NOT_CONVERGED = 3


def _show(*results: object) -> None:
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


def _refuse_idle_order(options: Options) -> None:
    if "loyalty" not in options:
        refuse_idle(options, ["order"], "it orders the cases for --loyalty")


def inspect(options: Options) -> None:
    _refuse_idle_order(options)
    if not pick(options, *COLUMN_ROLES) and not is_example(options):
        refuse_idle(options, FOR_CHOICE_DATA, "name the columns first, with --case, --alt and --choice")
        table = table_of(options, Reading())
        _show(Document(glance.columns(table)))
        click.echo(
            f"\n{len(table):,} rows. To check them as choice data, name the columns: --case, --alt and --choice."
        )
        return
    data = choice_data(options)
    roles = [*data.roles.case, *data.roles.columns().values()]
    numeric = [name for name, column in data.table.items() if column.dtype.kind in "biuf" and name not in roles]
    _show(data, Document(glance.columns(data.table)), Document(glance.alternatives(data, numeric)))
    if data.outcome is not None:
        data.require_choices()


def fit(options: Options) -> None:
    _check_target(options, "save")
    _refuse_idle_order(options)
    result = fitted(options, uses_seed="iia" in options)
    if "save" in options:
        result.save(options["save"])
    logit = plain_logit(result) if "iia" in options and result.converged else None
    test = None if logit is None else ck.iia_test(logit, nests=result.specification.nests, **pick(options, "seed"))
    if "json" in options:
        click.echo(json.dumps(_as_json(result, test), indent=2))
    else:
        shown: list[object] = [result]
        with suppress(ChoiceKitError):  # A probit has no odds ratios, and nor has a fit that did not converge.
            shown.append(ck.odds_ratios(result))
        if logit is not None:
            shown.append(test)
            if logit is not result:
                shown.append(ck.compare({"logit": logit, result.specification.title.lower(): result}))
        _show(*shown)
    if not result.converged:
        raise SystemExit(NOT_CONVERGED)


def _as_json(result: Fit, test: IIATest | None) -> Json:
    answer = {name: getattr(result, name).to_dict() for name in ("params", "bse", "pvalues")}
    answer |= {name: getattr(result, name) for name in ("llf", "llnull", "aic", "bic", "nobs", "converged", "cov_type")}
    answer |= {"dropped": result.specification.sample.dropped, "alerts": result.alerts}
    if test is not None:
        answer["iia"] = {name: getattr(test, name) for name in ("pvalue", "rejected", "method", "suggested_nests")}
        answer["iia"]["hausman"] = test.hausman.to_dict("index")
    return plain(answer, non_finite=lambda value: None)


def predict(options: Options) -> None:
    _check_target(options, "output")
    write = outputs.writer_for(options["output"]) if "output" in options else None
    result = ck.load(options["saved"])
    specification = result.specification
    data = data_for(specification, options, for_market=False)
    if specification.sample.roles.alt is None:
        table = pd.concat([data, result.predict(data).add_prefix("probability ")], axis=1)
    else:
        # The outside option gets its rows, so that each case's probabilities sum to one.
        data = offering_outside(data.without_outcome(), specification.sample, specification.design)
        table = pd.concat([data.table[[*data.roles.case, data.roles.alt]], result.predict(data)], axis=1)
    for alert in result.alerts:
        warn(alert)
    if write is None:
        click.echo(outputs.to_text(table), nl=False)
    else:
        write_file(options["output"], write(table))


def _cost(options: Options) -> Costs:
    given = options.get("cost", ())
    if len(given) != 1 or "=" in given[0]:
        return numbers(options, "cost") or None
    with suppress(ValueError):
        return float(given[0])
    return given[0]


def _owner(options: Options) -> Owners:
    given = options.get("owner", ())
    return given[0] if len(given) == 1 and "=" not in given[0] else pairs(given, "owner") or None


def scenario(options: Options) -> None:
    result = ck.load(options["saved"])
    if not pick(options, "sales_by", "add", "best_price"):
        refuse_idle(options, ["owner"], "add --sales-by owner to see each owner's sales")
    data = data_for(result.specification, options, for_market=True)
    before = ck.Market(result, data, options.get("price"), _cost(options), _owner(options))
    after = before = before.calibrate(numbers(options, "calibrate")) if "calibrate" in options else before
    for name, like in pairs(options.get("add", ()), "add").items():
        after = after.add(name, like=like)
    columns = {"cost": True, "owner": False} | result.specification.design.variables.columns
    columns |= {name: True for name in options.get("cost", ()) if name not in columns}
    for flag in ("set", "scale", "shift"):
        for target, written in pairs(options.get(flag, ()), flag).items():
            column, _, alternative = (target, "", "") if matches(target, columns) else target.partition(":")
            is_number = flag != "set" or any(columns[name] for name in matches(column, columns))
            value = number(written, flag) if is_number else written
            after = getattr(after, flag)(column, {alternative: value} if alternative else value)
    after = after.remove(*options["remove"]) if "remove" in options else after
    change = None if after is before else after.versus(before)
    shown: list[object] = [before.shares() if change is None else change]
    if "sales_by" in options or (change is None and "cost" in options):
        shown.append((before if change is None else change).sales(options.get("sales_by")))
    if "elasticities" in options:
        shown.append(after.elasticities(options["elasticities"]))
    priced = options.get("best_price", ())
    if priced and "cost" in options:
        if any("=" in item for item in priced):
            raise ChoiceKitError("--cost gives the costs, so --best-price takes only a product's name.")
        shown.append(after.best_price(list(priced)))
    elif costs := numbers(options, "best_price"):
        shown.append(after.best_price(list(costs), costs))
    _show(*shown)


def report(options: Options) -> None:
    _check_target(options, "output")
    if "panel" not in options and not is_example(options):
        _refuse_idle_order(options)
    result = fitted(options, uses_seed=True)
    _show(ck.report(result, options["output"], **pick(options, "price", "title", "order", "seed")))
    click.echo(f"\nWrote {options['output']}")
