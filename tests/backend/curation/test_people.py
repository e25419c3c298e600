"""Sign-in links, e-mail and the activity report."""

import csv
import re
from datetime import UTC, datetime

import pytest
from django.contrib.auth.models import User
from django.urls import reverse
from django.utils import timezone

from backend.campaigns import services
from backend.campaigns.models import Invitation
from backend.labels.models import Vote
from backend.labels.votes import relabel_observation
from tests.support.admin import get_admin_url, log_in_to_admin, run_admin_action
from tests.support.api import MemberClient
from tests.support.people import (
    NEW_PASSWORD_FORM,
    PASSWORD,
    accept_invitation,
    create_visitor,
    find_link,
    post_new_member,
    serve_smtp,
)

RESET_URL = "/admin/password_reset/"


@pytest.fixture
def mailbox(settings):
    with serve_smtp() as server:
        settings.HAS_SMTP_SERVER = True
        settings.MAILERS = {"default": {"OPTIONS": {"host": "127.0.0.1", "port": server.server_address[1]}}}
        yield server.messages


def invite_member(curator, username="ana", role="curator"):
    return find_link(post_new_member(curator, username, role).text)


def has_password(username):
    return User.objects.get(username=username).has_usable_password()


def test_link_logs_curator_in_and_works_once(campaign, curator):
    link = invite_member(curator)
    assert create_visitor().get(link).status_code == 200

    browser = accept_invitation(link).client

    assert browser.get(reverse("admin:campaign_home", args=[campaign.pk])).status_code == 200
    assert "Open the campaign" in browser.get(link).text
    assert accept_invitation(link).status_code == 404


def test_weak_password_does_not_use_up_link(curator):
    link = invite_member(curator)

    response = create_visitor().post(link, {"new_password1": "short", "new_password2": "short"})

    assert "too short" in response.text
    assert accept_invitation(link).status_code == 200


def test_expert_gets_sign_up_address_and_token_but_no_login(campaign, curator):
    link = invite_member(curator, role="expert")
    campaign.review_projects.create(
        kind="leaf", server_id="s", url="http://127.0.0.1/projects/3/data", invite_url="http://127.0.0.1/up?token=t"
    )
    campaign.members.get(user__username="ana").review_accounts.create(server_id="s", address="ana+x1@example.org")

    page = accept_invitation(link).text

    assert "ana+x1@example.org" in page
    assert "/up?token=t&amp;invited=ana%2Bx1%40example.org&amp;next=%2Fprojects%2F3%2Fdata" in page
    assert services.get_member_by_token(re.search(r"sw_\w+", page)[0]).name == "ana"
    assert not has_password("ana")


def test_promoted_expert_gets_password(curator, expert):
    fields = {"role": "curator", "review_email": "e@example.org"}

    accept_invitation(find_link(log_in_to_admin(curator).post(get_admin_url(expert), fields).text))

    assert User.objects.get(username="expert").check_password(PASSWORD)


@pytest.mark.parametrize("cause", ["expiry", "new link", "removal", "author's removal", "bare code"])
def test_link_is_invalid_after(campaign, curator, cause):
    link = invite_member(curator)
    member = campaign.members.get(user__username="ana")
    match cause:
        case "expiry":
            Invitation.objects.update(expires_at=timezone.now())
        case "new link":
            run_admin_action(curator, "issue_sign_in_link", member)
        case "removal":
            services.remove_member(member)
        case "author's removal":
            services.remove_member(curator.member)
        case "bare code":
            link = link.rpartition(".")[0]

    assert accept_invitation(link).status_code == 404
    assert not has_password("ana")


@pytest.mark.parametrize("is_added_later", [False, True])
def test_link_does_not_open_another_campaign(campaign, curator, outsider, is_added_later):
    link = invite_member(curator)
    services.add_member(outsider.member.campaign, "ana", "curator")
    if not is_added_later:
        page = run_admin_action(curator, "issue_sign_in_link", campaign.members.get(user__username="ana")).text
        assert "cannot give them a password" in page
        link = find_link(page)

    browser = accept_invitation(link).client

    assert not has_password("ana")
    assert "/login/" in browser.get("/admin/").url


