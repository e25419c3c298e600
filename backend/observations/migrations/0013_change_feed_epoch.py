from django.db import migrations

# It is no model, so backups leave it out.
CREATE_EPOCH = """
CREATE TABLE observations_change_feed_epoch (epoch bigint NOT NULL DEFAULT 1 + floor(random() * 1e15));
INSERT INTO observations_change_feed_epoch DEFAULT VALUES;
"""


class Migration(migrations.Migration):
    dependencies = [("observations", "0012_import_amendments")]

    operations = [migrations.RunSQL([CREATE_EPOCH], ["DROP TABLE observations_change_feed_epoch"])]
