"""After an erasure, no table and no stored file holds the person's name, codes or positions. All data is synthetic."""

import io
import struct
import threading
import zipfile
from importlib import import_module
from pathlib import Path
from uuid import uuid4

import pytest
from django.apps import apps
from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.auth.models import User
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.urls import reverse

from backend.campaigns.services import add_member, create_campaign
from backend.core.storage_owners import register_database
from backend.curation import bulk
from backend.curation.imports import uploads
from backend.curation.privacy.erasure import request_erasure
from backend.curation.seasons import create_next_season
from backend.jobs.runner import claim_job, execute_job
from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.observations import files
from backend.observations.models import Observation, ObservationFile, Place
from backend.spectra import lab
from tests.support import photos
from tests.support.admin import get_admin_url, log_in_to_admin, run_jobs
from tests.support.api import MemberClient
from tests.support.spectra import make_scan_csv
from tests.support.surveys import insert_observation

POSITION = {"latitude": 15.432198, "longitude": 121.098765}
POINT = "POINT({longitude} {latitude})".format(**POSITION)
CONSENT = {"farmer": "Zenaida Farmer", "consented_at": "2026-01-01T00:00Z"}


@pytest.fixture(autouse=True)
def storage_directory(settings, tmp_path):
    options = {"BACKEND": "backend.core.storage.DurableFileStorage", "OPTIONS": {"location": tmp_path}}
    settings.STORAGES = settings.STORAGES | {"default": options}


def list_stored_files():
    return [path for path in Path(default_storage.location).rglob("*") if path.is_file()]


def find_traces(markers):
    """Return a (location, marker) pair for each table or file that contains one of `markers`, in any letter case."""
    contents = {str(path): path.read_bytes().decode("latin-1") for path in list_stored_files()}
    with connection.cursor() as cursor:
        for table in set(connection.introspection.table_names()) - {"spatial_ref_sys"}:
            cursor.execute(f"SELECT coalesce(string_agg(t::text, ' '), '') FROM \"{table}\" AS t")
            contents[table] = cursor.fetchone()[0]
    return {(name, marker) for name, text in contents.items() for marker in markers if marker.lower() in text.lower()}


def erase_subject(subject):
    request_erasure(subject, None)
    run_jobs()


def run_import(campaign, contents_by_name):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in contents_by_name.items():
            archive.writestr(name, data)
    upload = uploads.create_upload(campaign, "leaf", ContentFile(content.getvalue(), "photos.zip"))
    job = uploads.confirm_upload(upload, None)
    execute_job(claim_job())
    job.refresh_from_db()
    return job


@pytest.mark.parametrize("subject_type", ["member", "place"])
def test_erasure_leaves_no_trace(campaign, curator, monkeypatch, subject_type):
    member = MemberClient(campaign, "zacarias-surveyor", "contributor")
    User.objects.filter(pk=member.user.pk).update(first_name="Zacarias")
    account = member.member.review_accounts.create(address="zacarias@spadework.invalid")
    LogEntry.objects.log_actions(curator.user.pk, [account], CHANGE)
    browser = log_in_to_admin(curator)
    member.post(f"{member.root}/places", {"code": "zplot-old", **POSITION, **CONSENT}, format="json")
    place = campaign.places.get()
    for code in ("zplot-old", "zplot-new"):
        fields = {"farmer": place.farmer, "consented_at_0": "2026-01-01", "consented_at_1": "00:00", "position": POINT}
        assert browser.post(get_admin_url(place), {"code": code, **fields}).status_code == 302
    photo = photos.make_leaf_jpeg() + b"zphoto"
    leaf = member.send(photo, names=["zphoto.jpg"], place="zplot-new", **POSITION)
    member.get(member.get_url(leaf, "/files/1/picture"))
    member.send(make_scan_csv(), kind="spectrum", place="zplot-new", sample="zbag-1", soil_state="dried")
    member.post(f"{member.root}/samples", {"code": "zbag-2", "place": "zplot-new", **POSITION}, format="json")
    sheet = b"sample,clay %\nZBAG-1,20\nzbag-2,30"
    batch, _ = lab.record_batch(campaign, None, "March", read_sheet(sheet, {}).measurements)
    assert browser.post(get_admin_url(batch.results.get(code="ZBAG-1")), {"code": "Zbag-1"}).status_code == 302
    browser.post(reverse("admin:labels_labbatch_add"), {"campaign": campaign.pk, "file": ContentFile(sheet, "a.csv")})
    run_jobs()
    monkeypatch.setattr(bulk, "BATCH_SIZE", 1)
    bulk.apply_change(
        bulk.BulkChange.AMEND, campaign.observations.all(), curator.user, {"changes": POSITION, "reason": ""}
    )
    run_jobs()
    assert run_import(campaign, {"unknown_class/zphoto.jpg": photo}).status == "failed"
    partial_import = run_import(campaign, {"zinc/zphoto.jpg": b"cut", "zinc/other.jpg": photos.make_leaf_jpeg()})
    assert "zphoto.jpg" in partial_import.message
    crashed_uuid = uuid4()
    default_storage.save(f"observations/{crashed_uuid.hex[-2:]}/{crashed_uuid}/a.jpg", ContentFile(photo))
    create_next_season(create_next_season(campaign, "rice-2"), "rice-3")
    leaf.refresh_from_db()
    position_markers = ["15.432198", struct.pack("<d", POSITION["latitude"]).hex(), str(leaf.position_key)]
    name_marker = "zacarias" if subject_type == "member" else "zenaida"
    markers = [name_marker, "zplot", "zbag", "zphoto", *position_markers]
    assert {marker for _, marker in find_traces(markers)} == set(markers)

    erase_subject(member.member if subject_type == "member" else place)

    assert find_traces(markers) == set()
    assert default_storage.exists(campaign.observations.get().files.get().path)