def test_link_does_not_replace_password(campaign, curator):
    colleague = MemberClient(campaign, "colleague", "curator")
    password = services.set_first_password(colleague.user)

    accept_invitation(find_link(run_admin_action(curator, "issue_sign_in_link", colleague.member).text))

    assert User.objects.get(username="colleague").check_password(password)


def test_link_is_sent_by_mail(curator, mailbox):
    page = post_new_member(curator, "ana@example.org", "curator").text

    assert "has been sent to ana@example.org" in page
    assert [message["To"] for message in mailbox] == ["ana@example.org"]
    assert find_link(mailbox[0].get_content()) == find_link(page)


def test_rejected_mail_is_reported(curator, mailbox):
    page = post_new_member(curator, "ana@rejected.example", "expert").text

    assert "did not accept the message" in page
    assert mailbox == []


def test_surveyors_invitation_is_sent_by_mail(campaign, curator, mailbox):
    invitation = campaign.invitations.create(title="Surveyors")

    run_admin_action(curator, "send_by_mail", invitation, addresses="a@example.org, b@example.org")

    assert [message["To"] for message in mailbox] == ["a@example.org", "b@example.org"]
    assert f"/app/#join/{invitation}" in mailbox[0].get_content()


def test_password_reset_by_mail(campaign, curator, mailbox, settings):
    accept_invitation(invite_member(curator, "ana@example.org"))
    browser = create_visitor()

    browser.post(RESET_URL, {"email": "ANA@example.org"})
    link = find_link(mailbox[-1].get_content())
    response = browser.post(browser.get(link).url, dict.fromkeys(NEW_PASSWORD_FORM, "another password"), follow=True)

    assert settings.PUBLIC_URL + link in mailbox[-1].get_content()
    assert response.context["user"].check_password("another password")
    assert campaign.members.get(user__username="ana@example.org").password_issued_by is None
    assert create_visitor().get(link).status_code == 200  # the page for an invalid link, and no redirect to the form


def test_address_that_a_curator_can_edit_gets_no_reset(campaign, curator, mailbox):
    campaign.members.update(review_email="other@example.org")

    create_visitor().post(RESET_URL, {"email": "other@example.org"})

    assert mailbox == []


def test_nothing_claims_to_send_mail_without_server(campaign, curator):
    campaign.invitations.create(title="Surveyors")

    assert "No e-mail was sent" in post_new_member(curator, "ana@example.org", "curator").text
    assert "sends no e-mail" in create_visitor().post(RESET_URL, {"email": "ana@example.org"}).text
    assert "Send by e-mail" not in log_in_to_admin(curator).get("/admin/campaigns/invitation/").text


def test_activity_counts_days_in_campaign_time_zone(campaign, owner, curator, outsider):
    campaign.time_zone = "Asia/Manila"
    campaign.save()
    User.objects.filter(pk=owner.user.pk).update(first_name="=Maria")
    for client in (owner, owner, outsider):
        client.submit()
    first, second = campaign.observations.order_by("pk")
    campaign.observations.filter(pk=first.pk).update(received_at=datetime(2026, 3, 1, 15, 59, tzinfo=UTC))
    campaign.observations.filter(pk=second.pk).update(received_at=datetime(2026, 3, 1, 16, 1, tzinfo=UTC))
    for label in ("iron", "zinc"):
        relabel_observation(first, curator.user, "leaf", label)
    Vote.objects.update(created_at=datetime(2026, 3, 3, tzinfo=UTC))

    query = {"first_day": "2026-03-01", "last_day": "2026-03-03", "csv": ""}
    response = log_in_to_admin(curator).get(reverse("admin:member_activity"), query)

    assert list(csv.reader(response.text.splitlines()))[1:] == [
        ["2026-03-03", "curator", "curator", "curator", "0", "1"],
        ["2026-03-02", "owner", "'=Maria", "contributor", "1", "0"],
        ["2026-03-01", "owner", "'=Maria", "contributor", "1", "0"],
    ]
