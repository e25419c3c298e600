"""`/changes` with a cursor that another database issued."""

from contextlib import contextmanager

import pytest
from django.core.management import call_command

from backend.campaigns.services import create_campaign
from tests.formats.support import get_json, override_storage
from tests.support import databases, photos
from tests.support.admin import run_jobs
from tests.support.api import MemberClient


@pytest.fixture
def use_installation(django_db_setup, django_db_blocker, tmp_path):
    """Return a context manager that switches to the empty installation "old" or "new". Transactions commit."""
    with (
        django_db_blocker.unblock(),
        databases.create_empty_database() as old_name,
        databases.copy_database(old_name) as new_name,
    ):

        @contextmanager
        def use(installation):
            database_name = {"old": old_name, "new": new_name}[installation]
            with databases.use_database(database_name), override_storage(tmp_path / installation):
                yield

        yield use


def read_changes(client, cursor=""):
    """Follow the feed to its end, one row a page, as the released field app does."""
    changes = {"ids": set(), "removed": set(), "is_reset": False, "cursor": cursor}
    for _ in range(20):
        query = f"&cursor={changes['cursor']}" if changes["cursor"] else ""
        page = get_json(client, f"{client.root}/changes?page_size=1{query}")
        changes["ids"] |= {row["id"] for row in page["results"]}
        changes["removed"] |= set(page["removed"])
        changes["is_reset"] |= page.get("is_reset", False)
        changes["cursor"] = page["cursor"]
        if not page["has_more"]:
            return changes
    raise AssertionError("the feed did not end within 20 pages")


def test_cursor_from_before_a_restore_gets_every_observation_and_removal(use_installation, tmp_path):
    with use_installation("old"):
        campaign = create_campaign("rice")
        curator = MemberClient(campaign, "curator", "curator")
        leaver = MemberClient(campaign, "leaver", "contributor")
        kept_ids = {str(curator.submit(photos.make_leaf_jpeg(seed=seed)).data["id"]) for seed in range(2)}
        erased_id = str(leaver.submit().data["id"])
        leaver.delete(f"{leaver.root}/my-data?confirm=erase-rice")
        run_jobs()
        call_command("backup", tmp_path / "backup.zip")
    with use_installation("new"):
        call_command("restore", tmp_path / "backup.zip")
    # The databases share a cluster, so the new one has passed these cursors' transaction ids since its restore.
    with use_installation("old"):
        curator.submit(photos.make_leaf_jpeg(seed=2))
        first_page = get_json(curator, f"{curator.root}/changes?page_size=1")
        old_cursor = read_changes(curator)["cursor"]
    stale_cursors = {
        "between rounds": old_cursor,
        "within a round": first_page["cursor"],
        "issued by the release": "-".join(old_cursor.split("-")[:3]),
    }

    with use_installation("new"):
        for description, cursor in stale_cursors.items():
            changes = read_changes(curator, cursor)
            assert changes["ids"] == kept_ids, description
            assert changes["removed"] == {erased_id}, description
            assert changes["is_reset"], description

        initial = read_changes(curator)  # a phone that rejoins keeps its records and drops its cursor
        assert initial["removed"] == {erased_id}
        assert not initial["is_reset"]
        assert not read_changes(curator, initial["cursor"])["is_reset"]

        # As after the home directory was rolled back to a snapshot.
        _, _, _, epoch = initial["cursor"].split("-")
        from_the_future = read_changes(curator, f"0-{10**15}-0-{epoch}")
        assert from_the_future["ids"] == kept_ids
        assert from_the_future["removed"] == {erased_id}
