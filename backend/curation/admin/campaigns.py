"""Admin pages for campaigns: their settings, vocabularies and home page."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import update_session_auth_hash
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import CharField, Q, QuerySet, TextField
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html

from backend.campaigns.models import Campaign, Term
from backend.curation.admin.base import CuratorAdmin, CuratorInline, deny_permission, get_curator
from backend.curation.admin.new_campaign import NewCampaignForm, list_time_zones
from backend.curation.admin.scope import build_campaign_url, set_campaign
from backend.curation.reports.job_titles import format_job_title
from backend.curation.reports.overview import build_overview
from backend.curation.vocabularies import merge_class
from backend.jobs.models import Job
from backend.jobs.registry import JobName
from backend.jobs.services import enqueue_job, requeue_job
from backend.kinds import get_modelled_kinds
from backend.learning.scheduling import request_training
from backend.observations.time_zones import request_time_recomputation


class TermInline(CuratorInline):
    model = Term
    can_delete = False  # votes and models refer to terms
    formfield_overrides = {
        TextField: {"widget": forms.Textarea({"rows": 3, "cols": 30})},
        CharField: {"widget": forms.TextInput({"size": 10})},
    }

    def get_queryset(self, request: HttpRequest) -> QuerySet[Term]:
        return super().get_queryset(request).filter(merged_into=None)


class CampaignSettingsForm(forms.ModelForm):
    time_zone = forms.ChoiceField(choices=list_time_zones, help_text="Assumed for times that come with no offset.")

    class Meta:
        labels = {
            "slug": "Short name, in links and commands",
            "retrain_after": "New labels before retraining",
            "tunes_nightly": "Fine-tune at night",
            "daily_observations": "Observations for each contributor",
            "daily_gb": "Gigabytes for each contributor",
        }
        help_texts = {"daily_observations": "", "daily_gb": ""}


class TermChoiceField(forms.ModelChoiceField):
    def label_from_instance(self, term: Term) -> str:
        return f"{term.kind}: {term.name}"


class MergeClassesForm(forms.Form):
    source = TermChoiceField(Term.objects.none(), label="This class")
    target = TermChoiceField(
        Term.objects.none(),
        label="Is merged into",
        help_text="Its votes then count for this class. A merge cannot be undone.",
    )

    def __init__(self, campaigns: QuerySet[Campaign], data: QueryDict | None) -> None:
        super().__init__(data)
        terms = Term.objects.filter(campaign__in=campaigns, merged_into=None)
        classes = terms.exclude(pk__in=[term.pk for term in terms if term.get_property()])
        for field in self.fields.values():
            field.queryset = classes  # type: ignore[attr-defined]


@admin.register(Campaign)
class CampaignAdmin(CuratorAdmin):
    add_label = "New campaign"
    campaign_lookup = "pk"
    immutable_fields = ["slug"]
    list_display = ["name", "render_home_link", "slug", "is_synthetic", "shares_label_studio", "created_at"]
    inlines = [TermInline]
    actions = ["train_models", "merge_classes"]
    has_delete_permission = deny_permission
    form = CampaignSettingsForm
    fieldsets = [
        (None, {"fields": ["name", "slug", "time_zone", "area"]}),
        (
            "Review",
            {
                "fields": [
                    "votes_to_confirm",
                    "open_task_limit",
                    "blind_fraction",
                    "gold_fraction",
                    "shares_label_studio",
                ],
                "classes": ["collapse"],
            },
        ),
        (
            "Training and advice",
            {"fields": ["retrain_after", "tunes_nightly", "advice_threshold"], "classes": ["collapse"]},
        ),
        ("Daily limits", {"fields": ["daily_observations", "daily_gb"], "classes": ["collapse"]}),
    ]

    def format_title(self, campaign: Campaign) -> str:
        return "Settings"

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        set_campaign(request, None)
        form = NewCampaignForm(get_curator(request), request.POST or None, request.FILES or None)
        if form.is_valid():
            try:
                campaign = form.save()
            except ValidationError as error:
                form.add_error(None, error.messages)
            else:
                update_session_auth_hash(request, get_curator(request))  # the form may have set a new password
                self.log_addition(request, campaign, "Created.")
                return redirect("admin:campaign_home", campaign.pk)
        return self.render_form_page(request, "New campaign", form, "Create campaign")

    def response_post_save_change(self, request: HttpRequest, obj: Campaign) -> HttpResponseRedirect:
        return HttpResponseRedirect(request.path)

    def get_readonly_fields(self, request: HttpRequest, campaign: Any = None) -> list[str]:
        """Return the read-only fields. A curator may stop sharing Label Studio, but only the operator may start."""
        readonly_fields = list(super().get_readonly_fields(request, campaign))
        if not request.user.is_superuser and not (campaign and campaign.shares_label_studio):
            readonly_fields.append("shares_label_studio")
        return readonly_fields

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.method == "GET":  # an action's confirmation page stays inside its campaign
            set_campaign(request, None)
        return super().changelist_view(request, extra_context)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.home_view)
        return [path("<int:pk>/home", view, name="campaign_home"), *super().get_urls()]

    def save_model(self, request: HttpRequest, campaign: Campaign, form: Any, change: bool) -> None:
        super().save_model(request, campaign, form, change)
        if "time_zone" in form.changed_data:
            request_time_recomputation(campaign)

    def home_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        """Show the campaign's overview. A POST retries the job `retry`, or else queues the near-duplicate search."""
        campaign = get_object_or_404(self.get_queryset(request), pk=pk)
        if request.method != "POST":
            context = self.build_context(request, campaign.name, campaign=campaign, **build_overview(campaign))
            return TemplateResponse(request, "curation/home.html", context)
        failed_job_id = request.POST.get("retry", "")
        if failed_job_id.isdecimal():
            job = requeue_job(get_object_or_404(Job, pk=failed_job_id, arguments__campaign_id=campaign.pk))
        else:
            job = enqueue_job(JobName.FIND_DUPLICATES, f"duplicates {campaign.slug}", campaign_id=campaign.pk)
        self.log_change(request, campaign, f"Queued: {job}.")
        self.message_user(request, f"Queued: {format_job_title(job)}.")
        return redirect(request.path)

    @admin.display(description="")
    def render_home_link(self, campaign: Campaign) -> str:
        return format_html('<a href="{}">Home page</a>', reverse("admin:campaign_home", args=[campaign.pk]))

    @admin.action(description="Train now")
    def train_models(self, request: HttpRequest, campaigns: QuerySet[Campaign]) -> None:
        for campaign in campaigns:
            examples = campaign.observations.filter(Q(label__isnull=False) | ~Q(soil_state=""), excluded="")
            kinds = [kind for kind in get_modelled_kinds() if examples.filter(kind=kind).exists()]
            for kind in kinds:
                request_training(campaign, kind, only_if_changed=True)
            if kinds:
                jobs_url = build_campaign_url(campaign, "admin:jobs_job_changelist")
                text = 'Training is queued: {}. Unchanged labels make no new version. See <a href="{}">Jobs</a>.'
                self.message_user(request, format_html(text, ", ".join(kinds), jobs_url))
            else:
                text = f"Nothing was queued, because {campaign} has no labels yet. Review or import some photos first."
                self.message_user(request, text, messages.WARNING)

    @admin.action(description="Merge two classes…")
    def merge_classes(self, request: HttpRequest, campaigns: QuerySet[Campaign]) -> HttpResponse | None:
        form = MergeClassesForm(campaigns, self.get_confirmation_data(request))
        if form.is_valid():
            source = form.cleaned_data["source"]
            target = form.cleaned_data["target"]
            try:
                message = merge_class(source, target, get_curator(request))
            except ValidationError as error:
                form.add_error("target", error)
            else:
                self.message_user(request, message)
                self.log_change(request, source.campaign, f"Merged {source.code} into {target.code}.")
                return None
        return self.render_confirmation_page(request, "Merge two classes", form)
