"""Joining, rejoining, practice, and a shared phone."""

from playwright.sync_api import expect

from backend.campaigns.invitations import create_rejoin_invitation
from tests.support import photos


def save_leaf(field_app, seed):
    field_app.start_observation("leaf", photos.make_leaf_jpeg(seed=seed))
    field_app.save_observation()


def test_link_names_the_campaign_and_leads_a_member_home(field_app, campaign):
    page = field_app.page
    field_app.launch("join/AAAA-BBBB-CCCC")
    field_app.expect_text("This code is wrong")
    route = field_app.create_invitation()
    field_app.open_route(route)
    expect(page.get_by_role("heading", name=campaign.name, level=2)).to_be_visible()
    field_app.submit_join_form("Ben")
    page.evaluate("closeDatabases()")  # as iOS does in the background
    save_leaf(field_app, 1)

    field_app.open_route(field_app.create_invitation())
    field_app.expect_text("You have already joined, as Ben.")
    field_app.wait_until_sent()
    field_app.set_offline(is_offline=True)
    field_app.open_route(route)
    field_app.expect_text("You have already joined, as Ben.")

    field_app.set_offline(is_offline=False)
    field_app.tap("I am not Ben")
    field_app.submit_join_form("Bea")
    expect(page.locator(".history .list-row")).to_have_count(0)
    field_app.tap("Settings")
    field_app.tap(f"Switch to Ben, in {campaign.name}")
    expect(page.locator(".history .list-row")).to_have_count(1)


def test_outbox_is_sent_after_a_rejoin(field_app, campaign):
    field_app.join()
    with field_app.site.lock:
        invitation = create_rejoin_invitation(field_app.member, None)  # which revokes this phone's token
    save_leaf(field_app, 1)
    field_app.tap("Back")
    field_app.expect_text("This phone's access has ended")

    field_app.open_route(f"join/{invitation}")
    field_app.tap("Join")

    field_app.expect_text("Everything is sent.")
    with field_app.site.lock:
        assert campaign.observations.get().sender == field_app.member.user


def test_queued_practice_does_not_count_after_a_real_invitation(field_app, campaign):
    page = field_app.page
    field_app.launch(field_app.create_invitation(is_practice=True))
    field_app.submit_join_form("Cy")
    field_app.expect_text("Practice: nothing here counts.")
    page.route("**/observations", lambda route: route.abort())
    save_leaf(field_app, 1)

    field_app.open_route(field_app.create_invitation())
    field_app.submit_join_form("Cy")
    expect(page.get_by_text("Practice: nothing here counts.")).to_be_hidden()
    page.unroute("**/observations")
    save_leaf(field_app, 2)
    field_app.wait_until_sent()

    with field_app.site.lock:
        rows = list(campaign.observations.order_by("id").values_list("excluded", "sender"))
    assert rows == [("Practice", field_app.member.user_id), ("", field_app.member.user_id)]
