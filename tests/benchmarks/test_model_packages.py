"""A banana model that one installation exports, in a second installation and in `spadework predict`."""

import csv
import os
import subprocess

import numpy as np
import pytest

from tests.support.installation import Installation
from tests.support.photos import get_real_data_path

pytestmark = pytest.mark.benchmark


def submit_photos(installation, slug, paths):
    """Return the top three classes of each photo."""
    contributor = installation.add_contributor(slug)
    predictions = [contributor.submit(path.read_bytes(), wait=30).json()["prediction"] for path in paths]
    return np.array([[entry["label"] for entry in prediction["top"]] for prediction in predictions])


def test_banana_model_gives_the_same_top_three(installation, tmp_path, check, report):
    directory = get_real_data_path("leaves/banana-deficiency")
    rows = list(csv.DictReader((directory / "manifest.csv").read_text().splitlines()))
    paths = [directory.resolve() / row["file"] for row in rows if row["split"] == "test"]
    package_path = tmp_path / "banana.zip"
    installation.run("create_campaign", "exporter", "--leaf-classes", ",".join(sorted({row["class"] for row in rows})))
    installation.run("import_data", "exporter", "leaf", directory)
    installation.run("train", "exporter", "leaf")
    report(installation.run("export_model", "exporter", "leaf", "--out", package_path))
    expected = submit_photos(installation, "exporter", paths)

    with Installation(tmp_path / "second") as second:
        second.start()
        second.run("create_campaign", "importer")
        report(second.run("import_model", "importer", package_path))
        imported = submit_photos(second, "importer", paths)
    check(
        f"Same top three in another installation, of {len(paths)}",
        (imported == expected).all(axis=1).mean(),
        at_least=0.99,
    )

    (tmp_path / "photos.csv").write_text("\n".join(["file", *map(str, paths)]))
    missing_home = tmp_path / "missing"
    environment = {name: value for name, value in os.environ.items() if name == "PYTHONPATH"}
    environment |= {"HOME": str(missing_home), "HF_HUB_OFFLINE": "1"}
    command = [installation.executable, "predict", package_path, "photos.csv", "--out", "predictions.csv"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    predicted_rows = csv.DictReader((tmp_path / "predictions.csv").read_text().splitlines())
    predicted = np.array([[row["label"], row["label_2"], row["label_3"]] for row in predicted_rows])
    check("Same top three in `spadework predict`", (predicted == expected).all(axis=1).mean(), at_least=0.99)
    assert not missing_home.exists()
