"""Submitting, reading and updating observations, and downloading their files."""

from typing import Any, cast

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.http import content_disposition_header
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework.exceptions import NotFound, PermissionDenied
from rest_framework.mixins import ListModelMixin
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from backend.campaigns.permissions import Action
from backend.core import storage
from backend.kinds import KINDS
from backend.labels.votes import record_feedback
from backend.maps.filters import ObservationFilter
from backend.observations import files, services
from backend.observations.answers import amend_answers
from backend.observations.models import Observation, ObservationFile, Priority
from backend.observations.services import amend_observation
from backend.observations.submission import Submission, submit_observation
from backend.observations.visibility import can_view_details, get_visible_observations
from backend.spectra.soil_overrides import override_soil_classifier
from ml.contract import Json
from ml.metadata import ObservationMetadata
from mobile_api.asgi.prefer_wait import mark_pending
from mobile_api.serializers.observations import ObservationSerializer, ReadingsSerializer
from mobile_api.serializers.submissions import (
    AmendSerializer,
    ExclusionSerializer,
    FeedbackSerializer,
    JsonSubmissionSerializer,
    SoilOverrideSerializer,
    SubmissionSerializer,
)
from mobile_api.views.base import BoundedJSONParser, CampaignViewSet

PREFER_PARAMETER = OpenApiParameter(
    "Prefer",
    str,
    "header",
    description="`wait=N` delays the response for up to N seconds (at most 10) for the prediction.",
)


def build_submission(fields: Json) -> Submission:
    """Build a submission from validated `fields`. All other fields that are not null become its metadata."""
    return Submission(
        uuid=fields.pop("id"),
        kind=fields.pop("kind"),
        files=fields.pop("file"),
        announced=fields.pop("announced", ()),
        attributes=fields.pop("attributes"),
        is_practice=fields.pop("is_practice", False),
        metadata=cast(ObservationMetadata, {name: value for name, value in fields.items() if value is not None}),
    )


class BaseObservationViewSet(CampaignViewSet):
    queryset = Observation.objects.none()
    serializer_class = ObservationSerializer
    lookup_field = "uuid"
    lookup_url_kwarg = "id"

    def get_queryset(self) -> QuerySet[Observation]:
        observations = get_visible_observations(self.member)
        return observations.select_related("place", "sample").prefetch_related("files", "amendments")

    def get_object_with_details(self) -> Observation:
        """Return the observation, or raise PermissionDenied unless the member is its sender or a curator."""
        observation = self.get_object()
        if not can_view_details(self.member, observation):
            raise PermissionDenied("Only the sender and curators may do this.")
        return observation

    def build_response(self, observation: Observation, status: int = 200) -> Response:
        """Serialize `observation`. The client may wait for its pending prediction."""
        response = Response(self.get_serializer(observation).data, status)
        path = reverse("observation", args=[self.member.campaign.slug, observation.uuid])
        if status == 201:
            response["Location"] = path
        if observation.priority == Priority.FRESH:
            mark_pending(self.request, response, str(observation.uuid), path)
        return response


class ObservationListViewSet(ListModelMixin, BaseObservationViewSet):
    """List observations, newest first. A contributor gets only those that they sent."""

    parser_classes = [MultiPartParser, BoundedJSONParser]
    is_audited = False  # the observation records its sender and time
    filter_backends = [DjangoFilterBackend]
    filterset_class = ObservationFilter

    @extend_schema(
        request={"multipart/form-data": SubmissionSerializer, "application/json": JsonSubmissionSerializer},
        parameters=[PREFER_PARAMETER],
        responses={
            201: OpenApiResponse(ObservationSerializer, "Stored."),
            200: OpenApiResponse(ObservationSerializer, "A resend of a stored observation."),
            410: OpenApiResponse(OpenApiTypes.OBJECT, "The observation has been erased. Do not resend it."),
            409: OpenApiResponse(OpenApiTypes.OBJECT, "The id belongs to a different observation."),
        },
    )
    def create(self, request: Request, slug: str) -> Response:
        """Submit an observation. The request is idempotent."""
        self.require_permission(Action.SUBMIT)
        fields = self.validate_body(JsonSubmissionSerializer if self.has_json_body else SubmissionSerializer)
        submission = build_submission(fields).apply_member_policy(self.member)
        observation, is_new = submit_observation(self.member.campaign, self.member.user, submission)
        return self.build_response(observation, 201 if is_new else 200)

    @extend_schema(parameters=[PREFER_PARAMETER])
    def retrieve(self, request: Request, **kwargs: Any) -> Response:
        """Get an observation, with its prediction and its label once they exist."""
        return self.build_response(self.get_object())


