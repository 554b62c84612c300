"""Building and estimating a latent-class logit."""

from dataclasses import replace
from typing import Unpack

from choicekit.aliases import Frame, Label
from choicekit.data.choice_data import ChoiceData
from choicekit.data.source import Source
from choicekit.design.formula import Formula
from choicekit.design.missing import Missing
from choicekit.display.document import Comparison
from choicekit.errors import ChoiceKitError, check_count, check_seed, quietly
from choicekit.models import refusals
from choicekit.models.base import FitOptions, Model
from choicekit.models.latent.class_count import class_comparison
from choicekit.models.latent.fit import LatentClassFit
from choicekit.models.latent.search import ClassSearch
from choicekit.models.latent.specification import LatentOptions, LatentSpecification
from choicekit.models.problem import Problem, Solution
from choicekit.models.scale import read_scale
from choicekit.progress import with_progress
from choicekit.results.options import Options


class LatentClassLogit(Model):
    """People fall into classes, each with logit weights of its own.

    Parameters
    ----------
    formula, data, missing, scale, base
        As for `MultinomialLogit`.
    classes : int
    membership : str, optional
        Chooser variables that predict the class, such as ``"income + age"``.
    starts : int, optional
        How many seeded starts to try. By default 25 if they all agree, and otherwise 50 to 100.
    seed : int

    Examples
    --------
    >>> coffee = ck.examples.load("coffee")
    >>> fit = ck.LatentClassLogit("price | 0", coffee, classes=2, starts=3).fit()
    >>> list(fit.params.index)
    ['price:class1', 'price:class2', 'membership:class2']
    """

    specification_class = LatentSpecification
    fit_class = LatentClassFit
    takes_stages = True
    specification: LatentSpecification

    def __init__(
        self,
        formula: str,
        data: ChoiceData,
        missing: Missing = "raise",
        *,
        classes: int,
        membership: str | None = None,
        starts: int | None = None,
        seed: int = 0,
        scale: str | None = None,
        base: Label = None,
    ) -> None:
        if membership is not None and not isinstance(membership, str | list | tuple):
            raise ChoiceKitError("membership names chooser variables, such as 'income + age'.")
        options = LatentOptions(
            classes=check_count("classes", classes, 1, 30),
            membership=membership,
            starts=None if starts is None else check_count("starts", starts, 1, 10_000),
            seed=check_seed(seed),
            scale=read_scale(scale),
            base=base,
        )
        self.build(formula, data, missing, options)

    def source(self, formula: Formula, data: Frame, options: Options) -> Source:
        return refusals.without_counts(super().source(formula, data, options), "LatentClassLogit")

    def estimate(self, problem: Problem) -> Solution:
        return ClassSearch(self.specification, problem, self.cases).solve()

    @with_progress
    def compare_classes(self, **fit_options: Unpack[FitOptions]) -> Comparison:
        """Fit 1 class, 2 classes and so on up to this model's number, and compare them by BIC and entropy.

        Parameters
        ----------
        **fit_options
            Passed to `fit`.

        Returns
        -------
        Comparison
            A table with a row for each number of classes; `to_frame` gives its numbers, and `best` is the number
            with the lowest BIC.

        Examples
        --------
        >>> model = ck.LatentClassLogit("price | 0", ck.examples.load("coffee"), classes=2, starts=3)
        >>> model.compare_classes().best
        1
        """
        self.check_fit_options(fit_options)
        options, fits = self.specification.options, {}
        with quietly():  # The table says which fits failed.
            for classes in range(1, options.classes + 1):
                fits[classes] = self.on(self.cases, replace(options, classes=classes)).fit(**fit_options)
        return class_comparison(fits)
