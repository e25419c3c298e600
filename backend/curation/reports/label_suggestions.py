"""Which labels would improve a model version most."""

from dataclasses import dataclass
from typing import Any

from backend.curation.reports.class_names import ClassNames
from backend.curation.reports.confusion import find_largest_split
from backend.curation.reports.spectrum_metrics import index_main_rows
from backend.learning.external_models import MIN_MEASURED_GROUPS
from backend.learning.models import ModelVersion
from backend.spectra.sample_selection import select_samples_for_lab
from ml.horizons.layout import BACKGROUND_NAME

MAX_WEAK_CLASSES = 4
MIN_CLASS_EXAMPLES = 20
TARGET_RECALL = 0.9
TARGET_R2 = 0.8
SUGGESTED_SAMPLE_COUNT = 10


@dataclass(frozen=True)
class Suggestion:
    subject: str
    reason: str
    class_code: str = ""  # under which unconfirmed observations of the subject can be listed


def suggest_labels(version: ModelVersion, names: ClassNames) -> list[Suggestion]:
    split = find_largest_split(version)
    if split is None:
        reason = f"Once {MIN_MEASURED_GROUPS} independent ones have labels, the next training measures this model here."
        return [Suggestion("Any of this campaign's observations", reason)]
    metrics = version.metrics[split]
    if "properties" in metrics:
        return _suggest_properties(version, metrics, names)
    return _suggest_classes(version, metrics, names)


def _suggest_classes(version: ModelVersion, metrics: Any, names: ClassNames) -> list[Suggestion]:
    """Suggest the classes with the lowest recall or few examples, and then those with none."""
    recall_key = "pixel_accuracy" if "pixel_accuracy" in metrics["overall"] else "recall"
    rows = [row for row in metrics["classes"] if row[recall_key] and row["label"] != BACKGROUND_NAME]
    weak_rows = [
        row for row in rows if row[recall_key]["value"] < TARGET_RECALL or row["examples"] < MIN_CLASS_EXAMPLES
    ]
    weak_rows.sort(key=lambda row: row[recall_key]["low"])
    suggestions = [
        Suggestion(
            names[row["label"]],
            _describe_recall(row[recall_key]["value"], row["examples"]),
            class_code=row["label"] if recall_key == "recall" else "",
        )
        for row in weak_rows[:MAX_WEAK_CLASSES]
    ]
    measured_codes = {row["label"] for row in rows}
    vocabulary = version.campaign.get_vocabulary(version.kind)
    if unmeasured := [name for code, name in vocabulary.items() if code not in measured_codes]:
        reason = "Too few labels to measure. Label some, if they occur in your area."
        suggestions.append(Suggestion(", ".join(unmeasured), reason))
    return suggestions


def _describe_recall(recall: float, example_count: int) -> str:
    if example_count < MIN_CLASS_EXAMPLES:
        return f"Photos measured: only {example_count}. The model finds {recall:.0%} of it."
    return f"The model finds only {recall:.0%} of it, measured on {example_count:,} photos."


def _suggest_properties(version: ModelVersion, metrics: Any, names: ClassNames) -> list[Suggestion]:
    rows = sorted(index_main_rows(metrics).values(), key=lambda row: row["r2"]["value"])
    suggestions = [
        Suggestion(names[row["property"]], f"R² is {row['r2']['value']:.2f}, from {row['examples']:,} scans.")
        for row in rows[:MAX_WEAK_CLASSES]
        if row["r2"]["value"] < TARGET_R2
    ]
    if hasattr(version, "current") and (samples := select_samples_for_lab(version.campaign, SUGGESTED_SAMPLE_COUNT)):
        codes = ", ".join(sample.code for sample in samples)
        suggestions.append(Suggestion("Samples to send to the lab", f"{codes}. They are least like those analysed."))
    return suggestions
