"""Attribution of annotations to members. The accounts in the real Label Studio outlive each test."""

import io
import re
from importlib import import_module
from uuid import uuid4

import httpx
import pytest
from django.apps import apps
from django.core.management import CommandError, call_command

from backend.campaigns.services import add_member
from backend.labels.votes import relabel_observation
from labeling.label_studio import accounts
from labeling.models import ReviewAccount, ReviewProject
from tests.support.admin import get_admin_url, log_in_to_admin, run_admin_action
from tests.support.people import PASSWORD, accept_invitation, find_link, post_new_member
from tests.support.review import build_choice_result, get_label, get_reusable_address, get_task_id

accounts_migration = import_module("labeling.migrations.0005_existing_accounts")


def generate_address():
    return f"{uuid4().hex[:12]}@example.org"


def run_add_member(*arguments):
    output = io.StringIO()
    call_command("add_member", "rice", *arguments, "--role", "expert", stdout=output)
    return output.getvalue()


def post_json(account, path, body):
    """Call an endpoint that the SDK does not wrap."""
    client = account.client._client_wrapper
    httpx.post(
        f"{client.get_base_url()}/{path}", json=body, headers=client.get_headers(), timeout=60
    ).raise_for_status()


def get_votes(observation):
    return list(observation.votes.order_by("pk").values_list("value__label", "voter__username"))


def test_only_invited_address_votes_as_expert(review, owner):
    address = get_reusable_address()
    observation = owner.send()
    review.sync_and_check()
    uninvited_account = review.sign_up(address)
    output = run_add_member(address)

    uninvited_account.annotate(observation, "zinc")
    assert review.sync_and_get_label(observation) is None
    assert review.project.unknown_annotators == [address]

    invited_account = review.sign_up(re.search(r"sign up as (\S+) at", output)[1])
    invited_account.annotate(observation, "iron")
    assert review.sync_and_get_label(observation) == "iron"
    assert get_votes(observation) == [("iron", address)]
    assert output.splitlines()[-1].startswith("sw_")
    assert "log in as" in run_add_member(address)


def test_sign_in_link_leads_into_the_project_with_only_a_password(review, owner, curator):
    address = generate_address()
    observation = owner.send()
    link = find_link(post_new_member(curator, address, "expert").text)
    review.sync_and_check()
    sign_up_url = accept_invitation(link).context["review_access"].url

    with httpx.Client(base_url=review.project.url.partition("/projects/")[0], timeout=60) as session:
        sign_up_page = session.get(sign_up_url).text
        hidden_fields = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', sign_up_page))
        response = session.post(sign_up_url, data=hidden_fields | {"password": PASSWORD})
        assert f'value="{address}"' in sign_up_page
        assert response.next_request.url == review.project.url

        session.cookies.clear()
        session.get("/user/login/")
        form = {"email": address, "csrfmiddlewaretoken": session.cookies["csrftoken"]}
        assert not session.post("/user/login/", data=form | {"password": "another password"}).is_redirect
        assert session.post("/user/login/", data=form | {"password": PASSWORD}).is_redirect
        annotation = {"result": build_choice_result("iron")}
        session.post(f"/api/tasks/{get_task_id(observation)}/annotations/", json=annotation).raise_for_status()
    review.sync_and_check()
    assert get_votes(observation) == [("iron", address)]


def test_vote_belongs_to_account_that_sent_request(review, owner):
    edited, misattributed, imported = (owner.send() for _ in range(3))
    review.sync_and_check()
    editor = review.add_expert()
    annotation = review.annotate(edited, "iron")
    review.sync_and_check()

    editor.client.annotations.update(annotation.id, result=build_choice_result("zinc"))
    editor.annotate(misattributed, "zinc", completed_by=annotation.completed_by)
    task = review.fetch_task(imported)
    annotations = [{"result": build_choice_result("zinc"), "completed_by": annotation.completed_by}]
    editor.client.projects.import_tasks(task.project, request=[{"data": task.data, "annotations": annotations}])
    editor.client.tasks.delete(task.id)
    imported.review_tasks.update(remote_id=None)  # as if the response to the import had been lost
    review.sync_and_check()

    assert get_votes(edited) == [("iron", "expert"), ("zinc", "expert-0")]
    assert get_votes(misattributed) == [("zinc", "expert-0")]
    assert get_votes(imported) == []


def test_non_member_cannot_change_retract_or_move_vote(review, owner):
    observations = [owner.send() for _ in range(4)]
    unreviewed = owner.send()
    review.sync_and_check()
    edited, cancelled, deleted, moved = (review.annotate(observation, "iron") for observation in observations)
    review.sync_and_check()
    client = review.sign_up(get_reusable_address()).client

    client.annotations.update(edited.id, result=build_choice_result("zinc"))
    client.annotations.update(cancelled.id, was_cancelled=True)
    client.annotations.delete(deleted.id)
    client.tasks.update(moved.task, data=review.fetch_task(unreviewed).data)
    review.sync_and_check()
    review.annotate(observations[2], None, was_cancelled=True)  # the task's last editor becomes a reviewer
    ReviewProject.objects.update(full_poll_at=None)
    review.sync_and_check()

    for observation in observations:
        assert get_votes(observation) == [("iron", "expert")]
    assert get_votes(unreviewed) == []


