"""Bulk actions on observations. An action that needs parameters asks for them on a confirmation page."""

from datetime import datetime
from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict

from backend.campaigns.models import Term
from backend.curation.admin.actions import offer_when
from backend.curation.admin.answers import AnswersForm
from backend.curation.admin.base import CuratorAdmin, get_curator
from backend.curation.admin.field_groups import FieldGroup
from backend.curation.bulk import DEFAULT_EXCLUSION_REASON, BulkChange, ChangeDetails, apply_change
from backend.curation.reference_photos import add_reference_photo
from backend.kinds import KINDS
from backend.kinds.leaf import LEAF
from backend.kinds.profile import PROFILE
from backend.kinds.spectrum import SPECTRUM
from backend.learning.models import ModelVersion
from backend.observations.answers import amend_answers
from backend.observations.metadata import validate_metadata
from backend.observations.models import CODE_LENGTH, Observation, SoilState, Status
from backend.observations.state import request_backlog_predictions, retry_failed_observations
from backend.spectra.scan_confirmation import confirm_scans
from ml.metadata import ObservationMetadata

MAX_REFERENCE_SELECTION = 50


class RelabelForm(forms.Form):
    label = forms.ChoiceField(help_text="It outranks experts' votes. Horizons are corrected in review.")
    by_lab = forms.BooleanField(
        required=False, label="From a lab", help_text="A tissue analysis, against which earlier votes are scored too."
    )

    def __init__(self, observations: QuerySet[Observation], data: QueryDict | None) -> None:
        super().__init__(data)
        campaign_ids = set(observations.order_by().values_list("campaign", flat=True).distinct())
        if len(campaign_ids) > 1:
            self.fields["label"].help_text = "Choose observations of one campaign."
            return
        kinds = observations.order_by("kind").values_list("kind", flat=True).distinct()
        terms = Term.objects.filter(campaign__in=campaign_ids, merged_into=None)
        choices_by_kind = {}
        for kind in kinds:
            schema = KINDS[kind].labels
            vocabulary = {term.code: term.name for term in terms if term.kind == kind}
            names = {**schema.select_assignable_classes(vocabulary), **schema.rejection_labels}
            choices_by_kind[kind] = {f"{kind}/{code}": name for code, name in names.items()}
        self.fields["label"].choices = choices_by_kind  # type: ignore[attr-defined]


class AmendForm(forms.Form):
    latitude = forms.FloatField(required=False, help_text="Whatever is left empty stays as it is.")
    longitude = forms.FloatField(required=False)
    observed_at = forms.CharField(
        required=False, help_text="Such as 2026-07-31 14:05+08:00. With no offset, it is in the campaign's time zone."
    )
    place = forms.CharField(required=False, max_length=CODE_LENGTH)
    sample = forms.CharField(required=False, max_length=CODE_LENGTH)
    depth_cm = forms.FloatField(required=False, label="A profile's depth in cm")
    instrument = forms.CharField(required=False, max_length=CODE_LENGTH)
    soil_state = forms.ChoiceField(required=False, choices=[("", ""), *SoilState.choices])
    reason = forms.CharField(max_length=200)
    field_groups = [
        FieldGroup("Position and time", ["latitude", "longitude", "observed_at", "place"]),
        FieldGroup("Soil", ["sample", "depth_cm", "instrument", "soil_state"]),
    ]

    def __init__(self, observations: QuerySet[Observation], data: QueryDict | None) -> None:
        super().__init__(data)
        kinds = set(observations.order_by().values_list("kind", flat=True).distinct())
        if PROFILE.name not in kinds:
            del self.fields["depth_cm"]
        if SPECTRUM.name not in kinds:
            del self.fields["instrument"], self.fields["soil_state"]

    def clean_observed_at(self) -> str:
        """Return the time in ISO 8601. Django's DateTimeField would read a time with no offset as UTC."""
        text = self.cleaned_data["observed_at"]
        try:
            return text and datetime.fromisoformat(text).isoformat()
        except ValueError:
            raise ValidationError(f'Expected a time such as 2026-07-31 14:05, got "{text}".') from None

    def clean(self) -> dict[str, Any]:
        """Return the parameters of `BulkChange.AMEND`: the non-empty metadata fields, and the reason."""
        changes = {
            name: value for name, value in self.cleaned_data.items() if value not in (None, "") and name != "reason"
        }
        if not changes:
            raise ValidationError({"latitude": "Fill in at least one field to correct."})
        validate_metadata(cast(ObservationMetadata, changes))
        return {"changes": changes, "reason": self.cleaned_data.get("reason")}


class ExclusionForm(forms.Form):
    reason = forms.CharField(max_length=200, initial=DEFAULT_EXCLUSION_REASON, help_text="The sender sees it.")


class ReferencePhotoForm(forms.Form):
    has_consent = forms.BooleanField(
        label="The farmer and the photographer agree",
        help_text="Every member's phone gets a small copy. Check that it shows no person, name or landmark.",
    )


def _is_scan(observation: Observation) -> bool:
    return observation.kind == SPECTRUM.name


