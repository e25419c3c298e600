from django.db import migrations

ALTER_FUNCTION = "ALTER FUNCTION places_announce_places"


class Migration(migrations.Migration):
    dependencies = [("places", "0003_change_feed")]

    operations = [
        migrations.RunSQL(f"{ALTER_FUNCTION} SET enable_seqscan = off", f"{ALTER_FUNCTION} RESET enable_seqscan")
    ]
