"""What a market holds: its fit, its demand, and the steps that led to it."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Self, TypeVar

import pandas as pd

from choicekit.aliases import Frame
from choicekit.data.names import is_private
from choicekit.data.parts import Parts
from choicekit.display.document import Displayable
from choicekit.display.estimate import Estimate
from choicekit.errors import ChoiceKitError
from choicekit.market import sampling, scenarios
from choicekit.market.accounts import Costs, Owners
from choicekit.market.demand import Demand
from choicekit.market.limits import parts_beyond_range, resting_on_market_size
from choicekit.market.opening import open_market
from choicekit.market.prices.equilibrium import Reaction
from choicekit.market.whole import outline_of, relisted
from choicekit.progress import with_progress
from choicekit.results.fit import Fit, checked

Result = TypeVar("Result", bound=Estimate)


class MarketBase(Displayable):
    @with_progress
    def __init__(
        self,
        fit: Fit,
        data: Frame = None,
        price: str | None = None,
        cost: Costs = None,
        owner: Owners = None,
        *,
        history: Frame = None,
    ) -> None:
        specification = checked(fit, "Market").specification
        self._fit = fit
        self._price = specification.price if price is None else specification.design.variables.name_of(price)
        self._parts, self._notes, self._is_local = open_market(fit, data, self._price, cost, owner, history)
        self._start: Self | None = None
        self._is_on_training = data is None
        self._steps: tuple[tuple[str, str], ...] = ()
        """The words and the details of each."""
        self._step_alerts: tuple[str, ...] = ()
        self._reaction: tuple[int, Reaction] | None = None
        """The last equilibrium, with its place among the steps."""

    @property
    def _demand(self) -> Demand:
        """For the questions that need all the cases in one place."""
        if not self._is_local:
            raise ChoiceKitError(
                "This market question needs local data, and these are partitioned with Dask. Partitions give shares "
                "(but not of first choices) and sales, also after scale, shift, set, remove and add. For anything "
                "else, use Market(fit, sample), with a pandas sample of whole cases or panel members."
            )
        return self._parts.pieces[0]

    def _then(self, step: scenarios.Step) -> Self:
        return self._after(Parts([step]))

    def _in_each_part(self, change: Callable[[Demand], scenarios.Step]) -> Self:
        return self._after(self._parts.map(change))

    def _after(self, steps: Parts[scenarios.Step]) -> Self:
        """Every part describes its step alike."""
        steps.collect(lambda step: step.demand.offers.check())
        words, details, notes, alerts, is_a_start = steps.first(
            lambda step: (step.words, step.details, step.notes, step.alerts, step.is_a_start)
        )
        market = copy.copy(self)
        market._parts = relisted(steps.map(lambda step: step.demand))
        market._steps = (*self._steps, (words, details))
        market._start = None if is_a_start else self.start
        market._step_alerts = (*self._step_alerts, *alerts)
        market._notes = [*self._notes, *notes]
        return market

    def _price_named(self, price: str | None) -> str | None:
        return self._price if price is None else self._fit.specification.design.variables.name_of(price)

    def _alerts(self, price: str | None = None) -> tuple[str, ...]:
        """The fit's own, and what this market asks of it beyond its data."""
        is_as_fitted = self._is_on_training and not self._steps
        beyond = () if is_as_fitted else parts_beyond_range(self._parts.map(lambda demand: demand.offers))
        return tuple(dict.fromkeys([*self._lasting_alerts(price), *beyond]))

    def _lasting_alerts(self, price: str | None) -> tuple[str, ...]:
        """Those that hold at any prices."""
        return (*self._fit.alerts_with(price or self._price), *self._step_alerts)

    def _response_alerts(self, price: str | None = None) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self._alerts(price), *resting_on_market_size(self._demand.offers)]))

    @property
    def start(self) -> Self:
        """The market before its scenario: as it was made, or after its line-up, calibration or implied costs."""
        return self._start or self

    def base_case(self) -> tuple[Demand, tuple[str, ...], str]:
        """For a page that makes its own changes: the demand, the alerts that hold after any, and the steps so far."""
        alerts = [*self._lasting_alerts(None), *resting_on_market_size(self._demand.offers)]
        return self._demand, tuple(dict.fromkeys(alerts)), self._described()

    def _noted(self, result: Result) -> Result:
        is_sampled = outline_of(self._parts).is_sampled
        notes = [*result.notes, *([sampling.NOTE] if is_sampled else []), *self._notes]
        return replace(result, notes=tuple(dict.fromkeys(notes)), alerts=tuple(dict.fromkeys(result.alerts)))

    @property
    def frame(self) -> pd.DataFrame:
        """A copy of the market's rows as they now stand, with any costs and owners."""
        table = self._demand.cases.table
        return table.drop(columns=list(filter(is_private, table))).copy()

    def _described(self, first: int = 0) -> str:
        return "; ".join(words for words, _ in self._steps[first:])

    def _titled(self, subject: str) -> str:
        return f"{subject} after: {self._described()}" if self._steps else subject
