"""An observation with no position takes its place's."""

import json

from tests.support.admin import get_admin_url, log_in_to_admin
from tests.support.spectra import make_scan_csv
from tests.support.surveys import get_ids, get_tile_coordinates, query_ids, read_streaming_body


def post_place(client, **fields):
    assert client.post(f"{client.root}/places", {"code": "P"} | fields, format="json").status_code < 300


def test_position_follows_the_place(owner, curator):
    observation = owner.send(place="P")
    assert observation.position is None

    post_place(owner, latitude=15.4321, longitude=121.0123)
    data = owner.get_observation(observation)
    assert data["latitude"] == 15.4321
    assert data["position_source"] == "place"

    form = {"code": "P", "position": "POINT(120 14)"}
    assert log_in_to_admin(curator).post(get_admin_url(observation.place), form).status_code == 302
    assert owner.get_observation(observation)["latitude"] == 14


def test_naming_anothers_place_gives_only_its_cell(campaign, owner, teammate, curator):
    post_place(owner, latitude=15.4321, longitude=121.0123)

    scan = teammate.send(make_scan_csv(), kind="spectrum", place="p", sample="mine")
    leaf = teammate.send(place="p")

    data = teammate.get_observation(leaf)
    assert data["place"] == "P"
    assert data["latitude"] == 15.5
    assert not data["position_is_exact"]
    assert curator.get_observation(scan)["latitude"] == 15.4321
    texts = [teammate.get(f"{teammate.root}/{route}").text for route in ("changes", "samples", "places")]
    texts += [teammate.get(f"/ogc/collections/rice{route}").text for route in ("", "/items")]
    texts += [str(read_streaming_body(teammate.get(f"{teammate.root}/{name}"))) for name in ("samples.csv", "my-data")]
    assert "15.43" not in json.dumps(texts)
    assert query_ids(teammate, bbox="121,15.4,121.05,15.45") == set()
    assert query_ids(teammate, place="P") == get_ids(leaf)
    assert (
        teammate.get(
            "{}/tiles/{}/{}/{}.mvt".format(teammate.root, *get_tile_coordinates(121.0123, 15.4321, 16))
        ).content
        == b""
    )
