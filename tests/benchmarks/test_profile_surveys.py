"""Real surveys of described and analysed profiles, from the importers to exports and depth maps."""

import csv
import io
import json
import shutil
import subprocess

import pytest
from django.core.management import call_command

from backend.curation.cli import mapping
from backend.soilmaps.campaign_profiles import load_interval_points
from backend.soilmaps.selection import Selection
from tests.support.admin import run_jobs
from tests.support.photos import get_real_data_path

pytestmark = pytest.mark.benchmark

AQP_SCRIPT = "library(aqp); x <- read.csv(commandArgs(TRUE)); depths(x) <- pit ~ top + bottom; cat(length(x), nrow(x))"
EDGEROI_COVARIATES = ("gamma_k_100m", "gamma_th_100m", "mrvbf_100m", "modis_evi_pc1_250m", "landsat_b7_pc1_100m")


def run_command(*arguments):
    output = io.StringIO()
    call_command(*map(str, arguments), stdout=output)
    return output.getvalue()


def export_rows(format_name, path):
    run_command("export_data", "rice", "--format", format_name, "--out", path)
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def check_in_r(path, profile_count, horizon_count, report):
    if not shutil.which("Rscript"):
        report("Rscript is not on the PATH, so aqp has not loaded the export.")
        return
    result = subprocess.run(["Rscript", "-e", AQP_SCRIPT, path], capture_output=True, text=True, check=True)
    assert result.stdout == f"{profile_count} {horizon_count}"
    report(f"R's aqp loads {profile_count:,} profiles with {horizon_count:,} horizons.")


@pytest.mark.parametrize(("kind", "step"), [("site", 1), ("site", -1), ("profile", 1), ("profile", -1)])
def test_edgeroi_imports_in_either_order(campaign, curator, tmp_path, report, kind, step):
    directory = get_real_data_path("soilmaps/edgeroi")
    for name in ("horizons.csv", "points.csv")[::step]:
        run_command("import_data", "rice", kind, directory / name)

    profiles = campaign.observations.filter(kind="profile")
    samples = export_rows("samples", tmp_path / "samples.csv")
    horizons = export_rows("aqp", tmp_path / "horizons.csv")
    layers = list(csv.DictReader((directory / "horizons.csv").read_text().splitlines()))
    clay_sum = sum(float(row["clay_pct"] or 0) for row in layers)
    assert profiles.count() == profiles.exclude(position=None).count() == 359
    assert curator.get(f"{curator.root}/summary").json()[0]["samples"] == len(samples)
    assert all(row["latitude"] for row in samples)
    assert sum(float(row["clay"] or 0) for row in samples) == pytest.approx(clay_sum)
    assert len(horizons) == len(layers)
    report(f"{len(samples):,} samples, of {len(layers):,} layers.")
    check_in_r(tmp_path / "horizons.csv", 359, len(layers), report)


def test_edgeroi_clay_at_standard_depths(campaign, tmp_path, monkeypatch, report, check):
    directory = get_real_data_path("soilmaps/edgeroi")
    for name in ("horizons.csv", "points.csv"):
        run_command("import_data", "rice", "site", directory / name)
    monkeypatch.setattr(mapping, "wait_for_job", lambda job: run_jobs())
    options = [part for name in EDGEROI_COVARIATES for part in ("--covariate", directory / f"{name}.tif")]
    options += ["--dem", directory / "dem_srtm_250m.tif", "--method", "cart"]

    output = run_command(
        "soil_map", "rice", "--observations", "--target", "clay", "--depths", "0,5,15,30", "--out", tmp_path, *options
    )

    report(output)
    for top_cm, bottom_cm in [(0, 5), (5, 15), (15, 30)]:
        metrics = json.loads((tmp_path / f"{top_cm}-{bottom_cm}cm/figures.json").read_text())
        points = load_interval_points(campaign, "clay", Selection(top_cm, bottom_cm), 0)
        check(f"Profiles with clay at {top_cm}-{bottom_cm} cm", len(points), at_least=250)
        check(
            f"R² on the test sites at {top_cm}-{bottom_cm} cm",
            metrics["independent"]["overall"]["r2"]["value"],
            at_least=0.2,
        )


@pytest.mark.parametrize("survey", ["loafercreek", "osd", "lorraine"])
def test_real_descriptions_keep_their_depths(campaign, tmp_path, report, survey):
    directory = get_real_data_path("profiles/descriptions")
    for path in (directory / f"{survey}_horizons.csv", directory / f"{survey}_profiles.csv"):
        if path.exists():
            run_command("import_data", "rice", "profile", path)

    rows = list(csv.DictReader((directory / f"{survey}_horizons.csv").read_text().splitlines()))
    horizons = export_rows("aqp", tmp_path / "horizons.csv")

    valid_rows = [row for row in rows if row["top_cm"] and float(row["top_cm"]) <= float(row["bottom_cm"] or "inf")]
    expected = {(row["profile_id"], float(row["top_cm"]), float(row["bottom_cm"] or "inf")) for row in valid_rows}
    assert {(row["place"], float(row["top"]), float(row["bottom"] or "inf")) for row in horizons} == expected
    report(f"{survey}: {len(horizons):,} horizons from {len(rows):,} rows.")
    check_in_r(tmp_path / "horizons.csv", len({row["pit"] for row in horizons}), len(horizons), report)
