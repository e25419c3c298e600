import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("observations", "0007_quotas"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="sample",
            name="recorded_by",
            field=models.ForeignKey(
                blank=True,
                help_text="The only contributor who sees its lab results.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="sample",
            name="awaits_confirmation",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text=(
                    "It was recorded after its results arrived. They are hidden from the recorder while this is set."
                ),
            ),
        ),
    ]
