"""Maps of standard depth intervals and of carbon stock."""

import io

import pytest
from django.core.management import CommandError, call_command
from django.urls import reverse

from backend.curation.cli import mapping
from backend.curation.imports.importer import import_observations
from backend.jobs.runner import claim_job, execute_job
from backend.soilmaps.campaign_profiles import load_interval_points
from backend.soilmaps.models import SoilMap
from backend.soilmaps.selection import Selection
from backend.soilmaps.table_profiles import LayerTable
from backend.soilmaps.training_points import load_labelled_points
from ml.io.errors import InputError
from ml.soilmaps.data.point_tables import DEFAULT_OPTIONS
from ml.soilmaps.settings import Settings
from tests.support import areas
from tests.support.admin import log_in_to_admin

# By hand, A holds 21.6 + 12.6 + 10.5 t/ha: see tests/ml/test_depth_splines.py. B lacks a bulk density.
STOCK_TABLE = """id,lat,lon,soil,top_cm,bottom_cm,SOC (g/kg),Bulk density (kg/m3),Coarse fragments (%)
A,15,121,Luvisol,0,10,20,1200,10
A,15,121,Luvisol,10,20,10,1400,10
A,15,121,Luvisol,20,30,10,1400,25
B,16,121,Gleysol,0,10,20,1200,0
B,16,121,Gleysol,10,30,10,,0
"""


@pytest.fixture(params=["campaign", "points file"])
def load_points(request, tmp_path):
    def load_table_points(text, target, depth_cm):
        path = tmp_path / "layers.csv"
        path.write_text(text)
        if request.param == "points file":
            return LayerTable(path, "", DEFAULT_OPTIONS).load_points(target, depth_cm, 0)
        campaign = request.getfixturevalue("campaign")
        import_observations(campaign, "profile", path)
        return load_interval_points(campaign, target, Selection(*depth_cm), 0)

    return load_table_points


@pytest.mark.django_db
def test_carbon_stock_matches_the_hand_calculation_and_names_what_is_missing(load_points):
    points = load_points(STOCK_TABLE, "carbon_stock", (0, 30))

    assert points.targets.tolist() == pytest.approx([44.7])
    assert points.unit == "t/ha"
    assert points.excluded_counts == {"profiles that lack bulk density between 0 and 30 cm": 1}


@pytest.mark.django_db
def test_carbon_stock_without_coarse_fragments_is_refused(load_points):
    with pytest.raises(InputError, match="no profile has coarse fragments"):
        load_points(STOCK_TABLE.replace("Coarse fragments (%)", "roots"), "carbon_stock", (0, 30))


def test_soil_class_of_profiles_is_a_target(campaign, tmp_path):
    (tmp_path / "layers.csv").write_text(STOCK_TABLE)
    import_observations(campaign, "site", tmp_path / "layers.csv")

    points = load_labelled_points(campaign, Settings("soil_class"), Selection())

    assert points.targets.tolist() == ["Luvisol", "Gleysol"]


def test_command_maps_each_interval_that_the_profiles_reach(campaign, area, tmp_path, monkeypatch):
    lines = ["x,y,top_cm,bottom_cm,clay_pct"]
    for index in range(15):
        x, y = areas.get_cell_centre(6 * index, 37 * index % 96)
        lines += [f"{x},{y},0,10,{10 + index / 2}", f"{x},{y},10,20,{50 + index / 2}"]
    (tmp_path / "layers.csv").write_text("\n".join(lines))
    monkeypatch.setattr(mapping, "wait_for_job", lambda job: (execute_job(claim_job()), job.refresh_from_db()))
    arguments = ["soil_map", "rice", "--dem", area / "dem.tif", "--points", tmp_path / "layers.csv", "--crs", areas.CRS]
    arguments += ["--method", "cart", "--out", tmp_path]

    with pytest.raises(CommandError, match=r"15-30cm: .* 15 profiles whose layers do not span 15 to 30 cm"):
        call_command(*arguments, "--target", "clay", "--depths", "5,15,30", stdout=io.StringIO())
    with pytest.raises(CommandError, match="for several layers"):
        call_command(*arguments, "--target", "clay_pct", stdout=io.StringIO())

    assert SoilMap.objects.get().display_name == "clay, 5\N{EN DASH}15 cm"
    assert 30 <= areas.read_raster(tmp_path / "5-15cm/map.tif")[48, 48] <= 37


def test_admin_form_queues_a_map_for_each_interval(campaign, curator, add_layer):
    admin = log_in_to_admin(curator)
    data = {"campaign": campaign.pk, "layers": [add_layer("dem", "dem.tif").pk], "observations": "on"}
    data |= {"name": "Carbon", "target": "carbon_stock"}

    invalid_response = admin.post(reverse("admin:soilmaps_soilmap_add"), data | {"depths": "0,30,15"})
    admin.post(reverse("admin:soilmaps_soilmap_add"), data | {"depths": "0, 30, 100"})

    assert "increasing depths" in invalid_response.text
    assert list(SoilMap.objects.order_by("id").values_list("top_cm", "bottom_cm")) == [(0, 30), (30, 100)]
