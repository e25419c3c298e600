import django.db.models.functions.comparison
import django.db.models.functions.text
import django.db.models.lookups
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("observations", "0017_profile_descriptions"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(
                condition=models.Q(("excluded", ""), ("place__isnull", False)),
                fields=["campaign", "place"],
                include=("kind", "current_class", "is_confirmed"),
                name="observation_place_class_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(
                condition=models.Q(
                    ("excluded", ""),
                    models.Q(("values", {}), _negated=True),
                    django.db.models.lookups.LessThanOrEqual(
                        django.db.models.functions.text.Length(
                            django.db.models.functions.comparison.Cast("values", models.TextField())
                        ),
                        640,
                    ),
                ),
                fields=["campaign", "position_key"],
                include=(
                    "kind",
                    "current_class",
                    "is_confirmed",
                    "confidence",
                    "observed_at",
                    "received_at",
                    "cell_key",
                    "sample",
                    "values",
                ),
                name="observation_short_values_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="observation",
            index=models.Index(
                condition=models.Q(
                    ("excluded", ""),
                    django.db.models.lookups.GreaterThan(
                        django.db.models.functions.text.Length(
                            django.db.models.functions.comparison.Cast("values", models.TextField())
                        ),
                        640,
                    ),
                ),
                fields=["campaign", "position_key"],
                name="observation_long_values_idx",
            ),
        ),
    ]
