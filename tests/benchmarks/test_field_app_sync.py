"""The field app's data layer: many seeds of the two-phone simulation, and 50,000 synthetic places."""

import time

import pytest
from django.db import connection

from tests.support.api import MemberClient
from tests.support.installation import wait_until
from tests.support.outbox_simulation import run_simulation

pytestmark = pytest.mark.benchmark

PLACE_COUNT = 50_000
# Random positions in a square of 1 degree around the phone. Each place has a UUID, which compresses worst.
INSERT_PLACES = """
INSERT INTO observations_place (campaign_id, uuid, code, farmer, position)
SELECT %s, gen_random_uuid(), 'P-' || number, '', ST_Point(120.5 + random(), 15 + random(), 4326)
FROM generate_series(1, %s) AS number
"""
TIME_QUERY = """async ([name, parameters]) => {
  const account = await (await import("./store.js")).getCurrentAccount();
  const query = (await import("./places.js"))[name];
  const start = performance.now();
  const result = await query(account, ...parameters);
  return { result, milliseconds: performance.now() - start };
}"""


@pytest.mark.parametrize("seed", range(2, 11))
def test_simulation(site, campaign, seed):
    run_simulation(site, campaign, seed, step_count=80)


def count_listed_bytes(client):
    """Return the size of all pages of `GET /places`, uncompressed."""
    byte_count = 0
    url = f"{client.root}/places?page_size=500"
    while url:
        response = client.get(url)
        byte_count += len(response.content)
        url = response.json()["next"]
    return byte_count


def measure_trigger_seconds(campaign):
    """Insert the places, and return the time spent in the change feed's trigger."""
    with connection.cursor() as cursor:
        cursor.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {INSERT_PLACES}", [campaign.pk, PLACE_COUNT])
        ((plan,),) = cursor.fetchone()
        cursor.execute("UPDATE observations_place SET change_xid = 1; ANALYZE observations_place")  # as if committed
    return sum(trigger["Time"] for trigger in plan["Triggers"] if "change_xid" in trigger["Trigger Name"]) / 1000


def test_many_places(field_app, campaign, check, report):
    page = field_app.page
    field_app.join()
    with field_app.site.lock:
        check("trigger, microseconds a place", 1e6 * measure_trigger_seconds(campaign) / PLACE_COUNT, at_most=20)
        report(f"GET /places, MB: {count_listed_bytes(MemberClient(campaign, 'curator', 'curator')) / 1e6:.2f}")
        field_app.member.sees_positions = True
        field_app.member.save()
    requests = []
    page.on("requestfinished", lambda request: "/api/" in request.url and requests.append(request))

    def run_query(name, *parameters):
        return page.evaluate(TIME_QUERY, [name, parameters])

    def restart(expected_count):
        """Return the bytes of the responses' bodies and headers, without long polls, once the places are fetched."""
        requests.clear()
        with page.expect_request("**/place-changes*"):
            page.reload()
        page.evaluate("navigator.locks.request('places', () => {})")
        wait_until(lambda: run_query("countPlaces")["result"] == expected_count)
        sizes = [request.sizes() for request in requests if "page_size=1" not in request.url]
        return [sum(size[key] for size in sizes) for key in ("responseBodySize", "responseHeadersSize")]

    start = time.perf_counter()
    check("first start, MB", restart(PLACE_COUNT)[0] / 1e6, at_most=2.2)
    report(f"first start, s: {time.perf_counter() - start:.1f}")
    body_bytes, header_bytes = restart(PLACE_COUNT)
    check("later start, bytes of bodies", body_bytes, at_most=400)
    report(f"later start, bytes of headers: {header_bytes}")
    with field_app.site.lock:
        campaign.places.filter(code="P-777").delete()
    check("start after a removal, bytes of bodies", restart(PLACE_COUNT - 1)[0], at_most=500)
    assert run_query("findPlace", {"place": "P-777"}).get("result") is None

    nearest = run_query("listNearestPlaces", {"latitude": 15.5, "longitude": 121}, 20)
    with field_app.site.lock, connection.cursor() as cursor:
        distance = "ST_DistanceSphere(position, ST_Point(121, 15.5, 4326))"
        cursor.execute(f"SELECT code FROM observations_place ORDER BY {distance} LIMIT 20")
        assert [place["code"] for place in nearest["result"]] == [code for (code,) in cursor.fetchall()]
    check("20 nearest places, ms", nearest["milliseconds"], at_most=200)
    check("search by code, ms", run_query("searchPlaces", "p-12", 20)["milliseconds"], at_most=100)
