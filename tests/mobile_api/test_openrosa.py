"""Collect's requests against the real web server."""

import contextlib
import itertools
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit
from uuid import uuid4
from xml.etree import ElementTree

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st
from pyxform.validators import odk_validate

from backend.campaigns.models import Campaign
from backend.campaigns.questions.xforms import build_forms
from mobile_api.openrosa.instances import parse_instance
from tests.support import photos, profiles
from tests.support.collect import XFORMS_NAMESPACES, CollectClient, fill_form, parse_message
from tests.support.installation import wait_until
from tests.support.spectra import make_scan_csv

PHOTOS = {f"17{seed}.jpg": photos.make_leaf_jpeg("zinc", seed) for seed in range(3)}
SINGLE_PHOTO = {"170.jpg": PHOTOS["170.jpg"]}


@pytest.fixture(scope="module")
def phone(installation):
    installation.run("create_campaign", "odk-season", "--area", "10,10,30,20")
    return installation.add_contributor("odk-season")


@pytest.fixture(scope="module")
def collect(installation, phone):
    with CollectClient(f"{installation.url}/openrosa/{phone.headers['Authorization'].split()[1]}") as client:
        yield client


@pytest.fixture(scope="module")
def complete_form(collect):
    """A function that completes a form, and returns the observation's id and the XML."""
    forms = collect.download_forms()

    def create_instance(kind="leaf", **answers):
        uuid = str(uuid4())
        answers = {"instanceID": f"uuid:{uuid}", "file_1": "170.jpg"} | answers
        return uuid, fill_form(forms[f"odk-season-{kind}"], **answers)

    return create_instance


def wait_for_observation(phone, uuid):
    return phone.get(f"/observations/{uuid}", headers={"Prefer": "wait=10"}).raise_for_status().json()


def test_collect_request_sequence_stores_observation(collect, phone, complete_form):
    uuid, xml = complete_form(
        position="15.5 21.25 12.0 4.5", place="P1", consent="OK", farmer="Synthetic Farmer", q_variety="IR64"
    )

    preflight = collect.head(f"{collect.server_url}/submission", params=collect.device_query)
    response = collect.submit(xml, SINGLE_PHOTO)

    assert list(collect.download_forms(formID="odk-season-profile")) == ["odk-season-profile"]
    assert preflight.status_code == 204
    assert response.status_code == 201
    assert parse_message(response) == "Received."
    assert preflight.headers["X-OpenRosa-Accept-Content-Length"] == "10000000"
    assert response.headers["X-OpenRosa-Accept-Content-Length"] == "10000000"
    observation = wait_for_observation(phone, uuid)
    assert observation["status"] == "awaiting_expert"
    assert observation["latitude"] == 15.5
    assert observation["longitude"] == 21.25
    assert observation["accuracy_m"] == 4.5
    assert observation["observed_at"] == "2026-07-31T06:00:00+08:00"
    assert observation["attributes"] == {"variety": "IR64"}
    assert phone.get("/places").json()["results"][0]["farmer"] == "Synthetic Farmer"


def test_profile_form_sets_depth(collect, phone, complete_form):
    uuid, xml = complete_form("profile", depth_cm="120.0")

    collect.submit(xml, {"170.jpg": profiles.make_profile_photo()[0]})

    assert wait_for_observation(phone, uuid)["prediction"]["horizons"][-1]["bottom_cm"] == 120


def test_spectrum_form_sets_sample(collect, phone, complete_form):
    uuid, xml = complete_form(
        "spectrum", file_1="a.csv", file_9="170.jpg", sample_scanned="B7", top_cm="0", bottom_cm="20"
    )

    collect.submit(xml, SINGLE_PHOTO | {"a.csv": make_scan_csv()})

    observation = wait_for_observation(phone, uuid)
    assert observation["status"] == "awaiting_expert"
    assert observation["sample"] == "B7"
    assert observation["bottom_cm"] == 20
    assert observation["soil_state"] == "field"


def test_concurrent_resends_create_one_observation(installation, collect, phone, complete_form):
    uuid, xml = complete_form("profile")

    with ThreadPoolExecutor(5) as pool:
        responses = list(
            pool.map(lambda _: collect.submit(xml, {"170.jpg": profiles.make_profile_photo()[0]}), range(5))
        )

    assert [response.status_code for response in responses] == [201] * 5
    assert len(wait_for_observation(phone, uuid)["files"]) == 1
    query = "SELECT 1 FROM learning_prediction JOIN observations_observation o ON o.id = observation_id WHERE uuid = %s"
    assert len(installation.execute_sql(query, uuid)) == 1


