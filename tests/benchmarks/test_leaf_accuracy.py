"""Real photos through `import_data`, `train` and the API."""

import csv

import numpy as np
import pytest

from ml.evaluation.statistics import compute_proportion_interval
from tests.benchmarks.timing import measure_wall_time
from tests.support.photos import get_real_data_path

pytestmark = pytest.mark.benchmark


@pytest.mark.parametrize(
    ("name", "min_accuracies", "max_training_seconds"),
    [
        ("banana-deficiency", {1: 0.62, 3: 0.89}, 15),
        ("rice-npk", {1: 0.66}, 8),  # it has three classes
        ("rice-nitrogen-lcc", {1: 0.72, 3: 0.95}, 9),
    ],
)
def test_accuracy(installation, report, check, name, min_accuracies, max_training_seconds):
    directory = get_real_data_path(f"leaves/{name}")
    rows = list(csv.DictReader((directory / "manifest.csv").read_text().splitlines()))
    installation.run("create_campaign", name, "--leaf-classes", ",".join(sorted({row["class"] for row in rows})))

    _, import_seconds = measure_wall_time(installation.run, "import_data", name, "leaf", directory)
    output, train_seconds = measure_wall_time(installation.run, "train", name, "leaf")
    report(f"{name}: import {import_seconds:.0f} s, first train {train_seconds:.0f} s\n{output}")

    contributor = installation.add_contributor(name)
    test_rows = [row for row in rows if row["split"] == "test"]
    predictions = [contributor.submit((directory / row["file"]).read_bytes()).json()["prediction"] for row in test_rows]
    ranked = np.array([[entry["label"] for entry in prediction["top"]] for prediction in predictions])
    hits = ranked == np.array([[row["class"]] for row in test_rows])
    groups = np.array([row["group"] for row in test_rows])
    for count, min_accuracy in min_accuracies.items():
        is_hit = hits[:, :count].any(axis=1).astype(float)
        low, high = compute_proportion_interval(is_hit, groups)
        check(f"Top-{count} of {len(is_hit)} ({low:.3f} to {high:.3f})", is_hit.mean(), at_least=min_accuracy)
    unfamiliar = np.mean(["unfamiliar" in prediction["flags"] for prediction in predictions])
    report(f"Flagged unfamiliar: {unfamiliar:.3f}")
    check("Seconds for the first training", train_seconds, at_most=max_training_seconds)
    assert "leaf-1: promoted" in output
