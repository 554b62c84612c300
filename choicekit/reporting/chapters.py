"""What a report says, whatever it is written as."""

import platform
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from choicekit import __version__
from choicekit.design.slopes import linear_weight
from choicekit.diagnostics.comparison import compare
from choicekit.diagnostics.ratios import odds_ratios, wtp
from choicekit.diagnostics.validation import validate
from choicekit.display.document import Section, Table, Text
from choicekit.display.estimate import Estimate
from choicekit.display.numbers import cell
from choicekit.errors import ChoiceKitError
from choicekit.market.market import Market
from choicekit.reporting import glance
from choicekit.reporting.preference import Preference
from choicekit.results import summary
from choicekit.results.fit import Fit

_WIDEST = 5
"""The most columns of elasticities, with their intervals, that fit on a printed page."""


@dataclass
class Chapter:
    title: str
    guide: str = ""
    """How to read it, for someone who is not an econometrician."""
    sections: list[Section] = field(default_factory=list)
    figures: list[Callable[[Any], Any]] = field(default_factory=list)
    """Each draws on the axes that it is given."""
    finding: str = ""
    """One sentence for the top of the report."""
    appendix: list[Section] = field(default_factory=list)
    """Tables too wide for a page, which only the workbook has."""


@dataclass(frozen=True)
class Request:
    fit: Fit
    price: str | None
    nests: Mapping[str, Any] | None
    order: str | None
    seed: int

    @cached_property
    def _preference(self) -> Preference | ChoiceKitError:
        try:
            return Preference.among_rivals_of(self.fit, self.nests, self.seed)
        except ChoiceKitError as error:
            return error

    @property
    def preference(self) -> Preference:
        if isinstance(self._preference, ChoiceKitError):
            raise self._preference
        return self._preference

    @property
    def preferred(self) -> Fit:
        """The fit that the answers come from. Without rivals, as for a loaded model, it is the one that was given."""
        return self.fit if isinstance(self._preference, ChoiceKitError) else self._preference.fit

    @property
    def source(self) -> str:
        """That fit, in words."""
        title = self.preferred.model.title.lower()
        return f"the {title} in “{'Estimates' if self.preferred is self.fit else 'Who competes with whom'}”"

    @property
    def alerts(self) -> list[str]:
        alerts = list(self.preferred.alerts_with(self.price or self.preferred.model.price))
        if not isinstance(self._preference, ChoiceKitError) and self._preference.is_rejected:
            alerts.append(
                "These answers assume IIA, which the data reject, and no model that relaxes it was found to fit. "
                "Who gains from whom is not to be trusted."
            )
        return alerts

    def of_preferred(self, answer: Estimate) -> Estimate:
        """An answer with its source and the alerts that go with that."""
        alerts = tuple(dict.fromkeys([*answer.alerts, *self.alerts]))
        return replace(answer, notes=(f"From {self.source}.", *answer.notes), alerts=alerts)


def _data(chapter: Chapter, request: Request) -> None:
    model = request.fit.model
    chapter.sections.append(Text(" ".join(summary.describe_sample(model)), "lead"))
    data = model.estimation_data("The table of alternatives").local("The table of alternatives")
    numeric = [name for name, is_number in model.design.variables.columns().items() if is_number]
    chapter.sections += glance.alternatives(data, numeric) + [
        Text(credit) for credit in [getattr(data, "credit", None)] if credit
    ]


def _estimates(chapter: Chapter, request: Request) -> None:
    chapter.guide = (
        "A positive weight makes an alternative more likely to be chosen. Where the 95% interval includes 0, "
        "the data do not settle which way the effect goes."
    )
    chapter.sections += request.fit.sections()


def _odds(chapter: Chapter, request: Request) -> None:
    ratios = request.of_preferred(odds_ratios(request.preferred))
    chapter.guide = (
        "An odds ratio of 1.5 means that one more unit raises the odds of being chosen by half; 1 means no effect."
    )
    chapter.sections += ratios.sections()[1:]
    chapter.figures += [ratios.plot] * (ratios.estimate.size <= 60)


def _substitution(chapter: Chapter, request: Request) -> None:
    preference = request.preference
    test = preference.test
    chapter.guide = (
        "A plain logit assumes that an alternative which gains takes from all the others in proportion to their "
        "shares. This is called independence of irrelevant alternatives (IIA). If it fails, some alternatives "
        "compete more closely."
    )
    chapter.sections += test.sections()[1:]
    chapter.finding = f"A plain logit assumes that all alternatives compete alike, which is called IIA. {test.findings}"
    if len(preference.fits) > 1:
        chapter.sections += compare(preference.fits).sections()
        chosen = f"The answers in this report come from {request.source}, because {preference.reason}."
        chapter.finding += f" {chosen}"
        chapter.sections.append(Text(f"{chosen} Its column is “{preference.name}”.", "lead"))
    for fit in preference.fits.values():
        if fit is not request.fit:
            chapter.sections += [*(Text(words, "alert") for words in fit.model.alerts(fit)), *fit.model.comments(fit)]
            if "nests" in fit.model.options:
                chapter.figures.append(partial(fit.plot, "model"))


