from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("campaigns", "0013_retraining_threshold_help")]

    operations = [
        migrations.CreateModel(
            name="TokenTombstone",
            fields=[("digest", models.CharField(max_length=64, primary_key=True, serialize=False))],
        )
    ]
