"""The bulk writer stores what a submission stores, with a number of queries that does not depend on the items."""

from uuid import UUID, uuid4

import pytest
from django.contrib.gis.geos import Polygon
from django.core.files.base import ContentFile
from django.db import connection
from django.forms import model_to_dict
from django.test.utils import CaptureQueriesContext

from backend.campaigns.services import create_campaign
from backend.curation.imports.corrections import get_vote_reference
from backend.curation.imports.importer import import_observations
from backend.kinds import KINDS
from backend.kinds.imports.items import ImportItem
from backend.labels.models import Vote
from backend.labels.votes import cast_vote
from backend.observations.submission import Submission, submit_observation
from tests.support.photos import make_leaf_jpeg
from tests.support.spectra import make_scan_csv

POSITION = {"latitude": 15.5, "longitude": 121.25}
AWKWARD_TEXT = 'tab\t, backslash \\N, "quote" and\nnewline'
METADATA = [
    {"place": "Straße 1", "sample": "bag", "observed_at": "2026-07-31T06:00:00"},
    {"place": "STRAßE 1", "sample": "BAG", "top_cm": 0, "bottom_cm": 20, **POSITION},
    {"place": "b", "sample": "Lucky Bay", "latitude": -40.0, "longitude": 10.0, "accuracy_m": 4},
    {"place": "b", "observed_at": "1980-01-01T00:00:00+08:00", "instrument": "N1"},
]


def describe_observations(campaign):
    descriptions = []
    for observation in campaign.observations.order_by("id"):
        description = model_to_dict(observation, exclude=["id", "uuid", "campaign"])
        description["place"] = model_to_dict(observation.place, ["code", "position"])
        description["sample"] = observation.sample and model_to_dict(
            observation.sample, exclude=["id", "campaign", "place"]
        )
        description["files"] = list(observation.files.values("name", "sha256", "size", "media_type", "metadata"))
        description["votes"] = list(observation.votes.values("source", "reference", "value"))
        description["consensus"] = observation.consensus.value
        descriptions.append(description)
    return descriptions


@pytest.mark.parametrize(
    ("kind", "make_content", "label"),
    [("leaf", make_leaf_jpeg, {"label": "iron", "second": None}), ("spectrum", make_scan_csv, {"label": "soil"})],
)
def test_imported_rows_equal_submitted_ones(db, tmp_path, monkeypatch, kind, make_content, label):
    content = make_content()
    attributes = {"note": AWKWARD_TEXT}
    items = [
        ImportItem("", f"file {index}", lambda: content, [label], metadata=metadata, attributes=attributes)
        for index, metadata in enumerate(METADATA)
    ]
    monkeypatch.setattr(KINDS[kind].importer, "read_items", lambda source: items)
    area = Polygon.from_bbox((120, 15, 122, 16))
    bulk, single = (create_campaign(slug, area=area, time_zone="Asia/Manila") for slug in ("bulk", "single"))

    import_observations(bulk, kind, tmp_path)
    for item in items:
        submission = Submission(uuid4(), kind, [ContentFile(content, item.file_name)], item.metadata, attributes)
        observation, _ = submit_observation(single, None, submission)
        cast_vote(Vote(observation=observation, source="import", reference=get_vote_reference(label), value=label))

    assert describe_observations(bulk) == describe_observations(single)


def test_query_count_does_not_depend_on_the_row_count(db, tmp_path):
    def count_queries(campaign, row_count, soil):
        rows = [f"{index},15.{index}1,121,{soil},test,{soil}" for index in range(row_count)]
        (tmp_path / "sites.csv").write_text("\n".join(["id,lat,lon,soil,split,note", *rows]))
        with CaptureQueriesContext(connection) as queries:
            import_observations(campaign, "site", tmp_path / "sites.csv", add_classes=True)
        return len(queries)

    small, large = create_campaign("small"), create_campaign("large")

    for soil in ("Gleysol", "Luvisol"):  # the second import corrects every row
        assert count_queries(small, 3, soil) == count_queries(large, 60, soil)


def test_site_has_the_id_that_release_290d3ee_derived(campaign, tmp_path):
    (tmp_path / "sites.csv").write_text("x,y,soil,date\n300100,1699900,Gleysol,2026-07-23\n")

    import_observations(campaign, "site", tmp_path / "sites.csv", options={"crs": "EPSG:32651"})

    assert campaign.observations.get().uuid == UUID("fdd7f3a9-5aba-56c6-bdb1-fa475b2d9b24")
