"""Authentication, permissions and the visibility of observations."""

import io

import pytest
from django.db import connection
from PIL import Image

from backend.campaigns.models import Token
from backend.campaigns.services import revoke_tokens
from backend.labels.models import Vote
from backend.labels.votes import cast_vote
from tests.support.photos import make_jpeg_with_exif, make_undecodable_jpeg


@pytest.fixture
def observation(owner):
    photo = make_jpeg_with_exif(position=(15.4321, 121.0123), taken="2026:07:31 06:00:00")
    return owner.send(photo, names=["secret.jpg"], place="secret", sample="secret", attributes={"farmer": "secret"})


def test_tokens_are_stored_hashed_and_can_be_revoked(owner):
    assert owner.token not in str(list(Token.objects.values()))
    assert owner.get(owner.root).json()["questions"][0]["key"] == "variety"

    revoke_tokens(owner.member.tokens.all())
    assert owner.get(owner.root).status_code == 401


def test_inactive_and_anonymous_users_get_401(owner):
    owner.user.is_active = False
    owner.user.save()
    assert owner.submit().status_code == 401

    owner.credentials()
    assert owner.submit().status_code == 401


def test_observation_routes_enforce_permissions(observation, owner, curator, viewer, teammate, outsider):
    clients = [owner, curator, viewer, teammate, outsider]
    statuses_by_request = {
        ("get", ""): [200, 200, 200, 404, 404],
        ("get", "/files/1/picture"): [200, 200, 200, 404, 404],
        ("get", "/files/1"): [200, 200, 403, 404, 404],
        ("post", "/amendments"): [200, 200, 403, 404, 404],
        ("post", "/feedback"): [400, 403, 403, 404, 404],
        ("delete", "/exclusion"): [200, 200, 403, 404, 404],
    }
    for (method, route), expected_statuses in statuses_by_request.items():
        responses = [
            getattr(client, method)(client.get_url(observation, route), {"place": "P"}, format="json")
            for client in clients
        ]
        assert [response.status_code for response in responses] == expected_statuses, route
    assert viewer.submit().status_code == 403


def test_list_contains_only_visible_observations(observation, owner, curator, viewer, teammate, outsider):
    def count_results():
        clients = [owner, curator, viewer, teammate, outsider]
        return [len(client.get(f"{client.root}/observations").data["results"]) for client in clients]

    assert count_results() == [1, 1, 1, 0, 0]
    owner.put(owner.get_url(observation, "/exclusion"), {"reason": "practice"}, format="json")
    assert count_results() == [1, 1, 0, 0, 0]


def test_foreign_and_unknown_campaigns_return_the_same_404(owner, outsider):
    responses = [outsider.get(f"/api/v1/campaigns/{slug}/observations") for slug in ("rice", "nothing")]

    assert [response.status_code for response in responses] == [404, 404]
    assert responses[0].content == responses[1].content


def test_viewer_gets_coarse_position_and_no_personal_data(observation, owner, viewer):
    owner.post(owner.get_url(observation, "/amendments"), {"latitude": 15.4322, "longitude": 121.0123}, format="json")
    cast_vote(
        Vote(observation=observation, source="expert", reference="1", value={"label": "zinc"}, note="Dear secret")
    )

    data = viewer.get_observation(observation)
    assert data["latitude"] == 15.5
    assert data["longitude"] == 121.1
    assert data["label"]["label"] == "zinc"
    assert not any(leak in str(data) for leak in ("secret", "15.43", "121.01"))
    assert owner.get_observation(observation)["latitude"] == 15.4322


def test_served_image_has_no_metadata(observation, viewer):
    content = viewer.get(viewer.get_url(observation, "/files/1/picture"), headers={"Accept": "image/*"}).content

    assert [marker for marker, _ in Image.open(io.BytesIO(content)).applist] == ["APP0"]


def test_failed_file_is_never_decoded_in_the_web_process(owner):
    assert owner.get(owner.get_url(owner.send(make_undecodable_jpeg()), "/files/1/picture")).status_code == 404


def test_coarse_cell_contains_its_points(db):
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT max(abs(ST_X(cell) - x)), max(abs(ST_X(cell))), max(abs(ST_Y(cell))), "
            "bool_and(coarse_cell(cell) = cell) FROM generate_series(-180, 180, 0.025) AS x, "
            "coarse_cell(ST_Point(x, x / 2, 4326)) AS cell"
        )

        max_offset, max_longitude, max_latitude, is_idempotent = cursor.fetchone()

    assert max_offset == pytest.approx(0.1)
    assert max_longitude == 179.9
    assert max_latitude == 89.9
    assert is_idempotent


def test_pages_cover_everything_in_a_bounded_number_of_queries(owner, django_assert_max_num_queries):
    submitted_ids = [owner.submit(place=f"P{index}").data["id"] for index in range(7)]

    with django_assert_max_num_queries(5):
        first_page = owner.get(f"{owner.root}/observations?page_size=5&status=queued").json()
    second_page = owner.get(first_page["next"]).json()
    assert [item["id"] for item in first_page["results"] + second_page["results"]] == submitted_ids[::-1]
    assert owner.get(f"{owner.root}/observations?status=answered").data["results"] == []
