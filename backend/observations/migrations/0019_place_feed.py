from django.db import migrations, models

CREATE_TRIGGER = """
CREATE TRIGGER observations_set_place_change_xid
BEFORE INSERT OR UPDATE OF code, position, created_by_id
ON observations_place FOR EACH ROW EXECUTE FUNCTION observations_set_change_xid();
"""
DROP_TRIGGER = "DROP TRIGGER observations_set_place_change_xid ON observations_place"


class Migration(migrations.Migration):
    dependencies = [("observations", "0018_summary_indexes")]

    operations = [
        migrations.AddField("amendment", "uuid", models.UUIDField(editable=False, null=True)),
        migrations.AddField("place", "change_xid", models.BigIntegerField(db_default=0, editable=False)),
        migrations.AddIndex("place", models.Index(fields=["campaign", "change_xid", "id"], name="place_change_idx")),
        migrations.RunSQL([CREATE_TRIGGER], [DROP_TRIGGER]),
    ]
