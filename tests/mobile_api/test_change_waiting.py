"""`Prefer: wait` on the change feed, at the ASGI interface."""

import asyncio
import json

import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection

from backend.campaigns import services
from backend.observations.change_watching import ANY_SENDER, Watch, find_changed_watches
from backend.observations.models import Tombstone
from mobile_api.asgi import change_poller
from mobile_api.asgi.gateway import DjangoGateway
from mobile_api.asgi.prefer_wait import PreferWaitMiddleware
from tests.mobile_api.test_gateway import send_request


@pytest.fixture
def wait_for_changes(shared_connection, owner, monkeypatch):
    """A function that holds a request for the owner's changes, calls `make_change` meanwhile, and returns the body."""
    monkeypatch.setattr(change_poller, "POLL_INTERVAL_SECONDS", 0.02)
    monkeypatch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)  # it is in the test's transaction

    async def send_waiting_request(make_change, wait_seconds):
        gateway = DjangoGateway(WSGIHandler())
        listener = change_poller.PollingListener(gateway)
        listener.task = "not connected"
        headers = {"host": "localhost", "authorization": f"Bearer {owner.token}", "prefer": f"wait={wait_seconds}"}
        scope = {"method": "GET", "path": f"{owner.root}/changes"}
        scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]
        request = asyncio.create_task(send_request(PreferWaitMiddleware(gateway, listener), **scope))
        while not listener.topics_by_event and not request.done():
            await asyncio.sleep(0.005)
        make_change()
        return json.loads((await request).body)

    return lambda make_change, wait_seconds: asyncio.run(send_waiting_request(make_change, wait_seconds))


def test_change_ends_wait(owner, wait_for_changes):
    page = wait_for_changes(owner.submit, wait_seconds=50)

    assert [observation["kind"] for observation in page["results"]] == ["leaf"]


def test_revoked_token_gets_nothing(owner, wait_for_changes):
    def submit_and_revoke():
        owner.submit()
        services.revoke_credentials(owner.member)

    assert wait_for_changes(submit_and_revoke, wait_seconds=50)["results"] == []


def test_only_affected_watches_are_woken(campaign, owner, teammate):
    owner.submit()
    campaign.observations.update(change_xid=5)
    sender, other_sender, everyone = (Watch(campaign.pk, pk, 5) for pk in (owner.user.pk, teammate.user.pk, ANY_SENDER))
    later = sender._replace(xid=6)
    first_xids = {watch: watch.xid for watch in (sender, other_sender, everyone, later)}

    changed, _ = find_changed_watches(first_xids)
    Tombstone.objects.create(uuid="0" * 32, campaign=campaign)
    changed_by_erasure, _ = find_changed_watches(first_xids)

    assert changed == [sender, everyone]
    assert changed_by_erasure == list(first_xids)
