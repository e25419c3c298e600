import io
import re

import pytest
from django.contrib.gis.geos import Point
from django.core.management import CommandError, call_command

from backend.campaigns.models import Campaign
from backend.campaigns.services import create_campaign, get_member_by_token

pytestmark = pytest.mark.django_db


def run_command(*arguments):
    output = io.StringIO()
    call_command(*arguments, stdout=output)
    return output.getvalue()


def test_create_campaign_uses_default_or_given_classes():
    run_command("create_campaign", "rice")
    run_command("create_campaign", "fiji", "--leaf-classes", "Boron, leaf curl", "--area=177,-19,-178,-16")

    rice, fiji = Campaign.objects.order_by("id")
    assert len(rice.get_vocabulary("leaf")) == 11
    assert fiji.get_vocabulary("leaf") == {"boron": "Boron", "leaf_curl": "Leaf curl"}
    assert [fiji.area.contains(Point(longitude, -17)) for longitude in (179, -179, 0)] == [True, True, False]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["create_campaign", "rice"], "already exists"),
        (["create_campaign", "two words"], "slug"),
        (["create_campaign", "a", "--leaf-classes", "iron,Iron"], 'class "Iron"'),
        (["create_campaign", "a", "--leaf-classes", "not a leaf"], "always offered"),
        (["create_campaign", "a", "--time-zone", "Mars"], "not a time zone"),
        (["add_member", "nothing", "a", "--role", "viewer"], "Campaigns: rice"),
        (["add_member", "rice", "two words", "--role", "viewer"], "username"),
        (["revoke_tokens", "rice", "nobody"], "not a member"),
    ],
)
def test_invalid_command_arguments_raise_command_error(campaign, arguments, expected_message):
    with pytest.raises(CommandError, match=expected_message):
        run_command(*arguments)
    assert Campaign.objects.count() == 1


def test_only_demo_and_first_real_campaign_share_label_studio_by_default():
    campaigns = [create_campaign("demo", is_synthetic=True), create_campaign("first"), create_campaign("second")]

    assert [campaign.shares_label_studio for campaign in campaigns] == [True, True, False]


def test_add_member_prints_token_that_is_valid_until_revoked(campaign):
    first_token = run_command("add_member", "rice", "surveyor", "--role", "viewer").splitlines()[-1]
    second_token = run_command("add_member", "rice", "surveyor", "--role", "contributor").splitlines()[-1]
    assert [get_member_by_token(token).role for token in (first_token, second_token)] == ["contributor"] * 2

    run_command("revoke_tokens", "rice", "surveyor")
    assert [get_member_by_token(token) for token in (first_token, second_token)] == [None, None]


def test_default_advice_marks_steps_that_suit_only_rice(campaign):
    sentences = [sentence for term in campaign.terms.all() for sentence in term.advice.lower().split(". ")]

    paddy_steps = [sentence for sentence in sentences if re.search("drain|flood|panicle|tiller", sentence)]
    assert paddy_steps
    assert all("rice" in sentence for sentence in paddy_steps)
