"""Interval coverage on held-out groups, for real libraries whose group and position columns are removed."""

import numpy as np
import pytest

from backend.curation.imports.importer import import_observations
from backend.learning.models import Split
from ml.contract import Example
from ml.spectra import grid
from ml.spectra.grouping import ScanMetadata, infer_groups
from ml.spectra.model import SpectrumModel
from tests.support.spectra import encode_csv, load_real_table

pytestmark = pytest.mark.benchmark

ICRAF_COLUMNS = {"clay": "clay_pct", "ph": "ph_h2o", "soc": "soc_pct"}
MIN_COVERAGE = 0.86
MAX_COVERAGE = 0.95


def load_library(name):
    rows, nm, values = load_real_table(name)
    order = np.argsort(nm)
    return rows, np.stack([grid.resample_spectrum(nm[order], scan[order]) for scan in values])


def get_lab_values(row, columns):
    return {name: float(row[column]) for name, column in columns.items() if row[column]}


def build_examples(rows, spectra, columns, groups):
    examples = []
    for row, spectrum, group in zip(rows, spectra, groups, strict=True):
        properties = {name: {"value": value} for name, value in get_lab_values(row, columns).items()}
        examples.append(Example({"reflectance": spectrum}, {"properties": properties, "is_library": True}, group))
    return examples


def evaluate_variant(rows, spectra, is_test, columns, variant, code_column="sample_id"):
    """Return the cross-validated and the test metrics by property, and the number of training groups.

    `variant` is "no inference", "in order", "shuffled", or "anonymous": shuffled, with no codes or depths either.
    """
    indices = np.flatnonzero(~is_test)
    if variant in ("shuffled", "anonymous"):
        indices = np.random.default_rng(0).permutation(indices)
    train_rows = [rows[index] for index in indices]
    metadata = []
    for row in train_rows:
        lab_values = get_lab_values(row, columns)
        if variant == "anonymous":
            metadata.append(ScanMetadata(lab_values=lab_values))
        else:
            top_cm = float(row["top_cm"]) if row.get("top_cm") else None
            metadata.append(ScanMetadata(row[code_column], top_cm=top_cm, lab_values=lab_values))
    groups = indices if variant == "no inference" else infer_groups(spectra[indices], metadata)

    model, cross_validation = SpectrumModel.fit(build_examples(train_rows, spectra[indices], columns, groups))
    test_indices = np.flatnonzero(is_test)
    test_rows = [rows[index] for index in test_indices]
    test = model.score(build_examples(test_rows, spectra[test_indices], columns, test_indices))
    return index_metrics(cross_validation.metrics), index_metrics(test.metrics), len(set(groups))


def index_metrics(metrics):
    return {row["property"]: row for row in metrics["properties"]}


def describe_metrics(cross_validated, test):
    return "; ".join(
        f"{name} RMSE {cross_validated[name]['rmse']['value']:.2f} reported, {metrics['rmse']['value']:.2f} in test, "
        f"{metrics['coverage']['value']:.1%} covered"
        for name, metrics in test.items()
    )


def assert_calibrated(cross_validated, test):
    for metrics in test.values():
        assert MIN_COVERAGE <= metrics["coverage"]["value"] <= MAX_COVERAGE
    for name in ("clay", "ph"):  # the RMSE of organic carbon depends on a few peats
        assert cross_validated[name]["rmse"]["value"] == pytest.approx(test[name]["rmse"]["value"], rel=0.15)


@pytest.mark.parametrize("variant", ["no inference", "in order", "shuffled", "anonymous"])
def test_icraf_profiles(report, variant):
    rows, spectra = load_library("icraf_isric/library")
    is_test = np.array([row["split"] == "test" for row in rows])

    cross_validated, test, group_count = evaluate_variant(rows, spectra, is_test, ICRAF_COLUMNS, variant)

    report(f"ICRAF-ISRIC, {variant}, {group_count} groups: {describe_metrics(cross_validated, test)}")
    if variant == "no inference":
        assert test["clay"]["coverage"]["value"] < MIN_COVERAGE
    else:
        assert_calibrated(cross_validated, test)


