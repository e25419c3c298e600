"""The map page in Chromium: links, lists, layers, the keyboard and phones."""

import io
import re

import pytest
from django.core.files.base import ContentFile
from PIL import Image
from playwright.sync_api import expect

from backend.maps import base_maps
from tests.support.base_maps import make_pmtiles
from tests.support.keyboard import find_keyboard_problems
from tests.support.places import add_lab_sample
from tests.support.surveys import insert_observation

VIEW = "view=13/15/121"


def wait_for_tiles(page):
    expect(page.locator("#legend")).to_contain_text("Zinc", timeout=30_000)
    expect(page.locator("#map")).to_have_attribute("aria-busy", "false", timeout=30_000)


@pytest.fixture
def survey(site, campaign):
    """Eleven leaves of class zinc, one of class iron, and a sample, all at one position."""
    for label in ["zinc"] * 11 + ["iron"]:
        insert_observation(campaign, 121, 15, label, is_confirmed=True)
    add_lab_sample(campaign.places.create(code="P1", position="POINT(121 15)"), {"clay %": 30})


def test_curator_follows_a_link_through_the_login_and_uses_the_keyboard(site, survey, curator):
    curator.user.set_password("password")
    curator.user.save(update_fields=["password"])
    page = site.open(f"/map/#campaign=rice&classes=zinc&{VIEW}")
    details = page.locator("#details")
    page.get_by_role("link", name="log in").click()
    page.locator("[name=username]").fill(curator.user.username)
    page.locator("[name=password]").fill("password")
    page.keyboard.press("Enter")
    wait_for_tiles(page)
    expect(page.get_by_role("link", name="Console")).to_have_attribute("href", re.compile(r"/campaign/\d+/home"))

    page.locator("#map canvas").press("Enter")
    expect(details).to_contain_text("Here: 1 to 10")
    site.check_accessibility()
    assert find_keyboard_problems(page) == []
    details.get_by_role("button", name="Next").press("Enter")
    expect(details).to_contain_text("Here: 11 to 11")
    expect(page.locator("#panel:focus-within")).to_be_visible()
    details.get_by_role("button", name="Zinc").press("Enter")
    expect(details).to_contain_text("ConfirmedZinc")
    record_url = page.url
    page.keyboard.press("Escape")
    expect(page.locator(".selection-marker")).to_have_count(0)

    site.open(f"/map/#campaign=rice&hide=observations&{VIEW}")  # changes only the fragment
    expect(page.get_by_label("Observations")).not_to_be_checked()
    page.get_by_role("button", name="List this view").press("Enter")
    expect(details.get_by_role("listitem")).to_have_text(["B1Lab results"])
    page.get_by_label("Observations").check()
    page.get_by_label("Samples", exact=True).uncheck()
    page.get_by_role("button", name="List this view").press("Enter")
    details.get_by_role("button", name="Next").press("Enter")
    expect(details).to_contain_text("In view: 11 to 12")

    page.goto(record_url)
    expect(details).to_contain_text("ConfirmedZinc")
    expect(page.locator("[name=classes]")).to_have_value("zinc")
    expect(page.locator(".selection-marker")).to_be_visible()
    page.get_by_role("button", name="Log out").click()
    page.wait_for_url("**/admin/**")
    assert page.request.get(f"{site.url}/api/v1/campaigns/rice").status == 401


def test_viewer_on_a_phone_sees_the_base_map_and_a_tapped_cell(site, survey, viewer):
    tile = io.BytesIO()
    Image.new("RGB", (256, 256), "#ff00ff").save(tile, "PNG")
    base_maps.set_file(ContentFile(make_pmtiles(tile.getvalue()), "pink.pmtiles"), "Synthetic tiles")
    site.page.set_viewport_size({"width": 390, "height": 750})
    site.page.emulate_media(color_scheme="dark")
    page = site.open("/map/#view=12/15.1/121.1")
    page.get_by_label("Token").fill(viewer.token)
    page.keyboard.press("Enter")
    wait_for_tiles(page)
    expect(page.get_by_role("link", name="Console")).to_be_hidden()
    site.check_accessibility()

    page.locator("#map canvas").click()

    expect(page.get_by_role("heading", name="Here: 1 to 10")).to_be_in_viewport()
    expect(page.locator(".selection-marker")).to_be_in_viewport()
    assert Image.open(io.BytesIO(page.screenshot())).convert("RGB").getpixel((300, 100)) == (255, 0, 255)
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Token")).to_be_visible()
