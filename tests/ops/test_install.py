import os
import re
import shutil
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command
from packaging.requirements import Requirement

from backend.learning.feature_cache import get_encoder
from ops.label_studio.environment import LOCK_FILE, REQUIREMENT, install_label_studio
from ops.launcher.locks import hold_lock
from ops.launcher.progress import DOWNLOAD_REMEDY, SetupError
from tests.support.installation import wait_until

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def offline_cache(monkeypatch, tmp_path):
    """Empty caches, and a uv that may not download."""
    monkeypatch.setenv("SPADEWORK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv-cache"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    (tmp_path / "cache").mkdir()
    return tmp_path / "cache"


def test_lock_file_satisfies_pyproject():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    locked = dict(re.findall(r"^(\S+)==(\S+)", (CHECKOUT / "requirements.lock").read_text(), re.MULTILINE))
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]

    for requirement in map(Requirement, project["dependencies"] + extras):
        assert locked[requirement.name] in requirement.specifier, requirement


@pytest.mark.parametrize("path", [CHECKOUT / "requirements.lock", CHECKOUT / "package-lock.json", LOCK_FILE])
def test_lock_file_holds_no_url(path):
    assert "://" not in path.read_text()


def test_label_studio_has_one_version():
    version = REQUIREMENT.partition("==")[2]

    assert REQUIREMENT in LOCK_FILE.read_text().splitlines()
    assert f"label-studio:{version}\n" in (CHECKOUT / "compose.yaml").read_text()


def test_failed_package_download_prints_cause_and_remedy(offline_cache, tmp_path):
    for name in ("ops/install", ".python-version", "requirements.lock", "pyproject.toml"):
        (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, tmp_path / "clone" / name)
    environment = os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}

    result = subprocess.run(tmp_path / "clone/ops/install", env=environment, capture_output=True, text=True)

    cause, remedy = result.stderr.splitlines()
    assert result.returncode == 1
    assert cause.startswith("Could not install uv: ERROR: No matching distribution")
    assert remedy.startswith(DOWNLOAD_REMEDY)


def test_failed_label_studio_download_raises_cause_and_remedy(offline_cache):
    with pytest.raises(SetupError) as raised:
        install_label_studio()

    cause, remedy = str(raised.value).splitlines()
    assert cause.startswith("Could not install Label Studio: ")
    assert remedy == DOWNLOAD_REMEDY


def test_wait_for_install_lock_is_announced(offline_cache, capsys):
    with ThreadPoolExecutor(1) as executor, hold_lock(offline_cache / "label-studio.lock", ""):
        executor.submit(install_label_studio)

        assert wait_until(lambda: capsys.readouterr().out, 10).startswith("Waiting for another process")


def test_unreadable_backbone_raises_cause_and_remedy(admin_user, settings, tmp_path):
    settings.BACKBONE_CACHE = tmp_path / "cache"
    settings.BACKBONE_WEIGHTS = tmp_path / "weights"
    get_encoder.cache_clear()

    with pytest.raises(CommandError) as raised:
        call_command("prepare")
    get_encoder.cache_clear()

    cause, remedy = str(raised.value).splitlines()
    assert cause.startswith("Could not load the backbone")
    assert "SPADEWORK_WEIGHTS" in remedy
