"""Marking the tape, dragging boundaries and describing horizons in the field app."""

import random

import pytest
from playwright.sync_api import expect

from backend.kinds.profile.munsell import parse_munsell
from tests.support.profiles import make_profile_photo


def drag_handle(page, name, position):
    """Drag the slider `name` to `position`, a fraction of the photo's height."""
    page.locator(".pit-photo").evaluate("element => element.scrollIntoView({ block: 'center' })")
    photo = page.locator(".pit-photo").bounding_box()
    grip = page.get_by_role("slider", name=name).bounding_box()
    x = grip["x"] + grip["width"] / 2
    page.mouse.move(x, grip["y"] + grip["height"] / 2)
    page.mouse.down()
    page.mouse.move(x, photo["y"] + position * photo["height"])
    page.mouse.up()


def get_horizon(page, number):
    return page.get_by_role("group", name=f"Horizon {number}")


def wait_for_sync(field_app):
    field_app.set_offline(is_offline=False)
    field_app.page.evaluate("import('./sync.js').then((module) => module.synchronise())")
    with field_app.site.lock:
        return field_app.campaign.observations.get()


def test_pit_is_marked_offline_and_corrected_from_the_proposal(field_app):
    page = field_app.join().page
    field_app.set_offline(is_offline=True)
    field_app.start_observation("profile", make_profile_photo()[0])
    field_app.tap("Save")
    field_app.expect_text("This pit has no depths.")
    field_app.tap("Cancel")

    field_app.tap("Mark the tape")
    drag_handle(page, "Upper tape mark", 0.2)
    page.get_by_label("Lower mark (cm)").fill("70")
    field_app.tap("Draw the boundaries now")
    field_app.expect_text("this phone put them where the photo's colour changes")
    drag_handle(page, "Bottom of horizon 1", 0.25)
    page.get_by_role("slider", name="Bottom of horizon 1").press("ArrowDown")
    expect(get_horizon(page, 2).get_by_label("From (cm)")).to_have_value("6")
    page.get_by_label("Lower mark (cm)").fill("140")
    field_app.save_observation()
    observation = wait_for_sync(field_app)

    upper_mark, lower_mark = observation.scale["tape_marks"]
    assert [*upper_mark, *lower_mark] == pytest.approx([0.2, 0, 0.9, 140], abs=0.005)
    assert observation.described_horizons[0] == {"top_cm": 0, "bottom_cm": 12}

    field_app.predict()
    field_app.expect_text("Your description")
    wait_for_sync(field_app)
    field_app.tap("Correct the horizons")
    field_app.tap("Use the server's proposal")
    field_app.tap("Replace")
    field_app.expect_text("The server proposed these lines.")
    field_app.site.check_accessibility()
    field_app.save_observation()
    observation = wait_for_sync(field_app)

    expected_depths = [(horizon["bottom"] - 0.2) * 200 for horizon in observation.prediction["horizons"]]
    depths = [horizon["bottom_cm"] for horizon in observation.described_horizons]
    assert depths == pytest.approx([depth for depth in expected_depths if depth > 0], abs=1.5)


def test_pit_without_a_photo_is_validated_and_sent(field_app):
    page = field_app.join().page
    field_app.start_observation("profile")
    field_app.tap("Type the horizons")
    get_horizon(page, 1).get_by_label("To (cm)").fill("22.5")
    field_app.tap("Add a horizon below")
    lower = get_horizon(page, 2)
    lower.get_by_label("To (cm)").fill("10")
    lower.get_by_text("Description").click()
    lower.get_by_label("Moist colour").fill("brown")
    lower.get_by_label("Texture").select_option("Silt loam")

    field_app.tap("Save")
    expect(page.locator("input:invalid")).to_have_count(2)
    lower.get_by_label("To (cm)").fill("60")
    lower.get_by_label("Moist colour").fill("7,5 yr 4/4")
    field_app.save_observation()

    assert wait_for_sync(field_app).described_horizons == [
        {"top_cm": 0, "bottom_cm": 22.5},
        {"top_cm": 22.5, "bottom_cm": 60, "colour": "7,5 yr 4/4", "texture": "silt loam"},
    ]

    generator = random.Random(0)
    parts = [["", "10", "7.5", "75", "2,5", "Gley 1 ", "12"], ["", "YR", "y", "N", "BG", "X"], ["", " 3", "2.5", "11"]]
    parts.append(["", "/", "/2", "4", "/N", "/10Y", "/0"])
    texts = ["".join(map(generator.choice, parts)) for _ in range(2000)]
    script = "async (texts) => texts.filter((await import('./pit-fields.js')).isMunsell)"
    assert page.evaluate(script, texts) == [text for text in texts if parse_munsell(text)]
