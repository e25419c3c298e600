"""Soil maps and plans in a campaign: sites, observations, the admin and the API."""

import io
from dataclasses import fields
from xml.etree import ElementTree

import numpy as np
import pytest
from django.contrib.gis.geos import Point
from django.contrib.messages import get_messages
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from PIL import Image

from backend.core import storage
from backend.curation.imports.importer import import_observations
from backend.jobs.runner import claim_job, execute_job
from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.soilmaps import distribution, services, training_points
from backend.soilmaps.models import SoilMap, WindowTask
from backend.soilmaps.selection import Selection
from backend.spectra import lab
from ml.soilmaps.data.labelled_points import PSEUDO_LABEL, TEST, TRAIN
from ml.soilmaps.estimators import models
from ml.soilmaps.estimators.calibration import Calibration
from ml.soilmaps.outputs.window_prediction import WindowPredictor
from ml.soilmaps.settings import Settings
from tests.support import areas
from tests.support.admin import get_admin_url, log_in_to_admin, run_admin_action, run_jobs
from tests.support.soil_maps import make_dataset
from tests.support.spectra import make_scan_csv


@pytest.fixture
def sites_csv(area, tmp_path):
    """A table of 60 sites, of which the first 10 are in the test split."""
    header, *rows = (area / "points.csv").read_text().splitlines()[:61]
    lines = [f"{header},split", *(f"{row},{'test' if index < 10 else 'train'}" for index, row in enumerate(rows))]
    path = tmp_path / "sites.csv"
    path.write_text("\n".join(lines))
    return path


def import_sites(campaign, path):
    return import_observations(campaign, "site", path, options={"crs": areas.CRS})


def test_second_import_of_sites_adds_nothing(campaign, sites_csv):
    reports = [import_sites(campaign, sites_csv) for _ in range(2)]

    assert [(report.new_count, report.existing_count) for report in reports] == [(60, 0), (0, 60)]


def test_map_is_trained_without_test_sites_and_excluded_sites(campaign, sites_csv, add_layer):
    import_sites(campaign, sites_csv)
    campaign.observations.filter(pk=campaign.observations.latest("id").pk).update(excluded="A mistake")

    soil_map = services.request_map(
        campaign, None, "", [add_layer("dem", "dem.tif")], Settings("soil", "bayes-net"), Selection()
    )

    assert "from 49 points" in run_jobs()[0]
    assert str(soil_map) == "soil, version 1"
    clay_points = training_points.load_labelled_points(campaign, Settings("clay"), Selection())
    assert (clay_points.roles == TEST).sum() == 10


def test_imported_site_is_shown_in_the_api_and_the_admin(campaign, sites_csv, curator):
    import_sites(campaign, sites_csv)
    last_soil = sites_csv.read_text().splitlines()[-1].split(",")[2]

    site = curator.get(f"{curator.root}/observations").json()["results"][0]

    assert site["kind"] == "site"
    assert site["status"] == "answered"
    assert site["files"] == []
    assert site["label"]["label"] == last_soil.lower()
    client = log_in_to_admin(curator)
    observation = campaign.observations.first()
    assert client.get(get_admin_url(observation)).status_code == 200
    assert client.get(get_admin_url(observation, "changelist")).status_code == 200


def test_site_cannot_be_submitted(curator):
    assert curator.submit(kind="site").status_code == 400


@pytest.fixture
def load_clay_points(campaign, owner):
    """Record lab results at three depths of one position, one without a position, and a scan elsewhere."""
    for code, top_cm, bottom_cm in [("A", 0, 10), ("B", 10, 40), ("C", 28, 60)]:
        campaign.samples.create(
            code=code, top_cm=top_cm, bottom_cm=bottom_cm, position=Point(121, 15), sent_at="2026-03-01T12:00Z"
        )
    campaign.samples.create(code="D")
    lab.record_batch(campaign, None, "March", read_sheet(b"sample,clay %\nA,10\nB,40\nC,90\nD,5", {}).measurements)
    scan = owner.send(make_scan_csv(), kind="spectrum", latitude=16, longitude=121)
    campaign.observations.filter(pk=scan.pk).update(
        status="answered", prediction={"properties": {"clay": {"value": 20, "low": 10, "high": 42.9}}}
    )

    def load_points(**selection):
        return training_points.load_labelled_points(campaign, Settings("Clay"), Selection(**selection))

    return load_points


