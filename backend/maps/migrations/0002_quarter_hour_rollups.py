"""Count arrivals by quarter hour in place of UTC day, and recompute times that assumed a campaign's earlier zone."""

from datetime import UTC, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.db import migrations

DROP_ROLLUPS = """
LOCK observations_observation IN SHARE MODE;
DROP VIEW maps_tally;
DROP FUNCTION maps_expand;
TRUNCATE maps_change, maps_settled;
"""

CHANGE_FUNCTION = """
CREATE OR REPLACE FUNCTION maps_change_of(o observations_observation, sign integer)
RETURNS maps_change LANGUAGE sql STABLE
RETURN ROW(
    o.campaign_id, floor(extract(epoch FROM o.received_at) / {period_seconds}), o.position_key, o.cell_key,
    o.kind, o.current_class, o.is_confirmed, o.values, sign
)::maps_change;
"""

QUARTER_HOUR_ROLLUPS = """
ALTER TABLE maps_change RENAME day TO quarter_hour;

-- What one delta adds to each level's count: of all observations, and of each soil property that it has.
-- The parameters are scalars because PostgreSQL fails to plan maps_tally with a whole-row argument.
CREATE FUNCTION maps_expand(
    quarter_hour bigint, position_key bigint, cell_key bigint,
    class_code text, confirmed boolean, properties jsonb, sign integer
)
RETURNS TABLE (
    measure text, level smallint, key bigint, rollup_class text, rollup_confirmed boolean, count bigint, total float
) LANGUAGE sql IMMUTABLE AS $$
SELECT measure, level::smallint, key, CASE WHEN level = -2 THEN '' ELSE class_code END, level <> -2 AND confirmed,
       sign::bigint, sign * value
FROM (VALUES
    (-2, quarter_hour), (-1, 0), (0, cell_key),
    (8, position_key >> 36), (11, position_key >> 30), (14, position_key >> 24)
) AS levels(level, key), (
    SELECT '', NULL::float
    UNION ALL SELECT code, (numbers -> 0)::float FROM jsonb_each(properties) AS each(code, numbers)
) AS measures(measure, value)
WHERE key IS NOT NULL AND (level <> -2 OR measure = '')
$$;

CREATE VIEW maps_tally AS
SELECT * FROM maps_settled UNION ALL
SELECT campaign_id, measure, level, key, kind, rollup_class, rollup_confirmed, count, total
FROM maps_change, maps_expand(quarter_hour, position_key, cell_key, current_class, is_confirmed, "values", sign);
"""

DAY_ROLLUPS = """
ALTER TABLE maps_change RENAME quarter_hour TO day;

CREATE FUNCTION maps_expand(day bigint, position_key bigint, cell_key bigint, properties jsonb, sign integer)
RETURNS TABLE (measure text, level smallint, key bigint, count bigint, total float) LANGUAGE sql IMMUTABLE AS $$
SELECT measure, level::smallint, key, sign::bigint, sign * value
FROM (VALUES
    (-1, day), (0, cell_key),
    (8, position_key >> 36), (11, position_key >> 30), (14, position_key >> 24)
) AS levels(level, key), (
    SELECT '', NULL::float UNION ALL SELECT code, (found -> 0)::float FROM jsonb_each(properties) AS each(code, found)
) AS measures(measure, value)
WHERE key IS NOT NULL
$$;

CREATE VIEW maps_tally AS
SELECT * FROM maps_settled UNION ALL
SELECT campaign_id, measure, level, key, kind, current_class, is_confirmed, count, total
FROM maps_change, maps_expand(day, position_key, cell_key, "values", sign);
"""

RECOUNT = """
INSERT INTO maps_change
SELECT delta.* FROM observations_observation AS o, maps_change_of(o, 1) AS delta WHERE excluded = '';
"""


def recompute_assumed_times(apps: Any, schema_editor: Any) -> None:
    observations = apps.get_model("observations", "Observation").objects
    rows = observations.filter(flags__contains=["time_zone_assumed"], observed_at__year__range=(2, 9998))
    columns = ("pk", "observed_at", "utc_offset_minutes", "campaign__time_zone")
    for pk, observed_at, offset_minutes, time_zone in rows.values_list(*columns).iterator():
        local_time = (observed_at + timedelta(minutes=offset_minutes)).replace(tzinfo=ZoneInfo(time_zone))
        expected_minutes = local_time.utcoffset() // timedelta(minutes=1)
        if expected_minutes != offset_minutes:
            observations.filter(pk=pk).update(
                observed_at=local_time.astimezone(UTC), utc_offset_minutes=expected_minutes
            )


class Migration(migrations.Migration):
    dependencies = [("maps", "0001_initial")]

    operations = [
        migrations.RunSQL(
            [DROP_ROLLUPS, QUARTER_HOUR_ROLLUPS, CHANGE_FUNCTION.format(period_seconds=900), RECOUNT],
            [DROP_ROLLUPS, DAY_ROLLUPS, CHANGE_FUNCTION.format(period_seconds=86400), RECOUNT],
        ),
        migrations.RunPython(recompute_assumed_times, migrations.RunPython.noop),
    ]
