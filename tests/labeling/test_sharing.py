"""Only the operator may put two campaigns in one Label Studio."""

import io
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.management import call_command
from django.urls import reverse

from backend.campaigns.models import Campaign
from backend.campaigns.services import create_campaign
from labeling.models import OwnServer, ReviewProject
from labeling.sharing import can_send_tasks
from tests.support.admin import get_admin_url, log_in_to_admin, run_admin_action
from tests.support.review import ReviewClient

accounts_migration = import_module("labeling.migrations.0005_existing_accounts")


@pytest.fixture
def operator(db):
    return SimpleNamespace(user=User.objects.create_superuser("operator"))


def run_command(*arguments):
    output = io.StringIO()
    call_command(*arguments, stdout=output)
    return output.getvalue()


def is_sending(slug):
    return can_send_tasks(Campaign.objects.get(slug=slug))


def post_sharing(member_client, campaign, is_shared):
    browser = log_in_to_admin(member_client)
    form = browser.get(get_admin_url(campaign)).context["adminform"].form
    fields = {field.name: field.value() for field in form if field.value() is not None}
    fields |= {f"{inline}-{count}_FORMS": 0 for inline in ("questions", "terms") for count in ("TOTAL", "INITIAL")}
    assert browser.post(get_admin_url(campaign), fields | {"shares_label_studio": is_shared}).status_code == 302


def test_curator_can_end_sharing_but_not_start_it(outsider, operator):
    maize = outsider.member.campaign
    project = ReviewProject.objects.create(campaign=maize, kind="leaf")

    post_sharing(outsider, maize, True)
    run_admin_action(outsider, "allow_sharing", project)
    assert not is_sending("maize")
    post_sharing(operator, maize, True)
    assert is_sending("maize")
    post_sharing(outsider, maize, False)
    assert not is_sending("maize")


def test_operator_is_prompted_when_a_campaign_needs_review(outsider, curator, operator, monkeypatch):
    monkeypatch.setattr("ops.management.commands.doctor.run_check", lambda name: "")
    project = ReviewProject.objects.create(campaign=outsider.member.campaign, kind="leaf")
    index_url = reverse("admin:index")
    assert "needs review" not in log_in_to_admin(operator).get(index_url).text

    outsider.submit()

    assert "Allow sharing" in log_in_to_admin(operator).get(index_url).text
    assert "Only the operator" in log_in_to_admin(outsider).get(index_url).text
    assert "needs review" not in log_in_to_admin(curator).get(index_url).text
    assert "share_label_studio maize" in run_command("doctor")
    assert "share_label_studio maize" in run_command("add_member", "maize", "ana", "--role", "expert")
    run_admin_action(operator, "allow_sharing", project)
    assert is_sending("maize")
    assert "needs review" not in log_in_to_admin(operator).get(index_url).text


def test_commands_share_only_on_request(campaign):
    create_campaign("demo", is_synthetic=True)
    for source_slug in ("rice", "demo"):
        assert f"share_label_studio {source_slug}-2" in run_command(
            "create_campaign", f"{source_slug}-2", "--from", source_slug
        )
        assert not is_sending(f"{source_slug}-2")
    run_command("create_campaign", "rice-3", "--from", "rice", "--share-label-studio")
    assert is_sending("rice-3")

    run_command("share_label_studio", "rice-2")
    assert is_sending("rice-2")
    run_command("share_label_studio", "rice-2", "--stop")
    assert not is_sending("rice-2")


@pytest.mark.parametrize("used_by", ["installation", "campaign"])
def test_own_server_that_is_in_use_awaits_the_operator(review, outsider, settings, used_by):
    server = {"url": settings.LABEL_STUDIO_URL, "api_key": settings.LABEL_STUDIO_API_KEY}
    if used_by == "campaign":
        OwnServer.objects.create(campaign=review.campaign, **server)
        settings.LABEL_STUDIO_URL = ""
        assert review.sync_and_list_tasks() == []
    alias = server["url"].replace("127.0.0.1", "localhost")
    OwnServer.objects.create(campaign=outsider.member.campaign, **server | {"url": alias})
    outsider.send()

    maize_review = ReviewClient(Campaign.objects.get(slug="maize"), review.client)
    maize_review.sync_and_check()
    assert maize_review.project.remote_id is None
    assert alias in run_command("add_member", "maize", "ana", "--role", "expert").partition("May it share")[2]

    run_command("share_label_studio", "maize")
    assert len(ReviewClient(Campaign.objects.get(slug="maize"), review.client).sync_and_list_tasks()) == 1


def test_upgrade_ends_the_sharing_that_a_curator_chose(campaign, curator, operator):
    authors = {"rice": curator.user, "by-curator": curator.user, "by-operator": operator.user, "by-command": None}
    for slug, author in authors.items():
        sharing_campaign = Campaign.objects.filter(slug=slug).first() or create_campaign(slug, shares_label_studio=True)
        if author:
            change = "Campaign: Changed Name and Share this installation's Label Studio."
            sharing_campaign.audit_log.create(author=author, subject=slug, change=change)

    accounts_migration.end_unapproved_sharing(apps, None)

    assert [slug for slug in authors if not is_sending(slug)] == ["by-curator"]
