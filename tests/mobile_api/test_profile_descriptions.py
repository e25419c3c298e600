"""Described profiles: through the API and the admin, as labels, and with their lab values."""

import csv
import io
import json
from uuid import uuid4
from xml.etree import ElementTree

import pytest
from django.core.management import call_command
from django.urls import reverse

from backend.kinds.imports.items import Measurement
from backend.kinds.profile.munsell import parse_munsell
from backend.kinds.spectrum.catalogue import STANDARD_PROPERTIES
from backend.learning.inference import predict_pending
from backend.observations.models import Observation
from backend.observations.state import request_backlog_predictions
from backend.profiles.drawing import render_profile_column
from backend.profiles.records import load_profiles
from backend.spectra import lab
from labeling.models import ReviewProject
from labeling.queue import get_backlog
from ml.horizons.layout import BACKGROUND, IGNORED, HorizonLayout
from tests.support.admin import get_admin_url, log_in_to_admin
from tests.support.profiles import make_profile_photo
from tests.support.spectra import make_scan_csv

HORIZONS = [
    {
        "top_cm": 0,
        "bottom_cm": 22.5,
        "designation": "Ap",
        "colour": "10YR 3/2",
        "texture": "silt loam",
        "structure": "weak <granular>",
        "coarse_fragments_pct": 5,
        "boundary_distinctness": "clear",
        "boundary_topography": "wavy",
        "attributes": {"roots": "many"},
    },
    {"top_cm": 22.5, "bottom_cm": 60, "designation": "Bt"},
]


def describe(client, **fields):
    body = {"id": str(uuid4()), "kind": "profile", "soil_class": "Haplic Luvisol", "horizons": HORIZONS} | fields
    return client.post(f"{client.root}/observations", body, format="json")


@pytest.fixture
def profile(campaign, owner):
    """A description without a photo, whose place has three analysed samples. Its sender recorded only the first."""
    response = describe(owner, place="P1", latitude=15, longitude=121)
    place = campaign.places.get()
    measurements = []
    for top_cm, bottom_cm, clay, qualifier in [(0, 5, 10, ""), (5, 20, 30, ""), (20, 50, 2, "<")]:
        recorder = None if top_cm else owner.user
        sample = place.samples.create(
            campaign=campaign, code=f"S{top_cm}", top_cm=top_cm, bottom_cm=bottom_cm, recorded_by=recorder
        )
        measurements.append(
            Measurement(1, sample.code, "", STANDARD_PROPERTIES["clay"], clay, clay, "%", qualifier, "")
        )
    lab.record_batch(campaign, None, "March", measurements)
    return Observation.objects.get(uuid=response.data["id"])


def test_description_is_complete_without_a_photo(campaign, owner):
    body = describe(owner).json()
    request_backlog_predictions(campaign.observations.all())

    assert body["status"] == "answered"
    assert body["soil_class"] == "Haplic Luvisol"
    assert body["horizons"][0].items() >= HORIZONS[0].items()
    assert [horizon["label"] for horizon in body["horizons"]] == ["a", "b"]
    assert not campaign.observations.filter_pending()
    assert not get_backlog(ReviewProject(campaign=campaign, kind="profile"))


def test_resend_is_harmless_and_another_description_conflicts(owner):
    observation_id = describe(owner).data["id"]

    assert describe(owner, id=observation_id).status_code == 200
    assert describe(owner, id=observation_id, horizons=HORIZONS[:1]).status_code == 409


@pytest.mark.parametrize(
    ("horizons", "message"),
    [
        ([{"top_cm": 20, "bottom_cm": 10}], "Horizon 1, bottom_cm"),
        ([{"top_cm": 20}, {"top_cm": 0}], "Horizon 2, top_cm"),
        ([{"bottom_cm": 10}], "Horizon 1, top_cm"),
        ([{"top_cm": 0, "colour": "brown"}], "Munsell"),
        ([{"top_cm": 0, "color": "10YR 3/2"}], "got 'color'"),
        ([{"top_cm": 0, "boundary_topography": "flat"}], "smooth, wavy"),
        ([{"top_cm": 0, "attributes": {"a\0": "b"}}], "Horizon 1, attributes"),
        ("[", "not valid JSON"),
    ],
)
def test_invalid_horizon_is_named(owner, horizons, message):
    response = describe(owner, horizons=horizons)

    assert response.status_code == 400
    assert message in response.json()["horizons"][0]


def test_lab_values_join_horizons_for_those_who_may_view_them(profile, owner, viewer):
    upper, lower = viewer.get_observation(profile)["horizons"]
    own_upper, own_lower = owner.get_observation(profile)["horizons"]

    assert upper["properties"]["clay"].items() >= {"value": 25, "unit": "%", "sample_count": 2}.items()
    assert lower["properties"]["clay"].items() >= {"value": 2, "qualifier": "<", "sample_count": 1}.items()
    assert upper["attributes"] == {}
    assert own_upper["properties"]["clay"]["value"] == 10
    assert own_lower["properties"] == {}


