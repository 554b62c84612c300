"""The test of independence of irrelevant alternatives, and its verdict in words."""

import copy
from collections.abc import Mapping
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data import history
from choicekit.data.clusters import Clusters
from choicekit.data.names import matches, positions, text
from choicekit.design.slopes import linear_weight
from choicekit.diagnostics import score_tests
from choicekit.diagnostics.hausman import hausman
from choicekit.diagnostics.nest_search import PRODUCTS, all_nests, best_tree, candidate_trees, members_in, outside_of
from choicekit.display.document import Displayable, Heading, Section, Table, Text
from choicekit.display.numbers import cell
from choicekit.errors import ChoiceKitError, check_count, check_share, listing
from choicekit.estimation.baselines import chosen_totals
from choicekit.estimation.covariance import find_clusters
from choicekit.kernels.logit import Logit
from choicekit.models.logit import MultinomialLogit
from choicekit.results.fit import Fit, checked

MOST_ALTERNATIVES = 40
"""Beyond this, pairs are tested and alternatives dropped only among the most chosen."""


def iia_test(
    fit: Fit, nests: Mapping[str, Any] | None = None, drop: Any = None, alpha: float = 0.05, seed: int = 0
) -> "IIATest":
    """Test whether a logit's independence of irrelevant alternatives (IIA) holds.

    The verdict rests on score tests for each pair of alternatives as a nest, for the proposed nests, for all
    products against an outside option, and for random tastes in each variable.
    They are clustered on a panel and adjusted for their number.

    Parameters
    ----------
    fit : Fit
        Of a plain logit.
    nests : dict, optional
        Nests to test as well, written as for `NestedLogit`.
    drop : label or list, optional
        The alternatives that the Hausman–McFadden test drops together. By default it drops each in turn.
    alpha : float
        The significance level.
    seed : int
        For the bootstrap.

    Returns
    -------
    IIATest
    """
    return IIATest(fit, nests, drop, alpha, seed)


def _groupings(clusters: list[Clusters], cases: int) -> list[Array]:
    """Each case's code in each way of clustering. Of two ways, the coarser is resampled, if it has enough clusters."""
    if not clusters:
        return [np.arange(cases)]
    ways = sorted(clusters[:2], key=lambda each: (each.count < score_tests.FEWEST_GROUPS, each.count))
    return [each.codes.first(np.asarray) for each in (*ways, *clusters[2:])]


