from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html

from backend.campaigns.permissions import ALLOWED_ROLES, Action
from backend.curation.admin.actions import require_confirmation
from backend.curation.admin.base import CampaignFilter, CuratorAdmin, ReadOnlyAdmin
from labeling import metrics, queue, sharing
from labeling.label_studio import accounts
from labeling.models import OwnServer, ReviewAccount, ReviewProject, ReviewTask

SHARING_REQUIRED_MESSAGE = (
    "Nothing is sent until the operator lets the campaign share a Label Studio, or it has one to itself."
)


@admin.register(ReviewProject)
class ReviewProjectAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "describe_state", "count_open_tasks", "count_backlog", "link_project", "link_accounts"]
    fields = [
        "campaign",
        "kind",
        "describe_state",
        "synchronised_at",
        "count_open_tasks",
        "count_backlog",
        "link_project",
        "link_accounts",
        "field_accuracy",
        "render_expert_table",
    ]
    actions = ["allow_sharing"]

    def has_operator_permission(self, request: HttpRequest) -> bool:
        return request.user.is_superuser

    @admin.action(description="Let the campaign share Label Studio", permissions=["operator"])
    def allow_sharing(self, request: HttpRequest, projects: QuerySet[ReviewProject]) -> None:
        for campaign in {project.campaign for project in projects}:
            sharing.allow_sharing(campaign)
            self.message_user(request, f"{campaign} may share Label Studio.")

    @admin.display(description="state")
    def describe_state(self, project: ReviewProject) -> str:
        if not sharing.can_send_tasks(project.campaign):
            return SHARING_REQUIRED_MESSAGE
        if project.unknown_annotators:
            addresses = ", ".join(project.unknown_annotators)
            return (
                f"{project.last_error} Annotations by {addresses} do not count: no expert is linked to that account. "
                "Anyone can sign up with any address, so ask the expert before you link it."
            )
        return project.last_error or "In step"

    @admin.display(description="experts")
    def render_expert_table(self, project: ReviewProject) -> str:
        context = {"caption": "Their latest votes", "rows": metrics.build_expert_table(project)}
        table = render_to_string("curation/table.html", context)
        return format_html('<div class="scrollable" role="region" aria-label="Experts" tabindex="0">{}</div>', table)

    @admin.display(description="open tasks")
    def count_open_tasks(self, project: ReviewProject) -> int:
        return project.tasks.filter(state=ReviewTask.State.OPEN).count()

    @admin.display(description="backlog")
    def count_backlog(self, project: ReviewProject) -> int:
        return queue.get_backlog(project).count()

    @admin.display(description="project")
    def link_project(self, project: ReviewProject) -> str:
        if not project.url:
            return ""
        return format_html('<a href="{}">Open in Label Studio</a>', project.url)

    @admin.display(description="invitations")
    def link_accounts(self, project: ReviewProject) -> str:
        url = reverse("admin:labeling_reviewaccount_changelist")
        return format_html('<a href="{}?member__campaign__id__exact={}">Accounts</a>', url, project.campaign_id)


class LinkAccountForm(forms.Form):
    address = forms.ChoiceField(
        label="Account", help_text="Accounts that have annotated in this campaign, and belong to no expert of it."
    )
    is_confirmed = forms.BooleanField(
        label="The member has told me that this account is theirs",
        help_text="Anyone can sign up to Label Studio with any address. The account's past annotations count too.",
    )

    def __init__(self, account: ReviewAccount, data: Any) -> None:
        super().__init__(data)
        projects = account.member.campaign.review_projects.filter(server_id=account.server_id)
        addresses = sorted({address for project in projects for address in project.unknown_annotators})
        self.fields["address"].choices = [(address, address) for address in addresses]  # type: ignore[attr-defined]
        if account.state != ReviewAccount.State.INVITED:
            self.fields["replace_current_account"] = forms.BooleanField(
                label=f"Unlink their current account, {account.address}",
                help_text="This member already has an account, so the other one may belong to someone else.",
            )


@admin.register(ReviewAccount)
class ReviewAccountAdmin(ReadOnlyAdmin):
    campaign_lookup = "member__campaign"
    list_display = ["member", "address", "state"]
    fields = ["member", "state", "describe_invitation"]
    list_filter = [("member__campaign", CampaignFilter)]
    list_select_related = ["member__user", "member__campaign"]
    actions = ["link_existing_account", "invite_again"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ReviewAccount]:
        """Return the current reviewers' accounts on the servers that their campaigns use."""
        projects = ReviewProject.objects.filter(campaign=OuterRef("member__campaign"), server_id=OuterRef("server_id"))
        return super().get_queryset(request).filter(Exists(projects), member__role__in=ALLOWED_ROLES[Action.REVIEW])

    @admin.display(description="invitation")
    def describe_invitation(self, account: ReviewAccount) -> str:
        campaign = account.member.campaign
        # The invitation URL gives access to the photos of every campaign on that server.
        if not sharing.can_send_tasks(campaign):
            return SHARING_REQUIRED_MESSAGE
        project = campaign.review_projects.filter(server_id=account.server_id).exclude(invite_url="").first()
        return accounts.describe_account(account, project.invite_url) if project else "Waiting for Label Studio."

    @admin.action(description="Link an existing account…")
    def link_existing_account(self, request: HttpRequest, selection: QuerySet[ReviewAccount]) -> HttpResponse | None:
        if len(selection) != 1:
            self.message_user(request, "Choose one at a time.", messages.ERROR)
            return None
        account = selection[0]
        form = LinkAccountForm(account, self.get_confirmation_data(request))
        if not form.is_valid():
            return self.render_confirmation_page(request, f"Link an account to {account.member}", form)
        accounts.confirm_account(account, form.cleaned_data["address"])
        self.message_user(request, f"The annotations of {account.address} count for {account.member}.")
        return None

    @admin.action(description="Unlink, and invite again…")
    @require_confirmation("New annotations by that account stop counting. Its earlier votes stay.")
    def invite_again(self, request: HttpRequest, selection: QuerySet[ReviewAccount]) -> None:
        for account in selection:
            accounts.invite_again(account)
        self.message_user(request, "Pass on the new invitations. Earlier votes still count.")


class OwnServerForm(forms.ModelForm):
    url = forms.URLField(label="Address", assume_scheme="https")
    api_key = forms.CharField(label="Access token", widget=forms.PasswordInput, max_length=1000)


@admin.register(OwnServer)
class OwnServerAdmin(CuratorAdmin):
    form = OwnServerForm
    list_display = ["campaign", "url", "awaits_operator"]
