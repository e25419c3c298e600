"""How good a model version is: in one sentence, and as a curve over the versions before it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from backend.curation.reports.class_names import ClassNames
from backend.curation.reports.metrics import find_main_split
from backend.curation.reports.plots import render_learning_curve
from backend.curation.reports.spectrum_metrics import index_main_rows
from backend.curation.reports.tables import Table
from backend.learning.external_models import describe_source
from backend.learning.models import ModelVersion, Split
from ml.types.metrics import AnyMetrics, SpectrumMetrics

MAX_SERIES_COUNT = 4  # the number of colours in a plot
CURVE_SPLIT_TITLES = {Split.TRAIN: "Cross-validation", Split.VALIDATION: "Validation split"}
# By the key of the main metric: its title, what it means, and the examples.
OVERALL_METRICS = {
    "top_1": ("Accuracy", "names the right class for {} of photos", "photos"),
    "pixel_accuracy": ("Pixel accuracy", "gives the right horizon to {} of a pit photo", "pits"),
}


@dataclass(frozen=True)
class LearningCurve:
    plot: str  # SVG
    table: Table


def describe_quality(version: ModelVersion, names: ClassNames) -> str:
    """Return one sentence. That of an external version is its source's claim, until local labels measure it."""
    source = describe_source(version)
    metrics_by_split = version.metrics or source["metrics"]
    if not metrics_by_split:
        return "Nobody has measured how good this model is."
    split = find_main_split(metrics_by_split)
    metrics = metrics_by_split[split]
    if "properties" in metrics:
        claim = _describe_properties(metrics, names)
        noun = "scans"
    else:
        key = _get_main_key(metrics)
        _, template, noun = OVERALL_METRICS[key]
        metric = cast(Mapping[str, Any], metrics["overall"])[key]
        value = f"{metric['value']:.0%} (likely {metric['low']:.0%} to {metric['high']:.0%})"
        claim = f"{template.format(value)}, against {metric['baseline']:.0%} for a fixed guess"
    examples = f"{metrics['examples']:,} {noun}"
    evidence = (
        f"by cross-validation on {examples}" if split == Split.TRAIN else f"on {examples} that it did not train on"
    )
    if version.metrics:
        return f"This model {claim}, measured {evidence}."
    return (
        f"{source['campaign']} reports that this model {claim}, measured there {evidence} and not yet in this campaign."
    )


def build_learning_curve(version: ModelVersion, names: ClassNames) -> LearningCurve | None:
    """Compare the versions that the campaign trained up to `version`, by the size of their training split."""
    versions = version.campaign.model_versions.filter(kind=version.kind, number__lte=version.number)
    trained_versions = versions.exclude(training_count=None).order_by("number").defer("confusion_examples")
    latest_by_count = {trained.training_count or 0: trained for trained in trained_versions}
    if version.source or not latest_by_count:
        return None
    metrics = version.metrics[Split.TRAIN]
    title = "R², cross-validated" if "properties" in metrics else f"{OVERALL_METRICS[_get_main_key(metrics)][0]}, %"
    columns = list(_get_scores(version.metrics, names))[:MAX_SERIES_COUNT]
    series = defaultdict(list)
    table = [["Version", "Training labels", *columns]]
    for count, trained in sorted(latest_by_count.items()):
        scores = _get_scores(trained.metrics, names)
        table.append([str(trained), f"{count:,}", *(f"{scores[name]:g}" if name in scores else "" for name in columns)])
        for name in filter(scores.__contains__, columns):
            series[name].append((count, scores[name]))
    return LearningCurve(render_learning_curve(title, series), table) if series else None


def _get_main_key(metrics: Any) -> str:
    return next(key for key in OVERALL_METRICS if key in metrics["overall"])


def _get_scores(metrics_by_split: Mapping[str, AnyMetrics], names: ClassNames) -> dict[str, float]:
    """Return a version's value in each series: one for each property, the most measured first, or for each split."""
    cross_validation = metrics_by_split[Split.TRAIN]
    if "properties" in cross_validation:
        rows = sorted(index_main_rows(cross_validation).values(), key=lambda row: -row["examples"])
        return {names[row["property"]]: round(row["r2"]["value"], 2) for row in rows}
    scores = {}
    for split, title in CURVE_SPLIT_TITLES.items():
        metrics: Any = metrics_by_split.get(split)
        if metrics:
            scores[title] = round(100 * metrics["overall"][_get_main_key(metrics)]["value"], 1)
    return scores


def _describe_properties(metrics: SpectrumMetrics, names: ClassNames) -> str:
    rows = sorted(index_main_rows(metrics).values(), key=lambda row: -row["r2"]["value"])
    if not rows:
        return "has no result for any soil property"
    fractions = [f"{max(0, row['r2']['value']):.0%}" for row in rows]
    best = f"{fractions[0]} of the variation in {names[rows[0]['property']]}"
    subsets = " or ".join(dict.fromkeys(row["scans"] for row in rows))
    if len(rows) == 1:
        return f"explains {best} from {subsets} scans"
    worst = f"{fractions[-1]} in {names[rows[-1]['property']]}"
    return f"explains {best} and {worst}, the best and worst of its {len(rows)} properties, from {subsets} scans"