class ObservationUpdateViewSet(BaseObservationViewSet):
    @extend_schema(request=FeedbackSerializer)
    def submit_feedback(self, request: Request, **kwargs: Any) -> Response:
        """Confirm or dispute the prediction. A dispute raises the review priority. Neither creates a label."""
        observation = self.get_object()
        if observation.sender_id != self.member.user_id:
            raise PermissionDenied("Only the sender may confirm or dispute a prediction.")
        record_feedback(observation, self.member.user, **self.validate_body(FeedbackSerializer))
        return self.build_response(observation)

    @extend_schema(request=AmendSerializer)
    def create_amendment(self, request: Request, **kwargs: Any) -> Response:
        """Correct the metadata or the answers. Null means unknown. The original submission is kept."""
        observation = self.get_object_with_details()
        changes = self.validate_body(AmendSerializer)
        reason = changes.pop("reason")
        answers = changes.pop("attributes", None)
        uuid = changes.pop("id")
        with transaction.atomic():
            observation.lock()
            if uuid and observation.amendments.filter(uuid=uuid).exists():
                return self.build_response(observation)
            if answers:
                amend_answers(observation, self.member.user, answers, reason, uuid)
            if changes or not answers:
                amend_observation(observation, self.member.user, changes, reason, uuid)
        return self.build_response(observation)

    @extend_schema(request=SoilOverrideSerializer, parameters=[PREFER_PARAMETER])
    def set_soil_override(self, request: Request, **kwargs: Any) -> Response:
        """Override the soil classifier for a spectrum, as a curator. Later classifications use the override too."""
        self.require_permission(Action.CURATE)
        observation = self.get_object()
        override_soil_classifier(observation, self.member.user, **self.validate_body(SoilOverrideSerializer))
        return self.build_response(observation)

    @extend_schema(request=ExclusionSerializer)
    def set_exclusion(self, request: Request, **kwargs: Any) -> Response:
        """Exclude the observation from review and training. Its sender withdraws it this way."""
        observation = self.get_object_with_details()
        services.set_exclusion(observation, self.member.user, self.validate_body(ExclusionSerializer)["reason"])
        return self.build_response(observation)

    @extend_schema(responses={200: ObservationSerializer})
    def clear_exclusion(self, request: Request, **kwargs: Any) -> Response:
        """Undo the observation's exclusion."""
        observation = self.get_object_with_details()
        services.set_exclusion(observation, self.member.user, "")
        return self.build_response(observation)


class ObservationFileViewSet(BaseObservationViewSet):
    @extend_schema(responses={(200, "*/*"): OpenApiTypes.BINARY})
    def download_original(self, request: Request, number: int, **kwargs: Any) -> HttpResponse:
        """Download the file as it was sent. Only the sender and curators may."""
        file = get_object_or_404(self.get_object_with_details().files, number=number)
        headers = {"Content-Disposition": content_disposition_header(True, file.name)}
        return HttpResponse(storage.read_bytes(file.path), content_type=file.media_type, headers=headers)

    @extend_schema(responses={(200, "image/jpeg"): OpenApiTypes.BINARY})
    def get_image(self, request: Request, number: int, **kwargs: Any) -> HttpResponse:
        """Get the photo as an upright JPEG with no metadata, once a worker has processed the observation."""
        return HttpResponse(files.get_upright_image(self._get_photo(number)), content_type="image/jpeg")

    @extend_schema(responses={(200, "image/jpeg"): OpenApiTypes.BINARY})
    def get_thumbnail(self, request: Request, number: int, **kwargs: Any) -> HttpResponse:
        """Get the same JPEG at the size for a list."""
        return HttpResponse(files.get_thumbnail(self._get_photo(number)), content_type="image/jpeg")

    def _get_photo(self, number: int) -> ObservationFile:
        observation = self.get_object()
        if not files.can_render_images(observation):
            raise NotFound(f"There is no image while the status of the observation is {observation.status}.")
        return get_object_or_404(observation.files, number=number, media_type__startswith="image/")

    @extend_schema(responses=ReadingsSerializer)
    def get_readings(self, request: Request, number: int, **kwargs: Any) -> Response:
        """Get a parsed spectrum file: each replicate's reflectance, at the instrument's wavelengths."""
        observation = self.get_object()
        file = get_object_or_404(observation.files, number=number)
        values = None if file.is_image else KINDS[observation.kind].files.read_values(files.open_original(file))
        if values is None:
            raise NotFound(f"File {number}: expected a spectrum, got {file.media_type}.")
        return Response(values)

    @extend_schema(
        parameters=[OpenApiParameter("of", str, "path"), OpenApiParameter("name", str, "path")],
        responses={(200, "*/*"): OpenApiTypes.BINARY},
    )
    def get_rendering(self, request: Request, of: str, name: str, **kwargs: Any) -> HttpResponse:
        """Get `mask.png` or `overlay.jpg` of a profile's `prediction` or `label`, or `curves.csv` of a spectrum."""
        return files.build_rendering_response(self.get_object(), of, name)
