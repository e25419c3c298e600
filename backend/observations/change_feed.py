"""The change feed: the observations or places that changed since a cursor. sql/change_feed.sql has the triggers.

A trigger stamps each changed row with its transaction's id. Ids are assigned as transactions start, not as
they commit, so a cursor also holds the oldest id that was still running, and the next round starts from there.
A change may thus be delivered twice, but is never missed.

Transaction ids are comparable only within one database, so a cursor also holds the database's epoch: a random number
that a restore replaces. A cursor of another epoch restarts the feed.
"""

from dataclasses import astuple, dataclass
from typing import Any, Self
from uuid import UUID

from django.db import connection
from django.db.models import Q, QuerySet

from backend.observations.models import Tombstone

# Release 0.1.0 issued cursors without the epoch.
CURSOR_PATTERN = r"^[0-9]{1,18}(-[0-9]{1,18}){2,3}$"


@dataclass(frozen=True)
class Cursor:
    """A position in the feed. A round is a sequence of pages that ends with `has_more` false."""

    oldest_running: int = 0  # at the start of this round; 0 between rounds
    xid: int = 0
    row_id: int = 0  # 0 between rounds
    epoch: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*map(int, text.split("-"))) if text else cls()

    def __str__(self) -> str:
        return "-".join(map(str, astuple(self)))

    def is_valid(self, epoch: int, oldest_running: int) -> bool:
        """Return whether a database in this state can have issued the cursor. A rolled-back database has lower ids."""
        round_start = self.oldest_running if self.row_id else self.xid
        return self.epoch == epoch and round_start <= oldest_running


@dataclass(frozen=True)
class ChangePage[Row]:
    rows: list[Row]
    cursor: Cursor  # from which the rows were read
    next_cursor: Cursor
    has_more: bool
    is_reset: bool  # the given cursor was not valid, and the feed has restarted


def read_page[Row](rows: QuerySet[Any, Row], cursor: Cursor, page_size: int, scope: int = 0) -> ChangePage[Row]:
    """Return up to `page_size` of the `rows` that changed since `cursor`. Each must have `pk` and `change_xid`.

    `scope` distinguishes the sets of rows that one reader can have over time. A cursor of another scope is not valid.
    """
    # Read this before the rows: a transaction that commits later was running at this point, or had not begun.
    epoch, oldest_running = get_database_state()
    epoch += scope
    is_reset = cursor != Cursor() and not cursor.is_valid(epoch, oldest_running)
    if is_reset:
        cursor = Cursor()

    is_later = Q(change_xid__gt=cursor.xid) | Q(pk__gt=cursor.row_id)
    changed = rows.filter(is_later, change_xid__gte=cursor.xid).order_by("change_xid", "pk")
    page_rows: list[Any] = list(changed[: page_size + 1])

    round_start = cursor.oldest_running or oldest_running
    has_more = len(page_rows) > page_size
    if has_more:
        last_row = page_rows[page_size - 1]
        next_cursor = Cursor(round_start, last_row.change_xid, last_row.pk, epoch)
    else:
        next_cursor = Cursor(xid=round_start, epoch=epoch)
    return ChangePage(page_rows[:page_size], cursor, next_cursor, has_more, is_reset)


def list_erased_uuids(tombstones: QuerySet[Tombstone], page: ChangePage[Any]) -> list[UUID]:
    """Return a round's erasures if `page` is its first.

    The first round has every erasure, because a client without a valid cursor may still hold records.
    """
    if page.cursor.row_id:
        return []
    return list(tombstones.filter(change_xid__gte=page.cursor.xid).values_list("uuid", flat=True))


def invalidate_cursors() -> None:
    """Start a new epoch after a restore. Tombstones have no trigger, so they get a local transaction id here."""
    with connection.cursor() as database_cursor:
        database_cursor.execute("UPDATE observations_change_feed_epoch SET epoch = DEFAULT")
        database_cursor.execute("UPDATE observations_tombstone SET change_xid = DEFAULT")


def get_database_state() -> tuple[int, int]:
    """Return the epoch and the id of the oldest running transaction."""
    with connection.cursor() as database_cursor:
        database_cursor.execute(
            "SELECT epoch, pg_snapshot_xmin(pg_current_snapshot())::text::bigint FROM observations_change_feed_epoch"
        )
        return database_cursor.fetchone()
