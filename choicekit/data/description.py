"""What local and partitioned choice data both say about themselves."""

from choicekit.data.roles import Origin, Roles
from choicekit.data.source import Source
from choicekit.errors import ChoiceKitError, listing

_UNLABELLED = "The alternatives are known only by their place in the case. If a column names them, give it as alt=."


def origin_for(roles: Roles) -> Origin:
    return Origin(remarks=() if roles.is_labelled else (_UNLABELLED,))


def check_outside_is_offered(data: Source) -> None:
    outside = data.roles.outside
    if outside is not None and outside not in data.alternatives:
        raise ChoiceKitError(
            f"outside={outside!r} names no alternative that is on offer; there are {listing(data.alternatives)}. "
            "To add such rows, leave it out and call with_outside_option."
        )


def describe(data: Source, members: int | None) -> str:
    people = "" if members is None else f" by {members:,} panel members"
    named = data.roles.columns() | ({} if data.roles.outside is None else {"outside": data.roles.outside})
    lines = [
        f"ChoiceData: {data.nobs:,} cases{people}",
        f"Alternatives: {listing(data.alternatives, 12, quote=False)}",
        f"Columns: {listing(data.table.columns, 20, quote=False)}",
        f"Roles: {', '.join(f'{role}={name!r}' for role, name in named.items())}",
        *data.origin.remarks,
    ]
    if data.origin.credit:
        lines.append(data.origin.credit)
    return "\n".join(lines)
