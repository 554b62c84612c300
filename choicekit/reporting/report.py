"""A fit as something that can be handed over."""

from collections.abc import Mapping

from choicekit.data.names import check_name
from choicekit.data.segments import segments_of
from choicekit.display.document import Document
from choicekit.display.sections import Heading, Section
from choicekit.errors import ChoiceKitError, brief, check_seed
from choicekit.market.accounts import Costs
from choicekit.models.nested.tree import Nests
from choicekit.paths import FileName, check_writable, to_path, write_file
from choicekit.progress import progress
from choicekit.reporting.chapters import chapters
from choicekit.reporting.request import Request, Scenario
from choicekit.results.fit import Fit, checked

TITLE = "Choice model report"


def report(
    fit: Fit,
    path: FileName,
    price: str | None = None,
    nests: Nests | None = None,
    title: str = TITLE,
    order: str | None = None,
    seed: int = 0,
    *,
    cost: Costs = None,
    by: str | None = None,
    scenarios: Mapping[str, Scenario] | None = None,
) -> Document:
    """Write one self-contained HTML page, or an Excel workbook with the same tables.

    It opens with what a manager can act on: rivals, price moves and promotions, or a survey's importances and
    utilities. The estimates, tests and method follow as an appendix. The answers come from the model that it prefers,
    which it names. It holds no respondent rows.

    Parameters
    ----------
    fit : Fit
    path : str or path
        Ending in ``.html`` or ``.xlsx``. The file is replaced atomically.
    price : str, optional
        The price column. By default, as for `Market`.
    nests : dict, optional
        The nests to show beside the logit, in place of those that the IIA test suggests.
    title : str
    order : str, optional
        The column that orders a panel's cases, for the "same as last time" baseline, if case ids do not.
    seed : int
        For the IIA bootstrap and the folds.
    cost : float, dict or str, optional
        Unit costs, as for `Market`. Without them, it says at what margin a price rise pays.
    by : str, optional
        A survey's column of segments.
    scenarios : dict, optional
        By name: a function that changes a market, such as ``lambda market: market.remove("Daily")``, which is given
        that of the preferred model. Or a changed market of your own, or the result of `Market.versus`.

    Returns
    -------
    Document
        The same tables and sentences, for a notebook or terminal.

    Examples
    --------
    >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
    >>> shown = ck.report(fit, "report.html", price="price")
    """
    return write_report(requested(fit, path, price, nests, title, order, seed, cost, by, scenarios), path, title)


def requested(
    fit: Fit,
    path: FileName,
    price: str | None = None,
    nests: Nests | None = None,
    title: str = TITLE,
    order: str | None = None,
    seed: int = 0,
    cost: Costs = None,
    by: str | None = None,
    scenarios: Mapping[str, Scenario] | None = None,
) -> Request:
    checked(fit, "report").require_estimation("report")
    suffix = to_path(path).suffix.lower()
    if suffix not in (".html", ".htm", ".xlsx"):
        raise ChoiceKitError(f"A report's name ends in .html or .xlsx, and '{path}' does not.")
    check_seed(seed)
    check_name(order, "order= takes the name of a column")
    if not isinstance(title, str):
        raise ChoiceKitError(f"title is text, not {brief(title)}.")
    if nests is not None and not isinstance(nests, Mapping):
        raise ChoiceKitError("nests is a dict from each nest's name to its members.")
    if nests is not None and fit.specification.explains == "inverted shares":
        raise ChoiceKitError("An AggregateLogit's nests need instruments, so give nests= to the model and report that.")
    if not isinstance(scenarios, Mapping | None):
        raise ChoiceKitError(f"scenarios is a dict from each one's name to a changed market, not {brief(scenarios)}.")
    specification = fit.specification
    if by is not None:
        if not specification.is_of_concepts:
            raise ChoiceKitError(
                "by= is for the report of a conjoint or a MaxDiff. If this is one, leave alt= out when you read it. "
                "For purchases, use Market(fit).shares(by=...)."
            )
        segments_of(fit.require_training("by=").cases.local("by="), by)
    price = specification.price if price is None else specification.design.variables.name_of(price)
    check_writable(to_path(path))
    return Request(fit, price, nests, order, seed, cost, by, scenarios or {})


def write_report(request: Request, path: FileName, title: str = TITLE) -> Document:
    with progress("Report"):
        if request.cost is not None:  # A mistake in it must not pass for a part that the model cannot give.
            request.market  # noqa: B018
        written = chapters(request)
    if to_path(path).suffix.lower() == ".xlsx":
        from choicekit.reporting.workbook import to_workbook as write
    else:
        from choicekit.reporting.page import to_page as write
    write_file(path, write(title, written))
    sections: list[Section] = [
        each
        for chapter in written
        for each in (
            Heading(f"{'Appendix: ' if chapter.is_in_appendix else ''}{chapter.title}".upper()),
            *chapter.sections,
        )
    ]
    return Document(sections)
