from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("observations", "0014_rename_fields"),
    ]

    operations = [
        migrations.AddField(
            model_name="observation",
            name="confirmed_sample_id",
            field=models.BigIntegerField(editable=False, null=True),
        ),
        migrations.AlterField(
            model_name="observation",
            name="position_source",
            field=models.CharField(
                blank=True,
                choices=[
                    ("request", "Request"),
                    ("exif", "EXIF"),
                    ("file", "File"),
                    ("sample", "Sample"),
                    ("place", "Place"),
                    ("amendment", "Amendment"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="observation",
            name="time_source",
            field=models.CharField(
                blank=True,
                choices=[
                    ("request", "Request"),
                    ("exif", "EXIF"),
                    ("file", "File"),
                    ("sample", "Sample"),
                    ("place", "Place"),
                    ("amendment", "Amendment"),
                ],
                max_length=10,
            ),
        ),
    ]
