"""Admin page for API tokens."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from backend.campaigns import services
from backend.campaigns.models import Token
from backend.curation.admin.actions import offer_when, require_confirmation
from backend.curation.admin.base import ReadOnlyAdmin


@admin.register(Token)
class TokenAdmin(ReadOnlyAdmin):
    introduction = "A token lets a phone or a program act as its member. Make one on the member's page."
    campaign_lookup = "member__campaign"
    list_display = ["prefix", "member", "created_at", "revoked_at"]
    list_select_related = ["member__user", "member__campaign"]
    search_fields = ["prefix", "member__user__username"]
    actions = ["revoke_tokens"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_view_permission(request)  # deleting a member cascades to their tokens

    @admin.action(description="Revoke…")
    @offer_when(lambda token: not token.revoked_at)
    @require_confirmation("Every phone and program that uses these tokens loses its access. This cannot be undone.")
    def revoke_tokens(self, request: HttpRequest, tokens: QuerySet[Token]) -> None:
        revoked_count = services.revoke_tokens(tokens)
        self.message_user(request, f"Tokens revoked: {revoked_count}.")
