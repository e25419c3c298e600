"""Real photos against the rules for advice and promotion. The data sets' labels are replayed as the expert's."""

import csv
import random

import pytest

from backend.curation.imports.importer import import_observations
from backend.labels.models import Vote
from backend.labels.votes import cast_vote
from backend.learning import serving
from backend.learning.advice import is_confident
from backend.learning.advice_evidence import describe_advice_status
from backend.learning.inference import predict_pending
from backend.observations.state import request_backlog_predictions
from labeling.blind_review import validate_advice
from labeling.models import ReviewProject
from tests.support.photos import get_real_data_path

pytestmark = pytest.mark.benchmark

VOTE_COUNTS = (5, 20, 50)


def read_manifest(name, split=None):
    directory = get_real_data_path(f"leaves/{name}")
    rows = csv.DictReader((directory / "manifest.csv").read_text().splitlines())
    return [row | {"file": directory / row["file"]} for row in rows if split in (None, row["split"])]


def import_rows(campaign, rows, manifest_path, columns=("file", "class", "group", "split")):
    with manifest_path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    import_observations(campaign, "leaf", manifest_path, add_classes=True)


def cast_expert_vote(observation, label):
    cast_vote(
        Vote(observation=observation, source="expert", reference="replay", value={"label": label, "second": None})
    )


def count_flagged(predictions):
    return sum("disease_or_pest" in prediction["flags"] for prediction in predictions)


def test_diseased_rice_gets_no_advice(campaign, owner, train, report):
    import_observations(campaign, "leaf", get_real_data_path("leaves/rice-npk") / "manifest.csv")
    train()
    project = ReviewProject.objects.create(campaign=campaign, kind="leaf")

    def submit_rows(rows):
        return [owner.send(row["file"].read_bytes()) for row in rows]

    def predict_again(observations):
        selected = campaign.observations.filter(pk__in=[observation.pk for observation in observations])
        request_backlog_predictions(selected)
        predict_pending()
        return [owner.get_observation(observation) for observation in observations]

    diseased = submit_rows(read_manifest("rice-disease-field", "test"))
    deficient = submit_rows(read_manifest("rice-npk", "test"))
    review_rows = random.Random(0).sample(read_manifest("rice-disease-field", "train"), max(VOTE_COUNTS))
    vote_count = 0
    for target_count in (0, *VOTE_COUNTS):
        for observation in submit_rows(review_rows[vote_count:target_count]):
            project.tasks.create(
                observation=observation, prediction=observation.prediction, reason="random", vote_count=1
            )
            cast_expert_vote(observation, "disease_or_pest")
        vote_count = target_count
        if vote_count:
            assert train().promotion_status == "promoted"
        validate_advice(project)

        responses = predict_again(diseased)
        predictions = [response["prediction"] for response in responses]
        confident_count = sum(is_confident(prediction, campaign.advice_threshold) for prediction in predictions)
        false_flag_count = count_flagged(response["prediction"] for response in predict_again(deficient))
        report(
            f"{vote_count} votes: of {len(diseased)} diseased photos, {confident_count} confident with no flag and "
            f"{count_flagged(predictions)} flagged; of {len(deficient)} deficient photos, {false_flag_count} flagged"
        )
        assert not any(response["advice"] for response in responses)
    report(describe_advice_status(campaign)["leaf"])

    assert count_flagged(predictions) >= 0.8 * len(diseased)
    assert false_flag_count <= 0.2 * len(deficient)


def test_swapped_banana_classes_wait_for_a_curator(campaign, train, report, tmp_path):
    rows = read_manifest("banana-deficiency")
    import_rows(campaign, rows, tmp_path / "manifest.csv")
    first_version = train()
    swapped_classes = {"calcium": "healthy", "healthy": "calcium"}
    swapped_rows = [row | {"class": swapped_classes.get(row["class"], row["class"])} for row in rows]
    import_rows(campaign, [row for row in swapped_rows if row["split"] == "train"], tmp_path / "manifest.csv")

    successor = train()

    for version in (first_version, successor):
        top_1 = version.metrics["test"]["overall"]["top_1"]["value"]
        report(f"{version}: test top-1 {top_1:.3f}, {version.promotion_status}. {version.reason}")
    assert successor.promotion_status == "pending"
    assert serving.get_current_version(campaign.pk, "leaf") == first_version


@pytest.mark.parametrize("has_validation_split", [True, False])
def test_early_retraining_is_promoted(campaign, train, report, tmp_path, has_validation_split):
    rows = random.Random(0).sample(read_manifest("banana-deficiency", "train"), 300)
    columns = ("file", "class", "group") if has_validation_split else ("file", "class", "group", "split")
    statuses = []
    for start in range(0, len(rows), campaign.retrain_after):
        import_rows(campaign, rows[start : start + campaign.retrain_after], tmp_path / "manifest.csv", columns)
        has_current_model = campaign.current_models.exists()
        version = train()
        if has_current_model:
            statuses.append(version.promotion_status)

    report(f"Validation split {has_validation_split}: {statuses.count('promoted')} of {len(statuses)} promoted")
    assert len(statuses) >= 10
    assert statuses.count("promoted") >= 0.85 * len(statuses)
