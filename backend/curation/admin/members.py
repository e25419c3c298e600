"""Admin pages for a campaign's members and their credentials."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from backend.campaigns import collect, invitations, services, sign_in_links
from backend.campaigns.models import ACTIVE_ROLES, Campaign, Member, Role
from backend.campaigns.permissions import Action, get_curated_campaigns, has_permission
from backend.core import mail
from backend.curation.admin.actions import offer_when, require_confirmation
from backend.curation.admin.activity import ActivityAdmin
from backend.curation.admin.base import CampaignFilter, create_username_display, deny_permission, get_curator
from backend.curation.admin.data_subjects import DataSubjectAdmin
from backend.curation.admin.forms import CampaignForm
from backend.curation.admin.qr_codes import render_qr_code
from backend.curation.bulk import BulkChange, apply_change
from backend.labels.models import Withdrawal


class NewMemberForm(CampaignForm):
    user = forms.CharField(
        max_length=150,
        label="Name or e-mail",
        help_text="With no spaces. A curator needs an e-mail address to reset a password.",
    )
    role = forms.ChoiceField(choices=[(role.value, role.label) for role in ACTIVE_ROLES])

    def __init__(self, request: HttpRequest, *args: Any) -> None:
        super().__init__(request, *args)
        self.curator = get_curator(request)
        self.fields["role"].initial = request.GET.get("role")

    def clean(self) -> None:
        campaign = self.cleaned_data.get("campaign")
        user = User.objects.filter(username=self.cleaned_data.get("user")).first()
        if campaign is None or user is None:
            return
        member = campaign.members.filter(user=user).first()
        if member:
            message = f"{user} is already in this campaign, with the role {member.role}. Change it on their page."
            raise ValidationError({"user": message})
        if not self._can_add_user(user, campaign):
            raise ValidationError({"user": "This name is taken. Choose another, or ask the operator to add that user."})

    def _can_add_user(self, user: User, campaign: Campaign) -> bool:
        """Return whether the curator may add the existing `user`, who must be in another campaign that they curate."""
        if self.curator.is_superuser:
            return True
        is_visible = user.memberships.filter(campaign__in=get_curated_campaigns(self.curator)).exists()
        return is_visible and not services.is_password_exposed(user, campaign)


class PeriodForm(forms.Form):
    first_day = forms.DateField(widget=forms.DateInput({"type": "date"}))
    last_day = forms.DateField(widget=forms.DateInput({"type": "date"}), help_text="Both included, in UTC.")


@admin.register(Member)
class MemberAdmin(ActivityAdmin, DataSubjectAdmin):
    list_display = ["name", "user", "campaign", "role", "is_practising", "sees_positions"]
    list_filter = [("campaign", CampaignFilter), "role"]
    list_select_related = ["user", "campaign"]
    search_fields = ["user__username", "user__first_name", "review_email"]
    fields = ["format_user", "campaign", "role", "review_email", "is_practising", "sees_positions"]
    readonly_fields = ["format_user"]
    format_user = create_username_display("user")
    actions = [
        "issue_sign_in_link",
        "issue_rejoin_code",
        "set_up_collect",
        "issue_token",
        "withdraw_votes",
        "remove_members",
        "download_data",
        "erase_data",
    ]
    # Only erasure deletes a member, because the row is the only route to the person's data.
    has_delete_permission = deny_permission

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        form = NewMemberForm(request, request.POST or None)
        if form.is_valid():
            try:
                return self._add_member(request, **form.cleaned_data)
            except ValidationError as error:
                form.add_error("user", error.messages)
        return self.render_form_page(request, "Add a member", form, "Add")

    def save_model(self, request: HttpRequest, member: Member, form: Any, change: bool) -> None:
        services.save_member(member)
        is_new_reviewer = has_permission(member, Action.REVIEW) and form.initial["role"] != Role.CURATOR
        vars(request)["is_promotion"] = is_new_reviewer and "role" in form.changed_data

    def response_change(self, request: HttpRequest, obj: Member) -> HttpResponse:
        if vars(request)["is_promotion"]:
            return self._render_sign_in_link(request, obj)
        response = super().response_change(request, obj)
        return self._redirect_former_curator(request) or response

    @admin.action(description="New sign-in link")
    @offer_when(lambda member: has_permission(member, Action.REVIEW))
    def issue_sign_in_link(self, request: HttpRequest, members: QuerySet[Member]) -> HttpResponse | None:
        member = self.get_single_selection(request, members)
        if member is None:
            return None
        if not has_permission(member, Action.REVIEW):
            self.message_user(request, f"Expected an expert or curator, got the role {member.role}.", messages.ERROR)
            return None
        return self._render_sign_in_link(request, member)

    @admin.action(description="Lost phone…")
    @require_confirmation("Their tokens stop working at once. You get a code with which they can join again.")
    def issue_rejoin_code(self, request: HttpRequest, members: QuerySet[Member]) -> HttpResponse | None:
        member = self.get_single_selection(request, members)
        if member is None:
            return None
        invitation = invitations.create_rejoin_invitation(member, get_curator(request))
        return redirect("admin:campaigns_invitation_change", invitation.pk)

    @admin.action(description="Set up ODK Collect")
    def set_up_collect(self, request: HttpRequest, members: QuerySet[Member]) -> HttpResponse:
        qr_codes = []
        for member in members:
            code = collect.build_setup_qr_code(member.campaign, services.issue_token(member))
            qr_codes.append((member, render_qr_code(code)))
        context = self.build_context(request, "Set up ODK Collect", qr_codes=qr_codes)
        return TemplateResponse(request, "curation/collect.html", context)

    @admin.action(description="New API token")
    def issue_token(self, request: HttpRequest, members: QuerySet[Member]) -> HttpResponse | None:
        member = self.get_single_selection(request, members)
        if member is None:
            return None
        return self._render_new_token(request, member)

    @admin.action(description="Withdraw their votes…")
    def withdraw_votes(self, request: HttpRequest, members: QuerySet[Member]) -> HttpResponse | None:
        form = PeriodForm(self.get_confirmation_data(request))
        if not form.is_valid():
            title = "Withdraw the votes that they cast on these days"
            return self.render_confirmation_page(request, title, form, members)
        for member in members:
            withdrawal = Withdrawal.objects.create(campaign=member.campaign, voter=member.user, **form.cleaned_data)
            message = apply_change(BulkChange.RECOMPUTE_LABEL, withdrawal.get_observations(), get_curator(request))
            self.message_user(request, message)
        return None

    @admin.action(description="Remove from the campaign…")
    @offer_when(lambda member: member.role != Role.REMOVED)
    @require_confirmation("They lose all access. Their observations and votes stay.")
    def remove_members(self, request: HttpRequest, members: QuerySet[Member]) -> HttpResponse | None:
        for member in members:
            try:
                services.remove_member(member)
            except ValidationError as error:
                self.message_user(request, " ".join(error.messages), messages.ERROR)
            else:
                self.message_user(request, f"Removed {member}.")
        return self._redirect_former_curator(request)

    def _add_member(self, request: HttpRequest, campaign: Campaign, user: str, role: str) -> HttpResponse:
        member = services.add_member(campaign, user, role)
        self.log_addition(request, member, f"Added as {role}.")
        if has_permission(member, Action.REVIEW):
            return self._render_sign_in_link(request, member)
        return self._render_new_token(request, member)

    def _redirect_former_curator(self, request: HttpRequest) -> HttpResponse | None:
        """Redirect to the admin index if the request ended the user's last curator role, as the list would give 403."""
        if request.user.is_superuser or get_curated_campaigns(request.user).exists():
            return None
        self.message_user(request, "You no longer curate any campaign.", messages.WARNING)
        return redirect("admin:index")

    def _render_new_token(self, request: HttpRequest, member: Member) -> HttpResponse:
        context = self.build_context(request, f"For {member.name}", token=services.issue_token(member))
        return TemplateResponse(request, "curation/credentials.html", context)

    def _render_sign_in_link(self, request: HttpRequest, member: Member) -> HttpResponse:
        """Create a link, send it by e-mail if that is possible, and show it."""
        invitation, url = sign_in_links.create_link(member, get_curator(request))
        sets_password = sign_in_links.can_set_password(member, get_curator(request))
        needs_password = member.role == Role.CURATOR and not member.user.has_usable_password()
        address = member.user.email
        context = self.build_context(
            request,
            f"{member.name} is {member.role} in {member.campaign}",
            member=member,
            invitation=invitation,
            url=url,
            sets_password=sets_password,
            lacks_password=needs_password and not sets_password,
            is_mailed=invitations.send_invitation(invitation, url, address) if mail.can_send_to(address) else None,
        )
        return TemplateResponse(request, "curation/sign_in_link.html", context)
