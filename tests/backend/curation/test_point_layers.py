"""Points for soil maps go through the import's preview, in the browser and on the command line."""

import io
import shutil

import pytest
import rasterio
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command

from backend.curation.cli import mapping
from backend.soilmaps import services
from ml.soilmaps.settings import Settings
from tests.support import areas
from tests.support.admin import log_in_to_admin, run_jobs
from tests.support.imports import PreviewPage


@pytest.fixture
def points_csv(area, tmp_path):
    """A table whose coordinates have unknown headings."""
    path = tmp_path / "augers.csv"
    path.write_text((area / "points.csv").read_text().replace("x,y,", "Rechts,Hoch,", 1))
    return path


def preview_points(path, *arguments):
    output = io.StringIO()
    call_command("soil_map", "rice", "--points", path, "--crs", areas.CRS, "--preview", *arguments, stdout=output)
    return output.getvalue()


def test_confirmed_mapping_is_used_by_the_map_and_remembered(campaign, curator, points_csv, add_layer):
    browser = log_in_to_admin(curator)
    file = ContentFile(points_csv.read_bytes(), points_csv.name)
    fields = {"campaign": campaign.pk, "role": "points", "crs": areas.CRS, "file": file}
    page = PreviewPage(browser, browser.post("/admin/soilmaps/layer/add/", fields).url)
    assert not campaign.layers.exists()

    page.submit({"Rechts": "x", "Hoch": "y"})
    assert "Added the layer augers" in page.confirm()

    layers = [campaign.layers.get(), add_layer("dem", "dem.tif")]
    soil_map = services.request_map(campaign, None, "", layers, Settings("soil", "bayes-net"))
    run_jobs()
    soil_map.refresh_from_db()
    assert soil_map.finished_at
    assert 'Column "Rechts": read as Easting' in preview_points(points_csv)


def test_command_previews_points_with_other_headings(campaign, points_csv):
    with pytest.raises(CommandError, match=r'"Rechts", "Hoch".*--column'):
        preview_points(points_csv)

    output = preview_points(points_csv, "--column", "rechts=x", "--column", "hoch=y")

    assert 'Column "soil": kept as an attribute' in output
    assert not campaign.layers.exists()
    assert not campaign.column_mappings.exists()


def test_command_stores_the_column_mapping_and_the_sidecar(campaign, area, points_csv, tmp_path, monkeypatch):
    monkeypatch.setattr(mapping, "wait_for_job", lambda job: run_jobs())
    dem = shutil.copy(area / "dem.tif", tmp_path)
    band = '<PAMRasterBand band="1"><NoDataValue>-7</NoDataValue></PAMRasterBand>'
    (tmp_path / "dem.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    inputs = ["--dem", dem, "--points", points_csv, "--crs", areas.CRS, "--column", "rechts=x", "--column", "hoch=y"]

    call_command("plan_samples", "rice", *inputs, "--count", 2, "--out", tmp_path, stdout=io.StringIO())

    assert "existing ones" in campaign.samplingplan_set.get().summary
    assert campaign.column_mappings.get().columns == {"rechts": "x", "hoch": "y"}
    with default_storage.open(campaign.layers.get(role="dem").path) as file, rasterio.open(file) as raster:
        assert raster.nodata == -7
