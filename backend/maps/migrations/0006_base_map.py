import uuid

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("maps", "0005_sample_rollups")]

    operations = [
        migrations.CreateModel(
            name="BaseMap",
            fields=[
                ("key", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("url", models.CharField(blank=True, max_length=500)),
                ("path", models.CharField(blank=True, max_length=200)),
                ("file_name", models.CharField(blank=True, max_length=255)),
                ("credit", models.CharField(blank=True, max_length=200)),
                ("tile_set", models.JSONField()),
            ],
        ),
    ]
