"""Simulated surveys for the district estimates, in which every photo is a place of its own."""

from collections import Counter

from ml.evaluation.prevalence import ObservationGroup


def group_observations(predicted_classes, true_classes, is_blind):
    """Return the estimator's input. Only the blind observations reveal their true class."""
    rows = zip(predicted_classes, true_classes, is_blind, strict=True)
    counts = Counter((predicted, label if blind else None, bool(blind)) for predicted, label, blind in rows)
    return [
        ObservationGroup(predicted, label, blind, False, count, count, count)
        for (predicted, label, blind), count in counts.items()
    ]
