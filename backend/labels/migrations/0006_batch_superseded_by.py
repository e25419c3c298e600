import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("labels", "0005_fill_sample_recorders")]

    operations = [
        migrations.AddField(
            model_name="labbatch",
            name="superseded_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="superseded_batches",
                to="labels.labbatch",
            ),
        ),
    ]
