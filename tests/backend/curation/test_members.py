"""Adding, changing and removing members."""

import io
import re
from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.urls import reverse

from backend.campaigns import services
from backend.campaigns.models import Member
from tests.support.admin import get_admin_url, log_in_to_admin, run_admin_action, run_jobs
from tests.support.api import MemberClient
from tests.support.people import PASSWORD, accept_invitation, find_link, post_new_member

repair_migration = import_module("backend.campaigns.migrations.0008_repair_members")


def run_add_member(*arguments):
    output = io.StringIO()
    call_command("add_member", *arguments, stdout=output)
    return output.getvalue()


def get_role(member_client):
    return Member.objects.get(pk=member_client.member.pk).role


def test_add_form_rejects_existing_member(curator, owner):
    response = post_new_member(curator, "owner", "viewer")

    assert "already in this campaign" in response.text
    assert get_role(owner) == "contributor"


@pytest.mark.parametrize("role", ["viewer", "curator"])
def test_member_cannot_be_moved_to_another_campaign(campaign, owner, curator, outsider, role):
    fields = {"campaign": outsider.member.campaign_id, "role": role, "review_email": "a@example.org"}

    log_in_to_admin(curator).post(get_admin_url(owner.member), fields)

    member = owner.user.memberships.get()
    assert member.campaign == campaign
    assert member.role == role


def test_revoked_token_is_rejected(owner, curator):
    run_admin_action(curator, "revoke_tokens", owner.member.tokens.get())

    assert owner.submit().status_code == 401


def test_collect_setup_shows_qr_code(owner, curator):
    response = run_admin_action(curator, "set_up_collect", owner.member)

    assert 'class="qr"><svg' in response.text


def test_rejoin_code_revokes_tokens_and_opens_its_invitation(campaign, owner, curator):
    response = run_admin_action(curator, "issue_rejoin_code", owner.member)

    assert owner.get(owner.root).status_code == 401
    assert response.url == get_admin_url(campaign.invitations.get(revoked_at=None, member=owner.member))


def test_command_reports_role_change(owner):
    assert "owner was contributor, and is now viewer" in run_add_member("rice", "owner", "--role", "viewer")


def test_only_curator_keeps_role_on_every_path(curator):
    post_new_member(curator, "curator", "viewer")
    edit_response = log_in_to_admin(curator).post(
        get_admin_url(curator.member), {"role": "viewer", "review_email": "c@example.org"}
    )
    run_admin_action(curator, "remove_members", curator.member)
    run_admin_action(curator, "erase_data", curator.member, is_acknowledged="on")
    erasure_response = curator.delete(f"{curator.root}/my-data?confirm=erase-rice")
    with pytest.raises(CommandError, match="only curator"):
        run_add_member("rice", "curator", "--role", "viewer")

    assert "only curator" in edit_response.text
    assert erasure_response.status_code == 400
    assert run_jobs() == []
    assert get_role(curator) == "curator"
    assert curator.get(curator.root).status_code == 200


@pytest.mark.parametrize("method", ["demote", "remove"])
def test_curator_who_gives_up_the_role_is_redirected_to_an_accessible_page(campaign, curator, method):
    MemberClient(campaign, "second", "curator")

    if method == "demote":
        fields = {"role": "viewer", "review_email": "curator@example.org", "_continue": ""}
        response = log_in_to_admin(curator).post(get_admin_url(curator.member), fields)
    else:
        response = run_admin_action(curator, "remove_members", curator.member)

    page = response.client.get(response.url, follow=True)
    assert page.status_code == 200
    assert "You no longer curate any campaign." in page.text


def test_contributor_gets_token_and_expert_gets_link(curator):
    token = re.search(r"sw_\w+", post_new_member(curator, "surveyor", "contributor").text)[0]

    assert services.get_member_by_token(token).name == "surveyor"
    assert "/review/welcome/" in post_new_member(curator, "agronomist@example.org", "expert").text


def test_curator_with_pending_erasure_does_not_count(campaign, curator):
    second_curator = MemberClient(campaign, "second", "curator")

    assert second_curator.delete(f"{curator.root}/my-data?confirm=erase-rice").status_code == 202
    assert curator.delete(f"{curator.root}/my-data?confirm=erase-rice").status_code == 400


def test_member_cannot_be_deleted(curator, owner):
    run_admin_action(curator, "delete_selected", owner.member, post="yes")
    log_in_to_admin(curator).post(reverse("admin:campaigns_member_delete", args=[owner.member.pk]), {"post": "yes"})

    assert get_role(owner) == "contributor"


def test_removed_member_has_no_access_and_can_be_erased(campaign, curator, owner):
    owner.submit()

    run_admin_action(curator, "remove_members", owner.member)

    assert owner.get(owner.root).status_code == 401
    assert services.get_member_by_token(services.issue_token(owner.member)) is None
    assert log_in_to_admin(owner).get(f"{owner.root}/summary").status_code == 404
    assert campaign.observations.count() == 1
    run_admin_action(curator, "erase_data", owner.member, is_acknowledged="on")
    run_jobs()
    assert campaign.observations.count() == 0


def test_migration_restores_deleted_member_who_has_data(campaign, owner, teammate):
    owner.submit()
    Member.objects.all().delete()

    repair_migration.restore_deleted_members(apps, None)

    assert list(campaign.members.values_list("user__username", "role")) == [("owner", "removed")]


def test_curator_cannot_add_user_of_another_campaign(owner, outsider):
    User.objects.filter(pk=owner.user.pk).update(first_name="Maria Santos")
    User.objects.create_superuser("operator")

    for username in ("owner", "operator"):
        response = post_new_member(outsider, username, "viewer")
        assert "This name is taken" in response.text
        assert "Maria" not in response.text
    assert outsider.member.campaign.members.count() == 1


def test_curator_of_both_campaigns_adds_user_without_password(owner, curator, outsider):
    maize = outsider.member.campaign
    services.add_member(maize, "curator", "curator")

    post_new_member(curator, "owner", "curator", maize)

    assert maize.members.filter(user=owner.user).exists()
    assert not User.objects.get(username="owner").has_usable_password()


@pytest.mark.parametrize("is_migrated", [False, True])
def test_password_that_a_curator_issued_does_not_open_another_campaign(campaign, outsider, is_migrated):
    accept_invitation(find_link(post_new_member(outsider, "ana", "curator").text))
    assert User.objects.get(username="ana").check_password(PASSWORD)
    if is_migrated:
        Member.objects.update(password_issued_by=None)
        repair_migration.record_password_issuers(apps, None)

    output = run_add_member("rice", "ana", "--role", "viewer")

    user = User.objects.get(username="ana")
    assert not user.check_password(PASSWORD)
    assert user.check_password(re.search("Password for the admin: (.+)", output)[1])
