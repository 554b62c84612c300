"""How well each person's answers hold together, beside answers that are given at random."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Frame
from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.display.document import Displayable
from choicekit.display.files import write_table
from choicekit.display.sections import Heading, Section, Table, Text
from choicekit.errors import ChoiceKitError, check_seed, check_share
from choicekit.paths import FileName
from choicekit.progress import progress, with_progress
from choicekit.results.people import Fitted, History, find_members
from choicekit.results.worths.likelihoods import answered_at_random, root_likelihoods
from choicekit.results.worths.panel import cases_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RANDOM_PEOPLE, _FEWEST_ALIKE, _MOST_ROUNDS = 1000, 200, 12
_LUCK = 0.01
"""One position throughout is flagged only if chance would give that less often than this."""
_LISTED = 20
FIT, CUT_OFF, BELOW, POSITION = "root likelihood", "cut-off", "is below", "always picks"


@dataclass(frozen=True, repr=False, eq=False)
class Respondents(Displayable):
    """Each person's root likelihood: the geometric mean of the probabilities of their answers.

    Attributes
    ----------
    frame : DataFrame
        For each person: their tasks, root likelihood and cut-off, and any position that they always pick.
    flagged : Index
        Those at or below their cut-off, and those who always pick one position other than "none".
    """

    frame: pd.DataFrame
    flagged: pd.Index
    _random: Array
    _level: float
    _cases: Cases
    _has_tastes: bool

    def to_frame(self) -> pd.DataFrame:
        return self.frame.copy()

    @property
    def finding(self) -> str:
        return f"{len(self.flagged):,} of {len(self.frame):,} people may have answered carelessly."

    def overview(self) -> list[Section]:
        """With nobody's id."""
        frame = self.frame
        is_none = frame[POSITION].eq(self._cases.roles.outside) & frame[POSITION].notna()
        figures = {
            "People": len(frame),
            "Median root likelihood": frame[FIT].median(),
            "Median of random answers": np.median(self._random),
            "Cut-off, for the usual number of tasks": frame[CUT_OFF].median(),
            "At or below their cut-off": frame[BELOW].sum(),
            "Always one position": (frame[POSITION].notna() & ~is_none).sum(),
        }
        if self._cases.roles.outside is not None:
            figures[f"Always {self._cases.roles.outside}, which is not flagged"] = is_none.sum()
        shown = {name: f"{value:.3f}" if isinstance(value, float) else f"{value:,}" for name, value in figures.items()}
        note = (
            f"Of {len(self._random):,} simulated people who answer the same tasks at random, {self._level:.0%} are at "
            "or below the cut-off. So are some honest people, the more so the fewer the tasks. Nobody has been removed."
        )
        table = Table(pd.Series(figures).to_frame("value"), header=False, shown=pd.Series(shown).to_frame("value"))
        alike = "This model gives everyone the same tastes, so unusual ones look careless. Use a HierarchicalLogit."
        return [Text(self.finding, "lead"), table, *([] if self._has_tastes else [Text(alike, "alert")]), Text(note)]

    def sections(self) -> list[Section]:
        worst = self.frame.loc[self.flagged].drop(columns=BELOW).sort_values(FIT).head(_LISTED)
        worst[POSITION] = worst[POSITION].map(str, na_action="ignore")
        listed: list[Section] = [
            Heading("Flagged" if len(worst) == len(self.flagged) else f"The lowest {len(worst)} of those flagged"),
            Table(worst, {"tasks": "count", FIT: "thousandths", CUT_OFF: "thousandths"}),
        ]
        return [Heading("Respondents"), *self.overview(), *(listed if len(worst) else [])]

    def without_flagged(self) -> ChoiceData:
        """The data, and their fixed tasks, without those people. A fit's summary then says so.

        Examples
        --------
        >>> fit = ck.LatentClassLogit(".", ck.examples.load("conjoint"), classes=2, starts=2).fit()
        >>> fit.respondents().without_flagged().nobs < fit.nobs
        True
        """
        if len(self.flagged) == len(self.frame):
            raise ChoiceKitError("Everyone is flagged, so nobody would be left. Check the model and the design file.")

        def without(data: ChoiceData) -> ChoiceData:
            return data.subset(find_members(data, self.flagged) < 0)

        assert isinstance(self._cases, ChoiceData)
        kept, holdout = without(self._cases), self._cases.holdout
        remark = f"People left out as careless: {len(self.flagged):,} of {len(self.frame):,}."
        kept = kept.with_origin(replace(kept.origin, remarks=(*kept.origin.remarks, remark)))
        kept.holdout = None if holdout is None else without(holdout)
        return kept

    @with_progress
    def save(self, path: FileName) -> None:
        """Write `frame` as CSV or Excel, with a column that says who is flagged.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> ck.MultinomialLogit(".", ck.examples.load("conjoint")).fit().respondents().save("respondents.csv")
        """
        write_table(self.frame.assign(flagged=self.frame.index.isin(self.flagged)).reset_index(), path)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the people's root likelihoods beside those of random answers.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> ck.MultinomialLogit(".", ck.examples.load("conjoint")).fit().respondents().plot().get_xlabel()
        'root likelihood'
        """
        from choicekit.display import plots

        samples = {"respondents": self.frame[FIT].to_numpy(), "random answers": self._random}
        return plots.histograms(samples, "How well each person's answers fit", FIT, self.frame[CUT_OFF].median(), ax)


def _one_position(cases: Cases) -> pd.Series:
    """What each person always picks, where chance would rarely give that. A brand is no position."""
    assert cases.members is not None
    assert cases.outcome is not None
    cells, count = cases.cells(), len(cases.members.labels)
    is_picked = cases.outcome.first_picks()[cells.places] > 0
    picks = pd.Series(cells.alternatives[is_picked]).groupby(cases.members.codes[cells.cases[is_picked]])
    luck = np.exp(np.bincount(cases.members.codes, -np.log(cases.set_sizes))) * cases.set_sizes.max()
    codes = picks.first().where(picks.nunique() == 1).reindex(range(count)).where(luck < _LUCK)
    labels = codes.map(dict(enumerate(cases.alternatives))).astype(object)
    return labels.where(labels == cases.roles.outside) if _has_brands(cases) else labels


def _has_brands(cases: Cases) -> bool:
    products = [label for label in cases.alternatives if label != cases.roles.outside]
    return cases.roles.is_labelled and not all(str(label).isdigit() for label in products)


def respondents(fit: Fitted, level: float, seed: int, data: Frame) -> Respondents:
    check_share("level", level, 0.5, example="0.95")
    cases, rng = cases_of(fit, data, "respondents"), np.random.default_rng(check_seed(seed))
    cases.require_choices()
    if cases.members is None or cases.shelf is None or cases.roles.count is not None:
        raise ChoiceKitError("respondents needs each person's own choices, with panel= (--panel) to say who chose.")
    has_tastes, count = fit.specification.mixture is not None, len(cases.members.labels)

    def fits_of(some: Cases, choices: Cases | None) -> tuple[Array, Array]:
        return root_likelihoods(fit, some, History.of(fit, choices, "respondents") if has_tastes else None)

    with progress("Respondents"):
        own, picks = fits_of(cases, None if data is None else cases)
        sample = cases.subset((rng.permutation(count) < _RANDOM_PEOPLE)[cases.members.codes])
        rounds = (answered_at_random(sample, rng) for _ in range(min(-(-_RANDOM_PEOPLE // count), _MOST_ROUNDS)))
        random, their_picks = np.hstack([fits_of(each, each) for each in rounds])
    # Fewer answers fit better by luck, so each person is set beside those who gave about as many.
    cut_offs = np.empty(count)
    for number in np.unique(picks):
        gaps = np.abs(their_picks - number)
        cut_offs[picks == number] = np.quantile(random[gaps <= np.sort(gaps)[:_FEWEST_ALIKE].max()], level)
    columns = {"tasks": np.bincount(cases.members.codes), FIT: own, CUT_OFF: cut_offs, BELOW: own <= cut_offs}
    frame = pd.DataFrame(columns | {POSITION: _one_position(cases)}).set_axis(
        cases.members.labels.rename(cases.roles.panel)
    )
    is_flagged = frame[BELOW] | (frame[POSITION].notna() & frame[POSITION].ne(cases.roles.outside))
    given = cases if data is not None else fit.require_training("respondents").given.local("respondents")
    return Respondents(frame, frame.index[is_flagged], random, level, given, has_tastes)
