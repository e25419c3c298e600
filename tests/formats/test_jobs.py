"""Jobs that the release queued, or that failed in it, run today. They commit, as they do in a worker."""

import io
from uuid import uuid4

import numpy as np
import rasterio
from django.contrib.auth.models import User
from django.core.files.base import ContentFile

from backend.celery import app
from backend.core import storage
from backend.jobs.models import Job
from backend.soilmaps.models import SoilMap
from tests.formats.support import CAMPAIGN_URL, get_json, list_observations
from tests.support import photos
from tests.support.admin import run_jobs


def read_map_raster(version):
    soil_map = SoilMap.objects.get(name="Soils", version=version)
    with rasterio.open(io.BytesIO(storage.read_bytes(soil_map.get_storage_path("map.tif")))) as raster:
        return raster.read(1)


def test_released_job_of_every_name_runs(curator_client, settings, tmp_path, client):
    settings.BACKUPS = tmp_path / "backups"
    failed_import = Job.objects.get(status="failed", subject__startswith="import")
    campaign_id = failed_import.arguments["campaign_id"]
    observation_count = len(list_observations(curator_client))
    client.force_login(User.objects.get(username="curator"))
    retry_url = f"/admin/campaigns/campaign/{campaign_id}/home"
    assert client.post(retry_url, {"retry": failed_import.pk}, headers={"Host": "localhost"}).status_code == 302
    assert Job.objects.filter(status="queued").values("name").distinct().count() == 10  # with one of the upgrade

    run_jobs()

    observations = list_observations(curator_client)
    assert len(observations) == observation_count + 2
    assert {row["excluded"] for row in observations if row["kind"] == "site"} == {"", "Queued exclusion"}
    plans = get_json(curator_client, f"{CAMPAIGN_URL}/sampling-plans")
    assert {plan["name"]: len(plan["points"]) for plan in plans} == {"Spring": 5, "Autumn": 2}
    assert len(list(settings.BACKUPS.glob("*.zip"))) == 1
    # Version 3 maps the rules of version 2 again. They use wetness, flow, curvature and an added layer.
    np.testing.assert_array_equal(read_map_raster(3), read_map_raster(2))


def test_every_periodic_task_runs_outside_a_transaction(curator_client, settings, tmp_path):
    settings.BACKUPS = tmp_path / "backups"
    Job.objects.update(status="done")
    fields = {"id": uuid4(), "kind": "leaf", "file": ContentFile(photos.make_leaf_jpeg(), "leaf.jpg")}
    curator_client.post(f"{CAMPAIGN_URL}/observations", fields)
    app.loader.import_default_modules()

    for entry in app.conf.beat_schedule.values():
        if not entry["task"].startswith("jobs."):  # these start subprocesses: see tests/ops/test_backup.py
            app.tasks[entry["task"]]()

    assert get_json(curator_client, f"{CAMPAIGN_URL}/observations/{fields['id']}")["status"] == "answered"
    assert Job.objects.filter(status="queued", subject="backup").exists()
