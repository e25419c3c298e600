from typing import Any

import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import backend.campaigns.models
from backend.kinds.leaf import rice


def add_rice_words(apps: Any, schema_editor: Any) -> None:
    """Only where all the rice classes are there: another crop may well have a class "potassium" too."""
    for campaign in apps.get_model("campaigns", "Campaign").objects.all():
        terms = campaign.terms.filter(kind="leaf", code__in=rice.TERM_TEXTS)
        for term in terms if len(terms) == len(rice.TERM_TEXTS) else []:
            terms.filter(pk=term.pk).update(**rice.TERM_TEXTS[term.code])


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0002_scans"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="campaign",
            name="advice_threshold",
            field=models.FloatField(
                default=0.8,
                help_text="Without an expert's label, advice is shown only above this probability. 1 means never.",
                validators=[django.core.validators.MinValueValidator(0.5), django.core.validators.MaxValueValidator(1)],
            ),
        ),
        migrations.AddField(
            model_name="member",
            name="is_practising",
            field=models.BooleanField(default=False, help_text="What they send from now on is excluded."),
        ),
        migrations.AddField(
            model_name="term",
            name="advice",
            field=models.TextField(blank=True, max_length=2000),
        ),
        migrations.AddField(
            model_name="term",
            name="symptoms",
            field=models.TextField(blank=True, max_length=1000),
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("title", models.CharField(help_text="Whom it is for.", max_length=100)),
                (
                    "code",
                    models.CharField(
                        default=backend.campaigns.models.generate_invitation_code,
                        editable=False,
                        max_length=12,
                        unique=True,
                    ),
                ),
                (
                    "is_practice",
                    models.BooleanField(
                        default=False, help_text="Whatever those who join send is excluded.", verbose_name="practice"
                    ),
                ),
                (
                    "max_uses",
                    models.PositiveIntegerField(
                        default=50, help_text="How many people may join with it.", verbose_name="limit"
                    ),
                ),
                ("uses", models.PositiveIntegerField(default=0, editable=False)),
                ("expires_at", models.DateTimeField(default=backend.campaigns.models.get_default_expiry)),
                ("revoked_at", models.DateTimeField(editable=False, null=True)),
                (
                    "campaign",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="invitations", to="campaigns.campaign"
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "member",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rejoin_codes",
                        to="campaigns.member",
                    ),
                ),
            ],
        ),
        migrations.RunPython(add_rice_words, migrations.RunPython.noop),
    ]
