"""Spectra through the API: screening, instruments, context photos and samples."""

from uuid import uuid4

import numpy as np
import pytest

from backend.learning.inference import claim_batch, predict_batch, predict_pending
from backend.observations.models import Observation
from backend.spectra.instruments import record_instrument
from ml.spectra.synthetic import HANDHELD_NM, SyntheticSoil
from tests.support import photos, profiles
from tests.support.spectra import make_scan_csv

SOIL = SyntheticSoil.from_seed(0).scan_dried()
LUCKY_BAY = 0.95 + HANDHELD_NM / 1e5


def send_spectrum(client, *contents, **fields):
    return client.send(*(contents or [make_scan_csv()]), kind="spectrum", **fields)


def test_spectrum_is_screened_without_model(owner):
    readings = {
        "wavelengths_nm": HANDHELD_NM.tolist(),
        "reflectance": [SOIL.tolist(), SOIL.tolist(), (SOIL / 2).tolist()],
    }
    request = {"id": str(uuid4()), "kind": "spectrum", "scan": readings, "attributes": {"variety": "IR64"}}

    responses = [owner.post(f"{owner.root}/observations", request, format="json") for _ in range(2)]
    predict_pending()

    body = owner.get_observation(Observation.objects.get())
    assert [response.status_code for response in responses] == [201, 200]
    assert body["status"] == "awaiting_expert"
    assert body["attributes"] == {"variety": "IR64"}
    assert body["prediction"]["flags"] == ["not_standardised", "stray_replicate"]
    assert body["prediction"]["stages"]["scan"] == {"range_nm": [1350, 2550], "replicates": 3, "strays": [3]}
    assert owner.get(body["files"][0]["readings_url"]).json() == readings


def test_curator_overrides_rejection_of_white_reference(owner, curator):
    white_reference = send_spectrum(owner, make_scan_csv(LUCKY_BAY))
    assert white_reference.status == "rejected"
    assert white_reference.current_class == "not_soil"
    assert "scan again" in white_reference.prediction["advice"]

    assert owner.put(owner.get_url(white_reference, "/verdict"), {"is_soil": True}, format="json").status_code == 403
    curator.put(owner.get_url(white_reference, "/verdict"), {"is_soil": True}, format="json")
    predict_pending()

    body = owner.get_observation(white_reference)
    assert body["status"] == "awaiting_expert"
    assert body["prediction"]["stages"]["gate"]["by"] == "curator"
    assert white_reference.predictions.get().value["advice"] == ""


def test_instrument_record_determines_unit(campaign, owner):
    content = make_scan_csv(-np.log10(SOIL), header="x,y")
    rejected = owner.submit(content, kind="spectrum", instrument="N1")
    record_instrument(campaign, "n1", {"quantity": "absorbance"})

    accepted = owner.submit(content, kind="spectrum", instrument="N1")
    record_instrument(campaign, "n1", {"quantity": "fraction"})  # too late to change the stored spectrum
    predict_pending()

    assert rejected.status_code == 400
    assert accepted.status_code == 201
    assert "reflectance or absorbance" in rejected.data["file"][0]
    assert Observation.objects.get().prediction["curves"]["raw"] == pytest.approx(SOIL[::2], abs=1e-4)


def test_standards_give_dated_correction_factors(campaign, owner, teammate, curator):
    curator.post(f"{curator.root}/instruments", {"code": "bench", "is_reference": True}, format="json")
    record_instrument(campaign, "N1", {"holder": owner.user})
    may_spectrum = send_spectrum(owner, instrument="n1", observed_at="2026-05-10T10:00Z")
    july_spectrum = send_spectrum(owner, instrument="n1", observed_at="2026-07-10T10:00Z")
    assert "not_standardised" in may_spectrum.prediction["flags"]

    standard = send_spectrum(curator, make_scan_csv(LUCKY_BAY), instrument="bench", sample="Lucky Bay")
    for client, gain, day in [(owner, 0.8, "04-01"), (owner, 0.9, "06-01"), (teammate, 0.6, "07-01")]:
        send_spectrum(
            client,
            make_scan_csv(gain * LUCKY_BAY),
            instrument="N1",
            sample="lucky bay",
            observed_at=f"2026-{day}T08:00Z",
        )

    assert standard.status == "answered"
    assert standard.prediction["flags"] == ["soil_standard"]
    for spectrum, gain, day in [(may_spectrum, 0.8, "2026-04-01"), (july_spectrum, 0.9, "2026-06-01")]:
        prediction = owner.get_observation(spectrum)["prediction"]
        header, first_row, *_ = owner.get(prediction["curves_url"]).text.split()
        assert prediction["flags"] == []
        assert prediction["stages"]["standardised_on"] == day
        assert header == "wavelength_nm,raw,standardised"
        assert list(map(float, first_row.split(","))) == pytest.approx([1350, SOIL[0], SOIL[0] / gain], abs=2e-4)


