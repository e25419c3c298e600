"""Admin page for the audit log."""

from django.contrib import admin

from backend.campaigns.models import AuditEntry
from backend.curation.admin.base import CampaignFilter, ReadOnlyAdmin
from backend.curation.admin.pagination import CappedPaginator


@admin.register(AuditEntry)
class AuditEntryAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "campaign", "format_author", "subject", "change"]
    fields = ["created_at", "campaign", "format_author", "subject", "change"]
    list_filter = [("campaign", CampaignFilter)]
    list_select_related = ["campaign", "author"]
    search_fields = ["=subject", "=author__username"]
    paginator = CappedPaginator
    show_full_result_count = False

    @admin.display(description="author")
    def format_author(self, entry: AuditEntry) -> str:
        return str(entry.author or "the command line")
