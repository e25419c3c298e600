"""The stages that need no model: merging of replicates, screening rules and soil standards."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.spectra import grid
from ml.spectra.preprocessing.replicates import merge_replicates
from ml.spectra.preprocessing.standards import compute_correction_factors
from ml.spectra.screening.rules import find_rejection_reason
from ml.spectra.synthetic import HANDHELD_NM, SyntheticSoil
from tests.support.spectra import load_real_table


@given(st.permutations(range(5)))
def test_outlier_replicates_are_excluded_in_any_order(order):
    soil = SyntheticSoil.from_seed(1)
    scans = [soil.scan_dried(replicate=replicate) for replicate in range(3)]
    scans += [soil.scan_dried() + 0.15, 1 + HANDHELD_NM / 1e6]

    features = merge_replicates(np.array([grid.resample_spectrum(HANDHELD_NM, scans[index]) for index in order]))

    assert features["is_stray"].tolist() == [index >= 3 for index in order]
    assert np.nanmax(np.abs(features["reflectance"] - grid.resample_spectrum(HANDHELD_NM, soil.scan_dried()))) < 0.003


@pytest.mark.parametrize(
    ("expected_reason", "make_scan"),
    [
        ("white_reference", lambda nm: np.random.default_rng(0).normal(1, 0.003, len(nm))),
        ("no_signal", np.zeros_like),
        ("no_signal", lambda nm: np.full(len(nm), 0.3)),
        ("no_signal", lambda nm: np.random.default_rng(0).normal(0.3, 0.1, len(nm))),
        ("too_bright", lambda nm: 4 * SyntheticSoil.from_seed(0).scan_dried(nm)),
        ("vegetation", lambda nm: np.interp(nm, [450, 550, 670, 750, 2500], [0.04, 0.12, 0.04, 0.5, 0.1])),
        ("plastic", lambda nm: 0.6 - 0.35 * np.exp(-(((nm - 1730) / 25) ** 2)) - nm / 20_000),
        ("", SyntheticSoil.from_seed(0).scan_moist),
    ],
)
def test_rules_name_rejection_reason(expected_reason, make_scan):
    wavelengths_nm = np.arange(400, 2500, 5.0)

    assert find_rejection_reason(grid.resample_spectrum(wavelengths_nm, make_scan(wavelengths_nm))) == expected_reason


@pytest.mark.parametrize("table_name", ["handheld_pairs_fi/scans", "limesoda/CV_98"])
@pytest.mark.parametrize(("min_nm", "max_nm"), [(0, 9999), (1750, 2150)])
def test_rules_reject_no_real_soil(table_name, min_nm, max_nm):
    rows, wavelengths_nm, reflectance = load_real_table(table_name)
    is_in_range = (min_nm <= wavelengths_nm) & (wavelengths_nm <= max_nm)
    scans = reflectance[:, is_in_range]

    reasons = [find_rejection_reason(grid.resample_spectrum(wavelengths_nm[is_in_range], scan)) for scan in scans]

    is_black = scans.max(axis=1) < 0.01  # true of one real scan
    assert reasons == np.where(is_black, "no_signal", [row.get("flag", "") for row in rows]).tolist()


@pytest.fixture
def standard_spectra():
    """The Lucky Bay benchmark, two instruments' scans of Lucky Bay, and each one's scans of two other materials."""
    _, wavelengths_nm, reflectance = load_real_table("soil_standards/standards")
    spectra = np.array([grid.resample_spectrum(wavelengths_nm, scan) for scan in reflectance])
    return spectra[0], spectra[2:4], spectra[4:8].reshape(2, 2, -1)


def test_standard_aligns_two_real_instruments(standard_spectra):
    benchmark, standard_scans, other_scans = standard_spectra

    first = other_scans[0] * compute_correction_factors(benchmark, standard_scans[0])
    second = other_scans[1] * compute_correction_factors(benchmark, standard_scans[1])

    differences = (first - second)[:, grid.make_band_mask((400, 2450))]
    assert np.sqrt(np.mean(differences**2)) == pytest.approx(0.0166, abs=0.0005)


def test_scan_of_other_material_yields_no_factors(standard_spectra):
    benchmark, _, other_scans = standard_spectra

    assert compute_correction_factors(benchmark, other_scans[0, 0]) is None
