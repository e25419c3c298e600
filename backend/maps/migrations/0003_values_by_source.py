"""Derive each scan's `values` again, and let the rollups count each property as confirmed only if a lab measured it."""

from django.db import migrations

CLEAR_ROLLUPS = """
LOCK observations_observation IN SHARE MODE;
TRUNCATE maps_change, maps_settled;
"""

RECOUNT = """
INSERT INTO maps_change
SELECT delta.* FROM observations_observation AS o, maps_change_of(o, 1) AS delta WHERE excluded = '';
"""

EXPAND_FUNCTION = """
CREATE OR REPLACE FUNCTION maps_expand(
    quarter_hour bigint, position_key bigint, cell_key bigint,
    class_code text, confirmed boolean, properties jsonb, sign integer
)
RETURNS TABLE (
    measure text, level smallint, key bigint, rollup_class text, rollup_confirmed boolean, count bigint, total float
) LANGUAGE sql IMMUTABLE AS $$
SELECT measure, level::smallint, key, CASE WHEN level = -2 THEN '' ELSE class_code END,
       level <> -2 AND measure_confirmed, sign::bigint, sign * value
FROM (VALUES
    (-2, quarter_hour), (-1, 0), (0, cell_key),
    (8, position_key >> 36), (11, position_key >> 30), (14, position_key >> 24)
) AS levels(level, key), (
    SELECT '', NULL::float, confirmed
    UNION ALL SELECT code, (numbers -> 0)::float, {is_confirmed} FROM jsonb_each(properties) AS each(code, numbers)
) AS measures(measure, value, measure_confirmed)
WHERE key IS NOT NULL AND (level <> -2 OR measure = '')
$$;
"""

# The rule of backend.kinds.property_values.get_aggregable_values.
DERIVE_VALUES = """
UPDATE observations_observation SET "values" = (
    SELECT coalesce(jsonb_object_agg(code, numbers), '{}') FROM (
        SELECT code, jsonb_build_array(
            CASE WHEN result ->> 'qualifier' = '<' THEN to_jsonb((result -> 'value')::float / 2)
            ELSE result -> 'value' END
        ) AS numbers
        FROM jsonb_each(label -> 'properties') AS each(code, result)
        WHERE result ->> 'qualifier' IS DISTINCT FROM '>'
        UNION ALL
        SELECT code, jsonb_build_array(estimate -> 'value', estimate -> 'low', estimate -> 'high')
        FROM jsonb_each(prediction -> 'properties') AS each(code, estimate)
        WHERE label -> 'properties' -> code IS NULL AND NOT coalesce(prediction -> 'flags', '[]')
            ?| ARRAY['may_not_be_soil', 'not_corrected', 'not_soil', 'outside_range', 'unfamiliar']
    ) AS entries
)
WHERE kind = 'spectrum' AND status <> 'rejected';

UPDATE observations_observation SET current_class = 'not_soil'
WHERE kind = 'spectrum' AND NOT label ? 'label' AND prediction -> 'flags' ? 'not_soil';
"""

RESTORE_VALUES = """
UPDATE observations_observation SET "values" = (
    SELECT coalesce(jsonb_object_agg(code, CASE
        WHEN is_confirmed THEN jsonb_build_array(entry -> 'value')
        ELSE jsonb_build_array(entry -> 'value', entry -> 'low', entry -> 'high')
    END), '{}')
    FROM jsonb_each((CASE WHEN is_confirmed THEN label ELSE prediction END) -> 'properties') AS each(code, entry)
)
WHERE kind = 'spectrum' AND status <> 'rejected';

UPDATE observations_observation SET current_class = 'soil' WHERE kind = 'spectrum' AND NOT label ? 'label';
"""


class Migration(migrations.Migration):
    dependencies = [("maps", "0002_quarter_hour_rollups")]

    operations = [
        migrations.RunSQL(
            [
                DERIVE_VALUES,
                CLEAR_ROLLUPS,
                EXPAND_FUNCTION.format(is_confirmed="jsonb_array_length(numbers) = 1"),
                RECOUNT,
            ],
            [RESTORE_VALUES, CLEAR_ROLLUPS, EXPAND_FUNCTION.format(is_confirmed="confirmed"), RECOUNT],
        )
    ]
