"""The map in Chromium and in GDAL, and the curator's main pages, against the real server."""

import csv
import re

import pyogrio
import pytest
from playwright.sync_api import expect

from tests.support import photos
from tests.support.installation import sign_in
from tests.support.spectra import make_scan_csv
from tests.support.surveys import get_tile_coordinates, read_gis_features

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def contributor(installation):
    installation.run("create_campaign", "mapped")
    contributor = installation.add_contributor("mapped")
    for index in range(12):
        contributor.submit(photos.make_leaf_jpeg("zinc", index), latitude=15.5, longitude=121 + index / 100)
    contributor.submit(make_scan_csv(), kind="spectrum", latitude=15.51, longitude=121)
    contributor.submit(photos.make_leaf_jpeg(), latitude=-17, longitude=-179.9)
    return contributor


def test_gdal_reads_the_features_and_the_tiles(installation, contributor):
    token = contributor.headers["Authorization"].split()[1]
    service = f"OAPIF:{installation.url}/ogc/?token={token}"

    layer_info = pyogrio.read_info(service, layer="mapped")
    rows = read_gis_features(service, layer="mapped", PAGE_SIZE=5)
    tiles = f"MVT:{installation.url}/api/v1/campaigns/mapped/tiles/{{}}/{{}}/{{}}.mvt?token={token}"

    assert len(rows) == 14
    assert layer_info["geometry_type"] == "Point"
    assert dict(zip(layer_info["fields"], layer_info["dtypes"], strict=True))["clay"] == "float64"
    assert len(read_gis_features(service, layer="mapped", bbox=(121.045, 15, 122, 16))) == 7
    assert sum(feature["count"] for feature in read_gis_features(tiles.format(0, 0, 0))) == 14
    assert [feature["kind"] for feature in read_gis_features(tiles.format(*get_tile_coordinates(-179.9, -17, 14)))] == [
        "leaf"
    ]


def test_curator_relabels_and_exports_an_area(installation, contributor, page):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    sign_in(page, installation, "")
    page.get_by_role("link", name="mapped", exact=True).click()
    expect(page.get_by_role("row", name="Worker for answers running")).to_be_visible()
    page.get_by_role("link", name="14 observations").click()
    expect(page.locator("img.thumbnail").first).to_have_js_property("naturalWidth", 216)
    page.locator("#action-toggle").check()
    page.get_by_role("button", name="Relabel…").click()
    page.select_option("#id_label", "leaf/zinc")
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_text("Relabelled: 13.")).to_be_visible()

    page.goto(f"{installation.url}/map/#campaign=mapped&view=13/15.5/121")
    canvas = page.locator("#map canvas")
    details = page.locator("#details")
    expect(page.locator("#legend")).to_contain_text("Zinc")
    expect(page.locator("#map")).to_have_attribute("aria-busy", "false")
    canvas.click()
    expect(details).to_contain_text("ConfirmedZinc")
    expect(details.get_by_role("img")).to_have_js_property("naturalWidth", 320)

    page.get_by_role("button", name="Draw an area").click()
    for x, y in [(400, 300), (700, 300), (700, 500), (400, 500)]:
        canvas.click(position={"x": x, "y": y})
    page.get_by_role("button", name="Finish the area").click()
    page.get_by_label("Kind").select_option("leaf")
    page.reload()
    expect(details).to_contain_text(re.compile(r"In this area: 2, of which 2 confirmed.*Zinc100% \(34% to 100%\)"))
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()

    assert [row["longitude"] for row in csv.DictReader(download.value.path().open(encoding="utf-8-sig"))] == [
        "121",
        "121.01",
    ]
    assert not errors


def test_viewer_opens_the_map_with_a_token(installation, contributor, page):
    page.goto(f"{installation.url}/map/#view=13/15.5/121.1")
    page.get_by_label("Token").fill(installation.run("add_member", "mapped", "funder", "--role", "viewer").split()[-1])
    page.keyboard.press("Enter")
    expect(page.locator("#legend")).to_contain_text("Predicted")
    expect(page.locator("#map")).to_have_attribute("aria-busy", "false")

    page.locator("#map canvas").click()
    page.get_by_role("button", name="Next").click()
    page.get_by_role("button", name="Scan").click()

    expect(page.get_by_role("img", name="Reflectance")).to_be_visible()
    expect(page.get_by_text("somewhere within a cell")).to_be_visible()
    assert "sw_" not in page.url


CREATE_SYNTHETIC_SURVEY = """
from uuid import uuid4
from backend.campaigns.services import add_terms, create_campaign
from backend.observations.models import Observation

campaign = create_campaign("counted", time_zone="Asia/Manila")
add_terms(campaign, "site", ["Cambisol"])
rows = [("leaf", "zinc", True), ("leaf", "iron", False), ("leaf", "iron", False), ("site", "cambisol", True)]
Observation.objects.bulk_create(
    Observation(
        uuid=uuid4(), campaign=campaign, kind=kind, metadata={}, status="queued", observed_at="2026-07-31T07:00+08:00",
        position=f"POINT({121 + index / 10} 15)", current_class=code, is_confirmed=is_confirmed,
    )
    for index in range(12)
    for kind, code, is_confirmed in rows
)
"""

# The page does not expose its map, so this draws the same layers on a second map.
GET_RENDERED_TOTALS = """async () => {
    const maplibre = await import("/static/maps/maplibre.js");
    const { createMapStyle, showObservations } = await import("/static/maps/layers.js");
    const container = document.body.appendChild(document.createElement("div"));
    container.style = "position: fixed; width: 600px; height: 600px";
    const map = new maplibre.Map({ container, style: createMapStyle(null), center: [121.5, 15], zoom: 7 });
    await map.once("style.load");
    showObservations(map, `${location.origin}/api/v1/campaigns/counted/tiles/{z}/{x}/{y}.mvt`, ["to-color", "red"]);
    await map.once("idle");
    const totals = map.queryRenderedFeatures({ layers: ["count-labels"] }).map((label) => label.properties.total);
    map.remove();
    container.remove();
    return totals;
}"""


def test_counts_summary_and_dates_agree_with_the_data(installation, page):
    installation.run("shell", "-c", CREATE_SYNTHETIC_SURVEY)
    sign_in(page, installation, "")
    expect(page.get_by_role("link", name="counted", exact=True)).to_be_visible()
    filters = "from=2026-07-31&to=2026-07-31&polygon=120,14,123,14,123,16,120,16"

    page.goto(f"{installation.url}/map/#campaign=counted&{filters}&view=13/15/121")

    tables = page.locator("#details table")
    expect(tables).to_have_count(2)
    expect(tables.nth(0)).to_contain_text(re.compile(r"Leaves: share of 36 places.*Iron67%.*Zinc33%"))
    expect(tables.nth(1)).to_contain_text(re.compile(r"Sites: share of 12 places.*Cambisol100%"))

    expect(page.locator("#map")).to_have_attribute("aria-busy", "false")
    page.locator("#map canvas").click()
    expect(page.locator("#details").get_by_role("button", name="31 Jul 2026, 07:00")).to_have_count(4)

    assert sum(page.evaluate(GET_RENDERED_TOTALS)) == 48
