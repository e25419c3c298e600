import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0004_curation"),
        ("labels", "0002_scans"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterField(
            model_name="label",
            name="source",
            field=models.CharField(
                choices=[
                    ("curator", "Curator"),
                    ("expert", "Expert"),
                    ("import", "Import"),
                    ("lab", "Lab"),
                    ("contributor", "Contributor"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="vote",
            name="source",
            field=models.CharField(
                choices=[
                    ("curator", "Curator"),
                    ("expert", "Expert"),
                    ("import", "Import"),
                    ("lab", "Lab"),
                    ("contributor", "Contributor"),
                ],
                max_length=20,
            ),
        ),
        migrations.CreateModel(
            name="Withdrawal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("first_day", models.DateField()),
                ("last_day", models.DateField()),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="withdrawals", to="campaigns.campaign"
                    ),
                ),
                (
                    "voter",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "verbose_name": "withdrawal of votes",
                "verbose_name_plural": "withdrawn votes",
            },
        ),
    ]
