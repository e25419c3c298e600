"""What each member did on each day, in the campaign's time zone."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from django.db.models import Count
from django.db.models.functions import TruncDate

from backend.campaigns.models import Campaign, Member, Role
from backend.labels.models import Vote

LABEL_SOURCES = (Vote.Source.EXPERT, Vote.Source.CURATOR)


@dataclass(frozen=True)
class DailyActivity:
    day: date
    member: Member
    sent_count: int  # observations that the server received
    labelled_count: int  # observations that they voted on


@dataclass(frozen=True)
class MemberActivity:
    member: Member
    sent_count: int
    labelled_count: int
    active_day_count: int
    last_day: date | None


def count_daily_activity(campaign: Campaign, members: list[Member], first: date, last: date) -> list[DailyActivity]:
    """Return a row for each of `members` and each of their active days from `first` to `last`, newest first."""
    zone = ZoneInfo(campaign.time_zone)
    start = datetime.combine(first, time.min, zone)
    end = datetime.combine(last + timedelta(1), time.min, zone)
    members_by_user = {member.user_id: member for member in members}
    sent = campaign.observations.filter(sender__in=members_by_user, received_at__gte=start, received_at__lt=end)
    sent_rows = sent.values_list(TruncDate("received_at", tzinfo=zone), "sender").annotate(Count("pk"))
    votes = Vote.objects.filter(
        observation__campaign=campaign,
        voter__in=members_by_user,
        source__in=LABEL_SOURCES,
        value__isnull=False,
        created_at__gte=start,
        created_at__lt=end,
    )
    vote_rows = votes.order_by().values_list(TruncDate("created_at", tzinfo=zone), "voter")
    sent_counts = {(day, user_id): count for day, user_id, count in sent_rows}
    labelled_counts = {
        (day, user_id): count for day, user_id, count in vote_rows.annotate(Count("observation", distinct=True))
    }
    rows = [
        DailyActivity(key[0], members_by_user[key[1]], sent_counts.get(key, 0), labelled_counts.get(key, 0))
        for key in sent_counts | labelled_counts
    ]
    return sorted(rows, key=lambda row: (-row.day.toordinal(), row.member.name))


def sum_activity(members: list[Member], rows: list[DailyActivity]) -> list[MemberActivity]:
    """Return the totals by name. Inactive members are included, unless they are viewers or were removed."""
    rows_by_member = defaultdict(list)
    for row in rows:
        rows_by_member[row.member].append(row)
    return [
        MemberActivity(
            member,
            sent_count=sum(row.sent_count for row in rows_by_member[member]),
            labelled_count=sum(row.labelled_count for row in rows_by_member[member]),
            active_day_count=len(rows_by_member[member]),
            last_day=max((row.day for row in rows_by_member[member]), default=None),
        )
        for member in sorted(members, key=lambda member: member.name.casefold())
        if rows_by_member[member] or member.role not in (Role.VIEWER, Role.REMOVED)
    ]
