"""Shared dataset items and pruning, with synthetic versions that need no training."""

from uuid import UUID

import pytest
from django.core.exceptions import ValidationError
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from backend.campaigns.services import create_campaign
from backend.celery import app
from backend.core.queues import PRUNING_TASK
from backend.core.storage_owners import MARKER_DIRECTORY
from backend.learning import serving
from backend.learning.dataset_storage import ItemLosses, load_losses, save_dataset, save_losses
from backend.learning.external_models import copy_version
from backend.learning.inference import predict_pending
from backend.learning.models import Dataset, DatasetItem, ModelVersion, OutOfFoldLosses, Prediction
from backend.learning.pruning import prune_versions
from backend.observations.state import request_backlog_predictions
from tests.formats.support import override_storage
from tests.support import databases
from tests.support.admin import get_admin_url, log_in_to_admin


@pytest.fixture
def committing_campaign(django_db_setup, django_db_blocker, tmp_path):
    """A campaign in a database of its own, with no enclosing transaction, as a worker has it."""
    with (
        django_db_blocker.unblock(),
        databases.create_empty_database() as name,
        databases.use_database(name),
        override_storage(tmp_path),
    ):
        yield create_campaign("rice")


def create_versions(campaign, statuses):
    """Create a version for each status. One of two observations has another label in each dataset."""
    stable, changing = (
        campaign.observations.get_or_create(uuid=UUID(int=index), kind="leaf", metadata={})[0] for index in range(2)
    )
    versions = []
    for number, status in enumerate(statuses, start=campaign.model_versions.count() + 1):
        items = [
            DatasetItem(observation=observation, label={"label": code}, current_class=code, group=1, split="train")
            for observation, code in [(stable, "iron"), (changing, f"class_{number}")]
        ]
        dataset = save_dataset(Dataset(campaign=campaign, kind="leaf", digest="a", omitted_count=0), items)
        save_losses(dataset, {stable.pk: ItemLosses(number, 1)})
        version = ModelVersion(
            campaign=campaign, kind="leaf", number=number, dataset=dataset, metrics={}, promotion_status=status
        )
        serving.write_model_files(version, {"model.json": b"{}"})
        version.save()
        if status == "promoted":
            serving.serve_version(version, pinned=False)
        versions.append(version)
    return versions


def list_kept_numbers():
    return list(ModelVersion.objects.filter(pruned_at=None).order_by("number").values_list("number", flat=True))


def has_files(version):
    return default_storage.exists(version.get_storage_path("model.json"))


def test_periodic_task_prunes_unused_versions(committing_campaign):
    versions = create_versions(committing_campaign, [*["promoted"] * 7, "pending", *["refused"] * 7])
    serving.roll_back_to_version(versions[0])
    kept_numbers = [1, 4, 5, 6, 7, 8, 11, 12, 13, 14, 15]
    app.loader.import_default_modules()
    assert not connection.in_atomic_block

    for _ in range(2):
        app.tasks[app.conf.beat_schedule[PRUNING_TASK]["task"]].apply(throw=True)

    assert list_kept_numbers() == kept_numbers
    assert [version.number for version in versions if has_files(version)] == kept_numbers
    assert DatasetItem.objects.count() == 1 + len(kept_numbers)
    assert OutOfFoldLosses.objects.count() == len(kept_numbers)
    for version in ModelVersion.objects.filter(pruned_at=None):
        assert {item.current_class for item in version.dataset.items} == {"iron", f"class_{version.number}"}
        assert list(load_losses(version.dataset).values()) == [(version.number, 1)]


def test_migrations_expand_and_merge_shared_items(campaign):
    def describe_versions():
        return [
            (sorted(version.dataset.items.values_list("observation", "label__label")), load_losses(version.dataset))
            for version in ModelVersion.objects.order_by("number")
        ]

    def migrate(target):
        connection.check_constraints()
        MigrationExecutor(connection, lambda *_: connection.check_constraints()).migrate(target)

    first, *_ = create_versions(campaign, ["promoted"] * 3)
    first.metrics = {"train": {"examples": 2}}
    copy = copy_version(first, campaign)  # its empty dataset interrupts the stable item
    create_versions(campaign, ["promoted"] * 2)
    expected = describe_versions()

    migrate([("learning", "0006_standard_names")])
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*), count(out_of_fold_loss) FROM learning_datasetitem")
        assert cursor.fetchone() == (10, 5)
    migrate(MigrationExecutor(connection).loader.graph.leaf_nodes())

    assert describe_versions() == expected
    assert DatasetItem.objects.count() == 7
    copy.refresh_from_db()
    assert copy.source["metrics"] == first.metrics
    assert copy.metrics == {}


def test_pruned_version_cannot_be_served(campaign, curator):
    pruned, kept, *_ = create_versions(campaign, ["promoted"] * 6)

    prune_versions()

    with pytest.raises(ValidationError, match="pruned"):
        serving.roll_back_to_version(pruned)
    assert "This version was pruned" in log_in_to_admin(curator).get(get_admin_url(pruned)).text
    serving.roll_back_to_version(kept)


def test_files_in_shared_storage_are_kept(campaign, tmp_path):
    with override_storage(tmp_path):
        pruned, *_ = create_versions(campaign, ["promoted"] * 6)
        default_storage.save(f"{MARKER_DIRECTORY}/restored-copy", ContentFile(b""))

        prune_versions()

        assert list_kept_numbers() == [2, 3, 4, 5, 6]
        assert has_files(pruned)


def test_observation_keeps_its_first_and_its_current_prediction(campaign, owner, model):
    def predict_with(version):
        serving.serve_version(version, pinned=False)
        request_backlog_predictions(campaign.observations.filter(pk=observation.pk))
        predict_pending()
        return list(Prediction.objects.filter(observation=observation).order_by("id").values_list("version", flat=True))

    observation = owner.send()
    files = serving.read_model_files(model)
    successors = []
    for number in (2, 3):
        version = ModelVersion(campaign=campaign, kind="leaf", number=number, dataset=model.dataset, metrics={})
        serving.write_model_files(version, files)
        version.save()
        successors.append(version)

    assert predict_with(successors[0]) == [model.pk, successors[0].pk]
    assert predict_with(successors[1]) == [model.pk, successors[1].pk]
    assert predict_with(model) == [model.pk]
