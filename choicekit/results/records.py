"""What a fit remembers of its data and its estimation, and what it asks of its model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.choice_data import COLUMN_ROLES
from choicekit.data.clusters import default_groups
from choicekit.design.block import Block
from choicekit.design.design import Design
from choicekit.design.layout import Layout
from choicekit.design.support import Support
from choicekit.display.document import Section
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.covariance import Covariance
from choicekit.kernels.base import Kernel


@dataclass(frozen=True)
class Sample:
    """The estimation data in outline, with no respondent in it."""

    cases: int
    members: int | None
    dropped: int
    alternatives: list[Any]
    """In the data's order."""
    roles: dict[str, Any]
    remarks: list[str]
    filled: dict[str, list[Any]]
    weightless: int
    """The cases that were left out for having no weight or no units sold."""
    is_labelled: bool
    rules_out_outside: bool
    market_size: Any
    choice_codes: dict[str, Any]
    history: dict[str, Mapping[str, Any]]
    default_groups: list[Any]
    """The columns whose values mark cases that are not independent."""

    @property
    def is_unweighted(self) -> bool:
        return self.roles["weight"] is None and self.roles["count"] is None

    @classmethod
    def of(cls, used: Cases, dropped: int, weightless: int) -> Self:
        members = None if used.panel is None else used.parts.sum(_member_count)
        roles = {role: getattr(used, role, None) for role in (*COLUMN_ROLES, "label_case")}
        return cls(
            cases=used.nobs,
            members=members,
            dropped=dropped,
            alternatives=used.alternatives,
            roles=roles | {"case": list(used.case)},
            remarks=list(used.remarks),
            filled=dict(used.filled),
            weightless=weightless,
            is_labelled=used.is_labelled,
            rules_out_outside=used.rules_out_outside,
            market_size=used.market_size,
            choice_codes=dict(used.choice_codes),
            history=dict(used.history),
            default_groups=list(default_groups(used)),
        )


def _member_count(part: Cases) -> int:
    return 0 if part.members is None else len(part.members.labels)


@dataclass(frozen=True)
class Estimation:
    llf: float
    failure: str | None
    """Why the fit is no maximum, or None if it converged."""
    iterations: int
    fixed: list[str]
    """Parameters that were not estimated, and so are not counted."""
    bread: Array
    """The inverse of the negative Hessian."""
    dispersion: float = 1.0
    """The residual variance of a least-squares fit, which scales the bread into the classical covariance."""
    penalty: str | None = None
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    """Figures of the model's own, such as its simulation error."""
    kernel: Kernel | None = None
    """The very kernel that was maximised. It is not saved."""


class View(NamedTuple):
    """Quantities that are functions of the parameters, as a (row, column) array. With no columns, there is one."""

    function: Callable[[Array], Array]
    rows: list[Any]
    columns: list[Any] | None = None
    note: str = ""


class FittedModel(Protocol):
    """All that results, diagnostics and markets know of a model. `models.base.Model` documents each member.

    `theta` is always the vector that the kernel works with, and `reported` turns it into the named parameters.
    """

    title: str
    explains: str
    assumes_iia: bool
    formula: str
    options: dict[str, Any]
    sample: Sample
    design: Design
    layout: Layout
    names: list[str]

    @property
    def kernel(self) -> Kernel: ...
    @property
    def by_person(self) -> bool: ...
    @property
    def nulls(self) -> dict[str, float]: ...
    @property
    def prediction_layout(self) -> Layout: ...
    @property
    def support(self) -> Support | None: ...
    @property
    def undeclared_outside(self) -> Any: ...
    def with_outside_option(self, data: Cases) -> Cases: ...
    def as_logit_weights(self, held: dict[str, float]) -> dict[str, float]: ...
    @property
    def has_data(self) -> bool: ...
    def alerts(self, fit: Any) -> list[str]: ...
    def mixed_price_alerts(self, theta: Array, price: str) -> list[str]: ...
    def answered_cases(self, data: Any) -> Cases | None: ...
    @property
    def price(self) -> str | None: ...
    def blocks(self, purpose: str) -> Blocks[Block]: ...
    def restricted_by(self, small: Any, held: dict[str, float]) -> str: ...
    def without_surplus(self, price: int) -> str | None: ...
    def with_copy(self, label: Any, like: Any, nest: str | None = None) -> Self: ...
    def estimation_data(self, purpose: str) -> Cases: ...
    def roles_in(self, data: Any, wanted: Sequence[str]) -> dict[str, Any]: ...
    def accept(self, data: Any, roles: Sequence[str] = ()) -> Cases: ...
    def complete(self, data: Cases, choices: bool = False) -> tuple[Cases, Array | None]: ...
    def reported(self, theta: Array) -> Array: ...
    def predict(self, theta: Array, data: Any, adjust: Any = None, as_offered: bool = False) -> Any: ...
    def loglike(self, theta: Array) -> float: ...
    def covariance(self, theta: Array, estimation: Estimation, kind: str | None, groups: Any) -> Covariance: ...
    def measures(self, theta: Array, llf: float) -> dict[str, float]: ...
    def weights(self) -> View: ...
    def log_odds(self) -> View: ...
    def comments(self, fit: Any) -> list[Section]: ...
    def plot(self, fit: Any, ax: Any, **options: Any) -> Any: ...
    def to_json(self) -> dict[str, Any]: ...
