"""Add the rollups that serve the filters `min_confidence` and `datetime`, and fill them from the existing records."""

import django.contrib.postgres.fields
from django.db import migrations, models

EXTEND_DELTAS = """
DROP TRIGGER maps_record_deltas ON observations_observation;
ALTER TABLE maps_rollup_delta ADD confidence float, ADD recorded_at timestamptz;
CREATE OR REPLACE FUNCTION maps_build_delta(o observations_observation, sign integer)
RETURNS maps_rollup_delta LANGUAGE sql STABLE
RETURN ROW(
    o.campaign_id, floor(extract(epoch FROM o.received_at) / 900), o.position_key, o.cell_key,
    o.kind, o.current_class, o.is_confirmed, o.values, sign, o.confidence, coalesce(o.observed_at, o.received_at)
)::maps_rollup_delta;
CREATE TRIGGER maps_record_deltas
AFTER INSERT OR DELETE
OR UPDATE OF position, current_class, is_confirmed, "values", excluded, received_at, confidence, observed_at
ON observations_observation FOR EACH ROW EXECUTE FUNCTION maps_record_deltas();
CREATE OR REPLACE FUNCTION maps_record_sample_deltas() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (OLD.is_standalone, OLD.position_key, OLD.cell_key, OLD.values, OLD.received_at)
        IS NOT DISTINCT FROM (NEW.is_standalone, NEW.position_key, NEW.cell_key, NEW.values, NEW.received_at)
    THEN
        RETURN NULL;
    END IF;
    IF OLD.is_standalone THEN
        INSERT INTO maps_rollup_delta VALUES (
            OLD.campaign_id, NULL, OLD.position_key, OLD.cell_key, 'sample', 'soil', true, OLD.values, -1,
            NULL, OLD.received_at
        );
    END IF;
    IF NEW.is_standalone THEN
        INSERT INTO maps_rollup_delta VALUES (
            NEW.campaign_id, NULL, NEW.position_key, NEW.cell_key, 'sample', 'soil', true, NEW.values, 1,
            NULL, NEW.received_at
        );
    END IF;
    RETURN NULL;
END $$;
"""
RESTORE_DELTAS = """
DROP TRIGGER maps_record_deltas ON observations_observation;
DROP FUNCTION maps_build_delta;
ALTER TABLE maps_rollup_delta DROP confidence, DROP recorded_at;
CREATE OR REPLACE FUNCTION maps_build_delta(o observations_observation, sign integer)
RETURNS maps_rollup_delta LANGUAGE sql STABLE
RETURN ROW(
    o.campaign_id, floor(extract(epoch FROM o.received_at) / 900), o.position_key, o.cell_key,
    o.kind, o.current_class, o.is_confirmed, o.values, sign
)::maps_rollup_delta;
CREATE TRIGGER maps_record_deltas
AFTER INSERT OR DELETE
OR UPDATE OF position, current_class, is_confirmed, "values", excluded, received_at
ON observations_observation FOR EACH ROW EXECUTE FUNCTION maps_record_deltas();
CREATE OR REPLACE FUNCTION maps_record_sample_deltas() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (OLD.is_standalone, OLD.position_key, OLD.cell_key, OLD.values)
        IS NOT DISTINCT FROM (NEW.is_standalone, NEW.position_key, NEW.cell_key, NEW.values)
    THEN
        RETURN NULL;
    END IF;
    IF OLD.is_standalone THEN
        INSERT INTO maps_rollup_delta
        VALUES (OLD.campaign_id, NULL, OLD.position_key, OLD.cell_key, 'sample', 'soil', true, OLD.values, -1);
    END IF;
    IF NEW.is_standalone THEN
        INSERT INTO maps_rollup_delta
        VALUES (NEW.campaign_id, NULL, NEW.position_key, NEW.cell_key, 'sample', 'soil', true, NEW.values, 1);
    END IF;
    RETURN NULL;
END $$;
"""