@pytest.mark.parametrize("variant", ["no inference", "in order", "shuffled"])
def test_ethiopian_repeat_scans(report, variant):
    """Each scan has a code of its own. There are only 75 analysed samples, so five folds of samples are pooled."""
    rows, spectra = load_library("handheld_et/scans")
    is_analysed = np.array([bool(row["ph"]) for row in rows])
    rows = [row for row in rows if row["ph"]]
    _, samples = np.unique([row["sample_id"] for row in rows], return_inverse=True)
    columns = {"ph": "ph", "soc": "soc_pct"}

    folds = [
        evaluate_variant(rows, spectra[is_analysed], samples % 5 == fold, columns, variant, "scan_id")
        for fold in range(5)
    ]

    for name in columns:
        weights = [test[name]["examples"] for _, test, _ in folds]
        coverage = np.average([test[name]["coverage"]["value"] for _, test, _ in folds], weights=weights)
        test_rmse = np.average([test[name]["rmse"]["value"] ** 2 for _, test, _ in folds], weights=weights) ** 0.5
        reported_rmse = np.mean([cross_validated[name]["rmse"]["value"] for cross_validated, _, _ in folds])
        report(f"Ethiopia, {variant}: {name} RMSE {reported_rmse:.2f}, {test_rmse:.2f} in test, {coverage:.1%} covered")
        assert variant == "no inference" or MIN_COVERAGE <= coverage <= MAX_COVERAGE


@pytest.mark.parametrize("variant", ["no inference", "in order"])
@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("geeves_au/library", {"clay": "clay_pct", "total_c": "total_c_pct"}),
        ("nirsoil_be/library", {"soc": "soc_pct"}),
        ("limesoda/SSP_460", {"clay": "clay_pct", "soc": "soc_pct"}),
        ("limesoda/SL_125", {"clay": "clay_pct", "ph": "ph"}),
    ],
)
def test_libraries_with_unknown_groups(report, name, columns, variant):
    rows, spectra = load_library(name)
    is_test = np.array([row["split"] == "test" for row in rows])

    cross_validated, test, group_count = evaluate_variant(rows, spectra, is_test, columns, variant)

    report(f"{name}, {variant}, {group_count} groups: {describe_metrics(cross_validated, test)}")
    assert variant == "no inference" or min(metrics["coverage"]["value"] for metrics in test.values()) >= MIN_COVERAGE


def test_one_layer_of_each_profile_stays_ungrouped():
    rows, spectra = load_library("icraf_isric/library")
    shuffled_indices = np.random.default_rng(1).permutation(len(rows))
    indices = sorted({rows[index]["profile"]: index for index in shuffled_indices}.values())

    groups = infer_groups(spectra[indices], [ScanMetadata(rows[index]["sample_id"]) for index in indices])

    assert len(set(groups)) == len(indices)


def test_shuffled_icraf_through_import_and_training(campaign, train, tmp_path, report):
    rows, nm, values = load_real_table("icraf_isric/library")
    columns = ["sample_id", "split", *ICRAF_COLUMNS.values()]
    table = [[*columns, *nm]]
    for index in np.random.default_rng(0).permutation(len(rows)):
        table.append([*(rows[index][column] for column in columns), *values[index]])
    (tmp_path / "library.csv").write_bytes(encode_csv(table))

    import_observations(campaign, "spectrum", tmp_path / "library.csv")
    train("spectrum")

    metrics = campaign.model_versions.get().metrics
    cross_validated = index_metrics(metrics[Split.TRAIN])
    test = index_metrics(metrics[Split.TEST])
    report(f"ICRAF-ISRIC, imported, {metrics[Split.TRAIN]['groups']} groups: {describe_metrics(cross_validated, test)}")
    assert_calibrated(cross_validated, test)
