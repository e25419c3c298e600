"""The installed field app against the real server and its workers. tests/field_app has the tests of its screens."""

import re
from contextlib import contextmanager

import pytest
from PIL import Image
from playwright.sync_api import expect

from ml.leaf.synthetic import generate_leaf_photo
from ml.spectra.synthetic import HANDHELD_NM
from tests.support import photos, profiles
from tests.support.field_app import POSITION, VIEWPORT, FieldAppPage
from tests.support.flaky_link import FlakyLink
from tests.support.installation import CHROMIUM
from tests.support.spectra import make_scan_csv

expect.set_options(timeout=30_000)

SLUG = "field-app"
PHONE = {"viewport": VIEWPORT, "is_mobile": True, "has_touch": True, "timezone_id": "Asia/Kolkata"}
MAX_FIRST_LOAD_BYTES = 150_000
OBSERVATIONS_QUERY = """
    SELECT ST_Y(o.position), utc_offset_minutes, farmer, count(*), array_agg(path)
    FROM observations_observation o
    JOIN campaigns_campaign c ON c.id = o.campaign_id
    JOIN observations_place p ON p.id = place_id
    JOIN observations_observationfile ON observation_id = o.id
    WHERE slug = %s GROUP BY o.id, farmer ORDER BY o.id
"""


@pytest.fixture
def link(installation):
    with FlakyLink(installation) as link:
        yield link


@pytest.fixture
def open_app(playwright, link, tmp_path):
    """A context manager that launches the app. Each launch uses the same browser profile."""

    @contextmanager
    def launch_app(route="", **options):
        with playwright.chromium.launch_persistent_context(
            tmp_path / "phone", executable_path=CHROMIUM, args=["--disable-background-networking"], **PHONE, **options
        ) as browser:
            app = FieldAppPage(browser.new_page())
            errors = []
            app.page.on("pageerror", lambda error: errors.append(error))
            app.page.goto(f"{link.url}/app/#{route}")
            yield app
            assert not errors

    return launch_app


def test_offline_observations_are_sent_over_a_faulty_link(installation, link, open_app):
    installation.run("create_campaign", SLUG, "--name", "<i>Luzon")
    with open_app(installation.run("invite", SLUG).rpartition("#")[2].strip()) as app:
        page = app.page
        page.get_by_label("Your name").fill("Ana")
        app.tap("Join")
        expect(page.locator("h1")).to_have_text("<i>Luzon")
        page.evaluate("navigator.serviceWorker.ready")
        assert link.bytes_received < MAX_FIRST_LOAD_BYTES
        assert page.context.new_cdp_session(page).send("Page.getInstallabilityErrors")["installabilityErrors"] == []

        link.is_down = True  # also for the service worker, which the browser's emulation misses
        page.context.set_offline(True)
        large_photo = photos.encode_image(generate_leaf_photo("iron", 99, size=(3200, 2400)))
        app.start_observation("leaf", large_photo, photos.make_leaf_jpeg(seed=1), photos.make_leaf_jpeg(seed=2))
        app.open_place_picker()
        app.add_place("Ana's plot", "Synthetic Farmer")
        app.save_observation()
        app.start_observation("profile", profiles.make_profile_photo(1)[0])
        page.get_by_label("Depth in view").fill("100")
        app.save_observation()
        app.start_observation("spectrum", make_scan_csv(1 + HANDHELD_NM / 1e6))
        app.save_observation()

    with open_app(offline=True) as app:
        expect(app.page.get_by_text("Waiting to send")).to_have_count(3)

        link.is_down = False
        link.faults = [None, "cut", None, "lost", "portal", None, "lost"]
        app.page.context.set_offline(False)

        expected_titles = ["Not soil: scan again", re.compile("horizon"), "Sent. Waiting for an expert"]
        expect(app.page.locator(".history strong")).to_have_text(expected_titles, timeout=60_000)
        app.page.locator(".history .list-row").nth(1).tap()
        expect(app.page.locator(".photo .horizon").first).to_be_visible()

    rows = installation.execute_sql(OBSERVATIONS_QUERY, SLUG)
    assert not link.faults
    assert [row[:4] for row in rows] == [(POSITION["latitude"], 330, "Synthetic Farmer", count) for count in (3, 1, 1)]
    leaf_sizes = [Image.open(installation.home / "files" / path).size for path in rows[0][4]]
    assert sorted(leaf_sizes) == [(320, 240), (320, 240), (1600, 1200)]
