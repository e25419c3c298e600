from typing import Any

from django.core.management.base import CommandError

from backend.campaigns.audit import record_audit_entry
from backend.campaigns.models import Campaign
from backend.core.commands import ServiceCommand


class CampaignCommand(ServiceCommand):
    """A management command whose successful runs are recorded in the audit log of the campaign that `slug` names."""

    def execute(self, *args: Any, **options: Any) -> Any:
        output = super().execute(*args, **options)
        if not options.get("preview"):
            self._record_run(options)
        return output

    def get_campaign(self, slug: str) -> Campaign:
        try:
            return Campaign.objects.get(slug=slug)
        except Campaign.DoesNotExist:
            existing_slugs = ", ".join(Campaign.objects.values_list("slug", flat=True)) or "none yet"
            raise CommandError(f'There is no campaign "{slug}". Campaigns: {existing_slugs}.') from None

    def _record_run(self, options: dict[str, Any]) -> None:
        campaign = Campaign.objects.filter(slug=options.get("slug")).first()
        if campaign is None:
            return
        command_name = type(self).__module__.rpartition(".")[2]
        argument = options.get("kind") or options.get("role")
        change = f"Ran {command_name} {argument}." if argument else f"Ran {command_name}."
        subject = f"{options['user']} in {campaign.slug}" if "user" in options else campaign.slug
        record_audit_entry(campaign.pk, None, subject, change)