class IIATest(Displayable):
    """The result of `iia_test`. The parts that need other fits are computed when first asked for.

    Attributes
    ----------
    pvalue : float
        Of the overall verdict; NaN if there is nothing to test.
    rejected : bool
    method : str
        Which test gave the verdict.
    scores : DataFrame
        Every score test, strongest first, with its z and its adjusted p-value.
    """

    def __init__(self, fit: Fit, nests: Mapping[str, Any] | None, drop: Any, alpha: float, seed: int) -> None:
        model, (estimation, covariance) = checked(fit, "iia_test").model, fit.estimated("iia_test")
        if type(model.kernel) is not Logit or estimation.penalty:
            raise ChoiceKitError(
                "iia_test examines a plain logit fitted by maximum likelihood, without a penalty. "
                "Fit MultinomialLogit with the same formula, and test that."
            )
        check_share("alpha", alpha, least=0.001)
        if nests is not None and not isinstance(nests, Mapping):
            raise ChoiceKitError(
                "nests is a dict from each nest's name to its members. To drop alternatives, use drop=."
            )
        self._fit, self._alpha, self._proposed = fit, alpha, nests
        data, self._labels = model.estimation_data("iia_test").local("iia_test"), model.design.alternatives
        self._groups = list(covariance.groups or model.sample.default_groups)
        self._clusters = find_clusters(data, self._groups)
        self._drop = None if drop is None else self._mask(members_in(drop))
        if self._drop is not None and not 0 < self._drop.sum() < len(self._labels) - 1:
            raise ChoiceKitError("drop= must name at least one alternative, and leave at least two.")
        blocks, size = model.blocks("iia_test"), len(self._labels)
        popular = np.argsort(-chosen_totals(blocks, size)[0], kind="stable")[:MOST_ALTERNATIVES]
        self._popular = np.array([code for code in positions(data.alternatives, self._labels) if code in popular])
        # "Bought nothing" is no brand's close substitute, so it is tested only against all the products together.
        outside = outside_of(fit)
        is_product = np.array([label != outside for label in self._labels])
        self._paired = self._popular[is_product[self._popular]]
        self._has_three = max(blocks.collect(lambda block: block.present.sum(axis=0).max())) > 2
        proposed = {name: self._mask(members) for name, members in all_nests(nests).items()}
        if outside is not None and not any((mask == is_product).all() for mask in proposed.values()):
            proposed[PRODUCTS] = is_product
        proposed = {name: mask for name, mask in proposed.items() if 1 < mask.sum() < size}
        variables = (model.design.column_names[0] + model.design.column_names[2])[:MOST_ALTERNATIVES]
        tests = [
            ("pair", f"{text(one)} and {text(other)}")
            for one, other in combinations([self._labels[code] for code in self._paired], 2)
        ]
        tests += [("nest", name) for name in proposed] + [("taste", name) for name in variables]
        groupings = _groupings(self._clusters, data.nobs)
        self._units = int(groupings[0].max()) + 1
        z, p = np.full((2, len(tests)), np.nan)
        if self._has_three and self._units >= score_tests.FEWEST_GROUPS:
            hypotheses = score_tests.Hypotheses(self._paired, list(proposed.values()), len(variables))
            seed = check_count("seed", seed, 0, 2**32)
            z, p = score_tests.score_tests(
                model.kernel, blocks, fit.theta, estimation.bread, hypotheses, groupings, seed
            )
        self._z = z
        scores = pd.DataFrame(
            {"kind": [kind for kind, _ in tests], "z": z, "pvalue": p},
            pd.Index([name for _, name in tests], name="test"),
        )
        self.scores = scores.iloc[np.lexsort((-np.abs(z), p))].dropna()
        self.pvalue = float(self.scores["pvalue"].min())
        self.rejected = bool(self.pvalue <= alpha)
        self.method = "score tests for nests (McFadden 1987) and random tastes (McFadden and Train 2000), "
        errors = f"clustered by {listing(self._groups, quote=False)}" if self._groups else "robust"
        self.method += f"{errors}, with a bootstrap of the largest statistic"

    def _mask(self, labels: list[Any]) -> Array:
        return np.isin(np.arange(len(self._labels)), [self._fit.model.design.code_of(label) for label in labels])

    @property
    def hausman(self) -> pd.DataFrame:
        """The Hausman–McFadden test by dropped alternative, in its classic and its sandwich form."""
        return self._hausman.copy()

    @cached_property
    def _assumption_fails(self) -> str | None:
        roles = self._fit.model.sample.roles
        if groups := self._fit.estimated("iia_test")[1].groups:
            return f"cases are clustered by {listing(groups, quote=False)}"
        return (
            "there are weights"
            if roles["weight"] is not None
            else "there are counts"
            if roles["count"] is not None
            else None
        )

    @cached_property
    def _hausman(self) -> pd.DataFrame:
        masks = [np.arange(len(self._labels)) == code for code in self._popular] if self._drop is None else [self._drop]
        rows = {}
        for mask in masks if self._has_three else []:
            labels = [self._labels[code] for code in np.flatnonzero(mask)]
            rows[labels[0] if len(labels) == 1 else ", ".join(map(text, labels))] = hausman(
                self._fit, mask, self._clusters, self._assumption_fails
            )
        columns = ["statistic", "df", "pvalue", "robust_statistic", "robust_pvalue", "note"]
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="dropped"), columns)

    @cached_property
    def suggested_fit(self) -> Fit | None:
        """The nested logit with `suggested_nests`, or None."""
        if not self.rejected or type(self._fit.model) is not MultinomialLogit:
            return None
        closeness = np.zeros((len(self._paired),) * 2)
        upper = np.triu_indices(len(closeness), 1)
        closeness[upper] = self._z[: len(upper[0])]
        return best_tree(self._fit, candidate_trees(closeness + closeness.T, self._paired), self._proposed, self._alpha)

    @property
    def suggested_nests(self) -> dict[str, Any] | None:
        """A tree for `NestedLogit` that has been fitted, and whose λ are all below 1 by a robust Wald test.

        It is None if IIA is not rejected, or if there is no such tree.
        """
        return None if self.suggested_fit is None else copy.deepcopy(self.suggested_fit.model.options["nests"])

    @property
    def verdict(self) -> str:
        """What was found, and what to fit next, in plain sentences."""
        return " ".join([self.findings, *(self._advice() if self.rejected else [])])

    @property
    def _differing_tastes(self) -> list[str]:
        scores = self.scores
        return list(scores.index[(scores["kind"] == "taste") & (scores["z"] > 0) & (scores["pvalue"] <= self._alpha)])

    @property
    def suggested_tastes(self) -> dict[str, str]:
        """A distribution for each taste that seems to differ, for `MixedLogit`; empty if there are none."""
        model = self._fit.model
        if type(model) is not MultinomialLogit or model.sample.roles["count"] is not None:
            return {}
        tastes = dict.fromkeys(self._differing_tastes[:6], "normal")
        # A normal price weight would have some people like paying more.
        price = None if model.price is None else linear_weight(model.design, model.price)
        if price is not None and (name := model.names[price.place]) in tastes:
            tastes[name] = "-lognormal" if self._fit.params[name] < 0 else "lognormal"
        return tastes

    @property
    def findings(self) -> str:
        """The verdict without its advice, which needs no other fit."""
        if not self._has_three:
            return (
                "There is nothing to test. IIA is about what a third alternative does to the odds between two, and "
                "no case has more than two alternatives."
            )
        if self._units < score_tests.FEWEST_GROUPS:
            return (
                f"There is no verdict: {self._units} independent units are too few for the test, which needs "
                f"{score_tests.FEWEST_GROUPS}."
            )
        if np.isnan(self.pvalue):
            return (
                "There is nothing to test. The model can match any pattern of shares in these data; add a variable "
                "that changes between cases."
            )
        p = "p < 0.001" if self.pvalue < 0.001 else f"p = {cell(self.pvalue, 'p')}"
        if not self.rejected:
            return (
                f"IIA is not rejected ({p}). The data show no alternatives to be closer substitutes than the logit "
                "allows, and no differing tastes. Keep the logit; this does not prove that IIA holds."
            )
        found = self.scores[self.scores["pvalue"] <= self._alpha]
        groups, tastes = found[found["kind"] != "taste"], self._differing_tastes
        named = pd.Series(np.where(groups["kind"] == "nest", "the members of ", "") + groups.index, groups.index)
        named = named.replace(f"the members of {PRODUCTS}", "all the products, against buying nothing")
        sentences = [f"IIA is rejected ({p})."]
        for rows, how in (
            (groups["z"] > 0, "Closer substitutes than the logit allows"),
            (groups["z"] < 0, "Poorer substitutes than the logit assumes"),
        ):
            if rows.any():
                sentences.append(
                    f"{how}: {'; '.join(named[rows].iloc[:6])}{f'; and {rows.sum() - 6} more' * int(rows.sum() > 6)}."
                )
        if len(tastes):
            sentences.append(
                f"Tastes for {listing(tastes, quote=False)} seem to differ between choosers, or its effect is not "
                "linear."
            )
        return " ".join(sentences)

    def _advice(self) -> list[str]:
        model, steps = self._fit.model, []
        roles = model.sample.roles
        if roles["alt"] is None:
            return ["To relax it, put the data in long form and fit NestedLogit or MixedLogit."]
        if model.design.set_terms is not None:
            return [
                "The context terms do not explain this. Compare with NestedLogit or MixedLogit on the same formula."
            ]
        if self.suggested_nests:
            steps.append(f"NestedLogit with nests={self.suggested_nests}")
        if roles["count"] is not None and model.design.variables.outside is None:
            steps.append("AttractionModel with cross=")
        if self.suggested_tastes:
            steps.append(f"MixedLogit with random={self.suggested_tastes}")
        advice = [] if self.suggested_nests else ["No tree of nests has every λ clearly below 1."]
        advice.append(
            f"Fit next: {', or '.join(steps) or 'the logit with any omitted or curved effects, or MultinomialProbit'}."
        )
        if roles["panel"] is not None and roles["count"] is None:
            if any(matches(name, model.design.variables.columns()) for name in history.COLUMNS):
                advice.append("On a panel, differing tastes can look like a nest, so try LatentClassLogit too.")
            else:
                advice.append(
                    "On a panel, loyalty or differing tastes can look like a nest, so first try a loyalty variable "
                    "(with_loyalty), MixedLogit or LatentClassLogit."
                )
        return advice

    def to_frame(self) -> pd.DataFrame:
        """The Hausman–McFadden table."""
        return self.hausman

    def sections(self) -> list[Section]:
        sections: list[Section] = [Heading("Independence of irrelevant alternatives (IIA)"), Text(self.verdict, "lead")]
        if not self._has_three:
            return sections
        if len(self.scores):
            limited = f" Pairs are among the {MOST_ALTERNATIVES} most chosen alternatives." * (
                len(self._labels) > MOST_ALTERNATIVES
            )
            method = (
                f"The verdict is from {self.method}; not from Hausman–McFadden. Shown are the strongest of "
                f"{len(self.scores)} tests, "
            )
            method += (
                f"with p-values adjusted for all. A positive z means closer substitutes, or differing tastes.{limited}"
            )
            sections += [Table(self.scores.head(6), {"z": "hundredths", "pvalue": "p"}), Text(method)]
        table, notes = (
            self.hausman,
            ["This test raises far more false alarms than its nominal 5%, so it is shown for reference only."],
        )
        if (table["statistic"] < 0).any():
            notes.append(
                "A negative statistic has no p-value: the difference of the two covariances is not positive "
                "definite, as happens in finite samples and when the model is wrong."
            )
        if self._assumption_fails:
            notes.append(
                f"The classic p-value is withheld because {self._assumption_fails}; the robust (sandwich) form allows "
                "for that."
            )
        formats = {
            "statistic": "hundredths",
            "df": "count",
            "pvalue": "p",
            "robust_statistic": "hundredths",
            "robust_pvalue": "p",
        }
        table = table if table["note"].str.len().any() else table.drop(columns="note")
        return [*sections, Heading("Hausman–McFadden test"), Table(table, formats), *map(Text, notes)]
