"""Invitation codes, rejoin codes, practice memberships and ODK Collect's QR code."""

import base64
import json
import zlib
from datetime import timedelta
from uuid import uuid4

import pytest
import segno
from django.utils import timezone
from rest_framework.test import APIClient

from backend.campaigns import collect, invitations, limits
from backend.campaigns.models import Member
from backend.campaigns.services import get_member_by_token
from tests.support.api import MemberClient


def post_join(code, name="Ana", request_id=None, tokens=()):
    body = {"code": str(code), "name": name, "id": request_id or uuid4(), "tokens": tokens}
    return APIClient(headers={"Host": "localhost"}).post("/api/v1/join", body, format="json")


def test_code_creates_contributor_regardless_of_case_and_separators(campaign):
    invitation = campaign.invitations.create(title="Surveyors")

    responses = [post_join(invitation), post_join(f" {invitation} ".lower().replace("-", " "))]

    first_member, second_member = (get_member_by_token(response.data["token"]) for response in responses)
    assert responses[0].data["campaign"] == "rice"
    assert first_member.name == "Ana"
    assert first_member.role == "contributor"
    assert first_member.user.email == ""
    assert first_member != second_member


def test_retry_does_not_consume_invitation(campaign):
    invitation = campaign.invitations.create(title="Single use", max_uses=1)
    request_id = uuid4()

    responses = [
        post_join(invitation, request_id=request_id),
        post_join(invitation, request_id=request_id),
        post_join(invitation),
    ]

    assert responses[0].data == responses[1].data
    assert responses[2].status_code == 400
    assert Member.objects.count() == 1


@pytest.mark.parametrize(
    "closing_fields", [{"revoked_at": timezone.now()}, {"expires_at": timezone.now() - timedelta(1)}]
)
def test_closed_invitation_is_indistinguishable_from_invalid_code(campaign, closing_fields):
    response = post_join(campaign.invitations.create(title="Closed", **closing_fields))

    assert response.status_code == 400
    assert response.data == post_join("2222-2222-2222").data


def test_rejoin_code_is_single_use_and_revokes_old_token(campaign, curator):
    invitation = campaign.invitations.create(title="Surveyors")
    request_id = uuid4()
    lost_token = post_join(invitation, request_id=request_id).data["token"]
    member = get_member_by_token(lost_token)

    superseded_code = invitations.create_rejoin_invitation(member, curator.user)
    code = invitations.create_rejoin_invitation(member, curator.user)

    assert get_member_by_token(lost_token) is None
    assert get_member_by_token(post_join(code, name="").data["token"]) == member
    assert post_join(code).status_code == 400
    assert post_join(superseded_code).status_code == 400
    assert post_join(invitation, request_id=request_id).status_code == 400


def test_only_curator_can_include_practice_observation(campaign, curator, viewer):
    invitation = campaign.invitations.create(title="Training day", is_practice=True)
    member = get_member_by_token(post_join(invitation).data["token"])
    trainee = MemberClient(campaign, member.user.username, "contributor")

    observation = trainee.send(place="P", latitude=1, longitude=2)

    assert observation.excluded == "Practice"
    assert observation.place.position is None
    assert viewer.get(viewer.get_url(observation)).status_code == 404
    assert trainee.delete(trainee.get_url(observation, "/exclusion")).status_code == 403
    assert curator.delete(curator.get_url(observation, "/exclusion")).data["excluded"] == ""


def test_second_invitation_keeps_the_member(campaign, owner, outsider):
    invitation = campaign.invitations.create(title="Second")

    response = post_join(invitation, tokens=[outsider.token, owner.token])

    invitation.refresh_from_db()
    assert response.data["token"] == owner.token
    assert not response.data["is_new_member"]
    assert invitation.uses == 0


def test_revoked_token_does_not_restore_the_member(campaign, owner, curator):
    invitations.create_rejoin_invitation(owner.member, curator.user)

    response = post_join(campaign.invitations.create(title="Second"), tokens=[owner.token])

    assert response.data["is_new_member"]
    assert get_member_by_token(response.data["token"]) != owner.member


def test_only_an_open_real_invitation_ends_practice(campaign, owner):
    campaign.members.update(is_practising=True)
    revoked = campaign.invitations.create(title="Revoked", revoked_at=timezone.now())
    assert post_join(revoked, tokens=[owner.token]).status_code == 400
    assert owner.get(f"{owner.root}/changes").data["is_practice"]

    response = post_join(campaign.invitations.create(title="Real"), tokens=[owner.token])

    assert response.data["token"] == owner.token
    assert not owner.get(f"{owner.root}/changes").data["is_practice"]
    assert owner.submit().data["excluded"] == ""
    assert owner.submit(is_practice=True).data["excluded"] == "Practice"


def test_practice_invitation_does_not_exclude_a_real_members_work(campaign, owner):
    response = post_join(campaign.invitations.create(title="Training day", is_practice=True), tokens=[owner.token])

    assert response.data["is_new_member"]
    assert owner.submit().data["excluded"] == ""


def test_collect_qr_code_requires_submit_permission(owner, viewer):
    assert owner.get(f"{owner.root}/collect.png").content[1:4] == b"PNG"
    assert viewer.get(f"{owner.root}/collect.png").status_code == 403


def test_collect_qr_code_contains_server_url(campaign, owner, monkeypatch):
    monkeypatch.setattr(segno, "make_qr", lambda content: content)

    settings = json.loads(zlib.decompress(base64.b64decode(collect.build_setup_qr_code(campaign, owner.token))))

    assert settings["admin"] == {}
    assert settings["project"] == {"name": "rice"}
    assert settings["general"]["server_url"] == f"http://127.0.0.1:8000/openrosa/{owner.token}"


def post_invitation(code, tokens=()):
    body = {"code": str(code), "tokens": tokens}
    return APIClient(headers={"Host": "localhost"}).post("/api/v1/invitation", body, format="json")


def test_lookup_names_the_campaign_and_does_not_use_the_code(campaign):
    invitation = campaign.invitations.create(title="Single use", max_uses=1)

    body = post_invitation(invitation).json()

    assert body == {"campaign_name": campaign.name, "is_practice": False, "is_rejoin": False, "token": None}
    assert post_join(invitation).status_code == 200


def test_lookup_of_closed_code_equals_that_of_unknown_code_except_for_members(campaign, owner, outsider):
    invitation = campaign.invitations.create(title="Revoked", revoked_at=timezone.now())

    closed_response = post_invitation(invitation, [outsider.token])

    assert closed_response.status_code == 400
    assert closed_response.json() == post_invitation("AAAA-BBBB-CCCC").json()
    assert post_invitation(invitation, [owner.token]).json()["token"] == owner.token


def test_lookup_and_join_share_the_limit_on_invalid_codes(campaign, monkeypatch):
    monkeypatch.setattr(limits, "INVALID_CODE_LIMIT", limits.RateLimit("wrong codes", 1, 600))
    invitation = campaign.invitations.create(title="Surveyors")

    post_invitation("AAAA-BBBB-CCCC")

    assert post_invitation(invitation).status_code == 429
    assert post_join(invitation).status_code == 429