def test_bulk_operations_cast_no_vote_for_expert(review, owner):
    observations = [owner.send(), owner.send()]
    target_task, source_task = review.sync_and_list_tasks()
    target, source = sorted(observations, key=get_task_id)
    review.annotate(target, "iron")
    review.annotate(source, "sulphur")
    review.sync_and_check()

    renaming = {"project": target_task.project, "old_label": ["iron"], "new_label": ["zinc"]}
    post_json(review, "api/labels/bulk", renaming)
    review.client.tasks.update(source_task.id, data=target_task.data)
    post_json(review, f"api/dm/actions?id=remove_duplicates&project={target_task.project}", {})
    ReviewProject.objects.update(full_poll_at=None)

    results = [annotation["result"] for annotation in review.sync_and_list_tasks()[0].annotations]
    assert sorted(result[0]["value"]["choices"] for result in results) == [["sulphur"], ["zinc"]]
    assert get_votes(target) == [("iron", "expert")]
    assert get_votes(source) == [("sulphur", "expert")]


def test_existing_account_counts_once_it_is_confirmed(review, owner, curator, outsider):
    address = get_reusable_address()
    member = add_member(review.campaign, address, "expert")
    observation = owner.send()
    review.sync_and_check()
    review.sign_up(address).annotate(observation, "iron")
    assert review.sync_and_get_label(observation) is None
    account = member.review_accounts.get()
    assert account.address in log_in_to_admin(curator).get(get_admin_url(account, "changelist")).text

    run_admin_action(outsider, "link_existing_account", account, address=address, is_confirmed="on")
    assert member.review_accounts.get().state == "invited"
    run_admin_action(curator, "link_existing_account", account, address=address, is_confirmed="on")
    assert review.sync_and_get_label(observation) == "iron"
    link_page = run_admin_action(curator, "link_existing_account", account)
    assert f"Unlink their current account, {address}" in link_page.text

    assert f"log in as {address}" in run_add_member("successor", "--link-account", address.upper())
    assert member.review_accounts.get().state == "invited"
    with pytest.raises(CommandError, match="has no account"):
        run_add_member("nobody", "--link-account", generate_address())
    assert not review.campaign.members.filter(user__username="nobody").exists()


def test_linked_account_is_replaced_only_after_confirmation(campaign, curator):
    member = add_member(campaign, "eve@example.org", "expert")
    account = ReviewAccount.objects.create(member=member, address="eve+secret@example.org", state="linked", remote_id=2)
    ReviewProject.objects.create(campaign=campaign, kind="leaf", unknown_annotators=["eve@example.org"])
    fields = {"address": "eve@example.org", "is_confirmed": "on"}

    run_admin_action(curator, "link_existing_account", account, **fields)
    assert member.review_accounts.get().address == "eve+secret@example.org"

    run_admin_action(curator, "link_existing_account", account, **fields, replace_current_account="on")
    assert member.review_accounts.get().address == "eve@example.org"


def test_upgrade_keeps_only_accounts_that_exist(review, owner):
    registered_member = add_member(review.campaign, get_reusable_address(), "expert")
    unregistered_member = add_member(review.campaign, generate_address(), "expert")
    first_observation = owner.send()
    second_observation = owner.send()
    review.sync_and_check()
    registered_account = review.sign_up(registered_member.review_email)
    ReviewAccount.objects.all().delete()

    accounts_migration.confirm_existing_accounts(apps, None)
    review.sync_and_check()
    registered_account.annotate(first_observation, "iron")
    review.sign_up(unregistered_member.review_email).annotate(second_observation, "iron")
    review.sync_and_check()

    assert get_label(first_observation) == "iron"
    assert get_label(second_observation) is None


def test_token_owner_is_linked_without_sign_up_address(campaign):
    member = add_member(campaign, "ana", "expert", "ANA@example.org")
    accounts.invite_reviewers(campaign, "server")

    assert accounts.link_accounts(campaign, "server", {1: "ana@example.org"}, token_owner_id=1) == {1: member.user}
    assert member.review_accounts.get().address == "ana@example.org"


@pytest.mark.parametrize("server_id", ["original", "wiped"])
def test_address_of_a_lost_account_cannot_be_registered_again(campaign, server_id):
    member = add_member(campaign, "ana", "expert")
    accounts.invite_reviewers(campaign, "original")
    address = member.review_accounts.get().address
    assert accounts.link_accounts(campaign, "original", {7: address}, 1) == {7: member.user}

    accounts.invite_reviewers(campaign, server_id)
    reused_id = 7 if server_id == "wiped" else 8

    assert accounts.link_accounts(campaign, server_id, {reused_id: address}, 1) == {}
    assert member.review_accounts.get(server_id=server_id).address != address


def test_address_of_another_campaigns_expert_gives_no_access(campaign, outsider):
    expert = add_member(campaign, "ana@example.org", "expert")
    accounts.invite_reviewers(campaign, "server")
    address = expert.review_accounts.get().address
    maize = outsider.member.campaign
    add_member(maize, "copy", "expert", address)

    accounts.invite_reviewers(maize, "server")

    assert accounts.link_accounts(maize, "server", {7: address}, 1) == {}
    assert accounts.link_accounts(campaign, "server", {7: address}, 1) == {7: expert.user}


def test_task_with_draft_is_withdrawn_only_by_exclusion(review, owner, curator):
    drafted = owner.send()
    untouched = owner.send()
    review.sync_and_check()
    task_id = get_task_id(drafted)
    post_json(review.add_expert(), f"api/tasks/{task_id}/drafts", {"result": build_choice_result("iron")})

    for observation in (drafted, untouched):
        relabel_observation(observation, curator.user, "leaf", "zinc")
    assert [task.id for task in review.sync_and_list_tasks()] == [task_id]

    run_admin_action(curator, "exclude_observations", drafted, reason="Practice")
    assert review.sync_and_list_tasks() == []
