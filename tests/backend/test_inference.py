from datetime import timedelta
from pathlib import Path

import pytest
from django.core.files.storage import default_storage
from django.utils import timezone
from PIL import ImageFilter

from backend.curation.imports.importer import import_observations
from backend.learning import inference
from backend.learning.tasks import run_periodic_tasks
from backend.observations.models import Observation
from backend.observations.state import retry_failed_observations
from ml.leaf.synthetic import generate_leaf_photo
from ml.networks import runtime
from tests.support.photos import encode_image, make_leaf_jpeg, make_undecodable_jpeg


def expire_leases():
    Observation.objects.exclude(lease_until=None).update(lease_until=timezone.now() - timedelta(seconds=1))


def test_photo_is_checked_before_any_model(owner):
    photo = generate_leaf_photo("iron", 70)
    images_by_flag = {
        "dark": photo.point(lambda value: value // 8),
        "blurred": photo.filter(ImageFilter.GaussianBlur(4)),
        "not_a_leaf": photo.convert("L"),
    }

    for flag, image in images_by_flag.items():
        observation = owner.send(encode_image(image))

        response = owner.get_observation(observation)
        assert response["status"] == "awaiting_expert"
        assert response["prediction"]["top"] == []
        assert response["prediction"]["flags"] == [flag]


def test_first_model_predicts_earlier_observations(owner, labelled, train):
    observation = owner.send(make_leaf_jpeg("iron", 70))
    assert observation.status == "awaiting_expert"
    assert observation.prediction is None

    train()
    inference.predict_pending()
    response = owner.get_observation(observation)
    assert response["status"] == "answered"
    assert response["prediction"]["top"][0]["label"] == "iron"
    assert response["label"] is None


def test_periodic_task_requests_prediction_that_promotion_missed(owner, model):
    missed = owner.send()
    Observation.objects.filter(pk=missed.pk).update(
        prediction=None, has_model_prediction=False, status="awaiting_expert"
    )

    run_periodic_tasks()
    inference.predict_pending()
    assert owner.get_observation(missed)["status"] == "answered"
    assert missed.predictions.count() == 1


def test_several_photos_give_one_prediction(owner, model):
    observation = owner.send(
        make_leaf_jpeg("phosphorus", 70), make_leaf_jpeg("phosphorus", 71), make_leaf_jpeg("phosphorus", 72)
    )

    assert observation.predictions.get().value["top"][0]["label"] == "phosphorus"


def test_submission_is_claimed_before_imports(owner, campaign, leaf_directory):
    import_observations(campaign, "leaf", leaf_directory)
    submission_id = owner.submit().data["id"]

    assert [str(observation.uuid) for observation in inference.claim_batch()] == [submission_id]
    assert len(inference.claim_batch()) == runtime.select_batch_size(inference.BATCH_SIZE)


def test_gpu_claims_large_batches_of_imports_only(owner, campaign, leaf_directory, monkeypatch):
    import_observations(campaign, "leaf", leaf_directory)
    for _ in range(inference.BATCH_SIZE + 1):
        owner.submit()
    monkeypatch.setattr(runtime, "select_runtime", lambda: runtime.Runtime.TORCH_CUDA)

    assert [len(inference.claim_batch()) for _ in range(3)] == [inference.BATCH_SIZE, 1, 30]


def test_file_that_crashes_workers_is_retried_alone_and_then_fails(owner):
    crashing, valid = (Observation.objects.get(uuid=owner.submit().data["id"]) for _ in range(2))
    assert inference.claim_batch() == [crashing, valid]  # the worker crashes here
    assert inference.claim_batch() == []
    for _ in range(2):
        expire_leases()
        assert inference.claim_batch() == [crashing]  # the worker crashes again
        inference.predict_pending()

    expire_leases()
    inference.predict_pending()
    assert owner.get_observation(crashing)["status"] == "failed"
    assert owner.get_observation(valid)["status"] == "awaiting_expert"


def test_failure_is_reported_and_keeps_original(owner):
    owner.submit(make_leaf_jpeg())
    failed = owner.send(make_undecodable_jpeg())

    assert sorted(Observation.objects.values_list("status", flat=True)) == ["awaiting_expert", "failed"]
    assert "damaged" in owner.get_observation(failed)["failure"]
    assert owner.get(owner.get_url(failed, "/files/1")).content == make_undecodable_jpeg()


def test_failed_observation_can_be_retried(owner):
    observation = Observation.objects.get(uuid=owner.submit().data["id"])
    original = Path(default_storage.path(observation.files.get().path))
    original.unlink()
    inference.predict_pending()
    assert "missing" in owner.get_observation(observation)["failure"]

    original.write_bytes(make_leaf_jpeg())
    retry_failed_observations(Observation.objects.all())
    inference.predict_pending()
    assert owner.get_observation(observation)["status"] == "awaiting_expert"


def test_storage_outage_fails_no_observation(owner, monkeypatch):
    def raise_timeout(path):
        raise TimeoutError

    owner.submit()
    with monkeypatch.context() as patch:
        patch.setattr("backend.core.storage.read_bytes", raise_timeout)
        for _ in range(5):
            with pytest.raises(TimeoutError):
                inference.predict_pending()
            expire_leases()

    inference.predict_pending()
    assert Observation.objects.get().status == "awaiting_expert"


def test_missing_file_is_retried_once_restored(owner):
    owner.submit()
    path = Path(default_storage.path(Observation.objects.get().files.get().path))
    path.rename(path.with_name("moved"))
    inference.predict_pending()
    inference.retry_restored_files()
    assert Observation.objects.get().status == "failed"

    path.with_name("moved").rename(path)
    inference.retry_restored_files()
    inference.predict_pending()
    assert Observation.objects.get().status == "awaiting_expert"
