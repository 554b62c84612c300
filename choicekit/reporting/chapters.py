"""A report's chapters in order: first what the reader can act on, and then the appendix."""

from contextlib import suppress
from dataclasses import replace

from choicekit.display.numbers import cell
from choicekit.display.sections import Heading, Section, Text
from choicekit.errors import ChoiceKitError, brief
from choicekit.market.change import Change
from choicekit.market.market import Market
from choicekit.market.sales import Sales
from choicekit.progress import count_pass, set_stage
from choicekit.reporting import appendix, purchases, survey
from choicekit.reporting.chapter import Chapter
from choicekit.reporting.request import Request, Scenario
from choicekit.reporting.words import plainly, without_code

_MOST_BARS = 15
_FAMILIES = {
    "logit": "a standard model of choice, in which products compete in proportion to their size",
    "nested": "a model in which some products compete more closely than others",
    "cross-nested": "a model in which products compete along several lines at once",
    "mixed": "a model in which people differ in their tastes",
    "hierarchical": "a model that learns each person's own tastes",
    "latent": "a model in which people fall into groups with different tastes",
    "inverted shares": "a model of each store's sales",
}


def _outcome(scenario: Scenario, request: Request) -> Market | Change:
    """A change from the market that it started from; or a line-up, which has nothing to be compared with."""
    found = scenario(request.market) if callable(scenario) else scenario
    if not isinstance(found, Market | Change):
        raise ChoiceKitError(f"A scenario is a changed market, or a function that gives one, not {brief(found)}.")
    if isinstance(found, Change) or found.start is found:
        return found
    return found.versus(found.start)


def _effects(change: Change, growth: Sales | None) -> str:
    points, effects = 100 * change.estimate, "no share moves"
    if points.max() > 0.005:
        effects = (
            f"{points.idxmax()} gains most share, {points.max():.2f} points, and {points.idxmin()} loses most, "
            f"{-points.min():.2f}"
        )
    if growth is not None and len(money := growth.total.estimate.drop("units").dropna()):
        effects += f". The {money.index[-1]} of all products together changes by {cell(money.iloc[-1], 'growth')}"
    return effects


def _scenarios(request: Request) -> Chapter:
    """A mistake in one is an error, since the user asked for it by name."""
    chapter, findings = Chapter("Scenarios", "Rivals do not react unless a scenario says so."), []
    for name, scenario in request.scenarios.items():
        outcome = _outcome(scenario, request)
        table = replace(outcome.shares() if isinstance(outcome, Market) else outcome, title=str(name))
        alerts = [
            Text(words, "alert")
            for each in table.alerts
            if each not in request.alerts and (words := without_code(each))
        ]
        if not callable(scenario):
            alerts.append(Text("This scenario has its own model and costs, which may not be those of the other parts."))
        if isinstance(outcome, Market):
            chapter.sections += [Heading(table.title), plainly(table)[0], *alerts]
            continue
        steps = outcome.title.removeprefix("Scenario: ")
        chapter.sections += [
            Heading(table.title),
            Text(f"What changes: {steps}. Shares change in points."),
            outcome.table(),
            *alerts,
        ]
        growth = None
        with suppress(ChoiceKitError):
            sales = outcome.sales()
            growth = sales.percent
            chapter.sections += plainly(sales)
        if len(table.estimate) <= _MOST_BARS:
            chapter.figures.append(replace(table, alerts=()).plot)
        findings.append(f"In “{name}”, {_effects(outcome, growth)}.")
    chapter.finding = " ".join(findings[:3])
    return chapter


def _accuracy(request: Request) -> str:
    specification, (result, how) = request.preferred.specification, request.validation
    if specification.sample.roles.count is not None:
        miss = 100 * result.scores["share error"].iloc[0]
        usual = request.shares[request.products].mean()
        return (
            f"{how}, the model misses a product's share by {miss:.2g} points on average. A usual share is {usual:.1%}."
        )
    hits = result.scores["hit rate"]
    rival = hits.iloc[1:].idxmax()
    # On a survey's screen, the most chosen alternative is only a position.
    guess = "a blind guess" if rival == "chance" or specification.is_of_concepts else f"a guess of “{rival}”"
    words = f"{how}, the model predicts {hits.iloc[0]:.0%} of choices, where {guess} gets {hits[rival]:.0%}."
    if rival == "same as last time" and hits[rival] > hits.iloc[0]:
        words += " So habit is strong, and the model would gain from knowing each person's past purchases."
    return words


def _trust(chapter: Chapter, request: Request) -> None:
    specification = request.preferred.specification
    sample, family = specification.sample, specification.errors.family
    people = f" by {sample.members:,} people" if sample.members else ""
    model = _FAMILIES.get(family, f"a {specification.title.lower()}")
    cases = "cases of sales" if sample.roles.count is not None else "choices"
    source = f"The answers come from {model}, fitted to {sample.cases:,} {cases}{people}."
    lines = [f"{source} {sample.origin.credit or ''}".strip()]
    with suppress(ChoiceKitError):
        chapter.finding = _accuracy(request)
        lines.append(chapter.finding)
    lines.append("Ranges in brackets are 95% intervals. They allow for the limited data, and not for a wrong model.")
    if specification.is_of_concepts:
        lines.append("These are answers to a survey. They rank products better than they forecast sales.")
    elif request.price is not None:
        if specification.options.instruments:
            lines.append("The model allows for prices that are raised when demand is strong.")
        else:
            lines.append("If prices were raised when demand was strong, people mind them more than is shown here.")
        lines.append("The figures are for the short run, and for prices like those in the data.")
    chapter.sections += [Text(words, "lead") for words in lines]
    chapter.sections += _plain_alerts(request)


def _plain_alerts(request: Request) -> list[Section]:
    unworded = "The appendix has a warning about this model."
    return [Text(words, "alert") for words in dict.fromkeys(without_code(each) or unworded for each in request.alerts)]


def chapters(request: Request) -> list[Chapter]:
    """A part that cannot be computed for this fit is left out of the front, and says why in the appendix."""
    kind = survey if request.fit.specification.is_of_concepts else purchases
    scenarios = [_scenarios(request)] if request.scenarios else []
    front, back, omitted = [], [], list[Section]()
    for title, write in (kind.writers(request) | {"How far to trust this": _trust}).items():
        set_stage(title)
        count_pass()
        try:
            write(chapter := Chapter(title), request)
            front.append(chapter)
        except ChoiceKitError as error:
            omitted.append(Text(f"The report has no part “{title}”. {error}"))
    front[-1:-1] = scenarios
    for title, write in appendix.writers(request).items():
        set_stage(title)
        back.append(Chapter(title, is_in_appendix=True))
        try:
            write(back[-1], request)
        except ChoiceKitError as error:
            back[-1].sections.append(Text(f"Not available. {error}"))
    back[-1].sections += omitted
    findings: list[Section] = [Text(chapter.finding, "lead") for chapter in front if chapter.finding]
    return (
        [Chapter("In brief", sections=findings + _plain_alerts(request)), *front, *back] if findings else front + back
    )
