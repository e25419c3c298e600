"""A campaign of a million synthetic observations. TIPG_PYTHON names a Python with tipg and uvicorn.

MILLION_HOME names a home directory that keeps the campaign for the next run.
"""

import os
import random
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import httpx
import numpy as np
import pytest
from django.conf import settings

from ops.launcher import programs
from ops.launcher.ports import find_free_port, is_port_free
from tests.benchmarks.million import COUNT, add_places_and_samples, create_large_campaign
from tests.support.installation import Installation, wait_until
from tests.support.surveys import get_tile_coordinates, read_gis_features

pytestmark = pytest.mark.benchmark

API = "/api/v1/campaigns/million"
ZOOMS = range(17)
MIN_RATIOS_TO_TIPG = {
    "Tiles at zooms 0 to 10": 18,
    "Tiles at zooms 11 to 16": 2.4,
    "First pages": 3.3,
    "Pages of a box": 1.45,
}
# The stored columns from which an export's rows are made. The peers write them as they are, in any order.
PEER_QUERY = """
SELECT uuid, kind, status, current_class, is_confirmed, confidence, ST_Y(position) AS latitude,
       ST_X(position) AS longitude, accuracy_m, observed_at, received_at, place_id, sample_id, flags::text,
       "values"::text, attributes::text, position_source, sender_id, soil_class {geometry}
FROM observations_observation WHERE campaign_id = (SELECT id FROM campaigns_campaign WHERE slug = 'million')
"""


@pytest.fixture(scope="module")
def million(tmp_path_factory):
    with Installation(os.environ.get("MILLION_HOME") or tmp_path_factory.mktemp("million") / "home") as installation:
        installation.start()
        if not installation.execute_sql("SELECT id FROM campaigns_campaign WHERE slug = 'million'"):
            create_large_campaign(installation)
        # The periodic tasks would take a core for minutes after a million rows have arrived at once.
        installation.run_supervisorctl("stop", "beat", "chores")
        yield installation


@pytest.fixture(scope="module")
def positions(million):
    """The positions of random observations, so that dense tiles are requested most."""
    query = "SELECT ST_X(position), ST_Y(position) FROM observations_observation WHERE id = ANY(%s) ORDER BY id"
    return [
        *million.execute_sql(query, random.Random(1).sample(range(1, COUNT), 10)),
        *million.execute_sql(query, random.Random(2).sample(range(1, COUNT), 50)),
    ]


def create_client(installation, role, slug="million"):
    """Return the client of a new member, who has the default rate limit."""
    token = installation.run("add_member", slug, f"{role}-{uuid4().hex}", "--role", role).splitlines()[-1]
    return httpx.Client(base_url=installation.url, headers={"Authorization": f"Bearer {token}"}, timeout=300)


def measure_latency_ms(client, path):
    start = time.perf_counter()
    client.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - start)


def build_tile_path(position, zoom, query=""):
    return "{}/tiles/{}/{}/{}.mvt?{}".format(API, *get_tile_coordinates(*position, zoom), query)


@pytest.mark.parametrize("role", ["curator", "viewer"])
def test_tiles(million, positions, check, role):
    client = create_client(million, role)

    assert (
        sum(feature["count"] for feature in read_gis_features(client.get(build_tile_path(positions[0], 0)).content))
        == COUNT
    )

    today = datetime.now(UTC).date()
    max_p95_ms_by_query = {
        "": 75,
        "classes=zinc&confirmed=false": 40,
        "measure=clay": 40,
        f"datetime={today - timedelta(30)}/..": 50,
        f"datetime={today - timedelta(300)}/..": 55,
        "min_confidence=0.8": 55,
        f"measure=clay&datetime={today - timedelta(300)}/..": 400,
        f"min_confidence=0.8&datetime={today - timedelta(300)}/..": 400,
    }
    for query, max_p95_ms in max_p95_ms_by_query.items():
        paths = [build_tile_path(position, zoom, query) for position in positions[:5] for zoom in ZOOMS]
        median_ms, p95_ms = np.percentile([measure_latency_ms(client, path) for path in paths], [50, 95])
        description = f"Tiles for a {role}, {query or 'unfiltered'}: median {median_ms:.0f} ms, 95th percentile"
        check(description, p95_ms, at_most=max_p95_ms, goal=100)


