"""The capture form: its validation, its draft and its position."""

import io
import re

from PIL import Image, ImageFilter
from playwright.sync_api import expect

from tests.support import photos, profiles
from tests.support.spectra import make_scan_csv

IS_UNCOVERED_SCRIPT = """(control) => {
    control.focus();
    const { x, y, width, height } = control.getBoundingClientRect();
    return document.elementFromPoint(x + width / 2, y + height / 2) === control;
}"""


def test_leaf_takes_two_taps_and_its_draft_survives_a_reload(field_app):
    page = field_app.join().page
    with page.expect_file_chooser() as chooser:
        field_app.tap("Check a leaf")
    chooser.value.set_files({"name": "leaf.jpg", "mimeType": "image/jpeg", "buffer": photos.make_leaf_jpeg()})
    expect(page.get_by_role("button", name="Remove")).to_be_visible()

    page.reload()  # as when the camera pushes the app out of memory
    field_app.expect_text("It is not saved yet.")
    field_app.tap("Back")
    page.get_by_role("link", name="Not saved").click()
    field_app.save_observation()
    field_app.wait_until_sent()
    expect(page.get_by_text("Not saved")).to_be_hidden()


def test_poor_photo_shows_warning(field_app):
    sharp = profiles.make_profile_photo(2)[0]
    image = Image.open(io.BytesIO(sharp))
    blurred = photos.encode_image(image.filter(ImageFilter.GaussianBlur(3)))
    dark = photos.encode_image(image.point(lambda level: level // 6))

    field_app.join().start_observation("leaf", sharp, blurred, dark)

    expect(field_app.page.get_by_role("alert")).to_have_text([re.compile("blurred"), re.compile("dark")])


def test_scan_needs_ordered_depths_and_can_be_corrected_after_a_rejection(field_app, campaign):
    page = field_app.join().page
    field_app.start_observation("spectrum", b"no scan at all")
    page.evaluate("useFakeCamera()")
    field_app.tap("Scan")
    expect(page.get_by_label("Bag code")).to_have_value("BAG-7")
    page.get_by_label("From (cm)").fill("30")
    page.get_by_label("To (cm)").fill("10")
    field_app.tap("Save")
    field_app.expect_text("The second depth must be greater")

    page.get_by_label("From (cm)").fill("0")
    field_app.save_observation()
    field_app.expect_text("This is no scan")
    field_app.tap("Edit")
    field_app.tap("Remove")
    expect(page.get_by_role("button", name="Remove")).to_be_hidden()
    field_app.add_files(make_scan_csv())
    field_app.save_observation()
    field_app.wait_until_sent()

    expect(page.locator(".history .list-row")).to_contain_text([re.compile("Soil scan · Bag BAG-7")])
    with field_app.site.lock:
        assert list(campaign.samples.values_list("code", "top_cm", "bottom_cm")) == [("BAG-7", 0, 10)]


def test_observation_gets_the_fix_from_its_capture_time(field_app, campaign):
    page = field_app.join().page
    page.evaluate("useManualGps()")

    def start_without_fix():
        field_app.open_route("capture/leaf")
        field_app.expect_text("No GPS position yet.")

    start_without_fix()
    assert "No GPS position yet." in page.evaluate("emitFix(10, 5, 600)")
    assert "GPS: within 5 m" in page.evaluate("emitFix(10, 5, 29.5)")
    field_app.expect_text("No GPS position yet.")
    field_app.add_files(photos.make_leaf_jpeg(seed=1))
    page.evaluate("emitFix(11, 15)")  # the first after the camera
    page.evaluate("emitFix(12, 3)")
    field_app.save_observation()

    start_without_fix()
    page.evaluate("emitFix(13, 3, 20)")
    field_app.add_files(photos.make_leaf_jpeg(seed=2))
    page.evaluate("emitFix(14, 18)")  # less accurate, but closer in time
    field_app.save_observation()

    start_without_fix()
    field_app.add_files(photos.make_leaf_jpeg(seed=3))
    page.evaluate("advanceClock(180)")
    assert "had no position when you recorded this" in page.evaluate("emitFix(15, 4)")
    field_app.tap("I am at the same spot: use the position now")
    field_app.expect_text("This position came 3 minutes after")
    field_app.save_observation()

    start_without_fix()
    page.evaluate("emitFix(16, 90, 3600)")  # the phone's clock is an hour fast
    page.evaluate("advanceClock(1)")
    assert "GPS: only within 90 m" in page.evaluate("emitFix(16.0001, 90, 3600)")

    field_app.wait_until_sent()
    with field_app.site.lock:
        fixes = [(row.position.y, row.accuracy_m) for row in campaign.observations.order_by("id")]
    assert fixes == [(11, 15), (14, 18), (15, 4)]


def test_no_field_is_covered_with_the_keyboard_and_large_text(field_app):
    page = field_app.join().page
    field_app.start_observation("spectrum")

    for height, font_size in [(680, "100%"), (300, "100%"), (300, "200%")]:
        page.set_viewport_size({"width": 360, "height": height})
        page.evaluate("size => { document.documentElement.style.fontSize = size }", font_size)
        controls = page.locator("label > :is(input, select)").all()
        assert [control.evaluate(IS_UNCOVERED_SCRIPT) for control in controls] == [True] * len(controls)
        assert controls
