"""The questions that can be put to any fitted model."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.choice_data import ChoiceData
from choicekit.data.history import COLUMNS as HISTORY_COLUMNS
from choicekit.data.names import check_name, find, find_each, matches, positions, text
from choicekit.data.outside import append_alternative
from choicekit.design.support import undeclared_outside
from choicekit.design.variables import complete_cases
from choicekit.display.document import Displayable, Section
from choicekit.display.estimate import Estimate
from choicekit.errors import ChoiceKitError, brief, listing
from choicekit.market import limits, pricing, responses
from choicekit.market.calibration import calibrated
from choicekit.market.change import Change, change_between
from choicekit.market.population import population_of
from choicekit.market.shares import Shares, shares_table
from choicekit.market.state import State
from choicekit.results.alerts import price_column, refuse_undeclared_outside
from choicekit.results.fit import Fit, checked

Result = TypeVar("Result", bound=Estimate)


class Market(Displayable):
    """A fitted model on a set of cases, for asking what a change would do.

    Every figure honours the data's weights and has a 95% interval from the fit's covariance, by the delta method.
    The scenario methods return a new market, so they can be chained.

    Parameters
    ----------
    fit : Fit
        Of any model: estimated, loaded, or from `with_params` (which gives no intervals).
    data : ChoiceData or DataFrame, optional
        The cases that make up the market. By default, the estimation data. If the model has an outside option, every
        case is offered it.
    price : str, optional
        The price column. By default, one called price, or else the only one with a name like it, such as cost.
    history : ChoiceData or False, optional
        For a model in which people differ, the choices that show each panel member's own tastes. By default the
        estimation data, or for a loaded model the choices in `data`. False treats everyone as a stranger.
    """

    def __init__(self, fit: Fit, data: Any = None, price: str | None = None, *, history: Any = None) -> None:
        model = checked(fit, "Market").model
        given = (
            model.estimation_data("Market without data") if data is None else model.accept(data, ["weight", "count"])
        )
        given = model.with_outside_option(given.local("Market"))  # Otherwise everyone would have to buy.
        cases = model.complete(given)[0]
        model.design.codes(cases, model.prediction_layout.named)
        refuse_undeclared_outside(model.undeclared_outside, "Market answers")
        if model.support is None:  # A format 1 file did not record whether its data had such rows.
            refuse_undeclared_outside(undeclared_outside(cases, model.design), "Market answers")
        uncertainty = fit.uncertainty.one_sided()
        population = population_of(fit, uncertainty.points, cases, data, history)
        self._state = State(model, cases, cases, uncertainty, population, np.arange(len(population.points)))
        if not self._state.mass > 0:
            raise ChoiceKitError("Every case in this market has a weight of zero. Check the weights or counts.")
        self._fit, self._price = fit, model.price if price is None else model.design.variables.name_of(price)
        self._steps: tuple[str, ...] = ()
        dropped = given.nobs - cases.nobs
        self._notes = (f"Cases dropped for missing values: {dropped:,}.",) * bool(dropped) + self._whose_tastes()

    def _whose_tastes(self) -> tuple[str, ...]:
        state = self._state
        if not state.model.layout.by_person:
            return ()
        known = len(np.unique(state.person[state.person >= 0]))
        if not known or state.data.members is None:
            return ("Everyone has the population's tastes, since nobody's own choices are known.",)
        return (f"{known:,} of {len(state.data.members.labels):,} people have their own tastes, from their choices.",)

    def _then(self, state: State, step: str) -> Self:
        market = copy.copy(self)
        market._state, market._steps = state, (*self._steps, step)
        state.blocks  # noqa: B018 - so that a scenario that the model cannot take fails here, not later
        return market

    def _alerts(self, price: str | None = None) -> tuple[str, ...]:
        """The fit's own, and what this market asks of it beyond its data."""
        return (*self._fit.alerts_with(price or self._price), *limits.beyond_range(self._state))

    def _noted(self, result: Result) -> Result:
        return replace(result, notes=(*result.notes, *self._notes))

    def sections(self) -> list[Section]:
        return self.shares().sections()

    def shares(self, by: str | None = None) -> Shares:
        """Market shares: the mean predicted probabilities over the actual cases.

        Parameters
        ----------
        by : str, optional
            A column of segments, each of which gets a column of shares.

        Returns
        -------
        Shares
            An `Estimate`. With an outside option, its `category` has the products' shares of what is bought.
        """
        data, title = self._state.data, "Market shares" + f" after: {'; '.join(self._steps)}" * bool(self._steps)
        if by is None:
            values, columns = self._state.shares(), None
        else:
            codes, labels = data.groups(by, "segment")
            if len(labels) * len(data.alternatives) > 200_000:
                raise ChoiceKitError(
                    f"'{by}' has {len(labels):,} segments, and the limit is 200,000 shares in all. Group them."
                )
            values, columns = self._state.shares(codes), labels.rename(by)
        return self._noted(shares_table(self._state, values, columns, title, self._alerts()))

    def elasticities(self, column: str, of: Any = None) -> Estimate:
        """Own and cross elasticities of the market shares.

        The raw column is changed and goes through the formula, so logs, interactions and context terms respond.

        Parameters
        ----------
        column : str
        of : label or list, optional
            The alternatives whose value changes. By default, each in turn.

        Returns
        -------
        Estimate
            The row is the share that responds and the column is the alternative that changes. A column that
            describes the chooser changes for the whole case, and gives a Series.
        """
        return self._noted(replace(responses.elasticities(self._state, column, of), alerts=self._alerts()))

    def marginal_effects(self, column: str, of: Any = None) -> Estimate:
        """Average marginal effects on the shares; for a 0/1 column such as a display, the lift from 0 to 1.

        Parameters
        ----------
        column, of
            As for `elasticities`.

        Returns
        -------
        Estimate
            Shaped as for `elasticities`. A category that describes the chooser gets a column for each level.
        """
        return self._noted(replace(responses.marginal_effects(self._state, column, of), alerts=self._alerts()))

    def _rows(self, name: Any, changes: Any) -> list[tuple[Array, Any, str]]:
        """For each change, its rows, its value and whom it is for."""
        data = self._state.data
        if not isinstance(changes, Mapping | pd.Series):
            # A wide table's alternatives that had no such column have no such attribute to change.
            lacking = [label for each in matches(name, data.filled) for label in data.filled[each]]
            rows = ~data.column(data.alt).isin(lacking).to_numpy() if lacking else np.ones(len(data.table), bool)
            return [(rows, changes, "")]
        if not isinstance(data, ChoiceData) or responses.describes_chooser(self._state, name):
            raise ChoiceKitError(
                f"'{name}' describes the chooser, so it takes one value for everyone, not one by alternative."
            )
        values = {find(label, self._state.products, "product"): value for label, value in changes.items()}
        return [(data.rows_of(label), value, f" of {label}") for label, value in values.items()]

    def scale(self, column: str, factors: float | Mapping[Any, float]) -> Self:
        """Multiply a column.

        Parameters
        ----------
        column : str
        factors : float or dict
            One factor for all, or factors by alternative: ``{"nabisco": 0.9}`` is a 10% cut.

        Returns
        -------
        Market
        """
        name = responses.model_column(self._state, column)
        if not self._state.model.design.variables.is_numeric(name):
            raise ChoiceKitError(f"'{name}' is a category in this model, so it cannot be scaled. Use set.")
        values, steps = self._state.data.numbers(name).astype(float), []
        for rows, factor, whose in self._rows(name, factors):
            values[rows] *= _number(factor, name)
            steps.append(f"{name}{whose} × {factor:g}")
        state = self._state.with_column(name, values)
        limits.refuse_impossible(state, name)
        return self._then(state, ", ".join(steps))

    def set(self, column: str, values: Any) -> Self:
        """Give a column one value in every case.

        Parameters
        ----------
        column : str
        values : scalar or dict
            One value for all, or values by alternative: ``{"nabisco": 99}``.

        Returns
        -------
        Market
        """
        name = responses.model_column(self._state, column)
        changes = self._rows(name, values)
        step = ", ".join(f"{name}{whose} = {value}" for _, value, whose in changes)
        return self._then(self._with_values(self._state, name, [change[:2] for change in changes]), step)

    @staticmethod
    def _with_values(state: State, name: Any, changes: list[tuple[Array, Any]]) -> State:
        numeric = state.model.design.variables.is_numeric(name)
        values = (
            state.data.numbers(name).astype(float) if numeric else state.data.column(name).to_numpy(object, copy=True)
        )
        for rows, value in changes:
            check_name(value, f"A level of '{name}' is given by its name")
            values[rows] = _number(value, name) if numeric else value
        state = state.with_column(name, values)
        complete_cases(state.model.design.variables, state.data, "raise")
        limits.refuse_impossible(state, name)
        return state

    def _long(self, purpose: str) -> ChoiceData:
        if not isinstance(self._state.data, ChoiceData):
            raise ChoiceKitError(f"{purpose} needs a model of long choice data; a regression's outcomes are fixed.")
        return self._state.data

    def _regrouped(self, state: State, sources: Mapping[str, Any]) -> State:
        """Carry calibrated constants over to a changed list of alternatives."""
        if state.offsets is None:
            return state
        labels = [sources.get(text(label), label) for label in state.data.alternatives]
        return replace(state, offsets=state.offsets[:, positions(labels, self._state.data.alternatives)])

    def remove(self, *alternatives: Any) -> Self:
        """Take alternatives off the market.

        Parameters
        ----------
        *alternatives : label

        Returns
        -------
        Market
        """
        data = self._long("remove")
        named = [label for each in alternatives for label in (each if isinstance(each, list | tuple | set) else [each])]
        labels = find_each(named, data.alternatives, "alternative")
        gone = np.isin(data.sets.alts.codes, positions(labels, data.alternatives))
        if (empty := data.sets.case_sums(~gone) == 0).any():
            raise ChoiceKitError(
                f"Without {listing(labels)}, case {data.case_labels[int(empty.argmax())]} has nothing to choose. "
                "Give the data an outside option, or leave such cases out of the market."
            )
        state = replace(self._state, data=self._state.with_rows(lambda table: table[~gone]))
        return self._then(self._regrouped(state, {}), f"remove {listing(labels, quote=False)}")

    def add(self, name: Any, /, like: Any, nest: str | None = None, **values: Any) -> Self:
        """Launch a product that is like an existing one.

        It is on offer wherever that one is, shares its constant and other parameters, and has its attributes
        except those that are given. Nobody has bought it yet, so ``loyalty`` and ``last_choice`` start at 0.

        Parameters
        ----------
        name : label
        like : label
        nest : str, optional
            In a nested logit, the nest that it joins. By default, that of `like`; ``""`` stands alone.
        **values
            Its own attributes, such as ``price=70``.

        Returns
        -------
        Market
        """
        data, model = self._long("add"), self._state.model
        check_name(name, "A new product is given by its name")
        if name is None:
            raise ChoiceKitError("A new product needs a name.")
        like = find(like, self._state.products, "product")
        if matches(name, [*data.alternatives, *model.design.labels]):
            raise ChoiceKitError(f"The model already has an alternative '{name}'. Give the new one another name.")
        rows = data.rows_of(like)
        cases = self._state.with_rows(lambda table: append_alternative(table, table[rows].copy(), data.alt, name))
        state = replace(
            self._state,
            model=model.with_copy(name, like, nest),
            data=cases,
            launches={**self._state.launches, name: like},
        )
        state, new = self._regrouped(state, {text(name): like}), np.arange(len(cases.table)) >= len(data.table)
        used = [column for column in model.design.attributes if matches(column, HISTORY_COLUMNS)]
        values = {column: 0 for column in used if not matches(column, values)} | values
        for column, value in values.items():
            state = self._with_values(state, responses.model_column(state, column), [(new, value)])
        described = "".join(f", {column} = {value}" for column, value in values.items())
        return self._then(state, f"add {name}, like {like}{described}")

    def calibrate(self, shares: Mapping[Any, float]) -> Self:
        """Move the constants so that the market has known shares.

        Parameters
        ----------
        shares : dict
            Fractions by alternative. Those left out share the rest as the model says.

        Returns
        -------
        Market
        """
        if not isinstance(shares, Mapping | pd.Series):
            raise ChoiceKitError("calibrate takes shares by alternative, such as {'a': 0.4, 'b': 0.6}.")
        return self._then(
            calibrated(self._state, {label: _number(share, "shares") for label, share in shares.items()}), "calibrate"
        )

    def versus(self, before: "Market", price: str | None = None, own: Any = None) -> Change:
        """Compare this scenario with another on the same cases.

        Parameters
        ----------
        before : Market
        price : str, optional
            The column in whose units consumer surplus is given. By default, the market's price.
        own : list, optional
            The launching firm's other products, for cannibalisation. By default, the one that a launch is like.

        Returns
        -------
        Change
            An `Estimate` of the change in each share, with `source_of_volume`, `cannibalisation` and `surplus`.
        """
        if not isinstance(before, Market):
            raise ChoiceKitError(f"versus takes the market to compare with, not {type(before).__name__}.")
        shared = len(before._steps) if self._steps[: len(before._steps)] == before._steps else 0
        title = f"Scenario: {'; '.join(self._steps[shared:]) or 'the market as it is'}"
        title += f", against: {'; '.join(before._steps)}" * (len(before._steps) > shared)
        price = price_column(self._state.model.design, self._price if price is None else price)
        alerts = tuple(dict.fromkeys([*self._alerts(price), *limits.beyond_range(before._state)]))
        return self._noted(change_between(before._state, self._state, title, price, own, alerts))

    def best_price(
        self, alternatives: Any, cost: Any = 0.0, price: str | None = None, bounds: Any = None
    ) -> pricing.Pricing:
        """The most profitable price for a brand, or for several brands with one owner.

        All of a brand's prices are scaled by one factor, so its promotions keep their depth. The answer is the mean
        price that results.

        Parameters
        ----------
        alternatives : label or list
        cost : float or dict
            The unit cost, for all or by brand. At 0, revenue is maximised.
        price : str, optional
            The price column. By default, the market's.
        bounds : tuple or dict, optional
            The lowest and highest mean price to try, for all or by brand. By default, the 1st and 99th percentiles of
            each brand's observed prices.

        Returns
        -------
        Pricing
            An `Estimate` of the best prices, with `demand`, `revenue` and `profit` curves.
        """
        price = self._state.model.design.variables.name_of((self._price or "price") if price is None else price)
        return self._noted(
            pricing.best_price(self._state, alternatives, cost, price, bounds, self._fit.alerts_with(price))
        )


def _number(value: Any, name: Any) -> float:
    if not isinstance(value, int | float | np.number | np.bool_) or not np.isfinite(value):
        raise ChoiceKitError(f"{name} takes a finite number here, not {brief(value)}.")
    return float(value)