CREATE_ROLLUPS = """
CREATE TABLE maps_sorted_rollup_merged (
    campaign_id bigint, filter_name text, level smallint, key bigint, kind text, current_class text,
    is_confirmed boolean, numbers float[]
);
CREATE INDEX maps_sorted_rollup_merged_idx ON maps_sorted_rollup_merged (campaign_id, filter_name, level, key);
ALTER TABLE maps_sorted_rollup_merged ALTER numbers SET STORAGE EXTERNAL;

CREATE OR REPLACE FUNCTION maps_expand_sorted_delta(
    position_key bigint, cell_key bigint, confirmed boolean, confidence float, recorded_at timestamptz
)
RETURNS TABLE (filter_name text, level smallint, key bigint, number float) LANGUAGE sql STABLE AS $$
SELECT filter_name, level::smallint, key, number
FROM (VALUES (0, cell_key), (11, position_key >> 30), (14, position_key >> 24)) AS levels(level, key), (VALUES
    ('min_confidence', CASE WHEN confirmed THEN 'Infinity' ELSE confidence END),
    ('datetime', (extract(epoch FROM recorded_at) * 1000000)::float)
) AS filters(filter_name, number)
WHERE key IS NOT NULL AND number IS NOT NULL
$$;

CREATE VIEW maps_sorted_rollup AS
SELECT *, 1 AS sign FROM maps_sorted_rollup_merged UNION ALL
SELECT campaign_id, filter_name, level, key, kind, current_class, is_confirmed, ARRAY[number], sign
FROM maps_rollup_delta, maps_expand_sorted_delta(position_key, cell_key, is_confirmed, confidence, recorded_at);
"""
DROP_ROLLUPS = """
DROP VIEW maps_sorted_rollup;
DROP FUNCTION maps_expand_sorted_delta;
DROP TABLE maps_sorted_rollup_merged;
"""

# The unmerged deltas have no numbers, so these rows count nothing twice.
FILL_ROLLUPS = """
INSERT INTO maps_sorted_rollup_merged
SELECT campaign_id, filter_name, level, key, kind, current_class, is_confirmed, array_agg(number ORDER BY number)
FROM (
    SELECT campaign_id, position_key, cell_key, kind, current_class, is_confirmed, confidence,
           coalesce(observed_at, received_at) AS recorded_at
    FROM observations_observation WHERE excluded = ''
    UNION ALL
    SELECT campaign_id, position_key, cell_key, 'sample', 'soil', true, NULL, received_at
    FROM spectra_sampleanalysis WHERE is_standalone
) AS records, maps_expand_sorted_delta(position_key, cell_key, is_confirmed, confidence, recorded_at)
GROUP BY 1, 2, 3, 4, 5, 6, 7 ORDER BY 1, 2, 3, 4
"""


class Migration(migrations.Migration):
    dependencies = [("maps", "0006_base_map"), ("spectra", "0002_fill_analyses")]

    operations = [
        migrations.RunSQL([EXTEND_DELTAS], [RESTORE_DELTAS]),
        migrations.RunSQL([CREATE_ROLLUPS, FILL_ROLLUPS], [DROP_ROLLUPS]),
        migrations.CreateModel(
            name="SortedRollup",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "campaign_id",
                        "filter_name",
                        "level",
                        "key",
                        "kind",
                        "current_class",
                        "is_confirmed",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("filter_name", models.TextField()),
                ("level", models.SmallIntegerField()),
                ("key", models.BigIntegerField()),
                ("kind", models.TextField()),
                ("current_class", models.TextField()),
                ("is_confirmed", models.BooleanField()),
                (
                    "numbers",
                    django.contrib.postgres.fields.ArrayField(base_field=models.FloatField()),
                ),
                (
                    "sign",
                    models.IntegerField(help_text="-1 for an unmerged removal, and otherwise 1."),
                ),
            ],
            options={
                "db_table": "maps_sorted_rollup",
                "managed": False,
            },
        ),
    ]
