"""Exporting a model, and using it in another campaign and in `spadework predict`."""

import csv
import os
import re
import subprocess
import sys

import pytest
from django.core.exceptions import ValidationError
from django.core.files.base import ContentFile
from django.core.management import CommandError
from django.urls import reverse

from backend.campaigns.services import create_campaign
from backend.core import storage
from backend.curation.imports.importer import import_observations
from backend.curation.model_packages import importing
from backend.curation.model_packages.term_mapping import map_terms
from backend.curation.reports.metrics import format_headline
from backend.learning import serving
from backend.learning.advice_evidence import describe_advice_status
from backend.learning.external_models import copy_version
from ml.packages.archive import ModelPackage
from ml.packages.card import PackageTerm
from ml.packages.errors import PackageError
from ml.packages.kinds import get_package_kind
from ml.packages.predictor import Predictor
from ml.spectra.synthetic import SyntheticSoil, write_library, write_scan
from tests.support.admin import get_admin_url, log_in_to_admin
from tests.support.api import MemberClient
from tests.support.packages import export_model, import_model, predict_to_rows, run_job, run_trial_in_process
from tests.support.photos import make_leaf_jpeg
from tests.support.surveys import read_streaming_body
from tests.support.training import permute_labels


@pytest.fixture
def trial_in_process(monkeypatch):
    monkeypatch.setattr(importing, "run_trial", run_trial_in_process)


def test_leaf_model_round_trips(campaign, owner, model, tmp_path, trial_in_process):
    photo = make_leaf_jpeg("iron", 70)
    expected = owner.send(photo).prediction["top"]
    path = export_model(tmp_path, "rice", "leaf", "--licence", "CC-BY-4.0")
    target = create_campaign("maize", {"leaf": ["Fe", "Zinc"]})

    earlier_uploads = set(storage.list_files("uploads"))

    job = import_model(target, path, Iron="fe")

    assert "iron as fe" in job.message
    assert "Added to the campaign: nitrogen, phosphorus" in job.message
    assert "Reported by rice, not measured here." in job.message
    prediction = MemberClient(target, "surveyor", "contributor").send(photo).prediction
    assert prediction["top"] == [expected[0] | {"label": "fe"}, *expected[1:]]
    assert describe_advice_status(target)["leaf"].startswith("Off.")
    assert set(storage.list_files("uploads")) == earlier_uploads
    with pytest.raises(CommandError, match="imported under the licence"):
        export_model(tmp_path, "maize", "leaf", "--licence", "MIT")

    package = ModelPackage.read(path)
    weights_name = next(name for name in package.model_files if name.endswith(".safetensors"))
    del package.model_files[weights_name]
    with pytest.raises(PackageError, match=f"it lacks model/{weights_name}"):
        get_package_kind("leaf").load_model(package)

    (tmp_path / "a.jpg").write_bytes(photo[:100])
    (tmp_path / "b.jpg").write_bytes(photo)
    (tmp_path / "photos.csv").write_text("Photo;Notes\nmissing.jpg;a\nb.jpg;b\n")
    for source in (tmp_path, tmp_path / "photos.csv"):
        unreadable, row = predict_to_rows(path, source)
        assert unreadable["error"]
        assert row["file"] == "b.jpg"
        assert [row["label"], row["label_2"], row["label_3"]] == [entry["label"] for entry in expected]
        assert float(row["probability"]) == pytest.approx(expected[0]["probability"], abs=0.001)

    (tmp_path / "photos.csv").write_text("Photo;Notes\n;a\nb.jpg;b\n")
    assert "cell is empty" in predict_to_rows(path, tmp_path / "photos.csv")[0]["error"]

    predictor = Predictor(path)
    missing_file_error, prediction = predictor.predict([tmp_path / "missing.jpg", tmp_path / "b.jpg"])
    assert "missing.jpg cannot be read" in str(missing_file_error)
    assert prediction["top"][0]["label"] == expected[0]["label"]
    with pytest.raises(TypeError, match="expected a list of paths"):
        predictor.predict("b.jpg")

    package = ModelPackage.read(path)
    package.card.vocabulary.reverse()
    with pytest.raises(PackageError, match="differ in the codes, order or units"):
        get_package_kind("leaf").load_model(package)