def test_same_id_with_different_content_conflicts(collect, phone, complete_form):
    uuid, xml = complete_form(q_variety="IR64")
    collect.submit(xml, SINGLE_PHOTO)
    before = wait_for_observation(phone, uuid)

    responses = [
        collect.submit(xml.replace(b"IR64", b"IR8"), SINGLE_PHOTO),
        collect.submit(xml, {"170.jpg": PHOTOS["171.jpg"]}),
    ]

    assert [response.status_code for response in responses] == [409, 409]
    assert "different" in parse_message(responses[0])
    assert wait_for_observation(phone, uuid) == before


@pytest.mark.parametrize("order", list(itertools.permutations(PHOTOS))[::2])
def test_split_submission_is_accepted_in_any_order(collect, phone, complete_form, order):
    uuid, xml = complete_form(file_2="171.jpg", file_3="172.jpg")

    for name in [order[0], *order[:2]]:  # a retry starts from the first file
        assert collect.submit(xml, {name: PHOTOS[name]}, is_last=False).status_code == 201
    assert wait_for_observation(phone, uuid)["status"] == "incomplete"
    assert wait_for_observation(phone, uuid)["missing_files"] == [order[2]]
    collect.submit(xml, {order[2]: PHOTOS[order[2]]}, is_chunked=True)

    assert wait_for_observation(phone, uuid)["status"] == "awaiting_expert"
    assert [file["name"] for file in wait_for_observation(phone, uuid)["files"]] == list(PHOTOS)


def test_decoding_failure_after_201_sets_failed_status(collect, phone, complete_form):
    uuid, xml = complete_form()

    assert collect.submit(xml, {"170.jpg": photos.make_undecodable_jpeg()}).status_code == 201

    assert wait_for_observation(phone, uuid)["status"] == "failed"
    assert phone.get(f"/observations/{uuid}/files/1").content == photos.make_undecodable_jpeg()


def test_file_one_byte_over_limit_is_rejected(collect, complete_form):
    _, xml = complete_form()

    response = collect.submit(xml, {"170.jpg": PHOTOS["170.jpg"].ljust(50 * 2**20 + 1)})

    assert response.status_code == 413
    assert "limit of 50 MB" in parse_message(response)


def test_body_one_byte_over_limit_is_rejected(installation, collect):
    with socket.create_connection(("127.0.0.1", installation.port)) as connection:
        headers = f"Host: localhost\r\nContent-Length: {200 * 2**20 + 1}\r\nConnection: close\r\n"
        connection.sendall(f"POST {urlsplit(collect.server_url).path}/submission HTTP/1.1\r\n{headers}\r\n".encode())
        raw_response = connection.makefile("rb").read()

    for expected in (b" 413 ", b"x-openrosa-version", b"OpenRosaResponse", b"200 MB"):
        assert expected in raw_response


