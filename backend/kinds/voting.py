"""Vote counting that all kinds share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

CANNOT_TELL = "cannot_tell"


def drop_abstentions[LabelT: Mapping[str, Any]](votes: Sequence[LabelT]) -> Sequence[LabelT]:
    """Return `votes` without those for `cannot_tell`, unless there are no others."""
    return [vote for vote in votes if vote.get("label") != CANNOT_TELL] or votes


def find_majority(choices: Sequence[str | None]) -> str | None:
    """Return the value of more than half of `choices`, or None."""
    if len(choices) == 1:
        return choices[0]
    return next((choice for choice, count in Counter(choices).items() if count > len(choices) / 2), None)
