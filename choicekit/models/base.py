"""What all models share: building the design, fitting, predicting and saving."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.data.names import find, matches
from choicekit.design import formula as formulas
from choicekit.design.block import Block
from choicekit.design.building import BlockBuilder, centred
from choicekit.design.design import Design
from choicekit.design.formula import Formula, Part
from choicekit.design.layout import Layout
from choicekit.design.set_terms import SetTerms
from choicekit.design.support import ColumnSupport, Support, observe, undeclared_outside
from choicekit.design.variables import Variables, complete_cases
from choicekit.display.document import Section
from choicekit.errors import ChoiceKitError, check_option, listing, unknown, warn
from choicekit.estimation import baselines
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.covariance import Covariance, Sandwich, choose_kind, find_clusters
from choicekit.estimation.identification import independent_columns
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.progress import progress
from choicekit.estimation.threads import single_threaded_blas
from choicekit.kernels.base import Kernel
from choicekit.kernels.logit import Logit
from choicekit.kernels.utility import Utility
from choicekit.models import new_data
from choicekit.models.prediction import Predictor
from choicekit.models.problem import Problem, by_position
from choicekit.results.alerts import price_column
from choicekit.results.fit import Fit
from choicekit.results.records import Estimation, Sample, View

UNRELATED = "neither model is a special case of the other"


class Model(ABC):
    """A formula frozen on data. A subclass gives `_configure` and `_estimate`; the rest has defaults.

    `theta` is the vector that the kernel works with. It differs from the named parameters by centring, and where a
    covariance matrix is estimated through its Cholesky factor.
    """

    title: str
    explains = "choices"
    """What the likelihood is of. Likelihoods of different things are never compared."""
    assumes_iia = False
    layout = Layout()
    results: ClassVar[type[Fit]] = Fit
    names: list[str]
    kernel: Kernel

    predicts_among_buyers = False
    """True of a model from a format 1 file, whose predictions offer the outside option only where it has a row."""
    _known_alternatives: Sequence[Any] = ()

    def __init__(self, formula: str, data: Any, missing: str, **options: Any) -> None:
        parsed = formulas.parse(formula)
        check_option("missing", missing, ["raise", "drop"])
        self.formula, self.missing, self.options = formula, missing, options
        given = self._source(parsed, data)
        self._given: Cases | None = given
        set_terms, parts = self._set_terms(len(given.alternatives)), self._parts(parsed)
        if not given.is_labelled:
            parts = _without_constants(parts, parsed)
        codes = [code for part in parts for term in part.terms for code in term]
        variables = Variables.survey(list(dict.fromkeys(codes + (set_terms.expressions if set_terms else []))), given)
        counted = _without_weightless(given)
        self._used = used = complete_cases(variables, counted, missing, choices=True)[0]
        if used.has_choices:
            used.require_choices()
        self.design = Design.freeze(parts, variables.learn(used), used, self._base_first(used), set_terms)
        self.sample = Sample.of(used, dropped=counted.nobs - used.nobs, weightless=given.nobs - counted.nobs)
        if self.design.outside_constant and _spans_outside_constant(self.design, used):
            self.design = replace(self.design, outside_constant=False)
        self._configure()
        if len(set(self.names)) < len(self.names):
            raise ChoiceKitError(
                f"Two parameters would be called '{Counter(self.names).most_common(1)[0][0]}'. Rename the column."
            )
        self.design = centred(self.design, used, self._centrable())
        self._blocks: Blocks[Block] | None = Blocks.build(used, self.design, self.layout)

    def _base_first(self, data: Cases) -> list[Any]:
        labels = data.alternatives
        if len(labels) < 2:
            raise ChoiceKitError(f"The data have only {listing(labels)} to choose, and a model needs two.")
        if self._known_alternatives:
            return list(self._known_alternatives)
        base = labels[0] if self.options["base"] is None else find(self.options["base"], labels, "alternative")
        return [base, *(label for label in labels if label != base)]

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Self:
        model = cls.__new__(cls)
        model.formula, model.missing, model.options = state["formula"], state["missing"], state["options"]
        model._given, model._blocks, model.sample = None, None, Sample(**state["sample"])
        model.design = Design.from_json(state["design"], model._set_terms(len(model.sample.alternatives)))
        support = state["support"]
        model.support = support and {name: ColumnSupport(**column) for name, column in support.items()}
        model.undeclared_outside = state["undeclared_outside"]
        model.predicts_among_buyers = state["predicts_among_buyers"]
        model._configure()
        return model

    def to_json(self) -> dict[str, Any]:
        return {
            "class": type(self).__name__,
            "formula": self.formula,
            "missing": self.missing,
            "options": self.options,
            "sample": asdict(self.sample),
            "design": self.design.to_json(),
            "support": self.support and {name: asdict(column) for name, column in self.support.items()},
            "undeclared_outside": self.undeclared_outside,
            "predicts_among_buyers": self.predicts_among_buyers,
        }

    def on(self, data: Cases, **options: Any) -> Self:
        """The same specification, built afresh on some of its cases."""
        model = type(self).__new__(type(self))
        base = self.design.alternatives[0]
        if not any(self.design.shape[1:]) and not self.layout.named:
            # No alternative has weights of its own, so one that these cases lack can keep its place, as in a nest.
            model._known_alternatives = self.design.alternatives
        options = self.options | {"base": base if base in data.alternatives else None} | options
        Model.__init__(model, self.formula, data, self.missing, **options)
        return model

    @cached_property
    def support(self) -> Support | None:
        """The values that each numeric column had. A format 1 file did not record them."""
        return observe(self.design, self._used)

    @cached_property
    def undeclared_outside(self) -> Any:
        """An alternative that the data show to be "bought nothing" though they do not declare it, or None."""
        return self._used.parts.first(partial(undeclared_outside, design=self.design))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.formula!r}) on {self.sample.cases:,} cases, with {listing(self.names, 30)}"

    # What a model defines.

    @abstractmethod
    def _configure(self) -> None:
        """Check `options` against `design`, and set `names` and `kernel`. It runs on loading too, without data."""

    @abstractmethod
    def _estimate(self, problem: Problem, **how: Any) -> tuple[Array, Estimation]: ...

    def _source(self, formula: Formula, data: Any) -> Cases:
        if not isinstance(data, ChoiceData):
            raise ChoiceKitError(
                f"{type(self).__name__} takes ChoiceData, not {type(data).__name__}. Say which column is which: "
                "choicekit.ChoiceData(frame, case=..., alt=..., choice=...)."
            )
        outcome = data.choice if data.count is None else data.count
        if formula.outcome is not None and outcome is not None and not matches(formula.outcome, [outcome]):
            raise ChoiceKitError(
                f"The formula's left side is '{formula.outcome}', but the data's choice column is '{outcome}'."
            )
        return data

    def _parts(self, formula: Formula) -> list[Part]:
        """The generic, chooser, per-alternative and personal terms."""
        parts = formula.parts
        if len(parts) > 3:
            raise ChoiceKitError(
                f"'{formula.text}' has {len(parts)} parts; the most is 'generic | chooser | per-alternative'."
            )
        if len(parts) == 1 and not parts[0].intercept:
            raise ChoiceKitError(
                "The constants belong to the formula's second part. To leave them out, end it with '| 0'."
            )
        return parts + [Part([], intercept=True)] * (4 - len(parts))

    def _set_terms(self, alternatives: int) -> SetTerms | None:
        return None

    def _centrable(self) -> Array:
        """The weights whose variables may be centred, because the constants can take up the difference."""
        return np.ones(len(self.design.weights), bool)

    def _utility(self) -> Utility:
        return Utility(self.design.shape, self.design.owners)

    @property
    def weight_names(self) -> list[str]:
        """The names of the weights in the linear part of utility."""
        return self.design.names

    @property
    def weight_count(self) -> int:
        """How many of the leading parameters are such weights."""
        return len(self.design.weights)

    def places_of(self, weight: int) -> list[int]:
        """The parameters that belong to a weight."""
        return [weight]

    @property
    def joint(self) -> list[int]:
        """The parameters that describe one covariance matrix, and are not linear in `theta`."""
        return []

    @property
    def nulls(self) -> dict[str, float]:
        """The parameters that are tested against something other than 0."""
        return {}

    def uncentred(self, theta: Array, direction: int = 1) -> Array:
        """The linear part of `reported`; its inverse with a direction of -1."""
        return self.design.reported(theta, direction)

    def reported(self, theta: Array) -> Array:
        """The named parameters."""
        return self.uncentred(theta)

    def working(self, params: Array) -> Array:
        """The inverse of `reported`. It refuses values that the model cannot have."""
        return self.uncentred(params, -1)

    def kernel_at(self, theta: Array) -> Any:
        """The kernel for evaluating the likelihood at given parameters."""
        return self.kernel

    def weights(self) -> View:
        """The weights of utility, with a column for each kind of person."""
        return View(lambda theta: self.uncentred(theta)[: self.weight_count, None], self.weight_names)

    def log_odds(self) -> View:
        """The logs of the odds ratios, where the model gives them a meaning."""
        note = "exp(β): the factor by which one more unit multiplies the odds of an alternative against any other."
        return self.weights()._replace(note=note)

    def as_logit_weights(self, held: dict[str, float]) -> dict[str, float]:
        """Those of some fixed values that mean the same in a plain logit, under its names."""
        return held

    @property
    def price(self) -> str | None:
        """The column that is taken for the price unless a call names another."""
        return price_column(self.design)

    def alerts(self, fit: Fit) -> list[str]:
        """What is wrong with the estimates, in sentences that go with every answer."""
        return []

    def mixed_price_alerts(self, theta: Array, price: str) -> list[str]:
        """The same for a price weight that has the right sign at median tastes, but not for many people."""
        return []

    def comments(self, fit: Fit) -> list[Section]:
        """What the summary adds below the estimates."""
        return []

    def plot(self, fit: Fit, ax: Any, **options: Any) -> Any:
        raise ChoiceKitError(f"{type(self).__name__} has no picture of its own. Use plot() for the coefficients.")

    def without_surplus(self, price: int) -> str | None:
        """Why there is no consumer surplus in units of this weight's variable, or None if there is."""
        return None

    def restricted_by(self, small: "Model", held: dict[str, float]) -> str:
        """How a smaller model, with the parameters that it `held`, stands to this one, apart from its variables.

        "inside" if the likelihood ratio has its usual distribution, "boundary" if variances are set to zero, and
        otherwise the reason why there is no test.
        """
        return "inside" if type(small.kernel) in (Logit, type(self.kernel)) else UNRELATED

    def with_copy(self, label: Any, like: Any, nest: str | None = None) -> Self:
        """The model with one more alternative, which shares the parameters of the one labelled `like`."""
        if nest is not None:
            raise ChoiceKitError(f"{type(self).__name__} has no nests, so leave out nest=.")
        model = copy.copy(self)
        model.design = self.design.with_copy(label, like)
        model.kernel = replace(self.kernel, utility=model._utility())
        return model

    def loglike(self, theta: Array) -> float:
        self.estimation_data("The log-likelihood").require_choices()
        return Likelihood(self.kernel_at(theta), self.blocks("The log-likelihood"))(theta, 0).value

    def measures(self, theta: Array, llf: float) -> dict[str, float]:
        blocks = self.blocks("Measuring the fit")
        equal, null = self._baselines
        hits, mass = blocks.sum(partial(baselines.hits, kernel=self.kernel, theta=theta))
        ratios = {"r2_equal": 1 - llf / equal, "r2_null": 1 - llf / null if null < -1e-9 else np.nan}
        return {"llequal": equal, "llnull": null, **ratios, "hit_rate": hits / mass}

    @cached_property
    def _baselines(self) -> tuple[float, float]:
        blocks = self.blocks("Measuring the fit")
        return baselines.equal_shares(blocks), baselines.constants_only(blocks, len(self.design.alternatives))

    # Fitting.

    def fit(
        self,
        cov: str | None = None,
        start: Mapping[str, float] | None = None,
        fixed: Mapping[str, float] | None = None,
        maxiter: int = 200,
        groups: str | Sequence[str] | None = None,
    ) -> Fit:
        """Check that the estimates exist, and find them by maximum likelihood.

        Parameters
        ----------
        cov : {"hessian", "robust", "cluster"}, optional
            By default "cluster" on a panel and on counts whose case key has two columns, else "robust" with weights
            or counts, else "hessian".
        start : dict, optional
            Start values by parameter name.
        fixed : dict, optional
            Parameters to hold at given values.
        maxiter : int
            The most steps to take.
        groups : str or list of two, optional
            The column to cluster by, or the two for two-way clustering.

        Returns
        -------
        Fit
            If it did not converge, it warns, has ``converged=False`` and says so wherever it is shown.
        """
        return self._fit(cov, start, fixed, maxiter, groups)

    def _fit(self, cov: str | None, start: Any, fixed: Any, maxiter: int, groups: Any, **how: Any) -> Any:
        data = self.estimation_data("fit")
        if not data.has_choices:
            data.require_choices()
        if not self.names:
            raise ChoiceKitError(f"The formula '{self.formula}' has no parameters. Add a variable or the constants.")
        choose_kind(data, cov, groups)
        with progress(self.title), single_threaded_blas():
            theta, estimation = self._estimate(Problem(self, self.blocks("fit"), start, fixed, maxiter), **how)
            fit = self.results(self, theta, estimation, self.covariance(theta, estimation, cov, groups))
        if estimation.failure:
            warn(f"The fit did not converge: {estimation.failure}")
        return fit

    def check_fit_options(self, options: Mapping[str, Any], others: Sequence[str] = ()) -> None:
        """Refuse names that `fit` does not take. `others` are those of the call that passes them on."""
        known = list(inspect.signature(self.fit).parameters)
        if strays := set(options) - set(known):
            raise unknown("option called", min(strays), [*others, *known])

    def with_params(self, params: Mapping[str, float]) -> Fit:
        """Use given weights, with nothing fitted or checked for identification.

        Parameters
        ----------
        params : dict or Series
            A value for every parameter, by name.

        Returns
        -------
        Fit
            It predicts, has `llf` where the data have choices, and serves a `Market` without intervals.
        """
        values = by_position(params, self.names, "with_params")
        if lacking := [name for place, name in enumerate(self.names) if place not in values]:
            raise ChoiceKitError(f"with_params needs every parameter, and lacks {listing(lacking, 20)}.")
        return self.results(self, self.working(np.array([values[place] for place in range(len(values))])))

    def covariance(self, theta: Array, estimation: Estimation, kind: str | None, groups: Any) -> Covariance:
        if kind == "hessian" and groups is None:
            return Covariance(estimation.bread * estimation.dispersion, kind)
        data = self.estimation_data("Changing the standard errors")
        kind, groups = choose_kind(data, kind, groups)
        if kind == "hessian":
            return self.covariance(theta, estimation, kind, None)
        likelihood = Likelihood(estimation.kernel or self.kernel, self.blocks("fit"))
        clusters = find_clusters(data, groups, self.by_person)
        return Sandwich(likelihood, theta, estimation.bread).covariance(groups, clusters)

    # Data.

    @property
    def by_person(self) -> bool:
        """Whether the likelihood's independent units are panel members."""
        return self.layout.by_person and self.sample.members is not None

    @property
    def has_data(self) -> bool:
        """False once it has been saved and loaded."""
        return self._given is not None

    def estimation_data(self, purpose: str) -> Cases:
        """The cases that the model was built on, less any that were dropped."""
        if self._given is None:
            raise ChoiceKitError(
                f"{purpose} needs the estimation data, which a saved model does not hold. Pass data where the call "
                "takes them, or build and fit the model again."
            )
        return self._used

    def blocks(self, purpose: str) -> Blocks[Block]:
        self.estimation_data(purpose)
        assert self._blocks is not None
        return self._blocks

    def roles_in(self, data: Any, wanted: Sequence[str]) -> dict[str, Any]:
        """The wanted roles of the estimation data whose columns a plain frame has too."""
        return new_data.roles_in(data, self.sample, wanted)

    def accept(self, data: Any, roles: Sequence[str] = ()) -> Cases:
        """New data. A plain frame gets its ids, its availability and the further `roles`, where it has them."""
        return new_data.accept(data, self.sample, self.design, roles)

    def with_outside_option(self, data: Cases) -> Cases:
        """Local data in which every case is offered the model's outside option, if it has one."""
        outside = self.design.variables.outside
        if outside is None or not isinstance(data, ChoiceData):
            return data
        sizes = matches(data.market_size or self.sample.market_size, data.table.columns)
        return data.with_outside_option(outside, sizes[0] if sizes and data.count is not None else None)

    def answered_cases(self, data: Any) -> Cases | None:
        """Those of some new cases that say what was chosen, if any do."""
        cases = self.accept(data, ["choice"])
        if cases.choice is None or not cases.has_any_choice():  # A file of plans may have 0 or nothing in every row.
            return None
        unanswered = cases.missing_choices().get(cases.choice)
        if unanswered is None or self.design.variables.outside is not None:
            return cases
        return cases.subset(~unanswered[cases.case_rows])

    def complete(self, data: Cases, choices: bool = False) -> tuple[Cases, Array | None]:
        """The data less the cases that `missing` drops, and a mask of the rows that stay if any go."""
        return complete_cases(self.design.variables, data, self.missing, choices)

    @property
    def prediction_layout(self) -> Layout:
        return Layout(named=self.layout.named, extra_width=self.layout.extra_width)

    def predict(
        self,
        theta: Array,
        data: Any,
        adjust: Callable[[BlockBuilder, Array], None] | None = None,
        as_offered: bool = False,
    ) -> Any:
        """Probabilities. `adjust` may overwrite some. Unless `as_offered`, every case gets the outside option."""
        if data is None:
            self.estimation_data("predict without data")
        cases = self._given if data is None else self.accept(data)
        assert cases is not None
        outside = self.design.variables.outside
        if self.predicts_among_buyers and not matches(outside, cases.alternatives):
            warn(
                f"These data lack the outside option '{outside}', and a model saved by choicekit 0.1 then gives "
                "probabilities among those who buy. Fit and save it again, and every case gets the option."
            )
        adds_outside = outside is not None and not as_offered and not self.predicts_among_buyers
        predictor = Predictor(
            self.design, self.kernel, self.prediction_layout, self.missing, theta, adjust, adds_outside
        )
        return cases.by_row(predictor)

    # What statsmodels' summary_col reads.

    @property
    def endog_names(self) -> str:
        return self.title

    @property
    def data(self) -> Any:
        return SimpleNamespace(param_names=self.names)


