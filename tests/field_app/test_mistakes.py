"""Correcting mistakes in the app, and what it says about work that cannot be sent."""

from playwright.sync_api import expect

from backend.curation.privacy.erasure import request_erasure
from backend.observations.change_feed import invalidate_cursors
from backend.observations.services import set_exclusion
from tests.support import photos
from tests.support.outbox_simulation import predict_leaves

expect.set_options(timeout=30_000)


def confirm(field_app, action):
    field_app.page.get_by_role("dialog").get_by_role("button", name=action, exact=True).click()


def save_and_wait(field_app):
    uuid = field_app.save_observation()
    expect(field_app.page.get_by_role("link", name="Next one")).to_be_visible()
    return uuid


def save_leaf(field_app, variety):
    field_app.start_observation("leaf", photos.make_leaf_jpeg())
    field_app.page.get_by_label("Variety").fill(variety)
    return save_and_wait(field_app)


def edit_variety(field_app, variety):
    field_app.tap("Edit")
    field_app.page.get_by_label("Variety").fill(variety)
    return save_and_wait(field_app)


def wait_until_sent(field_app):
    field_app.open_route("")
    field_app.set_offline(is_offline=False)
    field_app.expect_text("Everything is sent.")


def test_mistakes_are_corrected_offline(field_app, campaign, curator):
    field_app.join()
    field_app.set_offline(is_offline=True)
    save_leaf(field_app, "Deleted")
    field_app.tap("Delete")
    confirm(field_app, "Delete")
    expect(field_app.page.locator("h1")).to_have_text(campaign.name)
    save_leaf(field_app, "Mistyped")
    uuid = edit_variety(field_app, "IR8")
    wait_until_sent(field_app)
    with field_app.site.lock:
        assert campaign.observations.get().attributes == {"variety": "IR8"}
        predict_leaves(campaign)

    field_app.open_route(f"answer/{uuid}")
    field_app.tap("Refresh")
    field_app.tap("Yes")
    field_app.set_offline(is_offline=True)
    field_app.tap("Change my mind")
    field_app.tap("No")
    field_app.expect_text("You disagreed.")
    edit_variety(field_app, "IR64")
    field_app.tap("Withdraw")
    confirm(field_app, "Withdraw")
    field_app.expect_text("You withdrew this.")
    wait_until_sent(field_app)
    with field_app.site.lock:
        observation = campaign.observations.get()
        assert observation.attributes == {"variety": "IR64"}
        assert observation.sender_agrees is False
        assert observation.excluded_by == field_app.member.user
        set_exclusion(observation, curator.user, "<b>This is maize")

    field_app.sync_now()
    expect(field_app.page.locator(".history .list-row")).to_have_count(1)
    field_app.open_route(f"answer/{uuid}")
    field_app.expect_text("The reason: <b>This is maize")
    expect(field_app.page.get_by_role("button", name="Undo the withdrawal")).to_be_hidden()


def test_status_names_quota_restore_and_erasure(field_app, campaign):
    campaign.daily_observations = 2
    campaign.save()
    field_app.join()
    lost_uuid, *_ = [save_leaf(field_app, variety) for variety in "ABC"]
    field_app.open_route("")
    field_app.expect_text("To send: 1 You have sent all that this campaign allows in one day.")

    with field_app.site.lock:
        campaign.observations.filter(uuid=lost_uuid).delete()
        invalidate_cursors()
    field_app.sync_now()
    field_app.expect_text("Lost by the server: 1.")

    with field_app.site.lock:
        request_erasure(field_app.member, None)
    field_app.sync_now()
    field_app.expect_text("was erased on request")
    expect(field_app.page.locator(".history .list-row")).to_have_count(1)  # the one that was never sent