def test_scan_gets_the_described_horizon_of_its_sample(profile, owner):
    response = owner.submit(make_scan_csv(), kind="spectrum", place="P1", sample="new", top_cm=30, bottom_cm=40)

    assert response.data["horizon"]["designation"] == "Bt"


def test_aqp_export_has_the_description_and_lab_values(profile, tmp_path):
    call_command("export_data", "rice", "--format", "aqp", "--out", tmp_path / "pits.csv", stdout=io.StringIO())

    upper, lower = csv.DictReader((tmp_path / "pits.csv").read_text().splitlines())
    expected = {"bottom": "22.5", "hue": "10YR", "texture": "silt loam", "soil_class": "Haplic Luvisol", "clay": "25.0"}
    assert upper.items() >= expected.items()
    assert lower["clay_qualifier"] == "<"


def test_column_shows_colours_text_and_values(profile, curator):
    svg = ElementTree.fromstring(render_profile_column(load_profiles(curator.member, [profile])[profile.pk]))

    red, green, blue = bytes.fromhex(svg.find("{*}rect").get("fill")[1:])
    assert 100 > red > green > blue
    assert {"Ap, 10YR 3/2, silt loam, weak <granular>", "Clay", "30", "<2", "22.5"} <= set(svg.itertext())


def test_description_with_a_scale_labels_its_photo_until_it_is_removed(owner):
    tape_marks = "[[0.25, 0], [0.75, 100]]"
    observation = owner.send(
        make_profile_photo()[0], kind="profile", horizons=json.dumps(HORIZONS), tape_marks=tape_marks
    )

    label = owner.get_observation(observation)["label"]
    assert label["source"] == "field"
    assert [horizon["bottom"] for horizon in label["horizons"]] == [0.3625, 0.55]
    assert [horizon["bottom_cm"] for horizon in label["horizons"]] == [22.5, 60]
    assert HorizonLayout.from_json(observation.label).mask[[0, 70, 120, 200], 0].tolist() == [BACKGROUND, 1, 2, IGNORED]
    amended = owner.post(owner.get_url(observation, "/amendments"), {"horizons": None}, format="json").json()
    assert amended["label"] is None
    assert {horizon["source"] for horizon in amended["horizons"]} == {"model"}


def test_amended_scale_labels_the_horizons_that_the_photo_shows(owner):
    observation = owner.send(make_profile_photo()[0], kind="profile", horizons=json.dumps(HORIZONS))
    assert observation.label is None

    owner.post(owner.get_url(observation, "/amendments"), {"depth_cm": 40}, format="json")
    predict_pending()

    body = owner.get_observation(observation)
    assert [horizon["top_cm"] for horizon in body["label"]["horizons"]] == [0, 22.5]
    assert body["horizons"][1]["bottom_cm"] == 60


def build_form_data(*rows, **fields):
    cells = {f"form-{index}-{key}": value for index, row in enumerate(rows) for key, value in row.items()}
    return {"form-TOTAL_FORMS": len(rows) + 1, "form-INITIAL_FORMS": 0} | cells | fields


def test_admin_describes_a_new_profile(campaign, curator):
    admin = log_in_to_admin(curator)
    rows = [{"top_cm": 10, "designation": "C"}, {"top_cm": 0, "bottom_cm": 10, "colour": "5YR 4/4"}]
    data = build_form_data(*rows, id=uuid4(), campaign=campaign.pk, soil_class="Regosol", observed_at="2026-07-31")

    invalid_response = admin.post(reverse("admin:observation_new_profile"), data | {"form-1-colour": "red"})
    admin.post(reverse("admin:observation_new_profile"), data)

    observation = campaign.observations.get()
    assert "Expected a Munsell colour" in invalid_response.text
    assert observation.described_horizons == rows[::-1]
    assert "profile-column" in admin.get(get_admin_url(observation)).text


def test_admin_amends_a_description_and_keeps_its_attributes(campaign, profile, curator):
    data = build_form_data({"top_cm": 0, "bottom_cm": 25, "stored_index": 0}, soil_class="Cambisol")

    log_in_to_admin(curator).post(reverse("admin:observation_description", args=[profile.pk]), data)

    profile.refresh_from_db()
    assert profile.soil_class == "Cambisol"
    assert profile.described_horizons == [{"top_cm": 0, "bottom_cm": 25, "attributes": {"roots": "many"}}]
    assert profile.metadata["horizons"] == HORIZONS
    assert campaign.audit_log.filter(change="Amended the description.").exists()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7,5 yr 2.5/1", "7.5YR 2.5/1"),
        ("75YR54", "7.5YR 5/4"),
        ("10YR32", "10YR 3/2"),
        ("N 4/0", "N 4/"),
        ("Gley 1 5/10Y", "10Y 5/1"),
        ("10YR 3", "None"),
    ],
)
def test_munsell_notations(text, expected):
    assert str(parse_munsell(text)) == expected
