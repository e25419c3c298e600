"""Allow amendments without an author, which corrected imports make."""

from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

IMPORT_USERNAME = "(import)"  # not a valid user name, so no person has it


def assign_placeholder_author(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Attribute the amendments of imports to an inactive user, since the earlier schema requires an author."""
    amendments = apps.get_model("observations.Amendment").objects.filter(author=None)
    if amendments.exists():
        users = apps.get_model(settings.AUTH_USER_MODEL).objects
        user, _ = users.get_or_create(username=IMPORT_USERNAME, defaults={"is_active": False, "password": "!"})
        amendments.update(author=user)
        schema_editor.connection.check_constraints()  # pending triggers would block the next ALTER TABLE


def remove_placeholder_author(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    apps.get_model("observations.Amendment").objects.filter(author__username=IMPORT_USERNAME).update(author=None)


class Migration(migrations.Migration):
    dependencies = [("observations", "0011_sample_position_source")]

    operations = [
        migrations.AlterField(
            model_name="amendment",
            name="author",
            field=models.ForeignKey(null=True, on_delete=models.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL),
        ),
        migrations.RunPython(remove_placeholder_author, assign_placeholder_author),
    ]
