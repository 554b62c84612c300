"""Building and estimating a mixed logit."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import cast, get_args

from choicekit.aliases import Frame, Label
from choicekit.data.choice_data import ChoiceData
from choicekit.data.source import Source
from choicekit.design.formula import Formula
from choicekit.design.instruments import Instruments, read_instruments
from choicekit.design.missing import Missing
from choicekit.errors import ChoiceKitError, check_count, check_flag, check_option, check_seed, listing
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.constraints import Constraints
from choicekit.estimation.covariance import Groups, Kind
from choicekit.estimation.parameters import NamedValues
from choicekit.estimation.simulated.accuracy import MOST_DRAWS
from choicekit.estimation.simulated.fit import fit_simulated
from choicekit.kernels.devices import Device, check_device, running_on
from choicekit.kernels.tastes import Distribution
from choicekit.models import refusals
from choicekit.models.base import Model
from choicekit.models.mixed.fit import MixedFit
from choicekit.models.mixed.specification import EVERY_WEIGHT, MixedOptions, MixedSpecification, read_shift
from choicekit.models.mixed.start import start_values
from choicekit.models.problem import Problem, Solution
from choicekit.models.scale import read_scale
from choicekit.results.options import Options

_GPU_BLOCK_NUMBERS = 20_000_000


class MixedLogit(Model):
    """A logit whose weights differ between people. On a panel, each person keeps theirs across cases.

    Parameters
    ----------
    formula, data, missing, instruments, scale, base
        As for `MultinomialLogit`.
    random : dict or str
        A distribution by parameter name: "normal", "lognormal", "-lognormal" (always negative, for price),
        "triangular" or "uniform". The name ``"asc"`` stands for all the constants. One distribution alone is for every
        weight. For a lognormal taste, the mean and ``sd:`` parameters are those of its log.
    correlated : bool
        Let the normal and lognormal tastes be correlated.
    shift : dict or str, optional
        Chooser variables that move a random taste's mean, such as ``{"price": "income + age"}``, or every one's.
    wtp_space : str, optional
        The price's name. Every other parameter is then a willingness to pay, and so are their distributions.
    draws : int, optional
        Draws for each person. By default the fit takes more until its simulation error is small.
    seed : int

    Examples
    --------
    >>> coffee = ck.examples.load("coffee")
    >>> fit = ck.MixedLogit("price + display", coffee, random={"price": "-lognormal"}).fit()
    >>> "sd:price" in fit.params
    True
    """

    specification_class = MixedSpecification
    fit_class = MixedFit
    takes_stages = True
    specification: MixedSpecification

    def __init__(
        self,
        formula: str,
        data: ChoiceData,
        missing: Missing = "raise",
        *,
        random: Mapping[str, Distribution] | Distribution,
        correlated: bool = False,
        shift: Mapping[str, str] | str | None = None,
        wtp_space: str | None = None,
        draws: int | None = None,
        seed: int = 0,
        instruments: Instruments | None = None,
        scale: str | None = None,
        base: Label = None,
    ) -> None:
        random = {EVERY_WEIGHT: random} if isinstance(random, str) else random
        if not isinstance(random, Mapping) or not random:
            raise ChoiceKitError("random gives a distribution for each taste that varies, such as {'price': 'normal'}.")
        for name, kind in random.items():
            check_option(f"random['{name}']", kind, get_args(Distribution))
        options = MixedOptions(
            random=dict(random),
            correlated=check_flag("correlated", correlated),
            shift=read_shift(shift),
            wtp_space=wtp_space,
            draws=None if draws is None else check_count("draws", draws, 16, MOST_DRAWS),
            seed=check_seed(seed),
            instruments=read_instruments(instruments),
            scale=read_scale(scale),
            base=base,
        )
        self.build(formula, data, missing, options)

    def source(self, formula: Formula, data: Frame, options: Options) -> Source:
        return refusals.without_counts(super().source(formula, data, options), "MixedLogit")

    def fit(
        self,
        cov: Kind | None = None,
        start: NamedValues | None = None,
        fixed: NamedValues | None = None,
        maxiter: int = 200,
        groups: Groups = None,
        device: Device = "cpu",
        *,
        constraints: Constraints = None,
    ) -> MixedFit:
        """Find the estimates by simulated maximum likelihood.

        Parameters
        ----------
        cov, start, fixed, maxiter, groups, constraints
            As for every model.
        device : {"cpu", "gpu"}
            "gpu" runs the same kernel on CuPy, and needs the ``gpu`` extra.

        Returns
        -------
        MixedFit

        Examples
        --------
        >>> model = ck.MixedLogit("price", ck.examples.load("coffee"), random={"price": "normal"})
        >>> model.fit(device="cpu").converged
        True
        """
        check_device(device)
        return cast(
            MixedFit,
            self.fit_by(partial(self.estimate, device=device), cov, start, fixed, maxiter, groups, constraints),
        )

    def estimate(self, problem: Problem, device: Device = "cpu") -> Solution:
        specification, blocks = self.specification, self.blocks
        spreads = set(range(len(specification.weight_names), len(problem.parameters))) - set(problem.fixed)
        if len(spreads) >= (people := specification.sample.members or specification.sample.cases):
            raise ChoiceKitError(
                f"The tastes' distribution has {len(spreads):,} parameters, which {people:,} people cannot determine. "
                "Use HierarchicalLogit, which has a prior for them, or fewer random or correlated tastes."
            )
        theta, search = problem.begin(start_values(specification, problem))
        if device == "gpu":
            layout = replace(specification.layout, numbers=_GPU_BLOCK_NUMBERS)
            blocks = Blocks.build(self.cases, specification.design, layout)
        kernel = replace(specification.make_kernel(), device=device)
        with running_on(device):
            result = fit_simulated(kernel, blocks, theta, search, problem.parameters, specification.options.draws)
        notes = [
            f"Simulated with {result.kernel.draws:,} centred draws for each person (seed {kernel.seed}). Fresh "
            f"draws move the estimates by at most {result.error:.2f} standard errors, and the log-likelihood by "
            f"{result.llf_error:.2f}."
        ]
        at_bounds = sorted(set(result.search.held) - {*search.held, *problem.parameters.joint})
        if result.empty_directions:
            size = len(specification.correlated)
            notes.append(
                f"The covariance of the {size} correlated tastes is estimated as singular: people differ in only "
                f"{size - result.empty_directions} combinations of them. The standard errors take that as known. "
                "HierarchicalLogit asks less of the data."
            )
        if at_zero := [problem.parameters.names[place] for place in at_bounds]:
            notes.append(
                f"{listing(at_zero, quote=False)} {'is' if len(at_zero) == 1 else 'are'} estimated at 0, with no "
                "standard error: the data show no differences between people there."
            )
        theta, estimation = problem.conclude(result.optimum, result.search).noting(
            *notes, draws=result.kernel.draws, simulation_error=result.error, llf_simulation_error=result.llf_error
        )
        return Solution(theta, replace(estimation, kernel=replace(result.kernel, device="cpu")))
