"""Reference photos: who may be chosen, what members get, and when a photo disappears."""

import io

import pytest
from django.utils import timezone
from PIL import Image

from backend.curation.models import ReferencePhoto
from backend.curation.privacy.erasure import request_erasure
from backend.curation.reference_photos import MAX_PHOTOS_PER_CLASS
from tests.support import photos
from tests.support.admin import get_admin_url, log_in_to_admin, run_admin_action, run_jobs
from tests.support.places import add_leaf


def make_photo_with_metadata():
    exif = Image.Exif()
    exif[0x013B] = "Amina"  # Artist
    buffer = io.BytesIO()
    Image.open(io.BytesIO(photos.make_leaf_jpeg())).resize((900, 600)).save(buffer, "JPEG", exif=exif, comment="Amina")
    return buffer.getvalue()


def choose(curator, *observations):
    run_admin_action(curator, "add_reference_photos", *observations, has_consent="on")


def list_photos(member):
    return member.get(f"{member.root}/reference-photos").json()


@pytest.fixture
def place(campaign):
    return campaign.places.create(code="P1", farmer="Amina", consented_at=timezone.now())


@pytest.fixture
def leaf(campaign, place, owner, curator):
    observation = campaign.observations.get(uuid=owner.submit(make_photo_with_metadata(), place="P1").data["id"])
    campaign.observations.update(is_processed=True, priority=None)
    run_admin_action(curator, "relabel_observations", observation, label="leaf/zinc")
    choose(curator, observation)
    return observation


def test_member_gets_a_small_anonymous_copy(leaf, teammate, outsider, curator):
    (photo,) = list_photos(teammate)

    content = teammate.get(f"{teammate.root}/reference-photos/{photo['id']}.jpg").content

    assert photo == {"id": str(ReferencePhoto.objects.get().uuid), "code": "zinc"}
    assert Image.open(io.BytesIO(content)).size == (360, 240)
    assert b"Amina" not in content
    assert outsider.get(f"{outsider.root}/reference-photos/{photo['id']}.jpg").status_code == 404
    assert "Zinc" in log_in_to_admin(curator).get(get_admin_url(ReferencePhoto(), "changelist")).text


@pytest.mark.parametrize("change", ["withdrawal", "relabelling", "consent", "erasure", "deletion"])
def test_photo_disappears(change, leaf, place, owner, teammate, curator):
    (photo,) = list_photos(teammate)

    match change:
        case "withdrawal":
            owner.put(owner.get_url(leaf, "/exclusion"), {"reason": "Wrong photo"}, format="json")
        case "relabelling":
            run_admin_action(curator, "relabel_observations", leaf, label="leaf/iron")
        case "consent":
            curator.post(f"{curator.root}/places", {"code": "P1", "farmer": "", "consented_at": None}, format="json")
        case "erasure":
            request_erasure(place, None)
            run_jobs()
        case "deletion":
            run_admin_action(curator, "delete_selected", ReferencePhoto.objects.get(), post="yes")

    assert list_photos(teammate) == []
    assert teammate.get(f"{teammate.root}/reference-photos/{photo['id']}.jpg").status_code == 404


def test_photo_needs_consent_and_a_confirmed_class(campaign, place, curator):
    ineligible_leaves = [
        add_leaf(campaign.places.create(code="No consent")),
        add_leaf(place, is_confirmed=False),
        add_leaf(place, "not_a_leaf"),
        add_leaf(place, excluded="Practice"),
    ]

    choose(curator, *ineligible_leaves)
    run_admin_action(curator, "add_reference_photos", add_leaf(place), has_consent="")

    assert not ReferencePhoto.objects.exists()


def test_class_has_a_limited_photo_count(place, curator):
    choose(curator, *(add_leaf(place) for _ in range(MAX_PHOTOS_PER_CLASS + 1)))

    assert len(list_photos(curator)) == MAX_PHOTOS_PER_CLASS
