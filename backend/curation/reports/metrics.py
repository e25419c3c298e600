"""A model version's metrics as text, for the admin and the terminal."""

from collections.abc import Mapping

from backend.curation.reports import class_metrics, spectrum_metrics
from backend.curation.reports.tables import SplitReport
from backend.learning.external_models import LOCAL_LABELS
from backend.learning.models import ModelVersion, Split
from ml.types.metrics import AnyMetrics

# In order of increasing independence from the training data.
SPLIT_TITLES = {
    Split.TRAIN: "Cross-validation on the training split",
    Split.VALIDATION: "Validation split",
    LOCAL_LABELS: "This campaign's labels",
    Split.TEST: "Test split",
}


def build_split_reports(version: ModelVersion) -> list[SplitReport]:
    """Return a report for each split on which `version` was evaluated: in its campaign, and then in its source."""
    reports = _build_reports(version.metrics, title_prefix="")
    if version.source:
        reports += _build_reports(version.source["metrics"], _format_source_prefix(version.source["campaign"]))
    return reports


def format_headline(version: ModelVersion) -> str:
    """Return one line with the main metric of `version`, which is its source's until local labels measure it."""
    if version.metrics or not version.source:
        return _format_main_metric(version.metrics)
    return _format_source_prefix(version.source["campaign"]) + _format_main_metric(version.source["metrics"])


def find_main_split(metrics_by_split: Mapping[str, AnyMetrics]) -> str:
    """Return the split that is the most independent of the training data."""
    return next(split for split in reversed(SPLIT_TITLES) if split in metrics_by_split)


def _format_source_prefix(campaign_name: str) -> str:
    return f"Reported by {campaign_name}, not measured here. "


def _build_reports(metrics_by_split: Mapping[str, AnyMetrics], title_prefix: str) -> list[SplitReport]:
    reports = []
    for split, split_title in SPLIT_TITLES.items():
        if split not in metrics_by_split:
            continue
        metrics = metrics_by_split[split]
        title = f"{title_prefix}{split_title}: {metrics['examples']} in {metrics['groups']} groups"
        if "properties" in metrics:
            reports.append(spectrum_metrics.build_report(title, metrics))
        else:
            reports.append(class_metrics.build_report(title, metrics))
    return reports


def _format_main_metric(metrics_by_split: Mapping[str, AnyMetrics]) -> str:
    split = find_main_split(metrics_by_split)
    metrics = metrics_by_split[split]
    if "properties" in metrics:
        summary = spectrum_metrics.format_summary(metrics)
    else:
        summary = class_metrics.format_summary(metrics)
    return f"{summary}. {SPLIT_TITLES[split]}: {metrics['examples']}."
