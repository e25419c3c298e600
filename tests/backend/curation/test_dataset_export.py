"""Exporting a dataset with its data card, and importing it again."""

import io
import json
from collections import Counter, defaultdict
from importlib import import_module

import pytest
from django.apps import apps
from django.core.management import call_command

from backend.campaigns.services import create_campaign
from backend.curation.imports.importer import import_observations
from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.learning.dataset_storage import save_dataset
from backend.learning.datasets import build_dataset
from backend.learning.inference import predict_pending
from backend.spectra import lab
from backend.spectra.lab_values import get_effective_results
from backend.spectra.soil_overrides import override_soil_classifier
from ml.contract import ignore_progress
from ml.spectra.synthetic import SyntheticSoil, write_library
from tests.backend.curation.support import cast_expert_vote
from tests.support import photos
from tests.support.spectra import make_scan_csv


def export_dataset(directory):
    call_command("export_data", "rice", "--format=dataset", out=directory, stdout=io.StringIO())


def describe_groups(campaign, kind):
    """Return the dataset's groups, each as a set of items that is independent of the campaign's primary keys."""
    items_by_group = defaultdict(set)
    for item in build_dataset(campaign, kind, ignore_progress).items:
        lab_values = {code: result["value"] for code, result in item.label.get("properties", {}).items()}
        label = json.dumps(lab_values or item.label, sort_keys=True)
        checksums = tuple(item.observation.files.values_list("sha256", flat=True))
        items_by_group[item.group].add((checksums, label, item.split, item.observation.soil_state))
    return {frozenset(items) for items in items_by_group.values()}


@pytest.fixture
def partly_labelled_spectra(campaign, curator):
    spectra = [
        curator.send(
            make_scan_csv(SyntheticSoil.from_seed(seed).scan_dried()),
            kind="spectrum",
            sample=f"B{seed}",
            soil_state="dried",
        )
        for seed in range(3)
    ]
    override_soil_classifier(spectra[0], curator.user, is_soil=True)
    lab.record_batch(campaign, None, "March", read_sheet(b"sample,soc %\nB1,<0.1", {}).measurements)
    predict_pending()


def test_dataset_items_have_the_class_of_their_label(campaign, partly_labelled_spectra):
    draft = build_dataset(campaign, "spectrum", ignore_progress)
    items = save_dataset(draft.dataset, draft.items).items
    expected_counts = {"soil": 1, "analysed": 1, "unlabelled": 1}
    assert Counter(items.values_list("current_class", flat=True)) == expected_counts

    items.update(current_class="soil")
    import_module("backend.learning.migrations.0005_dataset_item_classes").set_label_classes(apps, None)

    assert Counter(items.values_list("current_class", flat=True)) == expected_counts


def test_data_card_counts_only_labels_as_classes(campaign, partly_labelled_spectra, tmp_path):
    export_dataset(tmp_path / "dataset")
    copy = create_campaign("copy")
    report = import_observations(copy, "spectrum", tmp_path / "dataset")

    lines = (tmp_path / "dataset/README.md").read_text().splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if line.startswith("| ")][1:]
    expected_counts = {"soil": 1, "analysed": 1, "unlabelled": 1}
    assert {name: sum(map(int, counts)) for name, *counts in rows} == expected_counts
    assert report.class_counts == expected_counts
    assert get_effective_results(copy.pk).get().qualifier == "<"


@pytest.mark.parametrize("kind", ["leaf", "spectrum"])
def test_dataset_round_trip_keeps_items_and_verifies_checksums(campaign, owner, curator, labelled, tmp_path, kind):
    leaf_photos = [photos.make_leaf_jpeg("zinc", seed) for seed in (1, 2)]
    cast_expert_vote(owner.send(*leaf_photos, place="P", latitude=1, longitude=2), curator, "zinc")
    write_library(tmp_path / "library.csv", 6, field_scan_count=2)
    import_observations(campaign, "spectrum", tmp_path / "library.csv")
    directory = tmp_path / "dataset"
    copy = create_campaign("copy")

    export_dataset(directory)
    import_observations(copy, kind, directory)
    predict_pending()

    assert describe_groups(copy, kind) == describe_groups(campaign, kind)
    assert f"## {kind}" in (directory / "README.md").read_text()

    next((directory / kind / "files").iterdir()).write_bytes(b"changed")
    report = import_observations(create_campaign("corrupted"), kind, directory)

    assert "checksum" in report.skipped[0]
