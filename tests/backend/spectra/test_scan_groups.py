"""Libraries that name no groups, through import and training."""

import numpy as np
import pytest

from backend.curation.imports.importer import import_observations
from backend.learning import datasets
from backend.learning.models import Split, SplitAssignment
from backend.spectra import scan_groups
from ml.spectra.synthetic import HANDHELD_NM
from tests.support.spectra import encode_csv, make_profile_layers

PROFILE_COUNT = 15
LAYER_COUNT = 3


@pytest.fixture
def import_library(campaign, tmp_path):
    """Import shuffled layers. `get_columns(profile, row)` adds columns. Returns the profile by observation id."""

    def import_layers(get_columns=lambda profile, row: {}, **options):
        layers = make_profile_layers(PROFILE_COUNT, LAYER_COUNT)
        layers = [layers[index] for index in np.random.default_rng(0).permutation(len(layers))]
        rows = [["sample", "clay_pct", *get_columns(0, 0), *HANDHELD_NM]]
        for row, (profile, clay, reflectance) in enumerate(layers):
            rows.append([f"S{row}", clay, *get_columns(profile, row).values(), *reflectance.round(5)])
        (tmp_path / "library.csv").write_bytes(encode_csv(rows))
        import_observations(campaign, "spectrum", tmp_path / "library.csv", options=options)
        return {pk: layers[int(code[1:])][0] for pk, code in campaign.observations.values_list("pk", "sample__code")}

    return import_layers


def build_items(campaign):
    return datasets.build_dataset(campaign, "spectrum", lambda fraction: None).items


def test_layers_of_one_profile_share_group_and_split(campaign, import_library):
    profiles = import_library()

    items = build_items(campaign)

    assert len(items) == PROFILE_COUNT * LAYER_COUNT
    assert len({(profiles[item.observation_id], item.group, item.split) for item in items}) == PROFILE_COUNT
    assert {item.split for item in items} == {Split.TRAIN, Split.VALIDATION}


def test_position_joins_scans(campaign, import_library):
    import_library(lambda profile, row: {"lat": 14 + profile // 3, "lon": 121})

    assert len({item.group for item in build_items(campaign)}) == PROFILE_COUNT // 3


def test_named_groups_are_kept(campaign, import_library):
    import_library(lambda profile, row: {"group": row})

    assert len({item.group for item in build_items(campaign)}) == PROFILE_COUNT * LAYER_COUNT


def test_imported_test_split_costs_no_training_rows(campaign, import_library):
    import_library(lambda profile, row: {"split": "train" if row % 4 else "test"})

    assert len(build_items(campaign)) == PROFILE_COUNT * LAYER_COUNT


def test_generated_test_split_holds_whole_profiles(import_library):
    profiles = import_library(split="grouped")

    splits = {(profiles[pk], split) for pk, split in SplitAssignment.objects.values_list("observation", "split")}

    assert len(splits) == PROFILE_COUNT
    assert {split for _, split in splits} == {Split.TRAIN, Split.TEST}


def test_model_trained_without_groups_is_replaced(campaign, import_library, train, monkeypatch):
    """Its stored cross-validation is optimistic, which must not count against its successor."""
    import_library()
    with monkeypatch.context() as patch:
        patch.setattr(scan_groups, "find_related_scans", lambda *arguments: [])
        ungrouped = train("spectrum")

    grouped = train("spectrum", only_if_changed=True)

    assert grouped.promotion_status == "promoted", grouped.reason
    assert get_reported_rmse(grouped) > 2 * get_reported_rmse(ungrouped)
    # Every earlier validation scan is now in a group with a training scan.
    assert not grouped.dataset.items.filter(split=Split.VALIDATION).exists()


def get_reported_rmse(version):
    return version.metrics[Split.TRAIN]["properties"][0]["rmse"]["value"]
