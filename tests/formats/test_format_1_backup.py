"""A smaller backup of the same release, whose models were trained with the default recipes."""

from pathlib import Path

import pytest
from django.core.management import call_command

from backend.campaigns.models import Campaign
from backend.learning.inference import predict_pending
from backend.observations.state import request_backlog_predictions
from backend.soilmaps.models import SoilMap
from backend.soilmaps.services import request_revision
from tests.formats.support import override_storage
from tests.support import areas
from tests.support.admin import run_jobs
from tests.support.api import MemberClient


def test_models_and_soil_map_open(db, tmp_path):
    with override_storage(tmp_path):
        call_command("restore", Path(__file__).with_name("backup-format-1.zip"))
        campaign = Campaign.objects.get()
        curator = MemberClient(campaign, "new", "curator")
        submitted = campaign.observations.filter(sender__isnull=False)
        stored = {observation.kind: observation.prediction for observation in submitted}
        soil_map = SoilMap.objects.get()

        request_backlog_predictions(submitted)
        predict_pending()
        request_revision(soil_map, None, soil_map.rules)

        predicted = {observation.kind: observation.prediction for observation in submitted.all()}
        assert predicted["leaf"]["top"][0]["label"] == stored["leaf"]["top"][0]["label"] == "iron"
        expected_clay = stored["spectrum"]["properties"]["clay"]["value"]
        assert predicted["spectrum"]["properties"]["clay"]["value"] == pytest.approx(expected_clay, rel=0.01)
        profile = curator.get_observation(campaign.observations.get(kind="profile"))
        assert curator.get(profile["label"]["mask_url"]).status_code == 200
        assert "The edit changed 0 km²" in run_jobs()[0]
        assert (
            curator.get(f"{curator.root}/soil-maps/at", areas.get_cell_position(30, 48)).json()[0]["soil"] == "Gleysol"
        )
