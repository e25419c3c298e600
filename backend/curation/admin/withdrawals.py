"""Admin page for the periods in which a member's votes do not count."""

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from backend.curation.admin.base import ReadOnlyAdmin, create_username_display, get_curator
from backend.curation.bulk import BulkChange, apply_change
from backend.labels.models import Withdrawal


@admin.register(Withdrawal)
class WithdrawalAdmin(ReadOnlyAdmin):
    introduction = "Periods in which a member's votes do not count. Add one from the member's page."
    list_display = ["voter", "campaign", "first_day", "last_day"]
    fields = ["campaign", "format_voter", "first_day", "last_day"]
    format_voter = create_username_display("voter")
    actions = ["undo_withdrawals"]

    @admin.action(description="Let these votes count again")
    def undo_withdrawals(self, request: HttpRequest, withdrawals: QuerySet[Withdrawal]) -> None:
        for withdrawal in withdrawals:
            withdrawal.delete()
            message = apply_change(BulkChange.RECOMPUTE_LABEL, withdrawal.get_observations(), get_curator(request))
            self.message_user(request, message)