def _without_constants(parts: list[Part], formula: Formula) -> list[Part]:
    """A place in the case is no brand, so it gets no weights of its own."""
    generic, chooser, specific, personal = parts
    if chooser.terms or specific.terms or (chooser.intercept and len(formula.parts) > 1):
        raise ChoiceKitError(
            "These alternatives are unlabelled, so none can have weights of its own. Keep to the formula's first "
            "part, where a chooser variable can be crossed with an attribute, or name their column with alt=."
        )
    return [generic, Part([], intercept=False), specific, personal]


def _without_weightless(data: Cases) -> Cases:
    """A case with no weight, or in which nothing was sold, is no observation."""
    if not data.has_choices or (data.weight is None and data.count is None):
        return data

    def weightless(part: Cases) -> Array | None:
        cases = part.case_mass() == 0
        return cases if cases.any() else None

    counted = data.parts.sum(lambda part: np.count_nonzero(part.case_mass()))
    if not counted:
        columns = listing(name for name in (data.weight, data.count) if name is not None)
        raise ChoiceKitError(f"No case counts for anything, since {columns} is zero in all of them. Check the data.")
    return data if counted == data.nobs else data.without(weightless)[0]


def _spans_outside_constant(design: Design, data: Cases) -> bool:
    """Whether the formula has the outside option's constant already, as when it has a dummy for every brand."""
    kernel = Logit(Utility(design.shape, design.owners))
    information = Likelihood(kernel, Blocks.build(data, design, Layout()))(np.zeros(kernel.utility.size)).information
    constant = design.shape[0] - 1
    order = [*np.delete(np.arange(len(information)), constant), constant]
    return not independent_columns(information[np.ix_(order, order)])[-1]
