"""The memory of a whole installation, with PostgreSQL, Redis and Label Studio, against the README's 4 GB."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import pytest

from ml.horizons.synthetic import make_simple_horizons, render_profile
from ml.leaf.synthetic import CLASSES, generate_leaf_photo, write_class_directories
from ml.spectra.synthetic import write_library
from tests.support import areas, profiles, servers
from tests.support.installation import Installation, wait_until
from tests.support.photos import make_12_megapixel_jpeg
from tests.support.spectra import make_scan_csv

pytestmark = pytest.mark.benchmark

SLUG = "memory"
GOAL_GB = 4
SAMPLING_INTERVAL_SECONDS = 0.25
SUBMISSION_INTERVAL_SECONDS = 1
CEILINGS_GB = {
    "idle, after the start": 1.9,
    "train leaf": 2.6,
    "train spectrum": 2.7,
    "train profile --minutes 0.3": 3.7,
    "train leaf --full --minutes 0.3": 4.4,
    "soil_map": 3.1,
    "idle, with three models": 2.7,
}


def read_pss_gb(root_process_id):
    """Return the proportional set size of a process and its descendants, which counts each shared page once."""
    process_ids = [root_process_id]
    total_kb = 0
    for process_id in process_ids:
        with suppress(OSError, TypeError):  # the process has exited
            for children in Path(f"/proc/{process_id}/task").glob("*/children"):
                process_ids += map(int, children.read_text().split())
            total_kb += int(re.search(r"Pss: +(\d+)", Path(f"/proc/{process_id}/smaps_rollup").read_text())[1])
    return total_kb * 1024 / 10**9


def measure_peak_gb(installation, submissions, *arguments):
    """Return the installation's peak memory while a command runs and a contributor sends `submissions`."""
    contributor = installation.add_contributor(SLUG)

    def submit_until_done(command):
        for kind, content in cycle(submissions):
            contributor.submit(content, kind=kind).raise_for_status()
            if command.done():
                return
            time.sleep(SUBMISSION_INTERVAL_SECONDS)

    peak_gb = 0
    with ThreadPoolExecutor() as executor:
        command = executor.submit(installation.run, *arguments)
        uploads = executor.submit(submit_until_done, command)
        while not uploads.done():
            peak_gb = max(peak_gb, read_pss_gb(installation.process.pid))
            time.sleep(SAMPLING_INTERVAL_SECONDS)
    command.result()
    uploads.result()
    return peak_gb


def import_training_sets(installation, directory):
    write_class_directories(directory / "leaf", 240 // len(CLASSES))
    write_library(directory / "spectrum.csv", 200)
    profiles.write_masked_profiles(directory / "profile", map(profiles.make_profile_photo, range(24)))
    installation.run("create_campaign", SLUG, "--share-label-studio", "--profile-classes", "master")
    installation.execute_sql("UPDATE campaigns_campaign SET retrain_after = 100000, tunes_nightly = false")
    for path in map(directory.joinpath, ("leaf", "spectrum.csv", "profile")):
        installation.run("import_data", SLUG, path.stem, path)


def test_memory_when_idle_and_during_training(tmp_path, area, check):
    submissions = [
        ("leaf", make_12_megapixel_jpeg(generate_leaf_photo("iron", 1000))),
        ("profile", make_12_megapixel_jpeg(render_profile(make_simple_horizons(100), 100)[0])),
        ("spectrum", make_scan_csv()),
    ]
    map_options = ["--dem", area / "dem.tif", "--points", area / "points.csv", "--crs", areas.CRS, "--target", "soil"]
    peaks_gb = {}
    with Installation(tmp_path / "home") as installation:
        servers.copy_migrated_label_studio(installation.home / "label-studio")
        installation.start()
        wait_until(lambda: installation.run_unchecked("doctor").returncode == 0, 300)
        peaks_gb["idle, after the start"] = read_pss_gb(installation.process.pid)
        import_training_sets(installation, tmp_path)
        for name in [name for name in CEILINGS_GB if name.startswith("train")]:
            peaks_gb[name] = measure_peak_gb(installation, submissions, "train", SLUG, *name.split()[1:])
        peaks_gb["soil_map"] = measure_peak_gb(
            installation, submissions, "soil_map", SLUG, *map_options, "--out", tmp_path / "map"
        )
        wait_until(lambda: not installation.execute_sql("SELECT 1 FROM jobs_job WHERE finished_at IS NULL"), 300)
        peaks_gb["idle, with three models"] = read_pss_gb(installation.process.pid)

    for name, peak_gb in peaks_gb.items():
        check(f"GB, {name}", peak_gb, at_most=CEILINGS_GB[name], goal=GOAL_GB)
