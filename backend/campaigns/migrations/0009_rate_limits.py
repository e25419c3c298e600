from django.db import migrations


class Migration(migrations.Migration):
    """The table of Django's database cache `rate_limits`. It has no model, so backups leave it out."""

    dependencies = [("campaigns", "0008_repair_members")]

    operations = [
        migrations.RunSQL(
            """CREATE TABLE IF NOT EXISTS campaigns_rate_limits (
                cache_key varchar(255) PRIMARY KEY, value text NOT NULL, expires timestamptz NOT NULL
            )""",
            "DROP TABLE campaigns_rate_limits",
        )
    ]
