"""Inferring groups of related scans, on synthetic spectra."""

import numpy as np
import pytest

from ml.spectra import grid
from ml.spectra.grouping import ScanMetadata, infer_groups
from ml.spectra.synthetic import HANDHELD_NM, SyntheticSoil
from tests.support.spectra import make_profile_layers

PROFILE_COUNT = 30
LAYER_COUNT = 4
SCAN_COUNT = PROFILE_COUNT * LAYER_COUNT
PROFILES = np.repeat(np.arange(PROFILE_COUNT), LAYER_COUNT)


@pytest.fixture(scope="module")
def layer_spectra():
    return np.stack(
        [grid.resample_spectrum(HANDHELD_NM, reflectance) for *_, reflectance in make_profile_layers(PROFILE_COUNT)]
    )


@pytest.fixture(scope="module")
def independent_spectra():
    return np.stack(
        [grid.resample_spectrum(HANDHELD_NM, SyntheticSoil.from_seed(seed).scan_dried()) for seed in range(SCAN_COUNT)]
    )


@pytest.fixture(scope="module")
def half_similar_spectra(layer_spectra):
    """Each profile consists of two pairs of layers that do not resemble each other."""
    pairs = layer_spectra.reshape(PROFILE_COUNT, 2, 2, -1).copy()
    others = [
        grid.resample_spectrum(HANDHELD_NM, layer[2])
        for layer in make_profile_layers(2 * PROFILE_COUNT, 2)[2 * PROFILE_COUNT :]
    ]
    pairs[:, 1] = np.reshape(others, (PROFILE_COUNT, 2, -1))
    return pairs.reshape(SCAN_COUNT, -1)


def infer_shuffled(spectra, metadata):
    order = np.random.default_rng(0).permutation(len(spectra))
    return infer_groups(spectra[order], [metadata[row] for row in order])[np.argsort(order)]


def count_intact_profiles(groups):
    return sum(len(set(groups[profile == PROFILES])) == 1 for profile in range(PROFILE_COUNT))


def test_similar_spectra_are_grouped_without_metadata(layer_spectra):
    groups = infer_shuffled(layer_spectra, [ScanMetadata()] * SCAN_COUNT)

    assert count_intact_profiles(groups) >= 0.9 * PROFILE_COUNT
    assert len(set(groups)) >= PROFILE_COUNT / 2


@pytest.mark.parametrize(
    "make_metadata",
    [
        lambda profile, layer: ScanMetadata(position=(profile / 100, 7)),
        lambda profile, layer: ScanMetadata(f"P{profile}_{20 * layer}-{20 * layer + 20}"),
        lambda profile, layer: ScanMetadata(f"LAB{profile * LAYER_COUNT + layer}", top_cm=20 * layer),
        lambda profile, layer: ScanMetadata(attributes={"pedon": profile, "country": profile % 2}),
        lambda profile, layer: ScanMetadata(lab_values={"clay": profile}),
    ],
    ids=["position", "code prefix", "depth run", "attribute", "lab values"],
)
def test_site_key_joins_dissimilar_layers(half_similar_spectra, make_metadata):
    metadata = [make_metadata(*divmod(row, LAYER_COUNT)) for row in range(SCAN_COUNT)]

    assert count_intact_profiles(infer_shuffled(half_similar_spectra, metadata)) == PROFILE_COUNT


def test_independent_samples_stay_separate_despite_shared_metadata(independent_spectra):
    metadata = [
        ScanMetadata(f"S-{row}", (121.2, 14.1), 20 * (row % 3), {"tray": row // 6, "crop": ["rice"]}, {"ph": row % 40})
        for row in range(SCAN_COUNT)
    ]

    assert len(set(infer_groups(independent_spectra, metadata))) == SCAN_COUNT


@pytest.mark.parametrize("scan_count", [0, 1, 19, 20, 45])
def test_identical_spectra_of_one_sample_form_one_group(independent_spectra, scan_count):
    groups = infer_groups(independent_spectra[[0] * scan_count], [ScanMetadata("A")] * scan_count)

    assert len(set(groups)) == min(scan_count, 1)
