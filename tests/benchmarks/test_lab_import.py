"""The time and memory of importing spectral libraries and a large lab sheet."""

import csv

import numpy as np
import pytest

from ml.spectra.synthetic import SyntheticSoil
from tests.benchmarks.timing import measure_command
from tests.support.photos import get_real_data_path

pytestmark = pytest.mark.benchmark

SPECTRUM_COUNT = 20_000
WAVELENGTHS_NM = np.arange(400, 2501, 2)
SAMPLE_COUNT = 50_000
COUNT_LABELLED_SCANS = """
    SELECT count(*) FROM observations_observation JOIN campaigns_campaign c ON c.id = campaign_id
    WHERE slug = %s AND label IS NOT NULL"""
COUNT_LOCATED_SAMPLES = """
    SELECT count(position) FROM spectra_sampleanalysis JOIN campaigns_campaign c ON c.id = campaign_id
    WHERE slug = %s"""


def write_library(path, count):
    """Write synthetic spectra with three lab values each."""
    rng = np.random.default_rng(count)
    spectra = [SyntheticSoil.from_seed(seed).scan_dried(WAVELENGTHS_NM) for seed in range(50)]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["sample_id", "split", "clay_pct", "soc_pct", "ph_h2o", *WAVELENGTHS_NM])
        for index in range(count):
            values = rng.uniform((5, 0.1, 4), (60, 5, 8)).round(2)
            spectrum = spectra[index % len(spectra)] * rng.uniform(0.9, 1.1)
            writer.writerow([f"S{index}", "train", *values, *spectrum.round(4).tolist()])
    return path


def write_lab_sheet(path, count):
    """Write synthetic results for six properties, as two layers of each site."""
    rng = np.random.default_rng(count)
    with path.open("w") as file:
        file.write("site,lat,lon,depth (cm),Clay %,SOC g/kg,pH (H2O),P (Olsen) mg/kg,Exch. K cmol/kg,EC (µS/cm)\n")
        for index in range(count):
            site, layer = divmod(index, 2)
            values = ",".join(map(str, rng.uniform(4, 9, 6).round(2)))
            file.write(f"P{site},{15 + site / 1e5},{120 + site % 100 / 100},{20 * layer}-{20 * layer + 20},{values}\n")
    return path


def measure_import(installation, slug, *arguments):
    """Return the seconds and peak MB of a command, whose name is the first of `arguments`, in a new campaign."""
    installation.run("create_campaign", slug)
    return measure_command(installation, arguments[0], slug, *arguments[1:])


def test_icraf_isric(installation, check):
    path = get_real_data_path("spectra/icraf_isric/library.csv.gz")

    seconds, peak_mb = measure_import(installation, "icraf", "import_data", "spectrum", path)

    assert installation.execute_sql(COUNT_LABELLED_SCANS, "icraf")[0][0] > 3700
    check("Seconds to import icraf_isric", seconds, at_most=19, goal=15)
    check("Peak MB", peak_mb, at_most=500)


def test_20_000_spectra(installation, tmp_path, check):
    small_path = write_library(tmp_path / "small.csv", SPECTRUM_COUNT // 10)
    path = write_library(tmp_path / "library.csv", SPECTRUM_COUNT)

    small_seconds, _ = measure_import(installation, "few-spectra", "import_data", "spectrum", small_path)
    seconds, peak_mb = measure_import(installation, "many-spectra", "import_data", "spectrum", path)

    assert installation.execute_sql(COUNT_LABELLED_SCANS, "many-spectra") == [(SPECTRUM_COUNT,)]
    check("Seconds to import 20,000 spectra", seconds, at_most=100, goal=45)
    check("Peak MB", peak_mb, at_most=500)
    check(f"Times as long as a tenth of them, which took {small_seconds:.1f} s", seconds / small_seconds, at_most=12)


def test_lab_sheet_of_300_000_results(installation, tmp_path, check):
    small_path = write_lab_sheet(tmp_path / "small.csv", SAMPLE_COUNT // 10)
    path = write_lab_sheet(tmp_path / "results.csv", SAMPLE_COUNT)

    small_seconds, _ = measure_import(installation, "few-results", "import_lab", small_path)
    seconds, peak_mb = measure_import(installation, "many-results", "import_lab", path)

    assert installation.execute_sql(COUNT_LOCATED_SAMPLES, "many-results") == [(SAMPLE_COUNT,)]
    check("Seconds to import 300,000 results of 50,000 located samples", seconds, at_most=90)
    check("Peak MB", peak_mb, at_most=700)
    check(f"Times as long as a tenth of them, which took {small_seconds:.1f} s", seconds / small_seconds, at_most=12)
