"""Fitting scan models: against the paper's learners, and on a large library."""

import csv
import resource
import time

import numpy as np
import pytest

from ml.contract import Example, TrainingConfig
from ml.spectra import grid
from ml.spectra.model import SpectrumModel
from ml.spectra.preprocessing.replicates import merge_replicates
from ml.spectra.synthetic import SyntheticSoil
from tests.support.spectra import load_real_table

pytestmark = pytest.mark.benchmark


@pytest.mark.parametrize(
    ("table", "max_seconds", "max_error_ratio"),
    [("limesoda/SSP_460", 4, 1.0), ("limesoda/SL_125", 1.5, 0.92), ("limesoda/CV_98", 1.5, 0.86)],
)
def test_recipes_side_by_side(report, check, table, max_seconds, max_error_ratio):
    rows, wavelengths_nm, values = load_real_table(table)
    names = [name for name in rows[0] if name.endswith("_pct") or name == "ph"]
    examples = {"train": [], "test": []}
    for group, (row, scan) in enumerate(zip(rows, values, strict=True)):
        label = {"properties": {name: {"value": float(row[name])} for name in names}}
        examples[row["split"]].append(
            Example(merge_replicates(grid.resample_spectrum(wavelengths_nm, scan)[None]), label, group)
        )
    errors = {}
    durations = {}

    for recipe in ("paper", "quick", "full"):
        start = time.perf_counter()
        model, _ = SpectrumModel.fit(examples["train"], TrainingConfig(recipe))
        durations[recipe] = time.perf_counter() - start
        errors[recipe] = np.array([row["rmse"]["value"] for row in model.score(examples["test"]).metrics["properties"]])
        report(
            f"{table}, {recipe}: {durations[recipe]:.1f} s, "
            f"{np.mean(errors[recipe] / errors['paper']):.3f} of the paper's RMSE"
        )

    check("RMSE of quick, as a fraction of paper", np.mean(errors["quick"] / errors["paper"]), at_most=max_error_ratio)
    check("Seconds for quick", durations["quick"], at_most=max_seconds)


def test_library_of_20_000_synthetic_spectra(installation, report, check, tmp_path):
    wavelengths_nm = np.arange(400, 2501, 2.0)
    with (tmp_path / "large.csv").open("w") as file:
        writer = csv.writer(file)
        writer.writerow(["sample_id", "clay_pct", "soc_pct", "ph_h2o", "split", *wavelengths_nm])
        for soil in map(SyntheticSoil.from_seed, range(20_000)):
            writer.writerow(
                [
                    soil.seed,
                    *map(soil.properties.get, ("clay", "soc", "ph")),
                    "train",
                    *soil.scan_dried(wavelengths_nm).round(4),
                ]
            )
    installation.run("create_campaign", "large-library")

    start = time.perf_counter()
    installation.run("import_data", "large-library", "spectrum", tmp_path / "large.csv")
    import_seconds = time.perf_counter() - start
    peak_kb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    report(f"Import: {import_seconds:.0f} s, {peak_kb / 2**20:.2f} GB")
    installation.run_supervisorctl("stop", "chores")  # so that the job runs below `train`, where its memory is counted
    start = time.perf_counter()
    output = installation.run("train", "large-library", "spectrum")
    training_seconds = time.perf_counter() - start
    peak_kb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    installation.run_supervisorctl("start", "chores")

    check("Seconds to import", import_seconds, at_most=100, goal=45)
    check("Seconds to train", training_seconds, at_most=300)
    check("Peak memory, GB", peak_kb / 2**20, at_most=2.5)
    assert "promoted" in output
