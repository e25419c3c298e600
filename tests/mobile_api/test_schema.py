"""Schemathesis fuzzes the real web server with requests inside and outside the schema."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import profiles
from tests.support.spectra import make_scan_csv

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.parametrize(
    ("role", "phases", "example_count"),
    [
        ("curator", "fuzzing", 8),
        pytest.param("curator", "coverage,fuzzing", 150, marks=pytest.mark.benchmark),
        pytest.param("contributor", "coverage,fuzzing", 30, marks=pytest.mark.benchmark),
        pytest.param("viewer", "coverage,fuzzing", 10, marks=pytest.mark.benchmark),
    ],
)
def test_responses_conform_to_schema_without_server_errors(installation, tmp_path, role, phases, example_count):
    slug = f"fuzzed-{role}-{example_count}"
    installation.run("create_campaign", slug)
    phone = installation.add_contributor(slug, "tester")
    phone.submit(make_scan_csv(), kind="spectrum", sample="S", place="P", top_cm=5, latitude=1, longitude=2)
    profile_id = phone.submit(profiles.make_profile_photo()[0], kind="profile", place="P", depth_cm=100).json()["id"]
    token = installation.run("add_member", slug, "tester", "--role", role).split()[-1]
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.slug" = "{slug}"\n"path.id" = "{profile_id}"\n')

    result = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{installation.url}/api/schema"),
            *("--header", f"Authorization: Bearer {token}", "--checks", CHECKS, "--phases", phases),
            *("--max-examples", str(example_count), "--seed", "1", "--suppress-health-check", "all", "--no-color"),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert result.returncode == 0, result.stdout[-12_000:] + result.stderr
