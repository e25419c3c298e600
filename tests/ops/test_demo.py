"""The synthetic survey that a job adds to the demo."""

from backend.jobs.models import Job
from backend.jobs.registry import JobName
from ops.demo import survey


def test_survey_is_added_once_and_is_named_synthetic(campaign, curator, monkeypatch):
    monkeypatch.setattr(survey, "PLACE_COUNT", 5)
    monkeypatch.setattr(survey, "VISITED_PLACE_COUNT", 2)

    for _ in range(2):
        survey.create_survey(Job(), campaign.pk)

    record = curator.get(f"{curator.root}/places/synthetic-plot-1").json()
    assert (len(record["visits"]), len(record["samples"])) == (2, 1)
    assert curator.get(f"{curator.root}/places/synthetic-plot-1/report").status_code == 200
    assert (campaign.places.count(), campaign.observations.count(), campaign.lab_batches.count()) == (5, 4, 1)
    assert [zone.name.split()[0] for zone in campaign.zone_layers.get().zones.all()] == ["Synthetic"] * 6
    assert Job.objects.filter(name=JobName.CREATE_SOIL_MAP).count() == 2
