"""A map's metrics as text, for the report, the admin and the terminal."""

from typing import Literal

from ml.soilmaps.metrics import EditEffect, MapMetrics, ValidationMetrics
from ml.types.metrics import Metric

type ValidationKey = Literal["spatial", "random", "before", "independent"]

METRIC_TITLES = {
    "accuracy": "accuracy",
    "kappa": "kappa",
    "rmse": "RMSE",
    "r2": "R²",
    "coverage": "in the 90% interval",
}
VALIDATION_TITLES: dict[ValidationKey, str] = {
    "spatial": "Spatial blocks",
    "random": "Random split",
    "before": "Independent points, before the edit",
    "independent": "Independent points",
}


def format_value(name: str, value: float) -> str:
    """Format a value of the metric `name`."""
    if name in ("accuracy", "coverage"):
        return f"{value:.1%}"
    if name == "rmse":
        return f"{value:.3g}"
    return f"{value:.2f}"


def format_metric(name: str, metric: Metric) -> str:
    """Format a value with its confidence interval."""
    interval = f"{format_value(name, metric['low'])} to {format_value(name, metric['high'])}"
    return f"{format_value(name, metric['value'])} ({interval})"


def build_headline(metrics: MapMetrics) -> str:
    """Return the main metric of each validation, so that a map and its edits can be compared on the same points."""
    sentences = []
    for key, title in VALIDATION_TITLES.items():
        if key in ("spatial", "independent") and key in metrics:
            name, metric = _get_main_metric(metrics[key])
            sentences.append(f"{title}: {METRIC_TITLES[name]} {format_metric(name, metric)}")
    if "before" in metrics:
        name, metric = _get_main_metric(metrics["before"])
        sentences.append(f"Before the edit: {format_value(name, metric['value'])}")
    return ". ".join(sentences) or "Not validated"


def build_summary_lines(metrics: MapMetrics) -> list[str]:
    training_data = f"{metrics['trained_on']:,} points"
    if metrics["hints"]:
        training_data += f" and {metrics['hints']:,} scans' predictions"
    lines = [f"{metrics['mapped_km2']:,.1f} km² mapped by {metrics['method']}, from {training_data}."]
    lines += [_describe_validation(title, metrics[key]) for key, title in VALIDATION_TITLES.items() if key in metrics]
    if "changes" in metrics:
        changed_km2 = sum(change["km2"] for change in metrics["changes"])
        lines.append(f"The edit changed {changed_km2:,.3g} km².")
    if "edit" in metrics:
        lines[-1] += f" {describe_edit(metrics['edit'])}"
    if metrics["left_out"]:
        exclusions = ", ".join(f"{count:,} {reason}" for reason, count in metrics["left_out"].items())
        lines.append(f"Left out: {exclusions}.")
    return [*lines, *metrics["notes"]]


def build_comparison_table(metrics: MapMetrics) -> list[list[str]]:
    """Return a header and a row for each validated method, or an empty list if there are fewer than two."""
    rows = []
    for method, method_metrics in metrics.get("methods", {}).items():
        row = {"Method": method}
        for key in ("spatial", "random"):
            for name, metric in method_metrics[key]["overall"].items():
                if name != "coverage":
                    row[f"{VALIDATION_TITLES[key]}: {METRIC_TITLES[name]}"] = format_metric(name, metric)
        rows.append(row)
    if len(rows) < 2:
        return []
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def _get_main_metric(validation: ValidationMetrics) -> tuple[str, Metric]:
    return next(iter(validation["overall"].items()))


def _describe_validation(title: str, validation: ValidationMetrics) -> str:
    results = ", ".join(
        f"{METRIC_TITLES[name]} {format_metric(name, metric)}" for name, metric in validation["overall"].items()
    )
    main_name, main_metric = _get_main_metric(validation)
    baseline = format_value(main_name, main_metric["baseline"])
    return f"{title}, {validation['points']:,} points: {results}; trivial baseline {baseline}."


def describe_edit(edit: EditEffect) -> str:
    """Return a sentence on the independent points that an edit changed, and on the significance of the difference."""
    counts = f"It fixed {edit['fixed']} independent points and broke {edit['broken']}"
    if edit["fixed"] == edit["broken"]:
        return f"{counts}, so accuracy is unchanged."
    direction = "rose" if edit["fixed"] > edit["broken"] else "fell"
    p_value = edit["p_value"]
    significance = "one block is too few for a test" if p_value is None else f"two-sided p = {p_value:.2g}"
    return f"{counts}, so accuracy {direction} ({significance})."
