import numpy as np
import pytest
from sklearn import metrics as sklearn_metrics

from ml.evaluation.classification import evaluate_classifier

CLASSES = ["a", "b", "c", "d"]


def test_metrics_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    probabilities = random.dirichlet(np.ones(4), 300)
    targets = np.array([random.choice(4, p=row) for row in probabilities])
    predictions = probabilities.argmax(axis=1)
    labels = [CLASSES[target] for target in targets]
    expected_values = {
        "top_1": sklearn_metrics.accuracy_score(targets, predictions),
        "top_3": sklearn_metrics.top_k_accuracy_score(targets, probabilities, k=3),
        "kappa": sklearn_metrics.cohen_kappa_score(targets, predictions),
        "macro_f1": sklearn_metrics.f1_score(targets, predictions, average="macro"),
    }

    evaluation = evaluate_classifier(probabilities, np.array([0.1, 0.6, 0.2, 0.1]), CLASSES, labels, np.arange(300))

    metrics = evaluation.metrics
    values = {name: metrics["overall"][name]["value"] for name in expected_values}
    assert values == pytest.approx(expected_values, abs=1e-4)
    assert metrics["confusion"] == sklearn_metrics.confusion_matrix(targets, predictions).tolist()
    precisions = [row["precision"]["value"] for row in metrics["classes"]]
    assert precisions == pytest.approx(sklearn_metrics.precision_score(targets, predictions, average=None), abs=1e-4)
    assert metrics["overall"]["top_1"]["baseline"] == pytest.approx(np.mean(targets == 1), abs=1e-4)


def test_unlearned_class_counts_as_error():
    probabilities = np.array([[0.9, 0.1]] * 2)

    evaluation = evaluate_classifier(probabilities, np.array([0.5, 0.5]), ["a", "b"], ["a", "z"], np.arange(2))

    assert evaluation.metrics["overall"]["top_3"]["value"] == 0.5


def test_small_sample_without_errors_has_wide_intervals():
    probabilities = np.eye(4)[[0, 1, 2, 3] * 3]

    evaluation = evaluate_classifier(probabilities, np.full(4, 0.25), CLASSES, CLASSES * 3, np.arange(12))

    for name in ("top_1", "kappa", "macro_f1"):
        assert evaluation.metrics["overall"][name]["low"] < 0.8
