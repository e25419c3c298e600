import django.contrib.gis.db.models.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

FUNCTIONS = """
CREATE FUNCTION coarse_cell(at geometry) RETURNS geometry LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN ST_Point((floor(least(ST_X(at), 179.9) * 5) * 2 + 1) / 10, (floor(least(ST_Y(at), 89.9) * 5) * 2 + 1) / 10, 4326);

-- Interleaves the bits of a position's column and row at zoom 26. Beyond the web map's edge it is at the edge.
CREATE FUNCTION map_key(at geometry) RETURNS bigint LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
SET search_path FROM CURRENT AS $$
DECLARE
    shares float[] := ARRAY[ST_X(at) / 360 + 0.5, 0.5 - asinh(tan(radians(least(89, greatest(-89, ST_Y(at)))))) / 2 / pi()];
    key bigint := 0;
    bits bigint;
BEGIN
    FOR axis IN 0..1 LOOP
        bits := least(67108863, greatest(0, floor(shares[axis + 1] * 67108864)));
        bits := (bits | (bits << 16)) & x'0000FFFF0000FFFF'::bigint;
        bits := (bits | (bits << 8)) & x'00FF00FF00FF00FF'::bigint;
        bits := (bits | (bits << 4)) & x'0F0F0F0F0F0F0F0F'::bigint;
        bits := (bits | (bits << 2)) & x'3333333333333333'::bigint;
        key := key | (((bits | (bits << 1)) & x'5555555555555555'::bigint) << axis);
    END LOOP;
    RETURN key;
END $$;

-- A key's column; or, of the key shifted right by one, its row.
CREATE FUNCTION every_other_bit(bits bigint) RETURNS bigint LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    bits := bits & x'5555555555555555'::bigint;
    bits := (bits | (bits >> 1)) & x'3333333333333333'::bigint;
    bits := (bits | (bits >> 2)) & x'0F0F0F0F0F0F0F0F'::bigint;
    bits := (bits | (bits >> 4)) & x'00FF00FF00FF00FF'::bigint;
    bits := (bits | (bits >> 8)) & x'0000FFFF0000FFFF'::bigint;
    RETURN (bits | (bits >> 16)) & x'00000000FFFFFFFF'::bigint;
END $$;
"""
# What `Observation.settle` would give the rows that are there.
FILL_IN = """
UPDATE observations_observation SET
    is_confirmed = CASE kind WHEN 'spectrum' THEN coalesce(label ? 'properties', false) ELSE label IS NOT NULL END,
    is_doubtful = flags::text[] && '{outside_area,photo_at_other_time,photo_elsewhere,time_doubtful,time_in_future}',
    is_contradicted = coalesce(
        label IS NOT NULL AND (prediction ->> 'confidence')::float > 0.8 AND current_class <> CASE kind
            WHEN 'leaf' THEN prediction #>> '{top,0,label}'
            WHEN 'profile' THEN 'pit'
            ELSE CASE WHEN prediction -> 'flags' ? 'not_soil' THEN 'not_soil' ELSE 'soil' END
        END, false),
    is_disputed = label IS NULL AND (sender_agrees IS FALSE OR 1 < (
        SELECT count(DISTINCT value) FROM labels_vote AS vote
        WHERE observation_id = observations_observation.id AND source IN ('expert', 'import') AND NOT EXISTS (
            SELECT FROM labels_vote AS later
            WHERE (later.observation_id, later.reference) = (vote.observation_id, vote.reference) AND later.id > vote.id
        )));
UPDATE observations_observation SET
    confidence = CASE WHEN NOT is_confirmed THEN (prediction ->> 'confidence')::float END,
    "values" = coalesce((
        SELECT jsonb_object_agg(code, CASE WHEN is_confirmed THEN jsonb_build_array(one -> 'value')
                                      ELSE jsonb_build_array(one -> 'value', one -> 'low', one -> 'high') END)
        FROM jsonb_each(CASE WHEN is_confirmed THEN label ELSE prediction END -> 'properties') AS each(code, one)
        WHERE status <> 'rejected'
    ), '{}');
"""


class Migration(migrations.Migration):
    dependencies = [
        ("labels", "0002_scans"),
        ("campaigns", "0004_curation"),
        ("observations", "0003_phones"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RunSQL([FUNCTIONS], ["DROP FUNCTION coarse_cell, map_key, every_other_bit"]),
        migrations.CreateModel(
            name="Tombstone",
            fields=[
                ("uuid", models.UUIDField(primary_key=True, serialize=False)),
                (
                    "changed_in",
                    models.BigIntegerField(
                        db_default=models.Func(
                            output_field=models.BigIntegerField(), template="pg_current_xact_id()::text::bigint"
                        ),
                        db_index=True,
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="observation",
            name="cell",
            field=models.GeneratedField(
                db_persist=True,
                expression=models.Func(
                    models.F("position"),
                    function="coarse_cell",
                    output_field=django.contrib.gis.db.models.fields.PointField(spatial_index=False, srid=4326),
                ),
                output_field=django.contrib.gis.db.models.fields.PointField(spatial_index=False, srid=4326),
            ),
        ),
        migrations.AddField(
            model_name="observation",
            name="cell_key",
            field=models.GeneratedField(
                db_persist=True,
                expression=models.Func(
                    models.Func(models.F("position"), function="coarse_cell", output_field=models.BigIntegerField()),
                    function="map_key",
                    output_field=models.BigIntegerField(),
                ),
                output_field=models.BigIntegerField(),
            ),
        ),
        migrations.AddField(
            model_name="observation",
            name="confidence",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="observation",
            name="is_confirmed",
            field=models.BooleanField(default=False, verbose_name="confirmed"),
        ),
        migrations.AddField(
            model_name="observation",
            name="is_contradicted",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="observation",
            name="is_disputed",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="observation",
            name="is_doubtful",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="observation",
            name="position_key",
            field=models.GeneratedField(
                db_persist=True,
                expression=models.Func(models.F("position"), function="map_key", output_field=models.BigIntegerField()),
                output_field=models.BigIntegerField(),
            ),
        ),
        migrations.AddField(
            model_name="observation",
            name="values",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="observation",
            name="wants_review",
            field=models.BooleanField(default=False),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(fields=["campaign", "current_class", "-id"], name="by_class"),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(
                condition=models.Q(("status", "answered"), _negated=True),
                fields=["campaign", "status", "-id"],
                name="by_status",
            ),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(
                condition=models.Q(("excluded", "")),
                fields=["campaign", "position_key"],
                include=(
                    "kind",
                    "current_class",
                    "is_confirmed",
                    "confidence",
                    "observed_at",
                    "received_at",
                    "cell_key",
                ),
                name="for_tiles",
            ),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(fields=["campaign", "cell_key"], name="by_cell"),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=django.contrib.postgres.indexes.GistIndex(fields=["cell"], name="cells_in_area"),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(
                condition=models.Q(("is_disputed", True)), fields=["campaign", "-id"], name="is_disputed"
            ),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(
                condition=models.Q(("is_contradicted", True)), fields=["campaign", "-id"], name="is_contradicted"
            ),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(
                condition=models.Q(("is_doubtful", True)), fields=["campaign", "-id"], name="is_doubtful"
            ),
        ),
        migrations.AddField(
            model_name="tombstone",
            name="campaign",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="tombstones", to="campaigns.campaign"
            ),
        ),
        migrations.RunSQL(["SET CONSTRAINTS ALL IMMEDIATE", FILL_IN], migrations.RunSQL.noop),
    ]