class ObservationActionsAdmin(CuratorAdmin):
    actions = [
        "relabel_observations",
        "amend_observations",
        "exclude_observations",
        "send_to_review",
        "include_observations",
        "amend_observation_answers",
        "add_reference_photos",
        "request_predictions",
        "retry_failed",
        "mark_soil",
        "mark_not_soil",
        "confirm_sample_codes",
    ]

    @admin.action(description="Relabel…")
    def relabel_observations(self, request: HttpRequest, observations: QuerySet[Observation]) -> HttpResponse | None:
        form = RelabelForm(observations, self.get_confirmation_data(request))
        if not form.is_valid():
            return self.render_confirmation_page(request, "Relabel", form, observations)
        kind, label = form.cleaned_data["label"].split("/", maxsplit=1)
        details: ChangeDetails = {"kind": kind, "label": label, "by_lab": form.cleaned_data["by_lab"]}
        self._apply_change(request, BulkChange.RELABEL, observations.filter(kind=kind), details)
        return None

    @admin.action(description="Amend…")
    def amend_observations(self, request: HttpRequest, observations: QuerySet[Observation]) -> HttpResponse | None:
        form = AmendForm(observations, self.get_confirmation_data(request))
        if not form.is_valid():
            return self.render_confirmation_page(request, "Amend", form, observations)
        details: ChangeDetails = {"changes": form.cleaned_data["changes"], "reason": form.cleaned_data["reason"]}
        self._apply_change(request, BulkChange.AMEND, observations, details)
        return None

    @admin.action(description="Amend answers…")
    def amend_observation_answers(
        self, request: HttpRequest, observations: QuerySet[Observation]
    ) -> HttpResponse | None:
        observation = self.get_single_selection(request, observations)
        if not observation:
            return None
        form = AnswersForm(observation, self.get_confirmation_data(request))
        if form.is_valid():
            answers = form.get_changed_answers()
            try:
                amend_answers(observation, get_curator(request), answers, form.cleaned_data["reason"])
            except ValidationError as error:
                form.add_error(None, error.messages)
            else:
                self.message_user(request, f"Answers changed: {len(answers)}.")
                return None
        return self.render_confirmation_page(request, "Amend answers", form)

    @admin.action(description="Exclude…")
    @offer_when(lambda observation: not observation.excluded)
    def exclude_observations(self, request: HttpRequest, observations: QuerySet[Observation]) -> HttpResponse | None:
        form = ExclusionForm(self.get_confirmation_data(request))
        if not form.is_valid():
            title = "Exclude from review, training, maps and exports"
            return self.render_confirmation_page(request, title, form, observations)
        self._apply_change(request, BulkChange.EXCLUDE, observations, {"reason": form.cleaned_data["reason"]})
        return None

    @admin.action(description="Take back in")
    @offer_when(lambda observation: observation.excluded)
    def include_observations(self, request: HttpRequest, observations: QuerySet[Observation]) -> None:
        self._apply_change(request, BulkChange.INCLUDE, observations)

    @admin.action(description="Send to review")
    @offer_when(lambda observation: KINDS[observation.kind].review)
    def send_to_review(self, request: HttpRequest, observations: QuerySet[Observation]) -> None:
        reviewed_kinds = [name for name, kind in KINDS.items() if kind.review]
        self._apply_change(request, BulkChange.SEND_TO_REVIEW, observations.filter(kind__in=reviewed_kinds))

    @admin.action(description="Use as reference photo…")
    @offer_when(lambda observation: observation.kind == LEAF.name and observation.is_confirmed)
    def add_reference_photos(self, request: HttpRequest, observations: QuerySet[Observation]) -> HttpResponse | None:
        if observations.count() > MAX_REFERENCE_SELECTION:
            self.message_user(request, f"Choose at most {MAX_REFERENCE_SELECTION} at a time.", messages.ERROR)
            return None
        form = ReferencePhotoForm(self.get_confirmation_data(request))
        if not form.is_valid():
            return self.render_confirmation_page(request, "Use as reference photo", form, observations)
        added_count = 0
        for observation in observations:
            try:
                add_reference_photo(observation)
            except ValidationError as error:
                self.message_user(request, f"{observation.uuid.hex[:8]} was left out. {error.message}", messages.ERROR)
            else:
                added_count += 1
        self.message_user(request, f"Reference photos added: {added_count}.")
        return None

    @admin.action(description="Predict again")
    @offer_when(lambda observation: KINDS[observation.kind].learner)
    def request_predictions(self, request: HttpRequest, observations: QuerySet[Observation]) -> None:
        models = ModelVersion.objects.filter(current__campaign=OuterRef("campaign"), kind=OuterRef("kind"))
        request_backlog_predictions(observations)
        if observations.filter(Exists(models)).exists():
            self.message_user(request, "The current model will predict them again, after any new submissions.")
        else:
            self.message_user(request, "They have no model yet, so they are only checked again.", messages.WARNING)

    @admin.action(description="Try failed observations again")
    @offer_when(lambda observation: observation.status == Status.FAILED)
    def retry_failed(self, request: HttpRequest, observations: QuerySet[Observation]) -> None:
        queued_count = retry_failed_observations(observations)
        self.message_user(request, f"Queued again: {queued_count}.")

    @admin.action(description="These scans are of soil")
    @offer_when(_is_scan)
    def mark_soil(self, request: HttpRequest, observations: QuerySet[Observation]) -> None:
        self._apply_change(
            request, BulkChange.OVERRIDE_SOIL, observations.filter(kind=SPECTRUM.name), {"is_soil": True}
        )

    @admin.action(description="These scans are not of soil")
    @offer_when(_is_scan)
    def mark_not_soil(self, request: HttpRequest, observations: QuerySet[Observation]) -> None:
        self._apply_change(
            request, BulkChange.OVERRIDE_SOIL, observations.filter(kind=SPECTRUM.name), {"is_soil": False}
        )

    @admin.action(description="These scans are of the bags that they name")
    @offer_when(_is_scan)
    def confirm_sample_codes(self, request: HttpRequest, observations: QuerySet[Observation]) -> None:
        self.message_user(request, f"Confirmed: {confirm_scans(observations)}.")

    def _apply_change(
        self,
        request: HttpRequest,
        change: BulkChange,
        observations: QuerySet[Observation],
        details: ChangeDetails | None = None,
    ) -> None:
        message = apply_change(change, observations, get_curator(request), details)
        self.message_user(request, message)