def test_spectrum_model_round_trips_with_converted_units(campaign, owner, train, tmp_path, trial_in_process):
    write_library(tmp_path / "library.csv", 20)
    import_observations(campaign, "spectrum", tmp_path / "library.csv")
    train("spectrum")
    write_scan(tmp_path / "scan.csv", SyntheticSoil.from_seed(99).scan_dried())
    scan = (tmp_path / "scan.csv").read_bytes()
    expected = owner.send(scan, kind="spectrum").prediction["properties"]
    path = export_model(tmp_path, "rice", "spectrum")
    assert re.search(r"clay r2, dried, \d+-\d+ nm", ModelPackage.read(path).card.render_markdown())
    target = create_campaign("maize", {"spectrum": ["clay", "SOC (g/kg)"]})

    assert "cannot be converted" in import_model(target, path, ph="clay", clay="other").message
    assert "soc (converted from % to g/kg)" in import_model(target, path).message

    actual = MemberClient(target, "surveyor", "contributor").send(scan, kind="spectrum").prediction["properties"]
    assert actual["clay"] == expected["clay"]
    assert actual["soc"]["unit"] == "g/kg"
    for key in ("value", "low", "high"):
        assert actual["soc"][key] == pytest.approx(10 * expected["soc"][key], rel=0.005)
    assert Predictor(path).predict([tmp_path / "scan.csv"])[0]["properties"] == expected

    command = [sys.executable, "-m", "ops", "predict", path, tmp_path / "library.csv", "--out", tmp_path / "out.csv"]
    subprocess.run(command, env={"HOME": str(tmp_path / "home"), "PYTHONPATH": os.pathsep.join(sys.path)}, check=True)
    assert not (tmp_path / "home").exists()
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["sample"] for row in rows] == [f"synthetic-{seed}" for seed in range(20)]
    assert float(rows[3]["clay"]) == pytest.approx(SyntheticSoil.from_seed(3).properties["clay"], abs=5)


def test_admin_exports_and_imports(campaign, curator, model, trial_in_process):
    browser = log_in_to_admin(curator)
    browser.post(reverse("admin:modelversion_export", args=[model.pk]), {"licence": "CC0-1.0"})
    assert "being prepared" in browser.get(get_admin_url(model)).text
    run_job()
    assert "Download the package" in browser.get(get_admin_url(model)).text
    download = browser.get(reverse("admin:modelversion_package", args=[model.pk]))
    upload = ContentFile(read_streaming_body(download), "model.zip")

    fields = {"campaign": campaign.pk, "file": upload, "mapping": "phosphorus=boron"}
    browser.post(reverse("admin:modelversion_import"), fields)
    imported = run_job().version

    assert imported.promotion_status == "pending"
    assert serving.get_current_version(campaign.pk, "leaf") == model
    assert "Licence: CC0-1.0" in browser.get(get_admin_url(imported)).text
    assert "Nothing has changed since leaf-1" in run_job().message
    imported.refresh_from_db()
    assert format_headline(imported).endswith("This campaign's labels: 30.")

    assert "boron" not in campaign.get_vocabulary("leaf")
    serving.approve_version(imported)
    assert "boron" in campaign.get_vocabulary("leaf")


def test_local_model_must_beat_external_one(campaign, model, train):
    external = copy_version(model, campaign)
    serving.approve_version(external)
    assert train().promotion_status == "refused"

    permute_labels(campaign, "train")
    permute_labels(campaign, "held_out")

    assert "better than leaf-2 on 30" in train().reason
    external.refresh_from_db()
    assert external.metrics["local"]["overall"]["top_1"]["value"] == 0


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"boron": "iron"}, 'has no "boron"'),
        ({"iron": "potassium"}, "would become"),
        ({"iron": "not a leaf"}, "always"),
    ],
)
def test_invalid_mapping_is_refused(campaign, mapping, message):
    terms = [PackageTerm(code=code, name=code) for code in ("iron", "potassium")]

    with pytest.raises(ValidationError, match=message):
        map_terms(campaign, "leaf", terms, mapping)


def test_merged_class_maps_to_its_target_unless_the_model_has_both(campaign):
    campaign.terms.filter(code="iron").update(merged_into=campaign.terms.get(code="zinc"))
    iron, zinc = (PackageTerm(code=code, name=code) for code in ("iron", "zinc"))

    assert map_terms(campaign, "leaf", [iron], {})["iron"].code == "zinc"
    assert map_terms(campaign, "leaf", [iron, zinc], {})["iron"].code == "iron"
