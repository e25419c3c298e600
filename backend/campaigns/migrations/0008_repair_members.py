"""Restore the members whose deletion left their data unreachable, and record which passwords curators issued."""

from typing import Any

from django.db import migrations

# Each table that erasure searches, with its column that names the person.
PERSONAL_DATA_COLUMNS = {"Observation": "sender", "Place": "created_by", "Sample": "located_by"}


def restore_deleted_members(apps: Any, schema_editor: Any) -> None:
    members = apps.get_model("campaigns", "Member").objects
    for model_name, column in PERSONAL_DATA_COLUMNS.items():
        rows = apps.get_model("observations", model_name).objects.filter(
            **{f"{column}__is_active": True, f"{column}__is_superuser": False}
        )
        for campaign_id, user_id in rows.order_by().values_list("campaign", column).distinct():
            defaults = {"role": "removed", "review_email": f"removed-{user_id}@spadework.invalid"}
            members.get_or_create(campaign_id=campaign_id, user_id=user_id, defaults=defaults)


def delete_removed_members(apps: Any, schema_editor: Any) -> None:
    apps.get_model("campaigns", "Member").objects.filter(role="removed").delete()


def record_password_issuers(apps: Any, schema_editor: Any) -> None:
    members = apps.get_model("campaigns", "Member").objects
    entries = apps.get_model("campaigns", "AuditEntry").objects.filter(change="Member: Added as curator.")
    for entry in entries:
        username = entry.subject.rpartition(" in ")[0]
        member = members.filter(campaign=entry.campaign_id, user__username=username).first()
        # Only a new user got a password, and a new user's first membership is this one.
        if member and not members.filter(user=member.user_id, pk__lt=member.pk).exists():
            members.filter(pk=member.pk).update(password_issued_by=entry.author_id)


class Migration(migrations.Migration):
    dependencies = [("campaigns", "0007_removed_role"), ("observations", "0007_quotas")]

    operations = [
        migrations.RunPython(restore_deleted_members, delete_removed_members),
        migrations.RunPython(record_password_issuers, migrations.RunPython.noop),
    ]
