"""The current model's copy for phones, with the runtime that runs it."""

from functools import partial

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from backend.campaigns.permissions import Action
from backend.core import storage
from backend.kinds import KINDS
from backend.learning import phone_copies, serving
from backend.learning.models import ModelVersion
from backend.places.offline_advice import compute_offline_advice
from ml.contract import MIN_CONFIDENT_PROBABILITY
from mobile_api.app.runtime import get_runtime_path, list_runtime_files
from mobile_api.byte_ranges import create_range_response
from mobile_api.serializers.phone_models import PhoneModelOfferSerializer
from mobile_api.views.base import CampaignViewSet

MEDIA_TYPE = "application/gzip"


class PhoneModelViewSet(CampaignViewSet):
    serializer_class = PhoneModelOfferSerializer

    def retrieve(self, request: Request, slug: str, kind: str) -> Response:
        """Get the files and the advice of the current model, for predictions on a phone."""
        version = self._get_version(kind)
        manifest = phone_copies.read_manifest(version) if version else None
        if not version or not manifest or not manifest["files"]:
            return Response({"model": None, "is_preparing": bool(version and not manifest)})
        merges = self.member.campaign.get_merges(kind)
        classes = [merges.get(code, code) for code in manifest["classes"]]
        model = {
            **manifest,
            "name": str(version),
            "number": version.number,
            "files": [*list_runtime_files(), *manifest["files"]],
            "classes": classes,
            "min_confident_probability": MIN_CONFIDENT_PROBABILITY,
            "advice": compute_offline_advice(self.member, version, classes),
        }
        return Response(self.get_serializer({"model": model, "is_preparing": False}).data)

    @extend_schema(responses={(status, MEDIA_TYPE): OpenApiTypes.BINARY for status in (200, 206)})
    def download_file(self, request: Request, slug: str, kind: str, sha256: str) -> HttpResponse:
        """Download one of the current model's files. A `Range` header selects a part of it."""
        version = self._get_version(kind)
        respond = partial(create_range_response, request.headers.get("Range", ""), media_type=MEDIA_TYPE)
        for file in list_runtime_files():
            if file["sha256"] == sha256:
                return respond(file["size"], partial(storage.read_file_range, get_runtime_path(file["name"])))
        if version and (manifest := phone_copies.read_manifest(version)):
            for file in manifest["files"]:
                if file["sha256"] == sha256:
                    path = phone_copies.get_file_path(version, sha256)
                    return respond(file["size"], partial(storage.read_range, path))
        raise NotFound("The current model has no file with this hash.")

    def _get_version(self, kind: str) -> ModelVersion | None:
        """Return the current version, or None if there is none or this package has no runtime."""
        self.require_permission(Action.SUBMIT)
        if kind not in KINDS or not KINDS[kind].phone_exporter:
            raise NotFound("Phones do not run models of this kind.")
        return serving.get_current_version(self.member.campaign_id, kind) if list_runtime_files() else None
