"""Choosing and creating places, a place's screen and report, and bags."""

import re

from django.contrib.gis.geos import Point
from django.utils import timezone
from playwright.sync_api import expect

from tests.support import photos
from tests.support.places import add_lab_sample, add_leaf


def test_nearest_place_comes_first_and_its_report_opens_offline(field_app, campaign):
    page = field_app.join().page
    user = field_app.member.user
    with field_app.site.lock:
        campaign.places.create(code="A far", position=Point(121.1, 15.5), created_by=user)
        place = campaign.places.create(code="Z/near 100%", position=Point(121.001, 15.5), created_by=user)
        add_leaf(place, "potassium", sender=field_app.member)
        add_lab_sample(place, {"pH (H2O)": 4.2}, code="B-1", recorded_by=user)
    field_app.tap("Refresh")

    field_app.tap("Places")
    expect(page.locator(".list-row")).to_have_text([re.compile("Z/near 100%.*107 m away"), re.compile("A far")])
    page.get_by_label("Find by code").fill("z/")
    expect(page.locator(".list-row")).to_have_count(1)
    page.locator(".list-row").click()
    field_app.expect_text("Field report")

    field_app.set_offline(is_offline=True)
    page.reload()
    field_app.expect_text("✓ Lacks potassium")
    field_app.expect_text("Bag B-1")
    page.get_by_role("link", name="Field report").click()
    expect(page.frame_locator("iframe").locator(".level.low")).to_have_css("font-weight", "700")
    field_app.tap("Back")

    field_app.tap("Bag")
    page.get_by_label("Bag code").fill("B-2")
    field_app.tap("Save")
    field_app.expect_text("Not sent yet")
    field_app.set_offline(is_offline=False)
    expect(page.get_by_text("Not sent yet")).to_be_hidden()
    with field_app.site.lock:
        assert campaign.samples.get(code="B-2").place == place


def test_bag_gets_a_unique_code_and_follows_its_renamed_place(field_app, campaign):
    campaign.places.create(code="Plot 1")
    page = field_app.join().page
    field_app.set_offline(is_offline=True)
    field_app.open_place_picker()
    field_app.add_place("Plot 1")
    for _ in range(2):
        field_app.tap("Bag")
        field_app.tap("Save")
    field_app.set_offline(is_offline=False)
    field_app.wait_until_sent()

    with field_app.site.lock:
        first_sample, second_sample = campaign.samples.select_related("place")
    assert first_sample.place == second_sample.place
    assert re.fullmatch("Plot 1-[0-9A-F]{4}", first_sample.place.code)
    expect(page.locator(".history .list-row")).to_contain_text([first_sample.place.code] * 2)
    page.get_by_role("link", name="History and report").click()
    field_app.expect_text("Another place already had this code")


def test_places_with_one_code_keep_their_farmers(field_app, campaign):
    for code in ("Plot 1", "Plot 2"):
        campaign.places.create(code=code, farmer="Farmer A", consented_at=timezone.now())
    page = field_app.join().page
    field_app.set_offline(is_offline=True)
    for seed, (code, farmer) in enumerate([("Plot 2", "Farmer B"), ("Plot 1", "Farmer C"), ("Plot 1", "Farmer D")]):
        field_app.start_observation("leaf", photos.make_leaf_jpeg(seed=seed))
        field_app.open_place_picker()
        field_app.add_place(code, farmer)
        field_app.save_observation()
        if seed == 0:
            page.evaluate("removePlaceIds()")
    field_app.set_offline(is_offline=False)
    field_app.wait_until_sent()

    field_app.start_observation("leaf", photos.make_leaf_jpeg(seed=3))
    field_app.expect_text(re.compile("Plot 1-[0-9A-F]{4}"))
    field_app.open_place_picker()
    field_app.tap("New place")
    page.get_by_label("It was recorded before").check()
    page.get_by_label("Place code").fill("plot 2")
    page.get_by_role("dialog").get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    field_app.save_observation()
    field_app.wait_until_sent()

    with field_app.site.lock:
        farmers = list(campaign.observations.order_by("id").values_list("place__farmer", flat=True))
    assert farmers == ["Farmer B", "Farmer C", "Farmer D", "Farmer A"]
    assert "Farmer" not in page.evaluate("dumpDatabase()")
