"""Joining a campaign, and configuring ODK Collect for it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from backend.campaigns import collect, invitations, limits
from backend.campaigns.permissions import Action
from mobile_api.authentication import BearerAuthentication
from mobile_api.serializers.joining import (
    InvitationQuerySerializer,
    InvitationSerializer,
    JoinResultSerializer,
    JoinSerializer,
)
from mobile_api.views.base import CampaignViewSet, TranslatedViewSet


@contextmanager
def _limit_invalid_codes(request: Request) -> Iterator[None]:
    ip_address = limits.get_client_ip(request)
    limits.INVALID_CODE_LIMIT.check(ip_address)
    try:
        yield
    except ValidationError:
        limits.INVALID_CODE_LIMIT.record(ip_address)
        raise


class JoinViewSet(TranslatedViewSet):
    authentication_classes = ()
    permission_classes = ()

    @extend_schema(request=JoinSerializer, responses=JoinResultSerializer, operation_id="join")
    def join_campaign(self, request: Request) -> Response:
        """Exchange an invitation code for a token."""
        fields = self.validate_body(JoinSerializer)
        with _limit_invalid_codes(request):
            member, token, is_new_member = invitations.join_campaign(
                fields["code"], fields["name"], fields["id"], fields["tokens"]
            )
        return Response(
            {
                "token": token,
                "campaign": member.campaign.slug,
                "name": member.name,
                "is_practice": member.is_practising,
                "is_new_member": is_new_member,
            }
        )

    @extend_schema(request=InvitationQuerySerializer, responses=InvitationSerializer, operation_id="invitation")
    def look_up_invitation(self, request: Request) -> Response:
        """Get the campaign that a code is for, without using the code. It is a POST, so that no log holds the code."""
        fields = self.validate_body(InvitationQuerySerializer)
        with _limit_invalid_codes(request):
            invitation, token = invitations.look_up_invitation(fields["code"], fields["tokens"])
        return Response(
            {
                "campaign_name": invitation.campaign.name,
                "is_practice": invitation.is_practice,
                "is_rejoin": invitation.member_id is not None,
                "token": token,
            }
        )


class CollectSetupViewSet(CampaignViewSet):
    authentication_classes = [BearerAuthentication]

    @extend_schema(responses={(200, "image/png"): OpenApiTypes.BINARY})
    def retrieve(self, request: Request, slug: str) -> HttpResponse:
        """Get the QR code that configures ODK Collect with this token."""
        self.require_permission(Action.SUBMIT)
        token = request.headers["Authorization"].split()[1]
        buffer = io.BytesIO()
        collect.build_setup_qr_code(self.member.campaign, token).save(buffer, kind="png", scale=8)
        return HttpResponse(buffer.getvalue(), "image/png", headers={"Cache-Control": "no-store"})