def _elasticities(chapter: Chapter, request: Request) -> None:
    assert request.price is not None
    table = request.of_preferred(Market(request.preferred, price=request.price).elasticities(request.price))
    chapter.guide = f"An elasticity of −2 means that a 1% rise in {request.price} costs 2% of that share."
    chapter.figures.append(table.plot)
    if table.estimate.ndim == 1:
        chapter.sections += table.sections()[1:]
        return
    labels = table.estimate.columns
    own = table.to_frame().loc[[(label, label) for label in labels]].set_axis(labels)
    if len(labels) <= _WIDEST:
        chapter.sections += table.sections()[1:]
    else:
        note = Text("Each alternative's elasticity to its own value. The picture, and the workbook, have every pair.")
        chapter.sections += [Table(own, table.kind), *table.alert_sections(), Text(table.notes[0]), note]
        chapter.appendix = table.sections()
    extremes = own["estimate"].sort_values()
    chapter.finding = (
        f"A 1% rise in its own {request.price} changes the share of {extremes.index[0]} by {extremes.iloc[0]:+.2f}%, "
        f"and at the other extreme that of {extremes.index[-1]} by {extremes.iloc[-1]:+.2f}%."
    )


def _willingness(chapter: Chapter, request: Request) -> None:
    assert request.price is not None
    chapter.guide = f"How much more {request.price} a chooser would accept for one more unit of each attribute."
    model, at = request.preferred.model, None
    if linear_weight(model.design, request.price) is None:
        data = model.estimation_data("A typical price").local("A typical price")
        rows = data.product_rows()
        at = float(np.nanmedian(data.numbers(request.price)[slice(None) if rows is None else rows]))
    chapter.sections += request.of_preferred(wtp(request.preferred, request.price, at)).sections()


def _held_out(chapter: Chapter, request: Request) -> None:
    sample = request.fit.model.sample
    folds = min(5, sample.members or sample.cases)
    result = validate(request.preferred, folds=folds, order=request.order, seed=request.seed)
    chapter.guide = f"Each part of the data was predicted by {request.source}, fitted again without that part."
    chapter.sections += result.sections()[1:]
    chapter.figures.append(result.plot)
    hits = result.scores["hit rate"].map(cell, kind="percent")
    rivals = " and ".join(f"{rate} for “{name}”" for name, rate in hits.iloc[1:].items())
    whose = ", without knowing anyone's own tastes" if request.preferred.model.layout.by_person else ""
    chapter.finding = f"On held-out data the model picks {hits.iloc[0]} of choices correctly{whose}, against {rivals}."


def _method(chapter: Chapter, request: Request) -> None:
    model = request.fit.model
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas"))
    facts = {
        "Model": f"{model.title}: {model.formula}",
        "Options": ", ".join(
            f"{name}={value!r}" for name, value in model.options.items() if value not in (None, {}, [])
        )
        or "none",
        "Answers from": request.source,
        "Standard errors": summary.describe_errors(request.fit.estimated("report")[1]),
        "Intervals": "95%, by the delta method; Fieller's for willingness to pay",
        "Seed": f"{request.seed}, for the IIA bootstrap and the folds",
        "Software": f"choicekit {__version__}, Python {platform.python_version()}, {libraries}",
    }
    chapter.sections.append(Table(pd.Series(facts, dtype="str").to_frame("value"), header=False))


def chapters(request: Request) -> list[Chapter]:
    """A part that cannot be computed for this fit stays in the report, with the reason."""
    writers = {
        "The data": _data,
        "Estimates": _estimates,
        "Odds ratios": _odds,
        "Who competes with whom": _substitution,
    }
    if request.price is not None:
        writers |= {"Elasticities": _elasticities, "Willingness to pay": _willingness}
    written = []
    for title, write in (writers | {"Fit on held-out data": _held_out, "Method": _method}).items():
        written.append(Chapter(title))
        try:
            write(written[-1], request)
        except ChoiceKitError as error:
            written[-1].sections.append(Text(f"Not available. {error}"))
    findings: list[Section] = [Text(chapter.finding, "lead") for chapter in written if chapter.finding]
    findings += [Text(words, "alert") for words in request.alerts]
    return [Chapter("In brief", sections=findings)] * bool(findings) + written
