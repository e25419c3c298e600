"""A gallery in which a curator relabels and excludes photos. gallery.js posts each change to `edit_view`."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import TypedDict

from django import forms
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from backend.campaigns.audit import record_audit_entry
from backend.campaigns.models import Campaign
from backend.curation.admin.base import CuratorAdmin, get_curator
from backend.curation.admin.scope import get_campaign
from backend.curation.bulk import DEFAULT_EXCLUSION_REASON, BulkChange, ChangeDetails, apply_change
from backend.curation.reports.class_names import ClassNames
from backend.curation.reports.worklists import Worklist, filter_by_worklist
from backend.kinds import KINDS
from backend.labels import votes
from backend.observations.models import Observation, ObservationQuerySet

PAGE_SIZE = 48
CLASS_HOTKEYS = "1234567890qwertasdfg"
PHOTO_KINDS = [name for name, kind in KINDS.items() if kind.files.media_range == "image/*"]
UNCONFIRMED = "unconfirmed"
CONFIRMED = "confirmed"
WORKLISTS = (Worklist.DISPUTED, Worklist.CONTRADICTED, Worklist.CONFLICTING_DUPLICATES, Worklist.EXCLUDED)
STATE_CHOICES = [
    ("", "All included"),
    (UNCONFIRMED, "Unconfirmed"),
    (CONFIRMED, "Confirmed"),
    *((worklist.value, worklist.label) for worklist in WORKLISTS),
]

type Edit = dict[str, str]  # the data of an `EditForm`


class Caption(TypedDict):
    name: str
    detail: str
    state: str  # "confirmed", "unconfirmed" or "excluded"


@dataclass(frozen=True)
class GalleryPage:
    observations: list[Observation]
    has_newer: bool
    has_older: bool


def get_assignable_labels(campaign: Campaign, kind: str) -> dict[str, str]:
    schema = KINDS[kind].labels
    return {**schema.select_assignable_classes(campaign.get_vocabulary(kind)), **schema.rejection_labels}


class FilterForm(forms.Form):
    """Pages are bounded by IDs, since an offset would skip photos once relabelled ones leave the filter."""

    kind = forms.ChoiceField(choices=[(kind, kind.capitalize()) for kind in PHOTO_KINDS])
    state = forms.ChoiceField(choices=STATE_CHOICES, required=False, label="Show")
    before = forms.IntegerField(required=False)
    after = forms.IntegerField(required=False)

    def __init__(self, parameters: QueryDict, campaign: Campaign) -> None:
        self.selected_kind = parameters.get("kind", "")
        if self.selected_kind not in PHOTO_KINDS:
            kinds = (kind for kind in PHOTO_KINDS if campaign.observations.filter(kind=kind).exists())
            self.selected_kind = next(kinds, PHOTO_KINDS[0])
        self.labels = get_assignable_labels(campaign, self.selected_kind)
        super().__init__(parameters.dict() | {"kind": self.selected_kind})
        self.fields["class"] = forms.ChoiceField(choices=[("", "All"), *self.labels.items()], required=False)

    def load_page(self, observations: ObservationQuerySet) -> GalleryPage:
        """Return the page that the valid fields select, newest first."""
        self.full_clean()
        values = self.cleaned_data
        photos = observations.filter(kind=self.selected_kind, is_processed=True, failure="", is_description_only=False)
        state = values.get("state")
        photos = filter_by_worklist(photos, Worklist(state)) if state in WORKLISTS else photos.filter_included()
        if state in (CONFIRMED, UNCONFIRMED):
            photos = photos.filter(is_confirmed=state == CONFIRMED)
        if values.get("class"):
            photos = photos.filter(current_class=values["class"])
        if values.get("after"):
            rows = list(photos.filter(pk__gt=values["after"]).order_by("pk")[:PAGE_SIZE])[::-1]
        else:
            older_photos = photos.filter(pk__lt=values["before"]) if values.get("before") else photos
            rows = list(older_photos.order_by("-pk")[:PAGE_SIZE])
        has_newer = bool(rows) and photos.filter(pk__gt=rows[0].pk).exists()
        has_older = bool(rows) and photos.filter(pk__lt=rows[-1].pk).exists()
        return GalleryPage(rows, has_newer, has_older)


class EditForm(forms.Form):
    action = forms.ChoiceField(choices=[(name, name) for name in ("relabel", "undo_vote", "exclude", "include")])
    label = forms.CharField(required=False)
    note = forms.CharField(required=False, max_length=200)  # of a vote, or the reason for an exclusion
    vote = forms.IntegerField(required=False)

    @transaction.atomic
    def apply(self, observation: Observation, curator: User) -> Edit | None:
        """Apply the edit and return its inverse, if it has one. Raise ValidationError if it cannot be applied."""
        if not self.is_valid():
            raise ValidationError([f"{name}: {errors[0]}" for name, errors in self.errors.items()])
        observation.lock()
        values = self.cleaned_data
        if values["action"] == "relabel":
            return self._relabel(observation, curator)
        if values["action"] == "undo_vote":
            votes.undo_relabelling(observation, curator, values["vote"])
            record_audit_entry(observation.campaign_id, curator, observation, "Relabelling undone.")
            return None
        selection = Observation.objects.filter(pk=observation.pk)
        if values["action"] == "exclude":
            apply_change(BulkChange.EXCLUDE, selection, curator, {"reason": values["note"] or DEFAULT_EXCLUSION_REASON})
        else:
            apply_change(BulkChange.INCLUDE, selection, curator)
        return {"action": "exclude", "note": observation.excluded} if observation.excluded else {"action": "include"}

    def _relabel(self, observation: Observation, curator: User) -> Edit | None:
        label = self.cleaned_data["label"]
        if label not in get_assignable_labels(observation.campaign, observation.kind):
            raise ValidationError(f'label: expected one of the campaign\'s classes, got "{label}".')
        earlier_ids = list(observation.votes.values_list("pk", flat=True))
        details = ChangeDetails(kind=observation.kind, label=label, by_lab=False, note=self.cleaned_data["note"])
        apply_change(BulkChange.RELABEL, Observation.objects.filter(pk=observation.pk), curator, details)
        vote = observation.votes.exclude(pk__in=earlier_ids).first()  # a repetition adds none
        return {"action": "undo_vote", "vote": str(vote.pk)} if vote else None


class GalleryAdmin(CuratorAdmin):
    def get_urls(self) -> list[URLPattern]:
        admin_view = self.admin_site.admin_view
        return [
            path("gallery", admin_view(self.gallery_view), name="observation_gallery"),
            path("<int:pk>/edit", admin_view(require_POST(self.edit_view)), name="observation_edit"),
            *super().get_urls(),
        ]

    def gallery_view(self, request: HttpRequest) -> HttpResponse:
        campaign = get_campaign(request)
        if campaign is None:
            return redirect("admin:index")
        form = FilterForm(request.GET, campaign)
        page = form.load_page(campaign.observations.defer("prediction", "metadata", "attributes"))
        names = ClassNames(campaign, form.selected_kind)
        context = self.build_context(
            request,
            "Gallery",
            campaign=campaign,
            form=form,
            page=page,
            photos=[(observation.pk, _build_caption(observation, names)) for observation in page.observations],
            label_buttons=list(zip_longest(form.labels, form.labels.values(), CLASS_HOTKEYS[: len(form.labels)])),
        )
        return TemplateResponse(request, "curation/gallery.html", context)

    def edit_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        observation = get_object_or_404(self.get_queryset(request), pk=pk)
        try:
            inverse = EditForm(request.POST).apply(observation, get_curator(request))
        except ValidationError as error:
            return JsonResponse({"error": " ".join(error.messages)}, status=400)
        observation.refresh_from_db()
        caption = _build_caption(observation, ClassNames(observation.campaign, observation.kind))
        return JsonResponse({"caption": caption, "inverse": inverse})


def _build_caption(observation: Observation, names: ClassNames) -> Caption:
    name = names[observation.current_class] or "No class"
    if observation.excluded:
        return {"name": name, "detail": f"Excluded: {observation.excluded}", "state": "excluded"}
    if observation.label:
        detail = ": ".join(filter(None, [f"By {observation.label['source']}", observation.label.get("note")]))
        return {"name": name, "detail": detail, "state": CONFIRMED}
    is_predicted = observation.has_model_prediction and observation.confidence is not None
    detail = f"Predicted, {observation.confidence:.0%}" if is_predicted else "Unconfirmed"
    return {"name": name, "detail": detail, "state": UNCONFIRMED}