def test_lab_results_are_averaged_over_the_depth_interval(load_clay_points):
    points = load_clay_points()

    assert points.targets.tolist() == [30]
    assert points.unit == "%"
    assert points.excluded_counts == {"samples from other depths": 1, "samples without a position": 1}
    assert load_clay_points(top_cm=40, bottom_cm=60).targets.tolist() == [90]


def test_scans_become_pseudo_labels_with_standard_errors(load_clay_points):
    points = load_clay_points(with_scans=True)

    assert points.roles.tolist() == [TRAIN, PSEUDO_LABEL]
    assert points.standard_errors.tolist() == [0, pytest.approx(10)]


def test_lab_results_before_the_date_range_are_omitted(load_clay_points):
    assert load_clay_points(with_scans=True, since="2026-03-02").roles.tolist() == [PSEUDO_LABEL]


def test_serialized_selection_includes_every_option():
    assert list(Selection().serialize()) == [option.name for option in fields(Selection)]


def test_api_serves_a_map_by_position_and_as_tiles(soil_map, owner, viewer):
    owner.post(f"{owner.root}/places", {"code": "P1", **areas.get_cell_position(30, 48)}, format="json")
    (prediction,) = owner.get(f"{owner.root}/soil-maps/at", areas.get_cell_position(30, 48)).json()
    tile = Image.open(io.BytesIO(viewer.get(f"{owner.root}/soil-maps/{soil_map.pk}/tiles/10/856/467.png").content))

    assert prediction["name"] == "Soils"
    assert prediction["soil"] == "Gleysol"
    assert prediction["probability"] > 0.5
    assert owner.get(f"{owner.root}/places/P1").json()["mapped_soils"] == [prediction]
    assert "Gleysol" in owner.get(f"{owner.root}/places/P1/report").text
    assert owner.get(f"{owner.root}/soil-maps/at", {"latitude": -80, "longitude": -60}).json() == []
    assert 300 < np.count_nonzero(np.asarray(tile)[..., 3]) < 500  # 2.9 km square, at 147 m a pixel


def test_api_serves_a_plan_to_contributors_but_not_viewers(plan, owner, viewer):
    (listed_plan,) = owner.get(f"{owner.root}/sampling-plans").json()
    gpx = ElementTree.fromstring(owner.get(f"{owner.root}/sampling-plans/{plan.pk}.gpx").content)

    waypoints = [(waypoint[0].text, float(waypoint.get("lat"))) for waypoint in gpx]
    assert waypoints == [(point["code"], point["latitude"]) for point in listed_plan["points"]]
    assert viewer.get(f"{owner.root}/sampling-plans").json() == []


def get_editor_url(soil_map):
    return f"/admin/soilmaps/soilmap/{soil_map.pk}/rules"


def test_failed_revision_keeps_the_shown_version_and_can_be_corrected(soil_map, area, curator, owner):
    def get_shown_versions():
        return [row["version"] for row in owner.get(f"{owner.root}/soil-maps").json()]

    client = log_in_to_admin(curator)
    file = ContentFile((area / "outcrops.geojson").read_bytes(), "outcrops.geojson")
    client.post("/admin/soilmaps/layer/add/", {"campaign": soil_map.campaign_id, "role": "categorical", "file": file})
    outcrops = soil_map.campaign.layers.get(name="outcrops")
    invalid_rules = f"Leptosol if outcrops in (slate)\n{soil_map.rules}"

    response_without_layer = client.post(get_editor_url(soil_map), {"rules": invalid_rules})
    assert "Line 1: there is no covariate &quot;outcrops" in response_without_layer.text

    client.post(get_editor_url(soil_map), {"rules": invalid_rules, "add_layers": outcrops.pk})
    execute_job(claim_job())
    failed_map = SoilMap.objects.get(version=2)
    assert "Line 1: there is no outcrops category &quot;slate" in client.get(get_admin_url(failed_map)).text
    assert get_shown_versions() == [1]

    corrected_rules = failed_map.rules.replace("slate", "chalk")
    client.post(get_editor_url(failed_map), {"rules": corrected_rules, "add_layers": outcrops.pk})
    assert "before the edit" in run_jobs()[0]
    assert get_shown_versions() == [1]
    client.post(f"/admin/soilmaps/soilmap/{SoilMap.objects.get(version=3).pk}/preview")
    assert get_shown_versions() == [3]
    assert owner.get(f"{owner.root}/soil-maps/at", areas.get_cell_position(11, 11)).json()[0]["soil"] == "Leptosol"
    assert client.get(f"/admin/soilmaps/layer/{outcrops.pk}/delete/").status_code == 403


