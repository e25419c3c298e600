"""Keep the accounts of existing experts, and end the sharing of Label Studio that only a curator chose."""

from typing import Any

from django.db import migrations


def confirm_existing_accounts(apps: Any, schema_editor: Any) -> None:
    """The first poll links each address that is registered by then, and replaces the others with invitations."""
    campaign_ids = apps.get_model("labeling", "ReviewProject").objects.exclude(remote_id=None).values("campaign")
    members = apps.get_model("campaigns", "Member").objects
    accounts = apps.get_model("labeling", "ReviewAccount").objects
    for member in members.filter(campaign__in=campaign_ids, role__in=["expert", "curator"]):
        accounts.create(member=member, state="confirmed", address=member.review_email.lower())


def delete_accounts(apps: Any, schema_editor: Any) -> None:
    apps.get_model("labeling", "ReviewAccount").objects.all().delete()


def end_unapproved_sharing(apps: Any, schema_editor: Any) -> None:
    """The audit log names whoever last changed the setting. The first real campaign needs no approval."""
    real_campaigns = apps.get_model("campaigns", "Campaign").objects.filter(is_synthetic=False).order_by("pk")
    for campaign in real_campaigns[1:]:
        changes = campaign.audit_log.filter(change__icontains="share this installation's Label Studio")
        last_change = changes.order_by("pk").last()
        is_unapproved = last_change and not (last_change.author and last_change.author.is_superuser)
        if campaign.shares_label_studio and is_unapproved:
            real_campaigns.filter(pk=campaign.pk).update(shares_label_studio=False)
            campaign.audit_log.create(
                subject=campaign.slug, change="Label Studio is not shared until the operator agrees."
            )
    projects = apps.get_model("labeling", "ReviewProject").objects
    projects.filter(campaign__shares_label_studio=False).update(invite_url="")


class Migration(migrations.Migration):
    dependencies = [("labeling", "0004_review_accounts")]

    operations = [
        migrations.RunPython(confirm_existing_accounts, delete_accounts),
        migrations.RunPython(end_unapproved_sharing, migrations.RunPython.noop),
    ]
