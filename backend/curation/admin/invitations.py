"""Admin page for invitations to the field app."""

from typing import Any

import segno
from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.contrib.postgres.forms import SimpleArrayField
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils import timezone

from backend.campaigns import invitations
from backend.campaigns.models import Invitation
from backend.core import mail
from backend.curation.admin.actions import offer_when, require_confirmation
from backend.curation.admin.base import CampaignFilter, CuratorAdmin, deny_permission, get_curator
from backend.curation.admin.qr_codes import render_qr_code

MAX_RECIPIENTS = 50


class RecipientsForm(forms.Form):
    addresses = SimpleArrayField(
        forms.EmailField(),
        max_length=MAX_RECIPIENTS,
        widget=forms.Textarea({"rows": 3}),
        help_text=f"Up to {MAX_RECIPIENTS}, separated by commas. They are not stored.",
    )


class InvitationForm(forms.ModelForm):
    def clean(self) -> None:
        """A new invitation must admit someone. An existing one may be closed by its limit or its expiry."""
        super().clean()
        if self.instance.pk:
            return
        if self.cleaned_data.get("max_uses") == 0:
            self.add_error("max_uses", "Expected at least 1, got 0.")
        expires_at = self.cleaned_data.get("expires_at")
        if expires_at and expires_at < timezone.now():
            self.add_error("expires_at", f"Expected a time in the future, got {expires_at:%Y-%m-%d %H:%M}.")


@admin.register(Invitation)
class InvitationAdmin(CuratorAdmin):
    form = InvitationForm
    list_display = ["title", "campaign", "is_open", "is_practice", "uses", "max_uses", "expires_at"]
    list_filter = [("campaign", CampaignFilter), "is_practice"]
    fields = ["render_instructions", "campaign", "title", "is_practice", "max_uses", "expires_at", "uses", "revoked_at"]
    readonly_fields = ["render_instructions", "uses", "revoked_at"]
    immutable_fields = ["campaign", "is_practice"]
    actions = ["send_by_mail", "revoke_invitations"]
    has_delete_permission = deny_permission

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [name for name in super().get_fields(request, obj) if obj or name not in self.readonly_fields]

    def save_model(self, request: HttpRequest, invitation: Invitation, form: Any, change: bool) -> None:
        if change:
            invitation.save(update_fields=form.changed_data)  # a concurrent join may have incremented the use count
        else:
            invitation.created_by = get_curator(request)
            invitation.save()

    def response_add(self, request: HttpRequest, invitation: Invitation, post_url_continue: Any = None) -> HttpResponse:
        return redirect("admin:campaigns_invitation_change", invitation.pk)

    @admin.display(description="how to join")
    def render_instructions(self, invitation: Invitation) -> str:
        if invitation.revoked_at:
            return "It is closed, because it was revoked."
        if invitation.uses >= invitation.max_uses:
            return f"It is closed, because its limit of {invitation.max_uses} is reached."
        if not invitation.is_open:
            return "It is closed, because it has expired."
        join_url = invitations.get_invitation_url(invitation)
        context = {
            "invitation": invitation,
            "join_url": join_url,
            "qr_code": render_qr_code(segno.make_qr(join_url)),
            "is_local": not settings.PHONE_URL.startswith("https:"),
        }
        return render_to_string("curation/invitation.html", context)

    @admin.display(boolean=True, description="open")
    def is_open(self, invitation: Invitation) -> bool:
        return invitation.is_open

    def has_mail_permission(self, request: HttpRequest) -> bool:
        return mail.is_mail_configured()

    @admin.action(description="Send by e-mail…", permissions=["mail"])
    @offer_when(lambda invitation: invitation.is_open)
    def send_by_mail(self, request: HttpRequest, selection: QuerySet[Invitation]) -> HttpResponse | None:
        invitation = self.get_single_selection(request, selection)
        if invitation is None:
            return None
        if not invitation.is_open:
            self.message_user(request, "The invitation is closed, so nothing was sent.", messages.ERROR)
            return None
        form = RecipientsForm(self.get_confirmation_data(request))
        if not form.is_valid():
            return self.render_confirmation_page(request, f"Send the invitation for {invitation.title}", form)
        url = invitations.get_invitation_url(invitation)
        addresses = list(dict.fromkeys(form.cleaned_data["addresses"]))
        for index, address in enumerate(addresses):
            if not invitations.send_invitation(invitation, url, address):
                unsent = ", ".join(addresses[index:])
                self.message_user(request, f"The mail server failed. Not sent to: {unsent}.", messages.ERROR)
                return None
        self.message_user(request, f"Sent to {', '.join(addresses)}.")
        return None

    @admin.action(description="Revoke…")
    @offer_when(lambda invitation: not invitation.revoked_at)
    @require_confirmation("Nobody else can join with it. Those who have joined stay.")
    def revoke_invitations(self, request: HttpRequest, selection: QuerySet[Invitation]) -> None:
        revoked_count = selection.filter(revoked_at=None).update(revoked_at=timezone.now())
        self.message_user(request, f"Revoked: {revoked_count}.")
