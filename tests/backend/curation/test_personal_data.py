"""Downloading and then erasing a person's data, through the API and through the admin."""

import io
import json
import re
import zipfile

from django.conf import settings
from django.db import connection

from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.maps import rollups
from backend.spectra import lab
from tests.backend.curation.support import cast_expert_vote
from tests.support import photos
from tests.support.admin import get_admin_url, log_in_to_admin, run_admin_action, run_jobs
from tests.support.api import MemberClient
from tests.support.spectra import make_scan_csv
from tests.support.surveys import read_streaming_body


def dump_database():
    """Return every row of every table as text."""
    tables = [name for name in connection.introspection.table_names() if name != "spatial_ref_sys"]
    with connection.cursor() as cursor:
        cursor.execute(" UNION ALL ".join(f'SELECT t::text FROM "{name}" AS t' for name in tables))
        return "\n".join(row for (row,) in cursor.fetchall())


def open_archive(response):
    return zipfile.ZipFile(io.BytesIO(read_streaming_body(response)))


def test_contributor_downloads_and_erases_their_data(campaign, teammate, curator, train, labelled):
    contributor = MemberClient(campaign, "leaver-name", "contributor")
    position = {"latitude": 15.4321, "longitude": 121}
    leaf_fields = {"id": "0b0b0b0b-0000-4000-8000-000000000001", "place": "their-plot", **position}
    leaf = contributor.send(photos.make_leaf_jpeg(), **leaf_fields)
    contributor.send(make_scan_csv(), kind="spectrum", sample="shared-bag", **position)
    teammate_spectrum = teammate.send(make_scan_csv(), kind="spectrum", sample="shared-bag")
    cast_expert_vote(leaf, curator, "iron")
    train()
    contributor.get(contributor.get_url(leaf, "/files/1/picture"))
    run_admin_action(curator, "issue_rejoin_code", teammate.member)
    member_fields = {"role": "expert", "review_email": "leaver-name@spadework.invalid"}
    log_in_to_admin(curator).post(get_admin_url(contributor.member), member_fields)
    cursor = curator.get(f"{curator.root}/changes").json()["cursor"]
    data_url = f"{contributor.root}/my-data"

    archive = open_archive(contributor.get(data_url))
    assert contributor.delete(f"{data_url}?confirm=yes").status_code == 400
    assert contributor.delete(f"{data_url}?confirm=erase-rice").status_code == 202
    run_jobs()
    rollups.merge_count_deltas()

    assert archive.read(f"{leaf.uuid}/1-0.jpg") == photos.make_leaf_jpeg()
    assert json.loads(archive.read(f"{leaf.uuid}/observation.json"))["label"]["label"] == "iron"
    assert not re.search("leaver-name|their-plot|15.4321", dump_database())
    assert not list(settings.HOME.glob(f"files/observations/*/{leaf.uuid}/*"))
    assert curator.get_observation(teammate_spectrum)["latitude"] is None
    assert campaign.rollups.filter(level=14).count() == 0
    assert curator.submit(**leaf_fields).status_code == 410
    assert str(leaf.uuid) in curator.get(f"{curator.root}/changes", {"cursor": cursor}).json()["removed"]


def test_curator_downloads_and_erases_a_farmers_data_by_place(campaign, owner, curator):
    place_fields = {"code": "P", "farmer": "Synthetic Farmer", "consented_at": "2026-01-01T00:00Z"}
    owner.post(f"{owner.root}/places", place_fields, format="json")
    owner.send(make_scan_csv(), kind="spectrum", place="P", sample="their-bag")
    unrelated_observation = owner.send(place="Q")
    lab.record_batch(campaign, None, "March", read_sheet(b"sample,clay %\ntheir-bag,20\nother,30", {}).measurements)
    place = campaign.places.get(code="P")

    archive = open_archive(run_admin_action(curator, "download_data", place))
    assert "with 1 observation<" in run_admin_action(curator, "erase_data", place).text
    run_admin_action(curator, "erase_data", place, is_acknowledged="on")
    run_jobs()

    summary = json.loads(archive.read("about.json"))
    assert summary["places"][0]["farmer"] == "Synthetic Farmer"
    assert summary["lab_results"][0]["value"] == 20
    assert not re.search("(?i)Synthetic Farmer|their-bag", dump_database())
    assert list(campaign.observations.all()) == [unrelated_observation]
