import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("learning", "0001_initial"),
        ("observations", "0004_curation"),
    ]

    operations = [
        migrations.CreateModel(
            name="Twin",
            fields=[
                (
                    "observation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="twin",
                        serialize=False,
                        to="observations.observation",
                    ),
                ),
                ("group", models.BigIntegerField(db_index=True)),
            ],
        ),
    ]