@pytest.mark.parametrize("is_shared", [False, True])
def test_files_of_another_database_survive(owner, settings, tmp_path, is_shared):
    settings.STORAGES = settings.STORAGES | {
        "default": settings.STORAGES["default"] | {"OPTIONS": {"location": tmp_path}}
    }
    register_database()
    if is_shared:
        default_storage.save("databases/1-1", ContentFile(b""))
    uuid = uuid4()
    path = default_storage.save(f"observations/{uuid.hex[-2:]}/{uuid}/a.jpg", ContentFile(b"photo"))

    erase_subject(owner.member)

    assert default_storage.exists(path) == is_shared


def test_used_copy_loses_only_its_position(campaign, owner):
    campaign.places.create(code="P", position=POINT, created_by=owner.user)
    next_season = create_next_season(campaign, "rice-2")
    observation = insert_observation(next_season, 1, 2, place=next_season.places.get())

    erase_subject(owner.member)

    observation.refresh_from_db()
    assert observation.position.coords == (1, 2)
    assert observation.place.position is None
    assert observation.place.created_by is None


def test_copy_is_kept_where_the_person_took_part_again(campaign, owner):
    for code in ("revisited", "consented", "unused"):
        campaign.places.create(code=code, position=POINT, created_by=owner.user)
    next_season = create_next_season(campaign, "rice-2")
    add_member(next_season, owner.user.username, "contributor")
    insert_observation(next_season, 1, 2, place=next_season.places.get(code="revisited"), sender=owner.user)
    next_season.places.filter(code="consented").update(**CONSENT)

    erase_subject(owner.member)

    assert {place.code for place in next_season.places.all() if place.position} == {"revisited", "consented"}


def test_erasure_leaves_another_campaigns_place_with_the_same_code(campaign, outsider):
    other_place = outsider.member.campaign.places.create(code="P", position=POINT)
    log_in_to_admin(outsider).post(get_admin_url(other_place), {"code": "P", "position": POINT})

    erase_subject(campaign.places.create(code="P", position=POINT))

    assert Place.objects.get().position is not None
    assert LogEntry.objects.get().object_repr == "P"


def test_migration_links_earlier_copies_and_finishes_earlier_erasures(campaign, owner, teammate):
    migration = import_module("backend.observations.migrations.0009_place_ancestors")
    next_season = create_campaign("rice-2")
    original = campaign.places.create(code="copied", position=POINT, created_by=owner.user)
    next_season.places.create(code="copied", position=POINT, created_by=owner.user)
    campaign.places.create(code="imported", position=POINT)
    insert_observation(next_season, 1, 2, place=next_season.places.create(code="imported", position=POINT))
    next_season.places.create(code="of an erased member", position=POINT, created_by=teammate.user)
    User.objects.filter(pk=teammate.user.pk).update(username=f"erased-{teammate.user.pk}", is_active=False)

    with connection.schema_editor() as schema_editor:
        schema_editor.execute(migration.LINK_COPIES)
        migration.erase_copies_of_erased_members(apps, schema_editor)

    assert dict(next_season.places.values_list("code", "ancestor_ids")) == {"copied": [original.pk], "imported": []}


def test_failed_submission_deletes_only_the_file_that_it_stored(owner, monkeypatch):
    fields = {"id": uuid4(), "announced": ["a.jpg", "b.jpg"]}
    assert owner.submit(photos.make_leaf_jpeg(seed=1), names=["a.jpg"], **fields).status_code == 201
    expected_files = list_stored_files()

    def raise_outage(*arguments):
        raise OSError("synthetic outage")

    monkeypatch.setattr("backend.observations.submission.resolve_metadata", raise_outage)

    assert owner.submit(photos.make_leaf_jpeg(seed=2), names=["b.jpg"], **fields).status_code == 503
    assert owner.submit(photos.make_leaf_jpeg(seed=3)).status_code == 503
    assert list_stored_files() == expected_files


def test_cleanup_waits_for_a_submission_in_progress(db):
    observation = Observation(uuid=uuid4())

    def delete_orphans():
        files.delete_orphaned_directories()
        connection.close()

    cleanup = threading.Thread(target=delete_orphans)
    with transaction.atomic():
        path = f"{files.get_directory(observation.uuid)}/a.jpg"
        files.store_originals([(ObservationFile(observation=observation, path=path), ContentFile(b"photo"))])
        cleanup.start()
        cleanup.join(timeout=0.5)
        assert default_storage.exists(path)
        transaction.set_rollback(True)
    cleanup.join()

    assert not default_storage.exists(path)


@pytest.mark.parametrize("offset", ["+16:00", "-23:59"])
def test_impossible_utc_offset_is_flagged(owner, offset):
    responses = [
        owner.submit(observed_at=f"2026-07-31T06:00:00{offset}"),
        owner.submit(photos.make_jpeg_with_exif(taken="2026:07:31 06:00:00", offset=offset)),
    ]

    for response in responses:
        assert response.status_code == 201
        assert response.data["flags"] == ["time_doubtful"]
