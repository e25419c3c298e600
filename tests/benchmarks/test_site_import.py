"""The time and memory of `import_data` on synthetic sites, beside GDAL's `ogr2ogr` loading the same points."""

import shutil
import signal
import subprocess
import time

import numpy as np
import pytest

from tests.benchmarks.timing import measure_command
from tests.support.installation import wait_until

pytestmark = pytest.mark.benchmark

SITE_COUNT = 100_000
CRS = "EPSG:32651"
SOILS = ("Gleysol", "Luvisol", "Vertisol", "Cambisol", "Fluvisol")
COUNT_SITES = (
    "SELECT count(*) FROM observations_observation JOIN campaigns_campaign c ON c.id = campaign_id WHERE slug = %s"
)


def write_sites(path, count, first_index=0):
    rng = np.random.default_rng(first_index + count)
    positions = rng.uniform((250_000, 1_650_000), (350_000, 1_750_000), (count, 2))
    with path.open("w") as file:
        file.write("id,x,y,soil,date,clay,ph\n")
        for index, (x, y) in enumerate(positions, first_index):
            cells = f"{rng.choice(SOILS)},2026-07-{1 + index % 28:02},{rng.uniform(5, 60):.1f},{rng.uniform(4, 8):.1f}"
            file.write(f"S{index},{x:.1f},{y:.1f},{cells}\n")
    return path


def start_import(installation, slug, path):
    command = [installation.executable, "import_data", slug, "site", path, "--crs", CRS]
    return subprocess.Popen(command, env=installation.environment, stdout=subprocess.DEVNULL)


def measure_import(installation, slug, path):
    return measure_command(installation, "import_data", slug, "site", path, "--crs", CRS)


def measure_ogr2ogr(installation, path):
    """Return the seconds to reproject the points and load them into one table with a spatial index."""
    options = ["-oo", "X_POSSIBLE_NAMES=x", "-oo", "Y_POSSIBLE_NAMES=y", "-s_srs", CRS, "-t_srs", "EPSG:4326"]
    database_url = installation.settings["DATABASE_URL"].replace("postgres://", "postgresql://")
    start = time.perf_counter()
    subprocess.run(["ogr2ogr", "-f", "PostgreSQL", database_url, path, "-nln", "ogr_sites", *options], check=True)
    seconds = time.perf_counter() - start
    assert installation.execute_sql("SELECT count(wkb_geometry) FROM ogr_sites") == [(SITE_COUNT,)]
    installation.execute_sql("DROP TABLE ogr_sites")
    return seconds


def test_100_000_sites(installation, tmp_path, check, report):
    small_path = write_sites(tmp_path / "small.csv", SITE_COUNT // 10)
    path = write_sites(tmp_path / "sites.csv", SITE_COUNT)
    for slug in ("few-sites", "many-sites"):
        installation.run("create_campaign", slug)

    small_seconds, _ = measure_import(installation, "few-sites", small_path)
    seconds, peak_mb = measure_import(installation, "many-sites", path)
    rerun_seconds, rerun_peak_mb = measure_import(installation, "many-sites", path)

    assert installation.execute_sql(COUNT_SITES, "many-sites") == [(SITE_COUNT,)]
    check("Seconds to import 100,000 sites", seconds, at_most=62, goal=30)
    check("Peak MB", peak_mb, at_most=500)
    check(f"Times as long as a tenth of them, which took {small_seconds:.1f} s", seconds / small_seconds, at_most=12)
    check("Seconds to import the same table again", rerun_seconds, at_most=38)
    check("Peak MB of that", rerun_peak_mb, at_most=500)
    if shutil.which("ogr2ogr"):
        report(f"Seconds for ogr2ogr to load the same points: {measure_ogr2ogr(installation, path):.1f}")
    else:
        report("ogr2ogr is not on the PATH. Install GDAL with its PostgreSQL driver for the comparison.")


def test_killed_import_reruns_without_doubles(installation, tmp_path):
    path = write_sites(tmp_path / "sites.csv", 20_000)
    installation.run("create_campaign", "killed")
    with start_import(installation, "killed", path) as process:
        wait_until(lambda: installation.execute_sql(COUNT_SITES, "killed") != [(0,)])
        process.kill()
    assert process.returncode == -signal.SIGKILL

    measure_import(installation, "killed", path)

    assert installation.execute_sql(COUNT_SITES, "killed") == [(20_000,)]
