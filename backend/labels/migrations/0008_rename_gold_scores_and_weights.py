import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("labels", "0007_reinstate_batches")]

    operations = [
        migrations.RenameModel("Mark", "GoldScore"),
        migrations.RenameModel("Weight", "AnnotatorWeight"),
        migrations.AlterField(
            "goldscore",
            "observation",
            models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="gold_scores", to="observations.observation"
            ),
        ),
        migrations.AlterField(
            "annotatorweight",
            "campaign",
            models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="annotator_weights", to="campaigns.campaign"
            ),
        ),
    ]
