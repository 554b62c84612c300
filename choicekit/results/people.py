"""People whose choices show their own tastes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Frame
from choicekit.data.cases import Cases
from choicekit.data.names import positions
from choicekit.data.roles import ANSWER_ROLES, Role
from choicekit.data.source import Source
from choicekit.design.block import Block
from choicekit.design.missing import Data
from choicekit.errors import ChoiceKitError
from choicekit.estimation.blocks import Shard, build_shard
from choicekit.estimation.uncertainty import Uncertainty
from choicekit.kernels.base import Posterior
from choicekit.results.claims import Mixture
from choicekit.results.new_data import offering_outside
from choicekit.results.sample import Observed
from choicekit.results.specification import Specification
from choicekit.results.training import Training

NEEDS_PANEL = "To tell who is who, both the data and the history need panel=."
KEPT_DRAWS = 1_000_000
"""About how many posterior draws are kept, over all the people. With more people, an average needs fewer of each."""
_BLOCK_NUMBERS = 40_000
"""Blocks are small here, since a posterior has every draw of every person in them."""


class Fitted(Protocol):
    """What this file and `worths/` need of a `Fit`, whose methods call them."""

    @property
    def specification(self) -> Specification: ...
    @property
    def theta(self) -> Array: ...
    @property
    def uncertainty(self) -> Uncertainty: ...
    @property
    def training(self) -> Training | None: ...
    @property
    def observed(self) -> Observed: ...
    @property
    def alerts(self) -> tuple[str, ...]: ...
    def require_training(self, purpose: str) -> Training: ...
    def require_converged(self, purpose: str) -> None: ...
    def accept(self, data: Frame, roles: Sequence[Role] = ()) -> Source: ...


class Known(Protocol):
    def at(self, point: int, people: Array) -> Posterior:
        """That of some people, by their places in the history, at one of the uncertainty's points."""


class History(ABC):
    """What a mixture has learnt about each of some people."""

    mixture: Mixture
    has_panel: bool = True
    is_drawn: ClassVar[bool] = False
    """Whether each person has one draw of their tastes at every point but the estimate."""

    @property
    @abstractmethod
    def people(self) -> pd.Index: ...

    @abstractmethod
    def posteriors(self, theta: Array) -> Iterator[tuple[Array, Posterior]]:
        """A few people at a time: their positions in `people`, and their posterior."""

    @abstractmethod
    def learn(self, points: Array, draws: int = KEPT_DRAWS) -> Known:
        """With about this many `draws` over all the people."""

    @staticmethod
    def of(fit: Fitted, choices: Frame, purpose: str) -> "History":
        """Without `choices`, the estimation data."""
        specification = fit.specification
        if specification.mixture is None:
            raise ChoiceKitError("history= is for models in which people differ, such as MixedLogit.")
        if choices is None:
            if (own := History.kept_by(fit)) is not None:
                return own
            cases = fit.require_training(purpose).cases.local(purpose)
        else:
            cases = complete_choices(specification, fit.accept(choices, ANSWER_ROLES).local(purpose))
        cases.require_choices()
        sampled = fit.history_from(cases) if isinstance(fit, SamplesPeople) else None
        return sampled or ChoiceHistory(specification, specification.mixture, cases, cases.members is not None)

    @staticmethod
    def kept_by(fit: Fitted) -> "History | None":
        return fit.history_from(None) if isinstance(fit, SamplesPeople) else None


@runtime_checkable
class SamplesPeople(Protocol):
    def history_from(self, cases: Cases | None) -> History | None: ...


@dataclass(frozen=True)
class ChoiceHistory(History):
    """Choices, from which posteriors are worked out at any parameters."""

    specification: Specification
    mixture: Mixture
    cases: Cases
    has_panel: bool
    headcount: int | None = None
    """Of the whole history, if this is a part of one. It decides how many draws each person gets."""

    def learn(self, points: Array, draws: int = KEPT_DRAWS) -> Known:
        return KnownPeople.learn(self, points, draws)

    @property
    def people(self) -> pd.Index:
        """The panel members, or else the cases."""
        members = self.cases.members
        return self.cases.case_labels if members is None else members.labels.rename(self.cases.roles.panel)

    def blocks(self) -> Shard[Block]:
        layout = replace(self.specification.layout, numbers=_BLOCK_NUMBERS)
        return build_shard(self.cases, self.specification.design, layout)

    def posteriors(self, theta: Array) -> Iterator[tuple[Array, Posterior]]:
        kernel = self.mixture.mixture_kernel(theta)
        for block in self.blocks().items:
            yield _who(block), kernel.posterior(theta, block, kernel.prepare(block))


def complete_choices(specification: Specification, cases: Data) -> Data:
    if cases.roles.count is not None:
        raise ChoiceKitError(
            "history= needs each person's single choices, and these data have counts. Give each unit that was "
            "bought a case of its own, with choice=."
        )
    if cases.roles.buy is not None or any(cases.parts.collect(_lacks_picks)):
        cases = cases.mapped(partial(offering_outside, sample=specification.sample, design=specification.design))
    return specification.completeness(with_outcome=True).complete_cases(cases)


def _lacks_picks(cases: Cases) -> bool:
    return cases.outcome is not None and bool(np.count_nonzero(cases.outcome.first_picks()) < cases.nobs)


def _who(block: Block) -> Array:
    return block.units if block.members is None else block.members


def find_members(data: Cases, people: pd.Index) -> Array:
    """For each case, the position of its panel member among some people, or -1."""
    if data.members is None:
        return np.full(data.nobs, -1)
    return np.array(positions(data.members.labels.tolist(), people.tolist()))[data.members.codes]


@dataclass(frozen=True)
class KnownPeople:
    """Panel members' posteriors at several values of the parameters, on the same draws so that they move smoothly."""

    posterior: Posterior
    """At the first point."""
    changes: Array
    """(point, person, possibility): the chances less those at the first point."""

    @classmethod
    def learn(cls, history: ChoiceHistory, points: Array, draws: int) -> Self:
        if history.cases.members is None:
            raise ChoiceKitError(NEEDS_PANEL)
        headcount = history.headcount or len(history.people)
        kernel = history.mixture.mixture_kernel(points[0], possibilities=draws // headcount)

        def of_block(block: Block) -> tuple[Array, Posterior, Array]:
            prepared = kernel.prepare(block)
            first = kernel.posterior(points[0], block, prepared)
            changes = np.zeros((len(points), *first.chances.shape), np.float32)
            for point, theta in enumerate(points[1:], 1):
                changes[point] = kernel.posterior(theta, block, prepared).chances - first.chances
            return _who(block), first, changes

        who, found, changes = zip(*history.blocks().each(of_block), strict=True)
        order = np.argsort(np.concatenate(who))
        return cls(Posterior.joined(found).of(order), np.concatenate(changes, axis=1)[:, order])

    def at(self, point: int, people: Array) -> Posterior:
        posterior = self.posterior.of(people)
        return posterior._replace(chances=posterior.chances + self.changes[point, people])
