from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("labels", "0009_field_votes")]

    operations = [
        migrations.AddField(
            model_name="labresult",
            name="stated_text",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="The cell, if it has a footnote mark or a ±.",
                max_length=60,
            ),
        ),
    ]
