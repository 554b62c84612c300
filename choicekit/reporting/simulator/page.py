"""Writing the simulator."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files

import jinja2
from markupsafe import Markup

from choicekit.data.names import as_list
from choicekit.errors import ChoiceKitError, brief
from choicekit.kernels.nested import Nested
from choicekit.market.base import MarketBase
from choicekit.market.limits import resting_on_market_size
from choicekit.paths import FileName, check_writable, to_path, write_file
from choicekit.progress import progress
from choicekit.reporting.simulator.lineup import lineup_stage, some_products
from choicekit.reporting.simulator.packing import content
from choicekit.reporting.simulator.shelf import shelf_stage
from choicekit.reporting.words import ON_MARKET_SIZE, doubt_about_price, without_code
from choicekit.results.saving import plain
from choicekit.results.specification import Specification
from choicekit.threads import single_threaded_blas

MOST_PRODUCTS, MOST_BYTES = 100, 5_000_000
_SCRIPTS = ("engine", "figures", "scenarios", "dom", "editor", "results", "main")


def why_not(specification: Specification) -> str | None:
    """Why the page's arithmetic does not serve a model, if it does not."""
    if specification.sample.roles.alt is None:
        return "A regression has no products to change"
    if specification.design.set_terms is not None:
        return "In this model a product's utility depends on its rivals, and the page holds each product's own"
    is_logit = specification.assumes_iia or specification.mixture is not None
    if is_logit or isinstance(specification.make_kernel(), Nested):
        return None
    return f"The page works out logit shares, and those of a {specification.title.lower()} are not"


def simulator(
    market: MarketBase, path: FileName, by: str | Sequence[str] | None = None, title: str = "Market simulator"
) -> None:
    """Write one page on which someone with no Python can change products and see shares, sales and profit.

    It works offline and is under 5 MB. It holds anonymous utilities, and no ids or answers.

    Parameters
    ----------
    market : Market
        The base case, with any costs and owners. Observed cases get a price slider and switches for each product. A
        line-up, or a survey, gets products that are edited level by level.
    path : str or path
        Ending in ``.html``. The file is replaced atomically.
    by : str or list of str, optional
        Columns of segments to filter by.
    title : str

    Examples
    --------
    >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
    >>> ck.simulator(ck.Market(fit, cost=3), "simulator.html")
    """
    if not isinstance(market, MarketBase):
        raise ChoiceKitError(f"simulator takes a market, such as Market(fit), not {brief(market)}.")
    if to_path(path).suffix.lower() not in (".html", ".htm"):
        raise ChoiceKitError(f"A simulator's name ends in .html, and '{path}' does not.")
    if not isinstance(title, str):
        raise ChoiceKitError(f"title is text, not {brief(title)}.")
    check_writable(to_path(path))
    demand, alerts, steps = market.base_case()
    offers, specification = demand.offers, demand.offers.specification
    if reason := why_not(specification):
        raise ChoiceKitError(
            f"{reason}. Use a multinomial, nested, mixed, latent-class, hierarchical or aggregate logit."
        )
    is_survey = not offers.is_lineup and specification.is_of_concepts
    if not is_survey and len(offers.products) > MOST_PRODUCTS:
        raise ChoiceKitError(
            f"A page takes {MOST_PRODUCTS} products, and this has {len(offers.products):,}. Remove some."
        )
    with progress("Simulator"), single_threaded_blas():
        demand = some_products(demand) if is_survey else demand
        stage = lineup_stage(demand) if demand.offers.is_lineup else shelf_stage(demand)
        data = plain(content(stage, as_list(by)))
        reworded = dict.fromkeys(resting_on_market_size(offers), ON_MARKET_SIZE)
        alerts = (*(reworded.get(each) or without_code(each) or each for each in alerts), *doubt_about_price(demand))
    sample = specification.sample
    people = f" by {sample.members:,} people" if sample.members else ""
    about = [f"{specification.title}, fitted to {sample.cases:,} cases{people}."]
    about += [f"The base case is after: {steps}."] if steps and not offers.is_lineup else []
    about += [sample.origin.credit] if sample.origin.credit else []
    page = _rendered(
        title=title,
        data=data,
        alerts=alerts,
        about=about,
        is_lineup=demand.offers.is_lineup,
        has_outside=offers.outside is not None,
        choices=f"{demand.cases.case_mass().sum():,.0f}",
    )
    if len(page) > MOST_BYTES:
        raise ChoiceKitError(
            f"The page would have {len(page) / 1e6:.1f} MB, over the limit of 5. Use fewer levels or segments."
        )
    write_file(path, page)


def _rendered(**values: object) -> bytes:
    static = files(__package__) / "static"
    script = "\n".join(['"use strict";', *((static / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS)])
    # The page's policy lets only this very script run.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    template = environment.from_string((static / "page.html").read_text(encoding="utf-8"))
    style = Markup((static / "style.css").read_text(encoding="utf-8"))
    key = hashlib.sha256(repr(values).encode()).hexdigest()[:16]
    return template.render(**values, script=Markup(script), style=style, digest=digest, key=key).encode()
