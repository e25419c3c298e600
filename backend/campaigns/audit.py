"""The audit log of curators' actions."""

from django.contrib.auth.models import AnonymousUser, User

from backend.campaigns.models import AuditEntry


def record_audit_entry(campaign_id: int, author: User | AnonymousUser | None, subject: object, change: str) -> None:
    """Append to the campaign's audit log. `change` must not contain field values, because erasure keeps the log."""
    AuditEntry.objects.create(
        campaign_id=campaign_id, author_id=author.pk if author else None, subject=str(subject)[:200], change=change
    )