def test_dropped_connection_stores_nothing(installation, collect, phone, complete_form):
    uuid, xml = complete_form()
    request = collect.build_request(
        "POST", f"{collect.server_url}/submission", files={"xml_submission_file": xml, **SINGLE_PHOTO}
    )
    body = request.read()
    truncated_body = body[: len(body) * 6 // 10]
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    with socket.create_connection(("127.0.0.1", installation.port)) as connection:
        connection.sendall(f"POST {request.url.path} HTTP/1.1\r\n{head}\r\n".encode() + truncated_body)

    assert phone.get(f"/observations/{uuid}").status_code == 404
    assert collect.submit(xml, SINGLE_PHOTO).status_code == 201


@pytest.mark.parametrize(
    ("answers", "exif", "expected"),
    [
        ({"position": "15 21 0 5"}, None, {"latitude": 15, "position_source": "request", "flags": []}),
        ({"position": "0 0 0 0"}, (16, 22), {"latitude": 16, "position_source": "exif"}),
        ({"position": "0.0 0.0 0.0 0.0"}, (0, 0), {"latitude": None}),
        ({"position": "0 21 0 0"}, None, {"latitude": 0, "accuracy_m": None}),
        ({"position": "21 15"}, None, {"flags": ["outside_area"]}),
        ({"observed_at": "2099-01-01T06:00:00.000+08"}, None, {"flags": ["time_in_future"]}),
    ],
)
def test_position_and_time_are_resolved(collect, phone, complete_form, answers, exif, expected):
    uuid, xml = complete_form(**answers)

    collect.submit(xml, {"170.jpg": photos.make_jpeg_with_exif(position=exif)})

    assert expected.items() <= wait_for_observation(phone, uuid).items()


def test_heic_with_jpg_extension_is_detected(collect, phone, complete_form):
    uuid, xml = complete_form()

    collect.submit(xml, {"170.jpg": photos.get_real_data_path("formats/phone-photos/IMG_5195.HEIC").read_bytes()})

    assert wait_for_observation(phone, uuid)["files"][0]["media_type"] == "image/heic"


def test_old_or_edited_form_is_accepted(installation, collect, phone):
    installation.execute_sql(
        "UPDATE campaigns_question SET type = 'number' WHERE key = 'growth_stage' "
        "AND campaign_id = (SELECT id FROM campaigns_campaign WHERE slug = 'odk-season')"
    )
    xml = b"""<data id="odk-season-leaf" version="old" xmlns:orx="http://openrosa.org/xforms">
        <file_1>170.jpg</file_1><q_growth_stage>choice:late%20booting</q_growth_stage><group><weeds>few</weeds></group>
        <orx:meta><orx:instanceID>imei:35/17</orx:instanceID></orx:meta></data>"""

    responses = [collect.submit(xml, SINGLE_PHOTO) for _ in range(2)]

    newest, previous = phone.get("/observations").json()["results"][:2]
    assert [response.status_code for response in responses] == [201, 201]
    assert newest["attributes"] == {"growth_stage": "late booting", "weeds": "few"}
    assert previous["attributes"] != newest["attributes"]  # the resend created no second observation


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (b'<!DOCTYPE d [<!ENTITY a "aa"><!ENTITY b "&a;&a;&a;">]><data id="odk-season-leaf">&b;</data>', "no entities"),
        (b'<!DOCTYPE d [<!ENTITY a SYSTEM "synthetic.txt">]><data id="odk-season-leaf">&a;</data>', "no entities"),
        (b"<a>" * 9000 + b"</a>" * 9000, "nested more than 20"),
        (b"<a>" * 100_000, "limit of 64,000 bytes"),
        (b"<data", "damaged"),
        (b'<data id="maize-leaf"/>', "not one of the campaign"),
        (b'<data id="odk-season-leaf"/>', "no instanceID"),
        (b'<data id="odk-season-leaf"><position>north</position><instanceID>a</instanceID></data>', "latitude: "),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_xml_gets_specific_error_message(collect, xml, message):
    response = collect.submit(xml, SINGLE_PHOTO)

    assert response.status_code in (400, 413)
    assert message in parse_message(response)


def test_tokens_are_redacted_from_logs(installation, collect, complete_form):
    viewer_token = installation.run("add_member", "odk-season", "funder", "--role", "viewer").split()[-1]

    responses = [
        CollectClient(f"{installation.url}/openrosa/{token}").submit(complete_form()[1], SINGLE_PHOTO)
        for token in (viewer_token, "mistyped")
    ]
    responses.append(collect.get(f"{collect.server_url}/nowhere"))

    assert [response.status_code for response in responses] == [403, 403, 404]
    assert all(parse_message(response) for response in responses)
    wait_until(lambda: "/openrosa/[token]/nowhere" in (installation.home / "logs/web.log").read_text())
    logs = "".join(path.read_text() for path in installation.home.glob("logs/*"))
    assert not any(token in logs for token in (viewer_token, "mistyped", collect.server_url.rpartition("/")[2]))


@given(st.integers(0, 120), st.integers(0, 20), st.binary(max_size=6))
def test_corrupt_xml_is_parsed_or_rejected(start, length, replacement):
    xml = b'<?xml version="1.0" encoding="UTF-8"?><d id="rice-leaf"><q_a>choice:%00</q_a><instanceID>1</instanceID></d>'

    with contextlib.suppress(ValidationError):
        instance = parse_instance(Campaign(slug="rice"), xml[:start] + replacement + xml[start + length :])
        assert instance.kind == "leaf"
        assert "\0" not in "".join(instance.attributes.values())


@pytest.fixture
def campaign_with_markup(campaign):
    campaign.name = "Rice & ${place} <b>"
    campaign.questions.create(
        key="2nd-crop", text="${place} *or* instance('x')/root <b>?", type="choice", choices=["a b", "é/${x}", "a b"]
    )
    campaign.questions.create(key="place", text="Age\x07", type="number")
    return campaign


def test_markup_in_questions_is_escaped(campaign_with_markup):
    form = build_forms(campaign_with_markup)["leaf"]
    choice = ElementTree.fromstring(form.xml).findall(".//instance[@id='list_2']//name", XFORMS_NAMESPACES)[1].text

    instance = parse_instance(
        campaign_with_markup, fill_form(form.xml, **{"q_2nd-crop": choice, "q_place": "3", "place": "P"})
    )

    assert b"<output" not in form.xml
    assert instance.attributes == {"2nd-crop": "é/${x}", "place": "3"}
    assert instance.metadata["place"] == "P"
    campaign_with_markup.questions.filter(key="place").delete()
    assert build_forms(campaign_with_markup)["leaf"].version != form.version


@pytest.mark.skipif(not shutil.which("java"), reason="ODK Validate needs Java")
def test_odk_validate_accepts_every_form(campaign_with_markup, tmp_path):
    for kind, form in build_forms(campaign_with_markup).items():
        path = tmp_path / f"{kind}.xml"
        path.write_bytes(form.xml)

        assert odk_validate.check_xform(path) == []