def test_lists(million, positions, check):
    curator = create_client(million, "curator")
    admin = httpx.Client(base_url=million.url, timeout=300)
    admin.get("/admin/login/")
    login = {"username": "admin@spadework.invalid", "password": million.settings["FIRST_PASSWORD"]}
    admin.post("/admin/login/", data=login | {"csrfmiddlewaretoken": admin.cookies[settings.CSRF_COOKIE_NAME]})
    [(campaign,)] = million.execute_sql("SELECT id FROM campaigns_campaign WHERE slug = 'million'")
    list_url = "/admin/observations/observation/"
    near = "near={},{}".format(*positions[0])
    queries = [
        "",
        "p=100",
        "class=zinc",
        "kind__exact=spectrum",
        "work=disputed",
        "work=twins",
        "work=excluded",
        "q=P1",
    ]
    pages = [(admin, f"{list_url}?{query}") for query in queries]
    pages += [(admin, "/admin/"), (admin, f"/admin/campaigns/campaign/{campaign}/home")]
    last = httpx.QueryParams(cursor="cD0xMDA=")  # the hundred oldest
    pages += [(curator, f"{API}/observations?{query}") for query in ("", last, f"{near}&nearest=10")]
    pages += [(curator, f"{API}/summary?{near}&radius_m=5000")]

    times = {path: min(measure_latency_ms(client, path) for _ in range(3)) for client, path in pages}
    for path, latency_ms in times.items():
        check(f"{path}, ms", latency_ms, at_most=160)


@pytest.mark.skipif("TIPG_PYTHON" not in os.environ, reason="TIPG_PYTHON is not set")
def test_against_tipg(million, positions, check):
    """tipg gets the same table and a subset of our columns, and keeps its limit of 10,000 points a tile."""
    port = find_free_port()
    client = create_client(million, "curator")
    command = [os.environ["TIPG_PYTHON"], "-m", "uvicorn", "tipg.main:app", f"--port={port}", "--no-access-log"]
    command.append("--workers=2")  # as many as Spadework has
    table = f"http://127.0.0.1:{port}/collections/public.observations_observation"
    columns = "geom-column=position&properties=uuid,kind,current_class,is_confirmed,confidence"
    page_parameters = f"{columns},status,accuracy_m,observed_at,received_at,place_id,sample_id,flags,values&limit=1000"
    boxes = [f"bbox={x - 0.1},{y - 0.1},{x + 0.1},{y + 0.1}" for x, y in positions[:10]]
    jobs = {
        f"Tiles at zooms {zooms[0]} to {zooms[-1]}": [
            (
                build_tile_path(position, zoom),
                "{}/tiles/WebMercatorQuad/{}/{}/{}?{}".format(table, *get_tile_coordinates(*position, zoom), columns),
            )
            for position in tile_positions
            for zoom in zooms
        ]
        for zooms, tile_positions in ((ZOOMS[:11], positions[5:10]), (ZOOMS[11:], positions[10:]))
    }
    for name, queries in {"First pages": [""] * 6, "Pages of a box": boxes}.items():
        jobs[name] = [
            (f"/ogc/collections/million/items?{query}", f"{table}/items?{page_parameters}&{query}") for query in queries
        ]

    def measure_rate(client, paths):
        with ThreadPoolExecutor(2) as pool:
            start = time.perf_counter()
            list(pool.map(lambda path: measure_latency_ms(client, path), paths))
            return len(paths) / (time.perf_counter() - start)

    with subprocess.Popen(command, env={"DATABASE_URL": million.settings["DATABASE_URL"]}) as tipg:
        try:
            wait_until(lambda: not is_port_free(port))
            wait_until(lambda: httpx.get(table, timeout=60).is_success)
            clients = (client, httpx.Client(timeout=300))

            for name, pairs in jobs.items():
                servers = list(zip(clients, zip(*pairs, strict=True), strict=True))
                spadework_rate, tipg_rate = np.max(
                    [[measure_rate(*server) for server in servers] for _ in range(3)], axis=0
                )
                description = f"{name}: {spadework_rate:.1f} a second, tipg {tipg_rate:.1f}. Ratio"
                check(description, spadework_rate / tipg_rate, at_least=MIN_RATIOS_TO_TIPG[name], goal=2)
        finally:
            tipg.terminate()


