"""Joining a campaign with an invitation code."""

from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers


class InvitationQuerySerializer(serializers.Serializer):
    code = serializers.CharField(max_length=40, help_text="An invitation code or a rejoin code.")
    tokens = serializers.ListField(
        child=serializers.CharField(max_length=100),
        max_length=100,
        default=list,
        help_text="The person's tokens for this server. A member of the invitation's campaign stays the same member.",
    )


class InvitationSerializer(serializers.Serializer):
    campaign_name = serializers.CharField()
    is_practice = serializers.BooleanField()
    is_rejoin = serializers.BooleanField(help_text="Whether the code is for an existing member, who gives no name.")
    token = serializers.CharField(allow_null=True, help_text="The one of `tokens` whose member has already joined.")


class JoinSerializer(InvitationQuerySerializer):
    name = serializers.CharField(max_length=100, default="", allow_blank=True, help_text="Not needed to rejoin.")
    id = serializers.UUIDField(help_text="Random, secret, and the same for every retry.")


@extend_schema_serializer(component_name="Joined")
class JoinResultSerializer(serializers.Serializer):
    token = serializers.CharField()
    campaign = serializers.CharField(help_text="The campaign's slug.")
    name = serializers.CharField()
    is_practice = serializers.BooleanField(help_text="Whether this member's submissions are excluded as practice.")
    is_new_member = serializers.BooleanField(help_text="False after a rejoin code, or if one of `tokens` matched.")
