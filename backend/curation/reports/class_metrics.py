"""Tables for the metrics of a model that predicts classes, for whole images or for pixels."""

from collections.abc import Mapping, Sequence
from typing import cast

from backend.curation.reports.tables import ConfusionRow, SplitReport, Table, format_interval
from ml.types.metrics import ClassificationMetrics, Metric, ProfileMetrics

DIGITS = 3
# Titles by stored key. A model's tables have those that its metrics have.
OVERALL_TITLES = {
    "top_1": "Top-1 accuracy",
    "top_3": "Top-3 accuracy",
    "kappa": "Kappa",
    "macro_f1": "Macro F1",
    "calibration_error": "Calibration error",
    "mean_iou": "Mean IoU",
    "pixel_accuracy": "Pixel accuracy",
    "boundary_error": "Boundary error",
}
CLASS_COLUMN_TITLES = {
    "label": "Class",
    "examples": "Labelled",
    "recall": "Recall",
    "answered": "Predicted",
    "precision": "Precision",
    "iou": "IoU",
    "pixel_accuracy": "Pixel accuracy",
}

type Metrics = ClassificationMetrics | ProfileMetrics
type Cell = Metric | int | str | None


def build_report(title: str, metrics: Metrics) -> SplitReport:
    return SplitReport(
        title,
        tables={"Overall": _build_overall_table(metrics)},
        detail_tables={"By class": _build_class_table(metrics)},
        confusion=_build_confusion_rows(metrics),
    )


def format_summary(metrics: Metrics) -> str:
    """Return the first overall metric with its baseline."""
    title, value, baseline = _build_overall_table(metrics)[1]
    return f"{title} {value}, baseline {baseline}"


def _build_overall_table(metrics: Metrics) -> Table:
    overall = cast(Mapping[str, Metric], metrics["overall"])
    table = [["Metric", "Value (95% interval)", "Trivial baseline"]]
    for key, title in OVERALL_TITLES.items():
        if metric := overall.get(key):
            table.append([title, format_interval(metric, DIGITS), f"{metric['baseline']:.{DIGITS}f}"])
    return table


def _build_class_table(metrics: Metrics) -> Table:
    rows = cast(Sequence[Mapping[str, Cell]], metrics["classes"])
    keys = [key for key in CLASS_COLUMN_TITLES if key in rows[0]]
    table = [[CLASS_COLUMN_TITLES[key] for key in keys]]
    for row in rows:
        table.append([_format_cell(row[key]) for key in keys])
    return table


def _build_confusion_rows(metrics: Metrics) -> list[ConfusionRow]:
    labels = [row["label"] for row in metrics["classes"]]
    rows = []
    for label, counts in zip(labels, metrics["confusion"], strict=True):
        total = max(1, sum(counts))
        rows.append((label, [(count, count / total) for count in counts]))
    return rows


def _format_cell(value: Cell) -> str:
    if isinstance(value, dict):
        return f"{format_interval(value, DIGITS)}, baseline {value['baseline']:.{DIGITS}f}"
    return "" if value is None else str(value)
