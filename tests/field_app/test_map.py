"""The field app's offline map."""

from playwright.sync_api import expect

STORE_PLAN = """async (points) => {
    const { getCurrentAccount, patchRow } = await import("./store.js");
    await patchRow("accounts", (await getCurrentAccount()).key, { plans: [{ points }] });
}"""


def test_map_leads_to_the_nearest_of_many_points_across_the_antimeridian(field_app):
    page = field_app.join().page
    field_app.set_offline(is_offline=True)
    points = [{"code": f"F{index}", "latitude": -16 - index / 1e4, "longitude": 179} for index in range(5000)]
    page.evaluate(STORE_PLAN, [*points, {"code": "A/1", "latitude": -16.8, "longitude": -179.999}])
    page.context.clear_permissions()
    field_app.open_route("around")
    expect(page.locator(".scale-bar")).to_have_text("50 km")  # with no fix, it fits all the points

    page.context.grant_permissions(["geolocation"])
    page.context.set_geolocation({"latitude": -16.8, "longitude": 179.999, "accuracy": 5})
    field_app.open_route("settings")
    field_app.open_route("around")
    nearest_row = page.locator(".list-row").first
    expect(nearest_row).to_contain_text("213 m east")
    nearest_row.click()
    page.locator("canvas").click(position={"x": 5, "y": 100})
    expect(page.get_by_role("heading", name="A/1")).to_be_hidden()
    page.locator("canvas").click()  # the row centred the map on its point
    field_app.tap("I am there: record the place")

    expect(page.get_by_label("Place code")).to_have_value("A/1")
