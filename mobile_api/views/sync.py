"""Batch submissions and the change feed, for apps that work offline."""

from typing import Any, TypedDict

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from backend.campaigns.permissions import Action, has_permission
from backend.observations.change_feed import Cursor, list_erased_uuids, read_page
from backend.observations.change_watching import ANY_SENDER, Watch
from backend.observations.submission import submit_observation
from ml.contract import Json
from mobile_api.asgi.prefer_wait import mark_pending
from mobile_api.errors import handle_exception
from mobile_api.serializers.submissions import JsonSubmissionSerializer
from mobile_api.serializers.sync import (
    BatchResultSerializer,
    BatchSerializer,
    ChangesQuerySerializer,
    ChangesSerializer,
)
from mobile_api.views.base import validate_data
from mobile_api.views.observations import BaseObservationViewSet, build_submission

MAX_WAIT_SECONDS = 50  # proxies commonly close a connection that is silent for 60 s
PREFER_PARAMETER = OpenApiParameter(
    "Prefer",
    str,
    "header",
    description=f"`wait=N` delays an empty response for up to N seconds (at most {MAX_WAIT_SECONDS}) for a change.",
)


class BatchItemResult(TypedDict):
    status: int
    observation: Json | None
    errors: Json | None


class SyncViewSet(BaseObservationViewSet):
    is_audited = False

    @extend_schema(request=BatchSerializer, responses=BatchResultSerializer)
    def submit_batch(self, request: Request, slug: str) -> Response:
        """Submit up to 200 spectra as JSON. Each is stored or rejected independently."""
        self.require_permission(Action.SUBMIT)
        items = self.validate_body(BatchSerializer)["observations"]
        return Response({"results": [self._submit_item(item) for item in items]})

    @extend_schema(parameters=[ChangesQuerySerializer, PREFER_PARAMETER], responses=ChangesSerializer)
    def list_changes(self, request: Request, slug: str) -> Response:
        """List the observations that are new or changed since `cursor`, or all observations without one."""
        query = self.validate_query(ChangesQuerySerializer)
        observations = self.member.campaign.observations.only("uuid", "change_xid", "campaign")
        sender_id = ANY_SENDER
        if query["mine"] or not has_permission(self.member, Action.VIEW_RESULTS):
            sender_id = self.member.user_id
            observations = observations.filter(sender=sender_id)
        page = read_page(observations, Cursor.parse(query["cursor"]), query["page_size"])
        erased_uuids = list_erased_uuids(self.member.campaign.tombstones.all(), page)
        changed_ids = [observation.pk for observation in page.rows]
        visible_observations = list(self.get_queryset().filter(pk__in=changed_ids).order_by("id"))
        hidden_uuids = [observation.uuid for observation in set(page.rows) - set(visible_observations)]
        response = Response(
            {
                "results": self.get_serializer(visible_observations, many=True).data,
                "removed": hidden_uuids + erased_uuids,
                "cursor": str(page.next_cursor),
                "has_more": page.has_more,
                "is_reset": page.is_reset,
                "is_practice": self.member.is_practising,
            }
        )
        if not (page.rows or erased_uuids or page.is_reset):
            watch = Watch(self.member.campaign_id, sender_id, page.next_cursor.xid)
            mark_pending(request._request, response, str(watch), request.get_full_path(), MAX_WAIT_SECONDS)
        return response

    def _submit_item(self, item: Any) -> BatchItemResult:
        """Validate and store one item of a batch. An expected error is returned in the result, not raised."""
        try:
            fields = validate_data(JsonSubmissionSerializer, item or {})
            submission = build_submission(fields).apply_member_policy(self.member)
            observation, is_new = submit_observation(self.member.campaign, self.member.user, submission)
        except Exception as error:
            error_response = handle_exception(error, {})
            if error_response is None:
                raise
            return {"status": error_response.status_code, "observation": None, "errors": error_response.data}
        return {"status": 201 if is_new else 200, "observation": self.get_serializer(observation).data, "errors": None}
