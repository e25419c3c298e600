import django.contrib.gis.db.models.fields
import django.db.models.deletion
from django.db import migrations, models

TALLIES = """
CREATE TABLE maps_change (
    campaign_id bigint, day bigint, position_key bigint, cell_key bigint,
    kind text, current_class text, is_confirmed boolean, "values" jsonb, sign integer
);
CREATE TABLE maps_settled (
    campaign_id bigint, measure text, level smallint, key bigint, kind text, current_class text, is_confirmed boolean,
    count bigint, total float,
    PRIMARY KEY (campaign_id, measure, level, key, kind, current_class, is_confirmed)
);
CREATE INDEX maps_emptied ON maps_settled (count) WHERE count = 0;

CREATE FUNCTION maps_change_of(o observations_observation, sign integer) RETURNS maps_change LANGUAGE sql STABLE
RETURN ROW(
    o.campaign_id, floor(extract(epoch FROM o.received_at) / 86400), o.position_key, o.cell_key,
    o.kind, o.current_class, o.is_confirmed, o.values, sign
)::maps_change;

-- What one change adds to each level's count: of all observations, and of each soil property that it has.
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

CREATE FUNCTION maps_note_change() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    before maps_change := maps_change_of(OLD, -1);
    after maps_change := maps_change_of(NEW, 1);
BEGIN
    IF TG_OP = 'UPDATE' AND OLD.excluded = NEW.excluded AND maps_change_of(OLD, 1) IS NOT DISTINCT FROM after THEN
        RETURN NULL;
    END IF;
    IF OLD.excluded = '' THEN INSERT INTO maps_change SELECT before.*; END IF;
    IF NEW.excluded = '' THEN INSERT INTO maps_change SELECT after.*; END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER maps_note_change
AFTER INSERT OR DELETE OR UPDATE OF position, current_class, is_confirmed, "values", excluded, received_at
ON observations_observation FOR EACH ROW EXECUTE FUNCTION maps_note_change();

INSERT INTO maps_change
SELECT change.* FROM observations_observation AS o, maps_change_of(o, 1) AS change WHERE excluded = '';
"""
DROP_TALLIES = """
DROP TRIGGER maps_note_change ON observations_observation;
DROP VIEW maps_tally;
DROP FUNCTION maps_note_change, maps_expand, maps_change_of;
DROP TABLE maps_settled, maps_change;
"""


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("observations", "0004_curation"),
        ("campaigns", "0004_curation"),
    ]

    operations = [
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "campaign_id",
                        "measure",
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
                ("measure", models.TextField(help_text="A soil property, or nothing for all observations.")),
                ("level", models.SmallIntegerField()),
                ("key", models.BigIntegerField()),
                ("kind", models.TextField()),
                ("current_class", models.TextField()),
                ("is_confirmed", models.BooleanField()),
                ("count", models.BigIntegerField()),
                ("total", models.FloatField()),
            ],
            options={
                "managed": False,
            },
        ),
        migrations.CreateModel(
            name="ZoneLayer",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                (
                    "is_shared",
                    models.BooleanField(
                        default=False,
                        help_text="Leave this off for fields, whose outlines give farms away.",
                        verbose_name="shown to all members",
                    ),
                ),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="zone_layers", to="campaigns.campaign"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Zone",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                ("shape", django.contrib.gis.db.models.fields.GeometryField(srid=4326)),
                (
                    "layer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="zones", to="maps.zonelayer"
                    ),
                ),
            ],
        ),
        migrations.RunSQL([TALLIES], [DROP_TALLIES]),
    ]
