import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0006_quotas"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="member",
            name="password_issued_by",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AlterField(
            model_name="campaign",
            name="shares_label_studio",
            field=models.BooleanField(
                default=False,
                help_text="Only the operator can allow it: the campaigns in one Label Studio see each other's tasks.",
                verbose_name="share this installation's Label Studio",
            ),
        ),
        migrations.AlterField(
            model_name="member",
            name="review_email",
            field=models.EmailField(
                help_text="An expert's Label Studio sign-up address is derived from it. No mail is sent.",
                max_length=254,
                verbose_name="e-mail address",
            ),
        ),
        migrations.AlterField(
            model_name="member",
            name="role",
            field=models.CharField(
                choices=[
                    ("contributor", "Contributor"),
                    ("expert", "Expert"),
                    ("curator", "Curator"),
                    ("viewer", "Viewer"),
                    ("removed", "Removed"),
                ],
                max_length=20,
            ),
        ),
    ]
