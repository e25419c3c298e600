import csv
from dataclasses import replace

import numpy as np
import pytest
from django.core.exceptions import ValidationError
from django.urls import reverse

from backend.curation.imports.importer import import_observations
from backend.curation.vocabularies import merge_class
from backend.kinds import KINDS
from backend.labels.models import Vote
from backend.labels.votes import cast_vote
from backend.learning import serving
from backend.learning.comparison import compare_out_of_fold
from backend.learning.dataset_storage import ItemLosses, load_losses, save_losses
from backend.learning.datasets import build_dataset
from backend.learning.label_changes import count_label_changes
from backend.learning.models import OutOfFoldLosses, Split, SplitAssignment
from backend.learning.promotion import decide_promotion
from backend.spectra import lab
from ml.contract import Evaluation
from ml.horizons.layout import GRID_SIZE, HorizonLayout
from ml.spectra.synthetic import write_library
from tests.support.admin import get_admin_url, log_in_to_admin
from tests.support.photos import make_leaf_jpeg
from tests.support.training import cast_expert_vote, filter_split, get_current_leaf_version, permute_labels


@pytest.fixture
def current(model):
    """The first version, in a campaign with a test split and no validation split."""
    SplitAssignment.objects.filter(split="held_out").update(split="test")
    return model


def make_cross_validation(items, error_count):
    losses = (np.arange(len(items)) < error_count).astype(float)
    return Evaluation({}, losses, np.ones(len(items)), np.array([item.group for item in items]))


def make_stored_losses(items, wrong_items):
    return {item.observation_id: ItemLosses(float(item in wrong_items), 1) for item in items}


def test_successor_on_swapped_labels_waits_for_approval(campaign, curator, outsider, current, train):
    permute_labels(campaign, "train")

    first_successor = train()
    assert first_successor.promotion_status == "pending"
    assert "24 of the 24 labels that leaf-1 was trained on have changed" in first_successor.reason
    with pytest.raises(ValidationError):
        serving.roll_back_to_version(first_successor)

    cast_expert_vote(filter_split(campaign, "test").first(), "zinc")
    second_successor = train(only_if_changed=True)
    assert second_successor.promotion_status == "pending"
    assert get_current_leaf_version(campaign) == current
    with pytest.raises(ValidationError, match="superseded"):
        serving.approve_version(first_successor)

    browser = log_in_to_admin(curator)
    home_url = reverse("admin:campaign_home", args=[campaign.pk])
    assert browser.get(home_url).text.count("is waiting for your approval") == 1
    assert "Approve this version" in browser.get(get_admin_url(second_successor)).text

    approval_url = reverse("admin:modelversion_choose", args=[second_successor.pk])
    assert log_in_to_admin(outsider).post(approval_url, {"approve": ""}).status_code == 404
    browser.post(approval_url, {"approve": ""})
    assert get_current_leaf_version(campaign) == second_successor
    assert "is waiting for your approval" not in browser.get(home_url).text
    assert not count_label_changes(second_successor).needs_approval
    assert "Approve it if" not in browser.get(get_admin_url(second_successor)).text


def test_approval_is_needed_above_ten_percent(campaign, current):
    first, second, third = filter_split(campaign, "train")[:3]
    cast_expert_vote(first, "zinc")
    cast_expert_vote(second, "cannot_tell")
    assert not count_label_changes(current).needs_approval

    cast_vote(Vote(observation=third, source="import", reference=third.votes.get().reference, value=None))
    assert count_label_changes(current).needs_approval


def test_merge_needs_no_approval_and_survives_rollback(campaign, owner, curator, current, train):
    message = merge_class(campaign.terms.get(code="iron"), campaign.terms.get(code="zinc"), curator.user)
    assert message.startswith("Merged iron into zinc.")
    assert train().promotion_status == "promoted"

    serving.roll_back_to_version(current)
    prediction = owner.send(make_leaf_jpeg("iron", 100)).prediction

    assert prediction["model"] == "leaf-1"
    assert prediction["likely"][0] == "zinc"
    assert {"iron", "zinc"}.isdisjoint(prediction["not_learned"])


def test_current_model_is_compared_by_its_out_of_fold_losses(campaign, current):
    draft = build_dataset(campaign, "leaf", lambda fraction: None)
    items = draft.get_items(Split.TRAIN)
    evaluations = {Split.TRAIN: make_cross_validation(items, error_count=10)}

    decision = decide_promotion(evaluations, draft, current)
    assert decision.status == "pending"
    assert "worse than leaf-1 on 24 training observations" in decision.reason

    # The same errors are no regression if the current model made as many out of fold, though it fits these examples.
    save_losses(current.dataset, make_stored_losses(items, wrong_items=items[-10:]))
    assert decide_promotion(evaluations, draft, current).status == "promoted"


def test_partial_cross_validation_is_paired_by_index(campaign, current):
    draft = build_dataset(campaign, "leaf", lambda fraction: None)
    items = draft.get_items(Split.TRAIN)
    save_losses(current.dataset, make_stored_losses(items, wrong_items=items[7:8]))
    cross_validation = replace(make_cross_validation(items[:3], error_count=0), indices=np.array([9, 7, 2]))

    assert compare_out_of_fold(cross_validation, draft, current).current_losses.tolist() == [0, 1, 0]


def test_version_without_stored_losses_is_compared(current, train):
    stored_losses = load_losses(current.dataset)
    OutOfFoldLosses.objects.all().delete()

    assert "24 training observations" in train().reason
    assert len(stored_losses) == 24
    assert load_losses(current.dataset) == stored_losses


def test_spectrum_successor_waits_only_for_changed_values(
    campaign, train, tmp_path, django_capture_on_commit_callbacks
):
    write_library(tmp_path / "library.csv", 24)
    rows = list(csv.DictReader((tmp_path / "library.csv").read_text().splitlines()))

    def train_on_library(rows):
        with (tmp_path / "library.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, ["split", *rows[0]], restval="train")
            writer.writeheader()
            writer.writerows(rows)
        with django_capture_on_commit_callbacks(execute=True):  # which relabels the stored scans
            import_observations(campaign, "spectrum", tmp_path / "library.csv")
        return train("spectrum")

    unused_columns = {"silt_pct", "sand_pct", "soc_pct"}
    rows = [{column: cell for column, cell in row.items() if column not in unused_columns} for row in rows]
    assert train_on_library([row | {"ph_h2o": ""} for row in rows]).promotion_status == "promoted"

    with_new_property = train_on_library(rows)
    assert with_new_property.promotion_status == "promoted"
    assert "24 training observations" in with_new_property.reason

    for batch in campaign.lab_batches.all():
        lab.withdraw_batch(batch)
    with_changed_values = train_on_library([row | {"clay_pct": float(row["clay_pct"]) / 10} for row in rows])
    assert with_changed_values.promotion_status == "pending"


@pytest.mark.parametrize(
    ("classes", "boundary_row", "expected"),
    [("AB", 105, False), ("AB", 160, True), ("BA", 100, True), ("AC", 100, True)],
)
def test_profile_label_changes_with_classes_or_large_boundary_shift(classes, boundary_row, expected):
    def make_label(classes, boundary_row):
        return HorizonLayout.from_boundaries(
            list(classes), np.tile([0, boundary_row, GRID_SIZE], (GRID_SIZE, 1)).T
        ).to_json()

    assert KINDS["profile"].labels.is_changed(make_label("AB", 100), make_label(classes, boundary_row)) == expected
