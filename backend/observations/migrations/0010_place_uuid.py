import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("observations", "0009_place_ancestors")]

    operations = [
        migrations.AddField(model_name="place", name="uuid", field=models.UUIDField(editable=False, null=True)),
        migrations.AddConstraint(
            model_name="place",
            constraint=models.UniqueConstraint(fields=("campaign", "uuid"), name="one_place_per_uuid"),
        ),
        migrations.CreateModel(
            name="PlaceTombstone",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField()),
                (
                    "campaign",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="place_tombstones",
                        to="campaigns.campaign",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("campaign", "uuid"), name="one_tombstone_per_place")]
            },
        ),
        migrations.AddField(
            model_name="sample",
            name="is_located_by_scan",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
    ]