def test_misspelt_soil_is_rejected_before_a_version_is_created(soil_map, curator):
    rules = f"Glaysol if elevation < 130\n{soil_map.rules}"

    response = log_in_to_admin(curator).post(get_editor_url(soil_map), {"rules": rules})

    assert "Did you mean &quot;Gleysol" in response.text
    assert SoilMap.objects.count() == 1


def test_unfinished_map_is_not_added_as_a_layer(soil_map, curator):
    SoilMap.objects.update(finished_at=None)
    layer_count = soil_map.campaign.layers.count()

    response = run_admin_action(curator, "add_as_layers", soil_map)

    (message,) = get_messages(response.wsgi_request)
    assert "no layer was added" in str(message)
    assert soil_map.campaign.layers.count() == layer_count


def test_admin_maps_a_property_with_a_soil_map_as_covariate(
    soil_map, curator, outsider, django_capture_on_commit_callbacks
):
    client = log_in_to_admin(curator)
    run_admin_action(curator, "add_as_layers", soil_map)
    layers = list(soil_map.campaign.layers.values_list("pk", flat=True))
    form = {"name": "Clay", "layers": layers, "target": "clay", "method": "cart"}

    log_in_to_admin(outsider).post("/admin/soilmaps/soilmap/add/", form | {"campaign": outsider.member.campaign_id})
    client.post("/admin/soilmaps/soilmap/add/", form | {"campaign": soil_map.campaign_id})
    run_jobs()

    clay_map = SoilMap.objects.get(name="Clay")  # the outsider's request created none
    prediction = curator.get(f"{curator.root}/soil-maps/at", areas.get_cell_position(30, 48)).json()[0]
    assert prediction["low"] < 80 - areas.make_elevation()[30, 48] / 3 < prediction["high"]
    assert "Gleysol" in clay_map.metrics["covariates"][-1]["categories"]
    report = client.get(f"/admin/soilmaps/soilmap/{clay_map.pk}/files/report.html")
    assert "sandbox" in report["Content-Security-Policy"]

    with django_capture_on_commit_callbacks(execute=True):
        client.post(f"/admin/soilmaps/soilmap/{clay_map.pk}/delete/", {"post": "yes"})
    assert not default_storage.exists(clay_map.get_storage_path("map.tif"))


def test_distributed_windows_match_local_predictions_despite_a_crashed_worker(db):
    dataset = make_dataset(0)
    predictor = WindowPredictor.from_model(models.fit_model(dataset, Settings()), Calibration(), dataset)
    window_features = np.array_split(dataset.features, 14)

    def read_windows():
        """Yield indices in place of windows, and simulate two workers in between."""
        for index, features in enumerate(window_features):
            if index == 7:
                distribution.run_window_tasks()
                assert WindowTask.objects.filter(is_done=True).count() == 2
            if index == 10:
                distribution.claim_window_task()  # and never finish it
            yield index, features

    results = list(distribution.distribute_windows("soilmaps/windows", predictor, read_windows()))

    assert sorted(index for index, _ in results) == list(range(14))
    for index, bands in results:
        np.testing.assert_array_equal(bands, predictor.predict_bands(window_features[index]))
    assert list(storage.list_files("soilmaps/windows")) == []
    assert not WindowTask.objects.exists()
