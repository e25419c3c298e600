"""Rename columns. Their labels in the admin do not change."""

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("campaigns", "0009_rate_limits")]

    operations = [
        migrations.RenameField("campaign", "blind_share", "blind_fraction"),
        migrations.RenameField("campaign", "gold_share", "gold_fraction"),
        migrations.RenameField("token", "hint", "prefix"),
        migrations.RenameField("usage", "observations", "observation_count"),
        migrations.RenameField("usage", "size", "byte_count"),
        migrations.AlterField(
            "campaign",
            "blind_fraction",
            models.FloatField(
                "blind share",
                default=0.1,
                validators=[MinValueValidator(0), MaxValueValidator(0.5)],
                help_text="Drawn at random and shown with no suggestion, to measure the model.",
            ),
        ),
        migrations.AlterField(
            "campaign",
            "gold_fraction",
            models.FloatField(
                "gold share",
                default=0.1,
                validators=[MinValueValidator(0), MaxValueValidator(0.5)],
                help_text="Tasks that a curator or a lab has labelled, to score the experts.",
            ),
        ),
        migrations.AlterField(
            "campaign",
            "votes_to_confirm",
            models.PositiveSmallIntegerField(
                default=1,
                validators=[MinValueValidator(1), MaxValueValidator(9)],
                help_text="How many experts annotate each task.",
            ),
        ),
    ]
