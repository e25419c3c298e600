import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0008_repair_members"),
        ("labeling", "0003_weighted_review"),
    ]

    operations = [
        migrations.AddField(
            model_name="ownserver",
            name="awaits_operator",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="ownserver",
            name="server_id",
            field=models.CharField(blank=True, editable=False, max_length=64),
        ),
        migrations.AddField(
            model_name="reviewproject",
            name="server_id",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="reviewtask",
            name="ignored_deletions",
            field=models.JSONField(default=list),
        ),
        migrations.CreateModel(
            name="ReviewAccount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("server_id", models.CharField(blank=True, max_length=64)),
                (
                    "state",
                    models.CharField(
                        choices=[("invited", "Invited"), ("confirmed", "Confirmed"), ("linked", "Linked")],
                        default="invited",
                        max_length=10,
                    ),
                ),
                ("address", models.CharField(max_length=320)),
                ("remote_id", models.BigIntegerField(null=True)),
                (
                    "member",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="review_accounts",
                        to="campaigns.member",
                    ),
                ),
            ],
            options={
                "verbose_name": "Label Studio account",
                "constraints": [models.UniqueConstraint(fields=("member", "server_id"), name="one_account_per_server")],
            },
        ),
    ]
