"""Soil maps of several depth intervals."""

import io

import pytest
from django.contrib.gis.geos import Point
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from backend.curation.cli import mapping
from backend.curation.imports.importer import import_observations
from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.soilmaps import results, services, training_points
from backend.soilmaps.models import SoilMap
from backend.soilmaps.selection import Selection
from backend.spectra import lab
from ml.soilmaps.settings import Settings
from tests.support import areas
from tests.support.admin import run_jobs

RELEASED_SCHEMA = [("soilmaps", "0001_initial")]
RELEASED_EDIT_SUMMARY = """\
Independent points, before the edit, 1,200 points: accuracy 40.1% (35.0% to 45.0%), kappa 0.20 (0.10 to 0.30).
Independent points, 1,200 points: accuracy 32.5% (28.0% to 37.0%), kappa 0.10 (0.00 to 0.20).
The edit changed 3 km². It fixed 0 independent points and broke 91 (p = 1)."""


def test_each_depth_interval_is_a_separate_map(campaign, add_layer, viewer):
    rows = ["sample,clay %"]
    for top_cm, bottom_cm in [(0, 5), (5, 15)]:
        for index in range(15):
            code = f"S{top_cm}-{index}"
            position = Point(*areas.get_cell_position(6 * index, 37 * index % 96).values())
            campaign.samples.create(code=code, top_cm=top_cm, bottom_cm=bottom_cm, position=position)
            rows.append(f"{code},{10 + 8 * top_cm + index}")
    lab.record_batch(campaign, None, "Clay", read_sheet("\n".join(rows).encode(), {}).measurements)
    dem = add_layer("dem", "dem.tif")

    for depth_cm in [(5, 15), (0, 5), (0, 5)]:
        services.request_map(campaign, None, "", [dem], Settings("clay", "cart"), Selection(*depth_cm))
    run_jobs()

    maps = viewer.get(f"{viewer.root}/soil-maps").json()
    assert [(row["name"], row["top_cm"], row["bottom_cm"], row["version"]) for row in maps] == [
        ("clay, 0\N{EN DASH}5 cm", 0, 5, 2),
        ("clay, 5\N{EN DASH}15 cm", 5, 15, 1),
    ]
    upper, lower = viewer.get(f"{viewer.root}/soil-maps/at", areas.get_cell_position(30, 48)).json()
    assert lower["name"] == maps[1]["name"]
    assert lower["top_cm"] == 5
    assert lower["bottom_cm"] == 15
    assert upper["value"] < 30 < lower["value"]


def test_site_columns_and_soil_classes_have_no_depth(campaign, tmp_path):
    (tmp_path / "sites.csv").write_text("latitude,longitude,soil,clay\n15,121,Gleysol,30")
    import_observations(campaign, "site", tmp_path / "sites.csv")

    depths = [training_points.get_mapped_depth(campaign, target, Selection()) for target in ("soil", "clay", "horizon")]

    assert depths == [None, None, (0, 30)]


def test_command_labels_points_with_a_stated_depth_and_edits_that_map(campaign, area, tmp_path, monkeypatch):
    def run_command(*arguments):
        call_command("soil_map", "rice", "--out", str(tmp_path), *map(str, arguments), stdout=io.StringIO())

    def run_pending_jobs(job):
        run_jobs()

    monkeypatch.setattr(mapping, "wait_for_job", run_pending_jobs)
    input_arguments = [
        "--dem",
        area / "dem.tif",
        "--points",
        area / "points.csv",
        "--crs",
        areas.CRS,
        "--target",
        "soil",
    ]
    run_command(*input_arguments, "--method", "cart", "--bottom-cm", 20)
    run_command(*input_arguments, "--method", "cart", "--top-cm", 20)
    edit_arguments = ["--rules", tmp_path / "rules.txt", "--name", "soil"]

    with pytest.raises(CommandError, match=r"soil, 0.20 cm; soil, 20.30 cm"):
        run_command(*edit_arguments)
    run_command(*edit_arguments, "--bottom-cm", 20)

    assert [(soil_map.top_cm, soil_map.version) for soil_map in results.get_shown_maps(campaign)] == [(0, 2), (20, 1)]


def test_name_that_states_the_depth_is_not_extended():
    assert SoilMap(name="Clay 5-15 cm", top_cm=5, bottom_cm=15).display_name == "Clay 5-15 cm"


def test_migration_separates_stored_depths_and_repairs_summaries(campaign):
    def migrate_to(targets):
        connection.check_constraints()
        return MigrationExecutor(connection).migrate(targets)

    released_model = migrate_to(RELEASED_SCHEMA).apps.get_model("soilmaps.SoilMap")
    stored_maps = [("clay", 1, 0, 5), ("clay", 2, 5, 15), ("clay", 3, 0, 30), ("soil", 1, 0, 30)]
    for target, version, top_cm, bottom_cm in stored_maps:
        released_model.objects.create(
            campaign_id=campaign.pk,
            name=target,
            version=version,
            settings={"target": target},
            selection={"top_cm": top_cm, "bottom_cm": bottom_cm, "with_scans": False},
            figures={"headline": "Independent points: accuracy 32.5% (28.0% to 37.0%)"},
            summary=RELEASED_EDIT_SUMMARY,
            finished_at="2026-03-01T12:00Z",
        )

    migrate_to([("soilmaps", "0004_standard_names")])  # its pending triggers would block the next ALTER TABLE
    migrate_to(MigrationExecutor(connection).loader.graph.leaf_nodes())

    maps = list(results.get_shown_maps(campaign))
    assert [(soil_map.bottom_cm, soil_map.version) for soil_map in maps] == [(5, 1), (30, 3), (15, 2), (None, 1)]
    assert maps[-1].metrics["headline"].endswith("37.0%). Before the edit: 40.1%")
    assert maps[-1].summary.endswith("broke 91, so accuracy fell.")

    SoilMap.objects.update(version=1)
    migrate_to(RELEASED_SCHEMA)
    assert list(released_model.objects.order_by("id").values_list("version", flat=True)) == [1, 2, 3, 1]