@pytest.mark.parametrize(
    ("exif", "flags"),
    [
        ({"position": (15, 121), "taken": "2026:07:31 06:10:00"}, []),
        ({"position": (15.01, 121)}, ["photo_elsewhere"]),
        ({"taken": "2026:07:31 12:10:00"}, ["photo_at_other_time"]),
    ],
)
def test_context_photo_is_checked_against_position_and_time(owner, exif, flags):
    spectrum = send_spectrum(
        owner,
        photos.make_jpeg_with_exif(**exif),
        make_scan_csv(),
        latitude=15,
        longitude=121,
        observed_at="2026-07-31T06:00+08:00",
    )

    photo_file, spectrum_file = owner.get_observation(spectrum)["files"]
    assert spectrum.flags == flags
    assert owner.get(photo_file["picture_url"]).status_code == 200
    assert spectrum_file["picture_url"] is None
    assert owner.get(owner.get_url(spectrum, "/files/2/picture")).status_code == 404


def test_context_photo_without_spectrum_is_rejected(owner):
    assert "Send the scan" in owner.submit(kind="spectrum").data["file"][0]


def test_dried_spectrum_inherits_sample_position_in_any_order(owner):
    early = send_spectrum(owner, sample="B1", soil_state="dried", latitude=50, longitude=5)
    field = send_spectrum(
        owner, sample="b1", soil_state="field", latitude=15, longitude=121, top_cm=0, bottom_cm=20, place="P"
    )
    late = send_spectrum(owner, sample="B1", latitude=50, longitude=5)

    for spectrum in (early, late):
        body = owner.get_observation(spectrum)
        assert body["latitude"] == 15
        assert body["position_source"] == "sample"
        assert body["bottom_cm"] == 20
        assert body["place"] == "P"
    owner.post(owner.get_url(field, "/amendments"), {"latitude": 16, "longitude": 121, "bottom_cm": 30}, format="json")
    assert owner.get_observation(late)["latitude"] == 16
    assert owner.get_observation(late)["bottom_cm"] == 30


def test_naming_other_members_sample_or_place_neither_reveals_nor_moves_it(owner, teammate, curator):
    owner.post(
        f"{owner.root}/samples", {"code": "B1", "latitude": 15.123, "longitude": 121.456, "place": "P"}, format="json"
    )

    by_sample = send_spectrum(teammate, sample="B1")
    by_place = send_spectrum(teammate, sample="B2", place="P")
    bodies = [teammate.get_observation(spectrum) for spectrum in (by_sample, by_place)]
    teammate.post(teammate.get_url(by_sample, "/amendments"), {"latitude": 1, "longitude": 1}, format="json")
    move_response = teammate.post(f"{owner.root}/samples", {"code": "B1", "latitude": 1, "longitude": 1}, format="json")

    assert [body["latitude"] for body in bodies] == [None, 15.1]
    assert bodies[1]["position_is_exact"] is False
    assert curator.get_observation(by_place)["latitude"] == 15.123
    assert move_response.status_code == 403
    assert owner.get_observation(send_spectrum(owner, sample="B1"))["latitude"] == 15.123


def test_spectrum_includes_horizon_of_visible_profile(owner, teammate, django_assert_max_num_queries):
    profile = owner.send(profiles.make_profile_photo(1)[0], kind="profile", place="P", depth_cm=100)
    deepest_horizon = owner.get_observation(profile)["prediction"]["horizons"][-1]
    owners_spectrum = send_spectrum(owner, place="P", sample="B1", top_cm=90, bottom_cm=100)
    teammates_spectrum = send_spectrum(teammate, place="P", sample="B2", top_cm=90, bottom_cm=100)

    with django_assert_max_num_queries(10):  # of which 4 serve all the profiles of a page
        results = owner.get(f"{owner.root}/observations").json()["results"]

    assert results[0]["horizon"] == deepest_horizon
    assert owner.get_observation(owners_spectrum)["horizon"] == deepest_horizon
    assert teammate.get_observation(teammates_spectrum)["horizon"] is None


def test_amendment_during_inference_triggers_new_prediction(owner):
    owner.submit(make_scan_csv(), kind="spectrum")
    batch = claim_batch()

    owner.post(owner.get_url(batch[0], "/amendments"), {"soil_state": "field"}, format="json")
    predict_batch(batch)
    predict_pending()

    assert owner.get_observation(batch[0])["prediction"]["stages"]["state"] == "field"
