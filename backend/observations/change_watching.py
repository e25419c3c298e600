"""Finds out which readers of the change feed have something new, with the same few queries for any number of them.

Writers thus pay nothing for waiting readers. A NOTIFY on each write would serialise the commits of uploads and imports.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

from django.db.models import Max

from backend.observations.change_feed import get_database_state
from backend.observations.models import Observation, Tombstone

TOPIC_PREFIX = "changes/"
ANY_SENDER = 0


class Watch(NamedTuple):
    """A reader's position. As text, it is the topic that the reader's request waits for."""

    campaign_id: int
    sender_id: int  # or ANY_SENDER
    xid: int

    @classmethod
    def parse(cls, topic: str) -> Self:
        return cls(*map(int, topic.removeprefix(TOPIC_PREFIX).split("/")))

    def __str__(self) -> str:
        return TOPIC_PREFIX + "/".join(map(str, self))


def find_changed_watches(first_xids: Mapping[Watch, int]) -> tuple[list[Watch], int]:
    """Return the watches with a change at or after their id in `first_xids`, and the id for the next call."""
    _, oldest_running = get_database_state()
    conditions = {
        "campaign__in": {watch.campaign_id for watch in first_xids},
        "change_xid__gte": min(first_xids.values()),
    }
    erasure_xids = dict(Tombstone.objects.filter(**conditions).values_list("campaign").annotate(Max("change_xid")))
    changes = Observation.objects.filter(**conditions).values_list("campaign", "sender").annotate(Max("change_xid"))
    latest_xids: dict[tuple[int, int | None], int] = {}
    for campaign_id, sender_id, xid in changes:
        latest_xids[campaign_id, sender_id] = xid
        latest_xids[campaign_id, ANY_SENDER] = max(xid, latest_xids.get((campaign_id, ANY_SENDER), 0))
    changed = [
        watch
        for watch, first_xid in first_xids.items()
        if latest_xids.get((watch.campaign_id, watch.sender_id), 0) >= first_xid
        or erasure_xids.get(watch.campaign_id, 0) >= first_xid
    ]
    return changed, oldest_running
