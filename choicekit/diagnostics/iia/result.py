"""The IIA test as users call it, and the models that it suggests."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.names import text
from choicekit.design.slopes import linear_weight
from choicekit.diagnostics.iia import wording
from choicekit.diagnostics.iia.evidence import Evidence, mask_of, tastes_that_last
from choicekit.diagnostics.iia.hausman import HausmanRow, hausman
from choicekit.diagnostics.iia.nest_search import NestSearch, candidate_trees
from choicekit.display.document import Displayable
from choicekit.display.sections import Heading, Section, Text
from choicekit.errors import ChoiceKitError, check_seed, check_share, listing
from choicekit.kernels.tastes import Distribution
from choicekit.models.nested.columns import nest_columns
from choicekit.models.nested.tree import Branch, Nests
from choicekit.models.rivals import is_plain_logit
from choicekit.progress import with_progress
from choicekit.results.claims import INDEPENDENT_GUMBEL
from choicekit.results.fit import Fit, checked

_MOST_TASTES = 6


@with_progress
def iia_test(
    fit: Fit, nests: Nests | str | Sequence[str] | None = None, drop: Label = None, alpha: float = 0.05, seed: int = 0
) -> "IIATest":
    """Test whether a logit's independence of irrelevant alternatives (IIA) holds.

    The verdict rests on score tests for each pair of alternatives as a nest, for the proposed nests, for all
    products against an outside option, and for random tastes in each variable.
    They are clustered on a panel and adjusted for their number.

    Parameters
    ----------
    fit : Fit
        Of a plain logit.
    nests : dict, str or list, optional
        Nests to test as well, written as for `NestedLogit`. For columns, it says which of them organise the market.
    drop : label or list, optional
        The alternatives that the Hausman–McFadden test drops together. By default it drops each in turn.
    alpha : float
        The significance level.
    seed : int
        For the bootstrap.

    Returns
    -------
    IIATest

    Examples
    --------
    >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
    >>> ck.iia_test(fit).suggested_nests
    {'Alto+Brava': ['Alto', 'Brava'], 'Casa+Daily': ['Casa', 'Daily']}
    """
    return IIATest(fit, nests, drop, alpha, seed)


class IIATest(Displayable):
    """The result of `iia_test`. The parts that need other fits are computed when first asked for.

    Attributes
    ----------
    pvalue : float
        Of the overall verdict; NaN if there is nothing to test.
    rejected : bool
    method : str
        Which test gave the verdict.
    organised_by : list
        Those of the columns in ``nests=`` whose products are closer substitutes, the clearest first.
    scores : DataFrame
        Every score test, strongest first, with its z and its adjusted p-value.
    """

    def __init__(
        self, fit: Fit, nests: Nests | str | Sequence[str] | None, drop: Label, alpha: float, seed: int
    ) -> None:
        specification = checked(fit, "iia_test").specification
        if fit.require_estimation("iia_test").penalty or specification.errors != INDEPENDENT_GUMBEL:
            raise ChoiceKitError(
                "iia_test examines a plain logit fitted by maximum likelihood, without a penalty. "
                "Fit MultinomialLogit with the same formula, and test that."
            )
        if specification.sample.roles.has_stages:
            raise ChoiceKitError("iia_test takes one pick for each case. Name only the first pick, with choice=.")
        check_share("alpha", alpha, least=0.001)
        columns = nest_columns(nests, fit.require_training("iia_test").cases)
        if nests is not None and not isinstance(nests, Mapping) and not columns:
            raise ChoiceKitError(
                "nests is a dict from each nest's name to its members, or columns of the data that name each product's "
                "nest. To drop alternatives, use drop=."
            )
        self._fit, self._alpha, self._proposed = fit, alpha, nests if isinstance(nests, Mapping) else None
        self._dropped = None if drop is None else mask_of(specification.design, Branch.read(drop).members)
        if self._dropped is not None and not 0 < self._dropped.sum() < len(self._dropped) - 1:
            raise ChoiceKitError("drop= must name at least one alternative, and leave at least two.")
        self._evidence = Evidence.of(fit, self._proposed, columns, check_seed(seed))
        self._refits: dict[Label, HausmanRow] = {}
        self.organised_by = self._evidence.organising_columns(alpha)
        self.scores = self._evidence.scores.copy()
        self.pvalue = self._evidence.pvalue
        self.rejected = bool(self.pvalue <= alpha)
        self.method = wording.method(self._evidence)

    @property
    @with_progress
    def hausman(self) -> pd.DataFrame:
        """The Hausman–McFadden test by dropped alternative, in its classic and its sandwich form."""
        return self._hausman(self._evidence.popular)

    @property
    def _assumption_fails(self) -> str | None:
        """Why the classic form's assumption of independent, equally weighted cases does not hold, if it does not."""
        roles = self._fit.specification.sample.roles
        if groups := self._fit.require_covariance("iia_test").groups:
            return f"cases are clustered by {listing(groups, quote=False)}"
        if roles.weight is not None:
            return "there are weights"
        return None if roles.count is None else "there are counts"

    def _hausman(self, codes: Array) -> pd.DataFrame:
        """Each row takes a refit, so it is made when first asked for."""
        labels, evidence, rows = self._fit.specification.design.alternatives, self._evidence, {}
        each_in_turn = [np.arange(len(labels)) == code for code in codes]
        if evidence.has_three and not self._fit.specification.scale_count:
            for mask in each_in_turn if self._dropped is None else [self._dropped]:
                dropped = [labels[code] for code in np.flatnonzero(mask)]
                name = dropped[0] if len(dropped) == 1 else ", ".join(map(text, dropped))
                if name not in self._refits:
                    self._refits[name] = hausman(self._fit, mask, evidence.clusters, self._assumption_fails is None)
                rows[name] = self._refits[name]
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="dropped"), list(HausmanRow._fields))

    @property
    def _can_be_relaxed(self) -> bool:
        return is_plain_logit(self._fit) and self._fit.specification.sample.roles.alt is not None

    @cached_property
    @with_progress
    def suggested_fit(self) -> Fit | None:
        """The nested logit with `suggested_nests`, or None."""
        if not self.rejected or not self._can_be_relaxed:
            return None
        search = NestSearch(self._fit, self._alpha)
        if (by_columns := search.best_of_columns(self.organised_by)) is not None:
            return by_columns
        return search.best(candidate_trees(self._evidence.closeness, self._evidence.paired), self._proposed)

    @property
    @with_progress
    def suggested_nests(self) -> dict[str, list[Label]] | list[str] | None:
        """A tree or columns for `NestedLogit`, already fitted, whose λ are all below 1 by a robust Wald test.

        It is None if IIA is not rejected, or if there is no such tree.
        """
        if self.suggested_fit is None:
            return None
        specification = self.suggested_fit.specification
        return copy.deepcopy(specification.nest_columns or specification.nests)

    @property
    @with_progress
    def verdict(self) -> str:
        """What was found, and what to fit next, in plain sentences."""
        if not self.rejected:
            return self.findings
        advice = wording.advice(self._fit.specification, self.suggested_nests, self.suggested_tastes)
        return " ".join([self.findings, *advice])

    @property
    @with_progress
    def suggested_tastes(self) -> dict[str, Distribution]:
        """A distribution for each taste that seems to differ, for `MixedLogit`; empty if there are none."""
        specification = self._fit.specification
        if not self._can_be_relaxed or specification.sample.roles.count is not None:
            return {}
        names = self._evidence.differing_tastes(self._alpha)
        if names:
            names = list(dict.fromkeys([*names[: _MOST_TASTES // 2], *tastes_that_last(self._fit), *names]))
        tastes: dict[str, Distribution] = dict.fromkeys(names[:_MOST_TASTES], "normal")
        # A normal price weight would have some people like paying more.
        price = None if specification.price is None else linear_weight(specification.design, specification.price)
        if price is not None and (name := specification.weight_names[price.place]) in tastes:
            tastes[name] = "-lognormal" if self._fit.params[name] < 0 else "lognormal"
        return tastes

    @property
    @with_progress
    def findings(self) -> str:
        """The verdict without its advice, which needs no other fit."""
        return wording.findings(self._evidence, self._alpha)

    def to_frame(self) -> pd.DataFrame:
        """The Hausman–McFadden table."""
        return self.hausman

    def sections(self) -> list[Section]:
        sections: list[Section] = [Heading("Independence of irrelevant alternatives (IIA)"), Text(self.verdict, "lead")]
        if self._evidence.has_three:
            sections += wording.score_sections(self._evidence, len(self._fit.specification.design.alternatives))
            shown = self._hausman(self._evidence.leaders)
            sections += wording.hausman_sections(shown, self._assumption_fails) if len(shown) else []
        return sections
