"""Uploading, previewing, mapping, confirming and withdrawing in the admin."""

import shutil
from pathlib import Path

from django.conf import settings
from django.core.files.base import ContentFile
from django.urls import reverse

from backend.curation.imports import uploads
from backend.jobs.models import Job
from tests.support import areas
from tests.support.admin import log_in_to_admin, run_admin_action, run_jobs
from tests.support.imports import PreviewPage, run_import_data

SITES = b"lat,lon,soil\n15.5,121.5,Gleysol\n"
TWO_SOIL_COLUMNS = "Survey of 2026\nOst;Nord;soil type;soil class;<b>Notiz\n300100;1699900;Gleysol;GL;grün\n"


def test_curator_maps_columns_and_answers_a_question(campaign, curator, tmp_path):
    page = PreviewPage.upload(curator, "site", TWO_SOIL_COLUMNS.encode(), "Böden.csv")
    assert "grün" in page.text
    assert "<b>" not in page.text
    assert "Confirm and import" not in page.text

    page.submit({"Ost": "x", "Nord": "y"})
    assert "more than one column could be" in page.text
    page.submit(answer="soil type")
    assert "no coordinate system" in page.text
    assert "--crs" not in page.text
    page.submit(crs=areas.CRS)
    assert "Would import 1 new" in page.text
    assert "above the header" in page.text
    assert not campaign.observations.exists()

    assert page.confirm().startswith("Imported 1 new")
    site = campaign.observations.get()
    assert site.current_class == "gleysol"
    assert site.attributes == {"soil class": "GL", "<b>Notiz": "grün"}
    assert campaign.imports.get().author == curator.user

    (tmp_path / "next.csv").write_text(TWO_SOIL_COLUMNS.replace("300100", "350100").replace("Gleysol", ""))
    assert "as in an earlier import" in run_import_data("site", tmp_path / "next.csv", "--crs", areas.CRS)


def test_remembered_mapping_is_shown_and_can_be_reset(campaign, curator, tmp_path):
    table = b"lat,lon,soil,note\n15.5,121.5,Gleysol,wet\n"
    (tmp_path / "sites.csv").write_bytes(table)
    run_import_data("site", tmp_path / "sites.csv", "--column", "NOTE=ignore")

    page = PreviewPage.upload(curator, "site", table, "again.csv")
    assert page.form.get_column_fields("note")[0].value() == "ignore"
    assert "It would change nothing" in page.text
    page.submit({"note": ""})
    page.confirm()

    assert campaign.observations.get().attributes == {"note": "wet"}
    assert not campaign.column_mappings.exists()


def test_confirmation_with_unpreviewed_changes_only_updates_the_preview(campaign, curator):
    page = PreviewPage.upload(curator, "site", SITES, "sites.csv")

    page.submit(confirm=1, encoding="GBK")

    assert "Encoding: GBK" in page.text
    assert not campaign.observations.exists()


def test_large_table_is_previewed_by_a_job(curator, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_INLINE_BYTES", 10)
    browser = log_in_to_admin(curator)
    fields = {"campaign": curator.member.campaign_id, "file": ContentFile(b"sample,clay %\nA,20\n", "March.csv")}

    response = browser.post(reverse("admin:labels_labbatch_add"), fields, follow=True)

    assert "Waiting for a worker" in response.text
    assert "1 results" in PreviewPage(browser, response.redirect_chain[0][0]).text


def test_manifest_outside_a_zip_is_refused(campaign, curator):
    fields = {"campaign": campaign.pk, "kind": "leaf", "file": ContentFile(b"file,class\n", "manifest.csv")}

    response = log_in_to_admin(curator).post(reverse("admin:observation_import"), fields)

    assert "from a zip" in response.text
    assert not campaign.uploads.exists()


def test_damaged_zip_is_named_without_a_temporary_path(curator):
    page = PreviewPage.upload(curator, "leaf", b"PK\x03\x04 cut short", "photos.zip")

    assert ">photos.zip is damaged or cut short.<" in page.text


def test_uploaded_zip_is_imported_deleted_and_withdrawn(campaign, curator, leaf_directory, tmp_path):
    archive_path = Path(shutil.make_archive(tmp_path / "leaves", "zip", leaf_directory / "iron", "."))

    message = PreviewPage.upload(curator, "leaf", archive_path.read_bytes(), "leaves.zip").confirm()

    assert message.startswith("Imported 10 new")
    stored_path = Job.objects.get(name="curation.import_upload").arguments["path"]
    assert not (settings.HOME / "files" / stored_path).exists()

    run_admin_action(curator, "withdraw_import", campaign.imports.get(), confirmed=1)
    run_jobs()

    assert not campaign.observations.filter_included().exists()
