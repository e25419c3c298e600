"""Rollups by square, cell and arrival time, so that no zoomed-out tile or home page reads a million rows.

A trigger appends each change of an observation to `maps_rollup_delta`, so writers never contend for a counter row.
A periodic task merges the deltas into `maps_rollup_merged`, and the view `maps_rollup` is the union of both.
The view `maps_sorted_rollup` does the same for each square's confidences and times, which it keeps as sorted arrays.
A binary search thus counts the records in any range exactly. sql/rollups.sql has the definitions.
"""

from collections import Counter
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from django.db import connection, transaction
from django.db.models import Sum

from backend.campaigns.models import Campaign
from backend.observations.models import KEY_LEVEL

SQUARE_LEVELS = (8, 11, 14)  # the key is that of a tile at this zoom
CELL_LEVEL = 0  # the key is that of the coarse cell's centre
SORTED_SQUARE_LEVELS = (11, 14)  # the sorted rollups have these and `CELL_LEVEL`
# These two levels include observations with no position.
TOTAL_LEVEL = -1  # the key is 0
QUARTER_HOUR_LEVEL = -2  # the key is the arrival's Unix time in quarter hours; grouped by kind only
QUARTER_HOUR_SECONDS = 900  # every UTC offset is a multiple of this, so the rows serve any time zone

_MERGE_DELTAS = """
WITH deltas AS (DELETE FROM maps_rollup_delta RETURNING *),
changes AS (
    SELECT campaign_id, filter_name, level, key, kind, current_class, is_confirmed,
           array_agg(number) FILTER (WHERE sign > 0) AS added, array_agg(number) FILTER (WHERE sign < 0) AS removed
    FROM deltas, maps_expand_sorted_delta(position_key, cell_key, is_confirmed, confidence, recorded_at)
    GROUP BY 1, 2, 3, 4, 5, 6, 7
),
replaced AS (
    DELETE FROM maps_sorted_rollup_merged
    WHERE (campaign_id, filter_name, level, key, kind, current_class, is_confirmed)
        IN (SELECT campaign_id, filter_name, level, key, kind, current_class, is_confirmed FROM changes)
    RETURNING *
),
merged AS MATERIALIZED (
    SELECT campaign_id, filter_name, level, key, kind, current_class, is_confirmed,
           ARRAY(SELECT unnest(numbers || added) EXCEPT ALL SELECT unnest(removed) ORDER BY 1) AS numbers
    FROM changes LEFT JOIN replaced USING (campaign_id, filter_name, level, key, kind, current_class, is_confirmed)
),
inserted AS (INSERT INTO maps_sorted_rollup_merged SELECT * FROM merged WHERE numbers <> '{}')
INSERT INTO maps_rollup_merged AS stored
SELECT campaign_id, measure, level, key, kind, rollup_class, rollup_confirmed, sum(count), sum(total)
FROM deltas, maps_expand_delta(quarter_hour, position_key, cell_key, current_class, is_confirmed, "values", sign)
GROUP BY 1, 2, 3, 4, 5, 6, 7 ORDER BY 1, 2, 3, 4, 5, 6, 7
ON CONFLICT (campaign_id, measure, level, key, kind, current_class, is_confirmed)
DO UPDATE SET count = stored.count + excluded.count, total = stored.total + excluded.total
"""


def get_key_zoom(level: int) -> int:
    """Return the zoom of the keys at `level`, which is `CELL_LEVEL` or one of `SQUARE_LEVELS`."""
    return KEY_LEVEL if level == CELL_LEVEL else level


def merge_count_deltas() -> None:
    """Add all deltas to the merged rollups. Empty rows are deleted, because their keys reveal erased positions."""
    with transaction.atomic(), connection.cursor() as cursor:
        # A concurrent merge would not see the arrays that this one replaces. Readers are not blocked.
        cursor.execute("LOCK maps_sorted_rollup_merged IN SHARE ROW EXCLUSIVE MODE")
        cursor.execute(_MERGE_DELTAS)
        if cursor.rowcount:
            cursor.execute("DELETE FROM maps_rollup_merged WHERE count = 0")


def count_daily_arrivals(campaign: Campaign, first_date: date) -> Counter[tuple[str, date]]:
    """Count the observations received from `first_date` on, by kind and by date in the campaign's time zone."""
    time_zone = ZoneInfo(campaign.time_zone)
    first_key = int(datetime.combine(first_date, time.min, time_zone).timestamp()) // QUARTER_HOUR_SECONDS
    rollups = campaign.rollups.filter(measure="", level=QUARTER_HOUR_LEVEL, key__gte=first_key)
    counts = Counter[tuple[str, date]]()
    for kind, key, count in rollups.values_list("kind", "key").annotate(Sum("count")):
        counts[kind, datetime.fromtimestamp(key * QUARTER_HOUR_SECONDS, time_zone).date()] += count
    return +counts  # drops the zeros that unmerged deltas leave
