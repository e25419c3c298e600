"""A rejected or excluded scan does not locate its sample."""

from importlib import import_module

from backend.learning.inference import predict_pending
from backend.observations.models import Status
from ml.spectra.synthetic import HANDHELD_NM
from tests.support.spectra import make_scan_csv
from tests.support.surveys import execute_migration_sql

WHITE_REFERENCE = make_scan_csv(0.95 + HANDHELD_NM / 1e5)


def submit_scan(client, content, latitude):
    client.submit(content, kind="spectrum", sample="B1", soil_state="field", latitude=latitude, longitude=121)


def get_latitudes(campaign):
    """Return the sample's latitude, followed by each scan's."""
    rows = [campaign.samples.get(), *campaign.observations.order_by("pk")]
    return [row.position and row.position.y for row in rows]


def test_rejected_scan_leaves_position_to_next_scan(campaign, owner):
    submit_scan(owner, WHITE_REFERENCE, 10)
    predict_pending()
    assert get_latitudes(campaign) == [None, 10]

    submit_scan(owner, make_scan_csv(), 15)

    assert get_latitudes(campaign) == [15, 15, 15]


def test_scan_submitted_before_rejection_regains_its_position(campaign, owner):
    submit_scan(owner, WHITE_REFERENCE, 10)
    submit_scan(owner, make_scan_csv(), 15)

    predict_pending()

    assert get_latitudes(campaign) == [15, 15, 15]
    assert campaign.observations.latest("pk").position_source == "request"


def test_overruled_rejection_locates_sample(campaign, owner, curator):
    submit_scan(owner, WHITE_REFERENCE, 10)
    predict_pending()

    curator.put(curator.get_url(campaign.observations.get(), "/verdict"), {"is_soil": True}, format="json")

    assert get_latitudes(campaign) == [10, 10]


def test_excluded_scan_retracts_position(campaign, owner):
    submit_scan(owner, make_scan_csv(), 10)
    submit_scan(owner, make_scan_csv(), 15)

    owner.put(owner.get_url(campaign.observations.earliest("pk"), "/exclusion"), {"reason": "Wrong bag"}, format="json")

    assert get_latitudes(campaign) == [15, 10, 15]


def test_rejection_keeps_recorded_position(campaign, owner):
    owner.post(f"{owner.root}/samples", {"code": "B1", "latitude": 10, "longitude": 121}, format="json")
    submit_scan(owner, WHITE_REFERENCE, 10)

    predict_pending()

    assert get_latitudes(campaign) == [10, 10]


def test_migration_queues_relocation_of_stored_samples(campaign, owner):
    migration = import_module("backend.observations.migrations.0011_sample_position_source")
    submit_scan(owner, WHITE_REFERENCE, 10)
    campaign.observations.update(status=Status.REJECTED, is_processed=True, priority=None)
    campaign.samples.update(is_located_by_scan=False)

    execute_migration_sql(migration.MARK_SAMPLES, migration.QUEUE_SCANS)
    predict_pending()

    assert get_latitudes(campaign) == [None, 10]
