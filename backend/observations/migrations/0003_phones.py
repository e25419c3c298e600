from django.conf import settings
from django.db import migrations, models

# Leases and tries are left out: clients do not see them.
STAMP_CHANGES = """
CREATE FUNCTION stamp_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.changed_in := pg_current_xact_id()::text::bigint;
    RETURN NEW;
END $$;
CREATE TRIGGER stamp_change
BEFORE INSERT OR UPDATE OF status, prediction, label, sender_agrees, position, place_id, sample_id, excluded
ON observations_observation FOR EACH ROW EXECUTE FUNCTION stamp_change();
"""
DROP_STAMP_CHANGES = """
DROP TRIGGER stamp_change ON observations_observation;
DROP FUNCTION stamp_change;
"""


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0003_phones"),
        ("observations", "0002_scans"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="observation",
            name="changed_in",
            field=models.BigIntegerField(db_default=0, editable=False),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(fields=["campaign", "changed_in", "id"], name="in_order_of_change"),
        ),
        migrations.RunSQL([STAMP_CHANGES], [DROP_STAMP_CHANGES]),
    ]
