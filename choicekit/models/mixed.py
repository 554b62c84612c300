"""The mixed logit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.design import formula as formulas
from choicekit.design.formula import Formula, Part
from choicekit.design.layout import Layout
from choicekit.design.slopes import LinearWeight, linear_weight
from choicekit.display.document import Section, Table, Text
from choicekit.errors import ChoiceKitError, check_count, check_flag, check_option, listing
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.optimiser import invert, scaled
from choicekit.estimation.simulation import MOST_DRAWS, fit_simulated
from choicekit.kernels.base import Posterior
from choicekit.kernels.devices import check_device
from choicekit.kernels.draws import normal_points
from choicekit.kernels.logit import Logit
from choicekit.kernels.mixed import Mixed
from choicekit.kernels.tastes import DISTRIBUTIONS, Tastes
from choicekit.models import correlations, refusals
from choicekit.models.base import UNRELATED, Model
from choicekit.models.mixed_fit import MixedFit
from choicekit.models.problem import Problem
from choicekit.results.fit import Fit
from choicekit.results.records import Estimation, View

POPULATION = 8192
_KEPT_DRAWS = 1_000_000
"""About how many posterior draws a market keeps, over all its people."""
_MANY_LIKE_PAYING = 0.2


class MixedLogit(Model):
    """A logit whose weights differ between people. On a panel, each person keeps theirs across cases.

    Parameters
    ----------
    formula, data, missing, base
        As for `MultinomialLogit`.
    random : dict
        A distribution by parameter name: "normal", "lognormal", "-lognormal" (always negative, for price),
        "triangular" or "uniform". The name ``"asc"`` stands for all the constants. For a lognormal taste, the mean
        and ``sd:`` parameters are those of its log.
    correlated : bool
        Let the normal and lognormal tastes be correlated.
    shift : dict, optional
        Chooser variables that move a random taste's mean, such as ``{"price": "income + age"}``.
    wtp_space : str, optional
        The price's name. Every other parameter is then a willingness to pay, and so are their distributions.
    draws : int, optional
        Draws for each person. By default the fit takes more until its simulation error is small.
    seed : int
    """

    title = "Mixed logit"
    layout = Layout(by_person=True, simulated=True, extra_width=60)
    results = MixedFit
    kernel: Mixed

    def __init__(
        self,
        formula: str,
        data: ChoiceData,
        missing: str = "raise",
        *,
        random: Mapping[str, str],
        correlated: bool = False,
        shift: Mapping[str, str] | None = None,
        wtp_space: str | None = None,
        draws: int | None = None,
        seed: int = 0,
        base: Any = None,
    ) -> None:
        if not isinstance(random, Mapping) or not random:
            raise ChoiceKitError("random gives a distribution for each taste that varies, such as {'price': 'normal'}.")
        for name, kind in random.items():
            check_option(f"random['{name}']", kind, DISTRIBUTIONS)
        if shift is not None and not isinstance(shift, Mapping):
            raise ChoiceKitError("shift gives the chooser variables that move each taste, such as {'price': 'income'}.")
        draws = None if draws is None else check_count("draws", draws, 16, MOST_DRAWS)
        options = {
            "random": dict(random),
            "correlated": check_flag("correlated", correlated),
            "shift": dict(shift or {}),
            "wtp_space": wtp_space,
        }
        super().__init__(
            formula, data, missing, **options, draws=draws, seed=check_count("seed", seed, 0, 2**32), base=base
        )

    def _source(self, formula: Formula, data: Any) -> Cases:
        return refusals.without_counts(super()._source(formula, data), "MixedLogit")

    def _parts(self, formula: Formula) -> list[Part]:
        terms = [term for text in self.options["shift"].values() for term in formulas.personal_terms(text)]
        return [*super()._parts(formula)[:3], Part(sorted(dict.fromkeys(terms), key=len), intercept=True)]

    def _weights_named(self, name: str) -> list[int]:
        """One weight, or all of a variable's: those of each alternative, or of each level of a category."""
        names, terms = self.weight_names, self.design.weight_terms
        found = formulas.find_parameter(name, list(dict.fromkeys(names + terms)))
        if found in names:
            return [names.index(found)]
        return [weight for weight, term in enumerate(terms) if term == found]

    def _configure(self) -> None:
        options, names = self.options, self.weight_names
        kinds = {weight: kind for name, kind in options["random"].items() for weight in self._weights_named(name)}
        random = dict(sorted(kinds.items()))
        if len(random) > 40:
            raise ChoiceKitError(
                f"{len(random)} tastes are random; the limit is 40. Keep those that differ most between people."
            )
        tied = [weight for weight, kind in random.items() if kind.endswith("normal") and options["correlated"]]
        if options["correlated"] and len(tied) < 2:
            raise ChoiceKitError("correlated=True needs at least two normal or lognormal tastes.")
        alone, driver = (
            [weight for weight in random if weight not in tied],
            {weight: at for at, weight in enumerate(random, 1)},
        )
        spreads = [(weight, driver[weight]) for weight in alone]
        spreads += [(weight, driver[other]) for row, weight in enumerate(tied) for other in tied[: row + 1]]
        shifts = self._shifts(random)
        self.names = [
            *names,
            *(f"sd:{names[weight]}" for weight in alone),
            *correlations.names([names[weight] for weight in tied]),
            *(f"{names[weight]}:{self.design.personal_names[variable]}" for weight, variable in shifts),
        ]
        self._correlated = slice(len(names) + len(alone), len(names) + len(spreads))
        loadings = spreads + [(weight, 1 + len(random) + variable) for weight, variable in shifts]
        price = None if options["wtp_space"] is None else self.linear_price(options["wtp_space"], "wtp_space").place
        self.kernel = Mixed(
            self._utility(), Tastes(len(names), random, loadings, price), options["draws"] or 512, options["seed"]
        )

    def _shifts(self, random: dict[int, str]) -> list[tuple[int, int]]:
        """Each weight whose mean is shifted, with the position of the personal variable that shifts it."""
        design, shifts = self.design, []
        terms = [frozenset(term.factors) for term in design.personal for _ in term.names(design.variables)]
        for name, text in self.options["shift"].items():
            wanted = set(map(frozenset, formulas.personal_terms(text)))
            for weight in self._weights_named(name):
                if weight not in random:
                    raise ChoiceKitError(
                        f"shift= moves random tastes, and '{name}' is not one. Use an interaction in the formula."
                    )
                shifts += [(weight, variable) for variable, term in enumerate(terms) if term in wanted]
        return shifts

    def linear_price(self, price: str, purpose: str) -> LinearWeight:
        linear = linear_weight(self.design, price)
        if linear is None or linear.slope <= 0:
            raise ChoiceKitError(f"{purpose} needs '{price}' to have one linear weight, in the formula's first part.")
        return linear

    def _centrable(self) -> Array:
        tastes = self.kernel.tastes
        lognormal_constant = any(
            weight in range(len(self.names))[self.design.constant_positions] for weight in tastes.signs
        )
        return ~np.isin(np.arange(tastes.size), list(tastes.random)) & (not lognormal_constant)

    def places_of(self, weight: int) -> list[int]:
        return np.flatnonzero(self.kernel.tastes.places[0] == weight).tolist()

    @property
    def joint(self) -> list[int]:
        return list(range(len(self.names))[self._correlated])

    @property
    def varying(self) -> list[int]:
        return list(self.kernel.tastes.random)

    def uncentred(self, theta: Array, direction: int = 1) -> Array:
        values, tastes, shifts = (
            super().uncentred(theta, direction),
            self.kernel.tastes,
            slice(self._correlated.stop, None),
        )
        if self.design.personal_centres is not None:
            values, (weights, drivers) = values.copy(), tastes.places
            centres = self.design.personal_centres[drivers[shifts] - 1 - len(tastes.random)]
            np.subtract.at(values, weights[shifts], direction * theta[shifts] * centres)
        return values

    def reported(self, theta: Array) -> Array:
        values = self.uncentred(theta).copy()
        values[self._correlated] = correlations.shown(theta[self._correlated])
        return values

    def working(self, params: Array) -> Array:
        theta = super().working(params).copy()
        for name, value in zip(
            self.names[self.weight_count : self._correlated.start], params[self.weight_count :], strict=False
        ):
            if value < 0:
                raise ChoiceKitError(f"'{name}' is a standard deviation, so it cannot be {value:g}.")
        if self.joint:
            theta[self._correlated] = correlations.entries_of(params[self._correlated], self.names[self._correlated])
        return theta

    def kernel_at(self, theta: Array, people: int | None = None) -> Mixed:
        kernel = replace(self.kernel, anchor=theta)
        if people is None:
            return kernel
        # With more people, each needs fewer draws for the same precision of an average.
        draws = np.clip(_KEPT_DRAWS // people, 64, min(kernel.prediction_cost, 512))
        return replace(kernel, draws=2 ** int(np.log2(draws)))

    def population(self, theta: Array, personal: Array | None = None) -> Array:
        """Equally likely tastes, as (1, weight, draw). `personal` has a row for each draw, or is typical."""
        tastes, draws = self.kernel.tastes, normal_points(len(self.varying), POPULATION, self.kernel.seed)
        personal = np.zeros((POPULATION, len(self.design.personal_names))) if personal is None else personal
        return tastes.values(theta, tastes.drivers(draws.T[:, :, None], personal).T)

    def sampled_people(self, purpose: str) -> Array | None:
        """The personal variables of a weighted sample of the estimation data's people, if the model has any."""
        if not self.design.personal:
            return None
        found = self.blocks(purpose).collect(lambda block: np.vstack([block.mass, block.personal])[:, :: block.tasks])
        mass, *personal = np.hstack(found)
        return np.transpose(personal)[
            np.random.default_rng(self.kernel.seed).choice(len(mass), POPULATION, p=mass / mass.sum())
        ]

    def raw_tastes(self, theta: Array, tastes: Array) -> Array:
        return tastes + (self.design.reported(theta) - theta)[: self.weight_count, None]

    def tastes(self, theta: Array, posterior: Posterior) -> Array:
        tastes = self.kernel.tastes
        return self.raw_tastes(theta, tastes.values(theta, tastes.drivers(posterior.draws, posterior.personal)))

    def utility_weights(self, theta: Array, posterior: Posterior) -> Array:
        return self.kernel.tastes.weights(self.tastes(theta, posterior))

    def fit(
        self,
        cov: str | None = None,
        start: Mapping[str, float] | None = None,
        fixed: Mapping[str, float] | None = None,
        maxiter: int = 200,
        groups: str | Sequence[str] | None = None,
        device: str = "cpu",
    ) -> MixedFit:
        """Find the estimates by simulated maximum likelihood.

        Parameters
        ----------
        cov, start, fixed, maxiter, groups
            As for every model.
        device : {"cpu", "gpu"}
            "gpu" runs the same kernel on CuPy, and needs the ``gpu`` extra.

        Returns
        -------
        MixedFit
        """
        check_device(device)
        return self._fit(cov, start, fixed, maxiter, groups, device=device)

    def _start(self, problem: Problem) -> Array:
        """The logit's weights, with spreads that move utility by about one.

        Correlated tastes start with the correlations of the logit's estimates. From none, the search tends to
        collapse to a singular covariance when variables are nearly collinear.
        """
        tastes = self.kernel.tastes
        plain = {
            at: value
            for at, value in problem.fixed_weights().items()
            if at not in tastes.signs and tastes.price is None
        }
        logit, search = problem.logit(plain)
        information = Likelihood(Logit(self.kernel.utility), problem.blocks)(logit.theta).information
        covariance, weights = search.whole(invert(search.free(information))), logit.theta.copy()
        spreads, errors = (
            0.7 / np.sqrt(np.maximum(np.diagonal(information), 1e-300) / problem.mass),
            np.sqrt(np.diagonal(covariance)),
        )
        if self.joint:
            spreads = np.where(errors > 0, 0.5 * errors * np.sqrt(problem.mass), spreads)
        if tastes.price is not None:
            divisors = np.where(np.arange(tastes.size) == tastes.price, 1, -weights[tastes.price])
            weights, spreads, errors = weights / divisors, spreads / np.abs(divisors), errors / np.abs(divisors)
        for weight, sign in tastes.signs.items():
            if sign * weights[weight] < -3 * errors[weight] and weight not in problem.fixed | problem.start:
                raise ChoiceKitError(
                    f"'{self.names[weight]}' is {tastes.random[weight]}, which is always "
                    f"{'positive' if sign > 0 else 'negative'}, but a plain logit gives it {weights[weight]:.3g}. Use "
                    f"'{'-lognormal' if sign > 0 else 'lognormal'}' or 'normal'."
                )
            weights[weight], spreads[weight] = np.log(max(sign * weights[weight], 0.2 * spreads[weight])), 0.5
        theta = np.append(weights, np.zeros(len(self.names) - tastes.size))
        theta[list(tastes.own_loadings.values())] = spreads[self.varying]
        if self.joint:
            tied = np.unique(tastes.places[0][self.joint])
            signs = np.array([tastes.signs.get(weight, 1.0) for weight in tied])
            linked = (
                scaled(covariance[np.ix_(tied, tied)])[0]
                * np.outer(signs, signs)
                * (0.95 if tastes.price is None else 0)
            )
            np.fill_diagonal(linked, 1)
            theta[self.joint] = (spreads[tied, None] * np.linalg.cholesky(linked))[np.tril_indices(len(tied))]
        return theta

    def _estimate(self, problem: Problem, **how: Any) -> tuple[Array, Estimation]:
        theta, search = problem.begin(self._start(problem))
        kernel, blocks = replace(self.kernel, device=how.get("device", "cpu")), problem.blocks
        if kernel.device == "gpu":
            blocks = Blocks.build(self.estimation_data("fit"), self.design, replace(self.layout, numbers=20_000_000))
        spreads = range(self.weight_count, self._correlated.start)
        result = fit_simulated(kernel, blocks, theta, search, self.options["draws"], spreads)
        notes = [
            f"Simulated with {result.kernel.draws:,} centred draws for each person (seed {kernel.seed}). Fresh "
            f"draws move the estimates by at most {result.error:.2f} standard errors, and the log-likelihood by "
            f"{result.llf_error:.2f}."
        ]
        if at_zero := [self.names[place] for place in result.search.held if place not in search.held]:
            notes.append(
                f"{listing(at_zero, quote=False)} is estimated at 0, with no standard error: the data show no "
                "differences between people there."
            )
        details = {
            "draws": result.kernel.draws,
            "simulation_error": result.error,
            "llf_simulation_error": result.llf_error,
        }
        return problem.conclude(
            result.optimum, result.search, replace(result.kernel, device="cpu"), notes=notes, details=details
        )

    def weights(self) -> View:
        def median(theta: Array) -> Array:
            tastes, draws = self.kernel.tastes, np.zeros((len(self.varying), 1))
            drivers = tastes.drivers(draws, np.zeros((1, len(self.design.personal_names))))
            return tastes.weights(self.raw_tastes(theta, tastes.values(theta, drivers)))[0]

        return View(median, self.weight_names, note="For a person with median tastes.")

    def as_logit_weights(self, held: dict[str, float]) -> dict[str, float]:
        """A lognormal taste's parameter is its log, and one in willingness-to-pay space is in money."""
        tastes = self.kernel.tastes
        return {
            name: held[name]
            for weight, name in enumerate(self.weight_names)
            if name in held and weight not in tastes.signs and (tastes.price in (None, weight) or held[name] == 0)
        }

    def log_odds(self) -> View:
        return self.weights()._replace(
            note="Within-person odds ratios, exp(β), for a person with median tastes. The market's odds move less."
        )

    def without_surplus(self, price: int) -> str | None:
        finite = price not in self.kernel.tastes.random or price in self.kernel.tastes.signs
        return None if finite else "a random price weight that can be near 0 gives it no mean; use '-lognormal'"

    @property
    def price(self) -> str | None:
        place = self.kernel.tastes.price
        return super().price if place is None else self.design.weight_column(place)

    def alerts(self, fit: Fit) -> list[str]:
        if fit.estimation is not None and (fit.estimation.details["simulation_error"] or 0) > 0.5:
            return ["The simulation error is not small beside the standard errors. Leave draws= out, or raise it."]
        return []

    def mixed_price_alerts(self, theta: Array, price: str) -> list[str]:
        linear = linear_weight(self.design, price)
        if linear is None or linear.place not in self.varying:
            return []
        rising = np.mean(self.population(theta)[0, linear.place] * linear.slope > 0)
        if rising < _MANY_LIKE_PAYING:
            return []
        return [
            f"Utility rises with {price} for {rising:.0%} of people, which is the wrong sign for a price and "
            "overstates what a higher one earns. Make its taste '-lognormal'."
        ]

    def comments(self, fit: Fit) -> list[Section]:
        tastes, names = self.kernel.tastes, self.weight_names
        notes = [
            "A standard deviation of 0 is on the boundary, so its p-value is only a guide; lr_test allows for that."
        ]
        if tastes.price is not None:
            notes.append(
                f"In willingness-to-pay space: every parameter but those of {names[tastes.price]} is in its units."
            )
        if tastes.signs:
            notes.append(
                f"For {listing((names[weight] for weight in tastes.signs), quote=False)}, the parameters are those of "
                "the log of the taste's size."
            )
        if self.design.personal:
            notes.append("The spread below is among people with typical values of the variables that shift the means.")
        drawn = self.raw_tastes(fit.theta, self.population(fit.theta))[0, self.varying]
        table = pd.DataFrame(
            {"distribution": list(tastes.random.values())},
            pd.Index([names[each] for each in self.varying], name="taste"),
        )
        table[["5%", "median", "95%"]] = np.quantile(drawn, [0.05, 0.5, 0.95], axis=1).T
        table["above 0"] = (drawn > 0).mean(axis=1)
        return [*map(Text, notes), Table(table, {"above 0": "percent"})]

    def restricted_by(self, small: Model, held: dict[str, float]) -> str:
        mine = {self.names[weight]: kind for weight, kind in self.kernel.tastes.random.items()}
        if not isinstance(small, MixedLogit):
            return "boundary" if super().restricted_by(small, held) == "inside" else UNRELATED
        theirs = {small.names[weight]: kind for weight, kind in small.kernel.tastes.random.items()}
        spread = set(small.names[small.weight_count :]) <= set(self.names)
        if not (theirs.items() <= mine.items() and spread and small.options["wtp_space"] == self.options["wtp_space"]):
            return UNRELATED
        at_zero = any(name.startswith("sd:") and not value for name, value in held.items())
        return "inside" if theirs == mine and not at_zero else "boundary"


def with_random_tastes(logit: Fit, random: Mapping[str, str], seed: int) -> Fit:
    """A logit's formula, data and settings, fitted as a mixed logit."""
    model, data = logit.model, logit.model.estimation_data("A mixed logit")
    assert isinstance(data, ChoiceData)
    return logit.refit(MixedLogit(model.formula, data, random=random, seed=seed, base=model.design.alternatives[0]))
