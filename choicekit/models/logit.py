"""The multinomial logit."""

from collections.abc import Mapping, Sequence
from typing import Any

from choicekit.arrays import Array
from choicekit.data.choice_data import ChoiceData
from choicekit.errors import check_option
from choicekit.kernels.logit import Logit
from choicekit.models.base import Model
from choicekit.models.problem import Problem
from choicekit.results.fit import Fit
from choicekit.results.records import Estimation


class MultinomialLogit(Model):
    """U = w·x + ε with independent Gumbel errors: the conditional and multinomial logit.

    Parameters
    ----------
    formula : str
        ``"generic | chooser | per-alternative"``. The constants are the second part's intercept.
    data : ChoiceData
    missing : {"raise", "drop"}
        Whether a missing value is an error or removes its whole case.
    base : label, optional
        The alternative whose constant and chooser weights are 0. By default, the first.
    """

    title = "Multinomial logit"
    assumes_iia = True

    def __init__(self, formula: str, data: ChoiceData, missing: str = "raise", *, base: Any = None) -> None:
        super().__init__(formula, data, missing, base=base)

    def _configure(self) -> None:
        self.names, self.kernel = self.weight_names, Logit(self._utility())

    def fit(
        self,
        cov: str | None = None,
        start: Mapping[str, float] | None = None,
        fixed: Mapping[str, float] | None = None,
        maxiter: int = 200,
        groups: str | Sequence[str] | None = None,
        penalty: str | None = None,
    ) -> Fit:
        """Check that the estimates exist, and find them by maximum likelihood.

        Parameters
        ----------
        cov, start, fixed, maxiter, groups
            As for every model.
        penalty : {None, "firth"}
            Firth's penalty reduces small-sample bias, and gives finite estimates under separation.

        Returns
        -------
        Fit
        """
        check_option("penalty", penalty, [None, "firth"])
        return self._fit(cov, start, fixed, maxiter, groups, penalty=penalty)

    def _estimate(self, problem: Problem, **how: Any) -> tuple[Array, Estimation]:
        optimum, search = problem.logit(problem.fixed, final=True, firth=how.get("penalty") == "firth")
        return problem.conclude(optimum, search, self.kernel, **how)


def plain_logit(fit: Fit) -> Fit:
    """The fit itself if it is a plain logit's, and otherwise a plain logit with the same formula and data."""
    model = fit.model
    if type(model.kernel) is Logit and model.design.set_terms is None:
        return fit
    data = model.estimation_data("The plain logit")
    assert isinstance(data, ChoiceData)
    return fit.refit(MultinomialLogit(model.formula, data, base=model.design.alternatives[0]))