def build_peer_command(installation, extension, output_path):
    """Return the command of `COPY` for CSV or of `ogr2ogr` for a GeoPackage, or None if there is none."""
    database_url = installation.settings["DATABASE_URL"]
    if extension == "csv":
        statement = f"COPY ({PEER_QUERY.format(geometry='')}) TO STDOUT (FORMAT csv, HEADER)"
        return [programs.install_postgres(None) / "psql", database_url, "-X", "-c", statement, "-o", output_path]
    if extension == "gpkg" and shutil.which("ogr2ogr"):
        source = "PG:" + database_url.replace("postgres://", "postgresql://")
        return ["ogr2ogr", output_path, source, "-sql", PEER_QUERY.format(geometry=", position")]
    return None


@pytest.mark.parametrize(
    ("extension", "max_seconds", "max_megabytes", "max_ratio"),
    [("csv", 15, 220, 3.9), ("geojson", 36, 240, None), ("gpkg", 37, 350, 2.2)],
)
def test_full_export(million, tmp_path, check, extension, max_seconds, max_megabytes, max_ratio):
    output_path = tmp_path / f"all.{extension}"
    start = time.perf_counter()
    command = [million.executable, "export_data", "million", "--format", extension, "--out", output_path]
    with subprocess.Popen(command, env=million.environment) as export:
        while export.poll() is None:  # its resource usage would include the peak of this process, which forked it
            if match := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{export.pid}/status").read_text()):
                megabytes = int(match[1]) / 1024
            time.sleep(0.05)
    seconds = time.perf_counter() - start

    check(f"{extension}, seconds", seconds, at_most=max_seconds)
    check(f"{extension}, peak MB", megabytes, at_most=max_megabytes)
    assert export.returncode == 0
    assert output_path.stat().st_size > 100 * COUNT
    output_path.unlink()

    if peer_command := build_peer_command(million, extension, output_path):
        start = time.perf_counter()
        subprocess.run(peer_command, check=True)
        peer_seconds = time.perf_counter() - start
        check(
            f"{extension}: the peer takes {peer_seconds:.1f} s. Ratio",
            seconds / peer_seconds,
            at_most=max_ratio,
            goal=2,
        )
        assert output_path.stat().st_size > 100 * COUNT
        output_path.unlink()


def measure_summary_ms(client, slug, query=""):
    return np.median([measure_latency_ms(client, f"/api/v1/campaigns/{slug}/summary?{query}") for _ in range(5)])


def test_summary_of_a_million(million, check):
    curator = create_client(million, "curator")
    first_date = datetime.now(UTC).date() - timedelta(300)

    assert curator.get(f"{API}/summary").json()[0]["observations"] == COUNT

    for query, max_ms in {"": 380, f"datetime={first_date}/..": 1250, "grid=1": 3400}.items():
        summary_ms = measure_summary_ms(curator, "million", query)
        check(f"Summary of a million, {query or 'unfiltered'}, ms", summary_ms, at_most=max_ms, goal=500)


def test_summary_of_a_tenth(million, check):
    """This runs last, because its campaign adds rows to the table that tipg reads."""
    slug = f"tenth-{uuid4().hex[:8]}"
    create_large_campaign(million, COUNT // 10, slug)
    curator = create_client(million, "curator", slug)

    check("Summary of 100,000, ms", measure_summary_ms(curator, slug), at_most=85, goal=100)

    add_places_and_samples(million, slug)
    check("The same in places and samples, ms", measure_summary_ms(curator, slug), at_most=240, goal=100)
