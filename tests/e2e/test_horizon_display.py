"""The field app's and the map's rendering of horizons, with their modules served from disk."""

from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
ESTIMATED = "estimated from the photo"
REPORTED_HORIZON = {
    "label": None,
    "top_cm": 0,
    "bottom_cm": 12.5,
    "top_source": "stated",
    "bottom_source": "stated",
    "munsell": {"colour": "10YR 3/2", "source": "stated"},
}
ESTIMATED_HORIZON = REPORTED_HORIZON | {
    "top_cm": 12.5,
    "bottom_cm": 47.3,
    "bottom_source": ESTIMATED,
    "munsell": {"colour": "5YR 4/4", "source": ESTIMATED},
}
RENDER_HORIZONS = """async (horizons) => {
    const { h } = await import("/mobile_api/app/files/dom.js");
    const { KINDS } = await import("/mobile_api/app/files/kinds.js");
    const { renderFeature } = await import("/backend/maps/static/maps/details.js");
    const observation = {
        kind: "profile", label: { horizons }, horizons: [], files: [{}], received_at: "2027-01-09T00:00Z"
    };
    const client = { campaign: { time_zone: "UTC" }, fetchObservation: async () => observation };
    document.querySelector("main").replaceChildren(h("div", KINDS.profile.renderDetails({ horizons }, {})));
    document.querySelector("aside").replaceChildren(h("div", await renderFeature(client, "id", "profile")));
}"""


def test_only_estimates_are_marked(page):
    html = '<script id="page" type="application/json">{}</script><main></main><aside></aside>'
    page.route("**/*.js", lambda route: route.fulfill(path=ROOT / urlsplit(route.request.url).path.lstrip("/")))
    page.route("**/blank", lambda route: route.fulfill(content_type="text/html", body=html))
    page.goto("http://spadework.invalid/blank")

    page.evaluate(RENDER_HORIZONS, [REPORTED_HORIZON, ESTIMATED_HORIZON])

    expected_lines = ["0 to 12.5 cm", "12.5 to ~47 cm", "10YR 3/2", "~5YR 4/4"]
    expect(page.locator("main .line span + span")).to_have_text(expected_lines)
    expect(page.locator("aside td")).to_have_text(["0 to 12.5 cm", "12.5 to ~47 cm"])
    expect(page.get_by_text(ESTIMATED)).to_have_count(2)

    page.evaluate(RENDER_HORIZONS, [REPORTED_HORIZON])

    expect(page.get_by_text(ESTIMATED)).to_have_count(0)
