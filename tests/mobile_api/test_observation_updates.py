"""Amendments, exclusions and feedback on a stored observation, and the place that it names."""

from uuid import uuid4

from backend.labels.models import Label
from tests.support import photos


def test_amendment_updates_observation_and_keeps_submitted_metadata(owner):
    fields = {"id": uuid4(), "latitude": 32, "longitude": 1, "accuracy_m": 3, "place": "A"}
    observation = owner.send(photos.make_leaf_jpeg(), **fields)
    url = owner.get_url(observation, "/amendments")

    body = owner.post(url, {"latitude": 1, "longitude": 32, "place": "B", "reason": "swapped"}, format="json").data
    assert body["latitude"] == 1
    assert body["accuracy_m"] is None
    assert body["position_source"] == "amendment"
    assert body["place"] == "B"
    assert body["amendments"][0]["reason"] == "swapped"
    assert owner.submit(**fields).data["latitude"] == 1

    body = owner.post(url, {"latitude": None, "longitude": None}, format="json").data
    assert body["latitude"] is None
    assert body["place"] == "B"
    observation.refresh_from_db()
    assert observation.metadata["latitude"] == 32


def test_empty_or_incomplete_amendment_is_rejected(owner):
    url = owner.get_url(owner.send(), "/amendments")

    for changes in ({}, {"latitude": 1}, {"latitude": None}, {"accuracy_m": 1}, [1], {"observed_at": 5}):
        assert owner.post(url, changes, format="json").status_code == 400, changes


def test_sender_cannot_undo_curators_exclusion(owner, curator):
    url = owner.get_url(owner.send(), "/exclusion")
    assert owner.put(url, {"reason": "practice"}, format="json").data["excluded"] == "practice"
    assert owner.delete(url).data["excluded"] == ""

    curator.put(url, {"reason": "not rice"}, format="json")
    assert owner.delete(url).status_code == 403
    assert curator.delete(url).data["excluded"] == ""


def test_feedback_is_recorded_without_creating_label(owner, model):
    observation = owner.send()
    url = owner.get_url(observation, "/feedback")

    assert owner.post(url, {"agrees": True}, format="json").data["sender_agrees"] is True
    body = owner.post(url, {"agrees": False, "label": "zinc"}, format="json").data
    assert body["sender_agrees"] is False
    assert body["label"] is None
    assert observation.votes.count() == 2
    assert not Label.objects.filter(observation=observation).exists()
    assert "label" in owner.post(url, {"agrees": False, "label": "gold"}, format="json").data


def test_equivalent_codes_name_the_same_place(owner, teammate):
    first_visit = owner.send(place="Plot 7", latitude=1, longitude=2)

    assert teammate.send(place=" PLOT\N{NO-BREAK SPACE}7").place == first_visit.place
    assert first_visit.place.position.coords == (2, 1)


def test_farmer_requires_consent(owner):
    response = owner.post(f"{owner.root}/places", {"code": "P-1", "farmer": "A farmer"}, format="json")

    assert list(response.data) == ["consented_at"]


def test_only_creator_and_curator_access_place(owner, teammate, viewer, curator):
    url = f"{owner.root}/places"
    place = {"code": "P-1", "farmer": "A farmer", "latitude": 1, "longitude": 2, "consented_at": "2026-07-31T06:00Z"}
    assert owner.post(url, place, format="json").status_code == 201

    assert [len(client.get(url).data["results"]) for client in (owner, curator, teammate, viewer)] == [1, 1, 0, 0]
    assert teammate.post(url, {"code": "p-1"}, format="json").status_code == 403
    assert curator.post(url, {"code": "p-1", "farmer": ""}, format="json").data["latitude"] == 1
