from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("learning", "0009_training_count_and_confusion_examples")]

    operations = [
        migrations.AddField(
            model_name="modelversion", name="new_terms", field=models.JSONField(db_default=[], default=list)
        ),
    ]
