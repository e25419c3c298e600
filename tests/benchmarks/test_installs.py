import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from uv import find_uv_bin

from tests.support.installation import Installation, wait_until
from tests.support.photos import make_leaf_jpeg

pytestmark = pytest.mark.benchmark

CHECKOUT = Path(__file__).parents[2]
RELEASED_COMMIT = "290d3ee"


def test_second_start(tmp_path, check):
    with Installation(tmp_path / "home") as installation:
        seconds = []
        for _ in range(2):
            installation.stop()
            start = time.perf_counter()
            installation.start()
            seconds.append(time.perf_counter() - start)
            installation.run("create_campaign", f"season-{len(seconds)}")
        check("Seconds to start with a new home", seconds[0], at_most=80)
        check("Seconds to start again", seconds[1], at_most=13)

        assert installation.execute_sql("SELECT count(*) FROM campaigns_campaign") == [(2,)]


def build_empty_caches(directory):
    """Return the environment variables that point every download cache into `directory`."""
    names = ["SPADEWORK_CACHE", "UV_CACHE_DIR", "PIP_CACHE_DIR", "HF_HOME", "npm_config_cache"]
    return {name: str(directory / name.lower()) for name in names}


@pytest.fixture
def directory(tmp_path):
    """An install takes 7 GB, so it is not kept with pytest's other temporary files."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("source", ["clone", "wheel", "git URL"])
def test_cold_start(directory, check, source):
    uv = find_uv_bin()
    prefix = directory / "spadework"
    installation = Installation(directory / "home", prefix / ".venv/bin/spadework", **build_empty_caches(directory))
    requirement = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        subprocess.run([uv, "build", "--quiet", "--out-dir", directory, CHECKOUT], check=True)
        requirement = next(directory.glob("*.whl"))

    start = time.perf_counter()
    with installation:
        if source == "clone":
            subprocess.run(["git", "clone", "--quiet", CHECKOUT, prefix], check=True)
            installation.start("--demo", command=[prefix / "ops/up"])
        else:
            subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, prefix / ".venv"], check=True)
            install = [uv, "pip", "install", "--quiet", "--python", prefix / ".venv", requirement]
            subprocess.run(install, env=installation.environment, cwd=directory, check=True)
            installation.start("--demo")
        seconds = time.perf_counter() - start
        check(f"Seconds from a {source} with empty caches to the demo", seconds, at_most=240)

        assert installation.add_contributor("demo").submit(make_leaf_jpeg()).json()["status"] == "answered"
        assert installation.wait_for_review_project("demo", "profile", 3)
        assert httpx.get(f"{installation.url}/static/maps/vendor/maplibre-gl.mjs").is_success


@pytest.mark.skipif(not shutil.which("python3.11"), reason=f"commit {RELEASED_COMMIT} needs python3.11 on PATH")
def test_released_installation_upgrades(directory):
    clone = directory / "spadework"
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, clone], check=True)
    subprocess.run(["git", "reset", "--quiet", "--hard", RELEASED_COMMIT], cwd=clone, check=True)
    subprocess.run(["python3.11", "-m", "venv", clone / ".venv"], cwd=directory, check=True)
    environment = {"SPADEWORK_CACHE": str(directory / "cache"), "HF_HUB_ETAG_TIMEOUT": "60"}
    with Installation(directory / "home", clone / ".venv/bin/spadework", **environment) as installation:
        installation.start("--demo", command=[clone / "ops/up"])
        phone = installation.add_contributor("demo")
        before = phone.submit(make_leaf_jpeg("iron", 70)).json()
        installation.stop()

        subprocess.run(["git", "pull", "--quiet"], cwd=clone, check=True)
        installation.start(command=[clone / "ops/up"])

        assert phone.get_observation(before["id"])["prediction"] == before["prediction"]
        assert phone.submit(make_leaf_jpeg("iron", 70)).json()["prediction"]["top"][0]["label"] == "iron"
        assert wait_until(lambda: installation.run_unchecked("doctor").returncode == 0)
