from django.core.validators import MinValueValidator
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("campaigns", "0012_leaf_questions")]

    operations = [
        migrations.AlterField(
            "campaign",
            "retrain_after",
            models.PositiveIntegerField(
                default=20,
                help_text="This many new labels start a retraining, once they are also 5% of all labels.",
                validators=[MinValueValidator(1)],
            ),
        )
    ]
