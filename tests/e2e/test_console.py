"""A curator with only a browser, from the first login to an exported, mapped campaign."""

import csv

from playwright.sync_api import expect

from tests.support.installation import sign_in

expect.set_options(timeout=30_000)

SITES_CSV = b"latitude,longitude,soil\n15.5,121,Gleysol\n15.6,121.1,Gleysol\n15.7,121.2,Vertisol\n"


def test_curator_creates_imports_exports_and_maps_a_campaign(installation, page):
    sign_in(page, installation, "")
    page.get_by_role("link", name="New campaign").click()
    page.get_by_label("Name").fill("Coffee hills")
    page.get_by_label("Crop:").select_option("Another crop")
    page.get_by_label("Leaf classes").fill("Healthy\nLeaf rust")
    page.get_by_role("button", name="Create campaign").click()

    page.get_by_role("link", name="Import data").click()
    page.get_by_label("Kind of data").select_option("site")
    page.get_by_label("File").set_input_files({"name": "sites.csv", "mimeType": "text/csv", "buffer": SITES_CSV})
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Confirm and import").click()
    page.get_by_role("link", name="See the imports").click(timeout=90_000)

    page.get_by_role("link", name="Export", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    rows = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    assert sorted(row["latitude"] for row in rows) == ["15.5", "15.6", "15.7"]

    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name="Open the map").click()
    expect(page.locator("#legend")).to_contain_text("Vertisol")
