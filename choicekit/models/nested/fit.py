"""What a fitted nested logit says about its tree."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from choicekit.data.names import text
from choicekit.display.sections import Section, Text
from choicekit.errors import listing
from choicekit.models.nested.specification import NestedSpecification
from choicekit.models.nested.tree import Branch
from choicekit.results.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from choicekit.display.plots import Tree


class NestedFit(Fit):
    specification: NestedSpecification

    @property
    def _lambdas(self) -> dict[str, float]:
        return {nest: self.theta[self.specification.place_of(nest)] for nest in self.specification.lambdas}

    def model_alerts(self) -> list[str]:
        return list(self._too_large(self.specification.tree, ceiling=1.0, ceiling_in_words="1"))

    def _too_large(self, parent: Branch, ceiling: float, ceiling_in_words: str) -> Iterator[str]:
        for nest in parent.branches:
            value = self._lambdas.get(nest.name, ceiling)
            if value > ceiling + 1e-9:
                yield (
                    f"The λ of '{nest.name}' is {value:.3f}, above {ceiling_in_words}. That is outside the range that "
                    "utility maximisation allows: its members are no closer substitutes than the rest."
                )
            if value < ceiling:
                yield from self._too_large(nest, value, f"that of its parent '{nest.name}'")
            else:
                yield from self._too_large(nest, ceiling, ceiling_in_words)

    def comments(self) -> list[Section]:
        nests = self.specification.tree.nests
        children = {nest.name: [*nest.leaves, *(inner.name for inner in nest.branches)] for nest in nests}
        tree = "; ".join(f"{name} holds {listing(inside, 12, quote=False)}" for name, inside in children.items())
        notes = [f"Nests: {tree}. Each λ is tested against 1, the plain logit; a lower λ means closer substitutes."]
        if single := [nest.name for nest in nests if not nest.has_a_choice]:
            notes.append(f"λ is fixed at 1 for {listing(single)}, since a nest of one has no choice inside it.")
        return list(map(Text, notes))

    def draw_model(self, ax: "Axes | None", x: str | None) -> "Axes":
        from choicekit.display import plots

        def drawn(branch: Branch) -> "Tree":
            nests = {f"{each.name}\nλ = {self._lambdas.get(each.name, 1):.2f}": drawn(each) for each in branch.branches}
            return nests | {text(label): {} for label in branch.leaves}

        return plots.tree(drawn(self.specification.tree), "Nests: a lower λ means closer substitutes", ax)
