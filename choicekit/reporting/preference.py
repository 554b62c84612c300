"""Which model a report's answers come from."""

from contextlib import suppress
from dataclasses import dataclass

from choicekit.diagnostics.comparison import why_incomparable
from choicekit.diagnostics.iia.result import IIATest, iia_test
from choicekit.errors import ChoiceKitError, quietly
from choicekit.models.nested.tree import Nests
from choicekit.models.rivals import fit_like, plain_logit, with_nests, with_random_tastes
from choicekit.results.fit import Fit

GIVEN, LOGIT = "this model", "logit"


@dataclass(frozen=True)
class Preference:
    """The fit that was given, its plain logit, and the models that the IIA test leads to."""

    test: IIATest
    fits: dict[str, Fit]
    name: str
    reason: str

    @classmethod
    def among_rivals_of(cls, fit: Fit, nests: Nests | None, seed: int) -> "Preference":
        logit = plain_logit(fit)
        test = iia_test(logit, nests=nests, seed=seed)
        fits = {LOGIT: logit} if logit is fit else {LOGIT: logit, GIVEN: fit}
        if nests:
            fits["nested"] = fit_like(logit, with_nests(logit, nests))
        if test.suggested_fit is not None and not any(_same_nests(test.suggested_fit, each) for each in fits.values()):
            # The search always uses robust errors, and the report keeps the kind that the user chose.
            covariance = logit.require_covariance("report")
            fits["suggested nests"] = test.suggested_fit.with_cov(covariance.kind, covariance.groups)
        if logit is fit and test.suggested_tastes:
            with quietly(), suppress(ChoiceKitError):  # If it cannot be estimated, that only rules it out.
                fits["suggested tastes"] = fit_like(logit, with_random_tastes(logit, test.suggested_tastes, seed))
        return cls(test, fits, *_preferred(fits, LOGIT if logit is fit else GIVEN, test.rejected))

    @property
    def fit(self) -> Fit:
        return self.fits[self.name]

    @property
    def is_rejected(self) -> bool:
        """Whether the answers rest on IIA though the test rejects it."""
        return self.test.rejected and self.fit.specification.assumes_iia


def _same_nests(one: Fit, other: Fit) -> bool:
    return one.specification.nests == other.specification.nests


def _preferred(fits: dict[str, Fit], given: str, is_iia_rejected: bool) -> tuple[str, str]:
    """A fit's name, and why it is preferred."""
    # A model that the report added must have converged, with nothing wrong that the plain logit does not share.
    sound = {name: fit for name, fit in fits.items() if name == given or (fit.converged and not fit.model_alerts())}
    relaxed = {name: fit for name, fit in sound.items() if not fit.specification.assumes_iia and not fit.model_alerts()}
    if len(sound) == 1 or why_incomparable(list(sound.values())):
        return given, "it is the one that was given, and no rival could be shown to be better"
    if is_iia_rejected and relaxed:
        best = min(relaxed, key=lambda name: relaxed[name].bic)
        if len(relaxed) == 1:
            return best, "IIA is rejected"
        return best, "IIA is rejected, and of the models that relax it this has the lowest BIC"
    return min(sound, key=lambda name: sound[name].bic), "it has the lowest BIC"
