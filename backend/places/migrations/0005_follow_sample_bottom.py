from django.db import migrations

FOLLOW_SAMPLE = """
CREATE OR REPLACE FUNCTION places_follow_sample() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF ({old_values})
        IS DISTINCT FROM ({new_values})
        AND EXISTS (SELECT FROM spectra_sampleanalysis WHERE sample_id = OLD.id)
    THEN
        PERFORM places_announce_places(ARRAY[OLD.place_id, NEW.place_id]);
    END IF;
    RETURN NULL;
END $$;

DROP TRIGGER places_follow_sample ON observations_sample;
CREATE TRIGGER places_follow_sample
AFTER DELETE OR UPDATE OF {columns} ON observations_sample
FOR EACH ROW EXECUTE FUNCTION places_follow_sample();
"""


def build_trigger_sql(*columns: str) -> str:
    return FOLLOW_SAMPLE.format(
        columns=", ".join(columns),
        old_values=", ".join(f"OLD.{column}" for column in columns),
        new_values=", ".join(f"NEW.{column}" for column in columns),
    )


class Migration(migrations.Migration):
    dependencies = [("places", "0004_announce_by_index")]

    operations = [
        migrations.RunSQL(
            build_trigger_sql("place_id", "top_cm", "bottom_cm", "recorded_by_id", "awaits_confirmation"),
            build_trigger_sql("place_id", "top_cm", "recorded_by_id", "awaits_confirmation"),
        )
    ]
