"""The dataset export for publication."""

import hashlib
import io
import json
import zipfile

import pytest
from django.core.management import CommandError, call_command
from PIL import Image

from backend.campaigns.services import create_campaign
from backend.curation.exports.public_records import build_public_label, build_public_metadata
from backend.curation.exports.soil_terms import SoilTerms
from backend.labels.votes import relabel_observation
from backend.learning.inference import predict_pending
from backend.observations.models import Observation
from tests.support.admin import log_in_to_admin
from tests.support.photos import make_jpeg_with_exif
from tests.support.samples import insert_sample, parse_csv, record_clay
from tests.support.spectra import make_scan_csv
from tests.support.surveys import read_streaming_body


@pytest.fixture
def survey(campaign, owner, curator):
    photo = make_jpeg_with_exif(position=(15.4321, 121.0123), taken="2026:07:31 06:12:34")
    leaf = owner.send(photo, names=["secret.jpg"], place="secret", attributes={"variety": "secret"})
    relabel_observation(leaf, curator.user, "leaf", "zinc")
    owner.send()  # unconfirmed
    owner.send(make_scan_csv(), photo, kind="spectrum", sample="secret-1", place="secret", instrument="secret")
    campaign.places.update(farmer="Secret Farmer")
    insert_sample(campaign, "secret-2", 121.0123, 15.4321)
    record_clay(campaign, {"secret-1": 30, "secret-2": 40}, "Secret's farm")
    predict_pending()


def test_publication_has_a_citation_and_no_personal_data(survey, campaign, curator, tmp_path):
    output_directory = tmp_path / "out"
    options = ["--format=publication", "--licence=CC-BY-4.0", "--author=Reyes, Ana", f"--out={output_directory}"]
    call_command("export_data", "rice", *options)

    paths = [path for path in output_directory.rglob("*") if path.is_file()]
    contents = {path.relative_to(output_directory).as_posix(): path.read_bytes() for path in paths}
    for name, content in contents.items():
        assert not any(text in content.lower() for text in (b"secret", b"owner", b"15.432", b"121.012", b"06:12")), name
    (photo,) = [content for name, content in contents.items() if name.endswith(".jpg")]
    assert not Image.open(io.BytesIO(photo)).getexif()
    assert "CC-BY-4.0" in contents["LICENSE"].decode()
    assert '"family-names": "Reyes"' in contents["CITATION.cff"].decode()
    assert f"{hashlib.sha256(photo).hexdigest()}  leaf/files/" in contents["SHA256SUMS"].decode()
    samples = parse_csv(contents["samples.csv"])
    assert [(row["latitude"], row["clay"]) for row in samples] == [("15.5", "30.0"), ("15.5", "40.0")]
    (scan,) = json.loads(contents["spectrum/dataset.json"])["items"]
    assert scan["stated"]["sample"] == samples[0]["sample"]

    form = {"campaign": campaign.pk, "authors": "Reyes, Ana", "licence": "CC-BY-4.0"}
    response = log_in_to_admin(curator).post("/admin/observations/observation/publish", form)
    assert zipfile.ZipFile(io.BytesIO(read_streaming_body(response))).read("SHA256SUMS") == contents["SHA256SUMS"]

    copy = create_campaign("copy")
    for kind in ("leaf", "spectrum"):
        call_command("import_data", "copy", kind, output_directory)
    assert copy.observations.filter(is_confirmed=True).count() == 2


def test_publication_requires_a_licence(campaign, tmp_path):
    with pytest.raises(CommandError, match="--licence"):
        call_command("export_data", "rice", "--format=publication", "--author=IRRI", f"--out={tmp_path}")


def test_description_is_published_only_as_vocabulary_terms(campaign):
    typed_fields = dict.fromkeys(("designation", "texture", "structure"), "Clay of Secret")
    standard_fields = {"designation": "2Btg1", "texture": "SiCL", "structure": "Weak, subangular blocky"}
    horizons = [{"top_cm": 0, "bottom_cm": 20, **typed_fields}, {"top_cm": 20, **standard_fields}]
    pit = Observation(soil_class="Secret's luvisols", described_horizons=horizons)

    metadata = build_public_metadata(campaign, pit, SoilTerms(campaign))
    label = build_public_label({"horizons": [{"top": 0, "designation": "Secret"}]}, SoilTerms(campaign))

    assert metadata["soil_class"] == "Luvisol"
    assert metadata["horizons"] == [
        {"top_cm": 0, "bottom_cm": 20},
        {"top_cm": 20, "designation": "2Btg1", "texture": "silty clay loam", "structure": "weak subangular blocky"},
    ]
    assert label == {"horizons": [{"top": 0}]}
