"""Helpers for tests that review through a real Label Studio. Only the methods named `sync…` run a synchronisation."""

from functools import cache

import httpx
from label_studio_sdk import LabelStudio

from backend.campaigns.services import add_member
from labeling.label_studio import accounts
from labeling.label_studio.sync import sync_project
from labeling.models import ReviewProject


class ReviewClient:
    """A campaign's project for one kind, accessed through the SDK `client` of one Label Studio account."""

    def __init__(self, campaign, client, kind="leaf"):
        self.campaign = campaign
        self.client = client
        self.kind = kind

    @property
    def project(self):
        return ReviewProject.objects.get(campaign=self.campaign, kind=self.kind)

    def sync(self):
        sync_project(self.campaign, self.kind)

    def sync_and_check(self):
        self.sync()
        assert self.project.last_error == ""

    def sync_and_list_tasks(self):
        self.sync_and_check()
        return self.list_tasks()

    def sync_and_list_queued(self):
        self.sync_and_check()
        return self.list_queued()

    def sync_and_get_label(self, observation):
        self.sync_and_check()
        return get_label(observation)

    def list_tasks(self):
        """Return the project's tasks in Label Studio, oldest first."""
        page = self.client.tasks.list(project=self.project.remote_id, page_size=100)
        return sorted(page.items, key=lambda task: task.id)

    def list_queued(self):
        """Return the observations that have an open task."""
        return [task.observation for task in self.project.tasks.filter(state="open").order_by("observation")]

    def fetch_task(self, observation):
        return self.client.tasks.get(get_task_id(observation))

    def annotate(self, observation, label, **options):
        return self.client.annotations.create(get_task_id(observation), result=build_choice_result(label), **options)

    def sign_up(self, address):
        """Return the project as the account `address` sees it. An account is registered once for each server."""
        return ReviewClient(self.campaign, _register_account(self.project.invite_url, address), self.kind)

    def add_expert(self, index=0):
        """Add the member `expert-INDEX`, with the reusable account `index` confirmed as theirs."""
        member = add_member(self.campaign, f"expert-{index}", "expert")
        address = get_reusable_address(index)
        accounts.invite_reviewers(self.campaign, self.project.server_id)
        accounts.confirm_account(member.review_accounts.get(), address)
        return self.sign_up(address)


def get_reusable_address(index=0):
    """Return the address of an account that tests reuse, because signing up is slow."""
    return f"reusable-{index}@example.org"


def get_task_id(observation):
    """Return Label Studio's id of the observation's newest task."""
    return observation.review_tasks.latest("id").remote_id


def get_label(observation):
    observation.refresh_from_db()
    return observation.label["label"] if observation.label else None


def build_choice_result(label):
    """Return the annotation result that selects `label`, or an empty one for None."""
    if label is None:
        return []
    return [{"from_name": "label", "to_name": "photos", "type": "choices", "value": {"choices": [label]}}]


@cache
def _register_account(invite_url, address):
    server_url = invite_url.partition("/user/")[0]
    with httpx.Client(timeout=60) as session:
        session.get(invite_url)
        form = {"email": address, "password": "a long password", "csrfmiddlewaretoken": session.cookies["csrftoken"]}
        assert session.post(invite_url, data=form).status_code == 302
        token = session.get(f"{server_url}/api/current-user/token").json()["token"]
    return LabelStudio(base_url=server_url, api_key=token)
