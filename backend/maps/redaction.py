"""The allow-list of an observation's fields, applied in SQL."""

from functools import reduce
from itertools import compress, product
from operator import or_
from typing import Any

from django.db.models import Case, Q, TextField, Value, When

from backend.campaigns.models import Member
from backend.observations.models import Source
from backend.observations.visibility import OBSERVATION_FIELDS, build_exact_position_filter, get_access


def redact_expression(member: Member, field: str, expression: Any) -> Any:
    """Return `expression`, or NULL in the rows in which `member` may not view the allow-list's `field`."""
    flag_conditions = (
        Q(sender=member.user_id),
        Q(build_exact_position_filter(member)),
        Q(position_source=Source.PLACE),
    )
    # A flag only ever adds access, so a condition need not test those that are false.
    conditions = [
        Q(*compress(flag_conditions, (is_owner, is_exact, names_place)))
        for is_owner, is_exact, names_place in product((False, True), repeat=3)
        if OBSERVATION_FIELDS.allows(
            field, get_access(member, is_owner=is_owner, is_position_exact=is_exact, names_place=names_place)
        )
    ]
    if not conditions:
        return Value(None, TextField())
    if Q() in conditions:
        return expression
    return Case(When(reduce(or_, conditions), then=expression))
