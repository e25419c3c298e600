"""Tables and plots for the metrics of a spectrum model."""

from collections.abc import Iterator
from itertools import groupby

from backend.curation.reports.plots import render_agreement_plot
from backend.curation.reports.tables import SplitReport, Table, format_interval
from ml.types.metrics import CountedMetric, PropertyMetrics, ScreeningMetrics, SpectrumMetrics, TransferMetrics

DIGITS = 2
RATE_DIGITS = 3


def build_report(title: str, metrics: SpectrumMetrics) -> SplitReport:
    tables = {
        "Properties, with 95% intervals": _build_property_table(metrics["properties"]),
        "Field to lab: mean absolute error, in % reflectance": _build_transfer_table(metrics["transfers"]),
        "Soil classifier (gate)": _build_soil_classifier_table(metrics["gates"]),
    }
    detail_tables = {"Methods": _build_method_table(metrics["properties"])}
    plots = _render_agreement_plots(metrics["properties"])
    return SplitReport(title, _drop_empty_tables(tables), _drop_empty_tables(detail_tables), plots=plots)


def index_main_rows(metrics: SpectrumMetrics) -> dict[str, PropertyMetrics]:
    """Return each property's first row, by its code."""
    rows: dict[str, PropertyMetrics] = {}
    for row in metrics["properties"]:
        rows.setdefault(row["property"], row)
    return rows


def format_summary(metrics: SpectrumMetrics) -> str:
    """Return the R² of each property."""
    rows = index_main_rows(metrics)
    if not rows:
        return "No soil properties"
    return "R²: " + ", ".join(f"{code} {rows[code]['r2']['value']:.{DIGITS}f}" for code in sorted(rows))


def _build_property_table(rows: list[PropertyMetrics]) -> Table:
    header = ["Property", "nm", "Scans", "Count", "R²", "RMSE", "Baseline", "RPIQ", "Bias", "In 90% interval"]
    body = [
        [
            _format_property(row),
            _format_range(row["range_nm"]),
            row["scans"],
            str(row["examples"]),
            format_interval(row["r2"], DIGITS),
            format_interval(row["rmse"], DIGITS),
            f"{row['rmse']['baseline']:.{DIGITS}f}",
            format_interval(row["rpiq"], DIGITS),
            format_interval(row["bias"], DIGITS),
            format_interval(row["coverage"], DIGITS),
        ]
        for row in rows
    ]
    return [header, *body]


def _build_method_table(rows: list[PropertyMetrics]) -> Table:
    table = [["Property", "nm", "Scans", "Main base learners"]]
    for row in filter(_is_primary_subset, rows):
        weights = "; ".join(f"{name} ({weight:.0%})" for name, weight in row["methods"])
        table.append([_format_property(row), _format_range(row["range_nm"]), row["scans"], weights])
    return table


def _build_transfer_table(rows: list[TransferMetrics]) -> Table:
    header = ["Method", "nm", "Pairs", "Error", "Baseline", "Uncorrected", "Candidates, cross-validated"]
    body = [
        [
            row["method"],
            _format_range(row["range_nm"]),
            str(row["examples"]),
            format_interval(row["error"], DIGITS),
            f"{row['error']['baseline']:.{DIGITS}f}",
            f"{row['uncorrected']:.{DIGITS}f}",
            ", ".join(f"{name} {error}" for name, error in row["rivals"]),
        ]
        for row in rows
    ]
    return [header, *body]


def _build_soil_classifier_table(rows: list[ScreeningMetrics]) -> Table:
    header = ["nm", "Rejects", "Soils kept", "Field soils kept", "Others rejected"]
    body = [
        [
            _format_range(row["range_nm"]),
            "only at high confidence" if row["is_wary"] else "all predicted as not soil",
            _format_rate(row.get("soils_kept")),
            _format_rate(row.get("field_soils_kept")),
            _format_rate(row.get("others_rejected")),
        ]
        for row in rows
    ]
    return [header, *body]


def _render_agreement_plots(rows: list[PropertyMetrics]) -> Iterator[str]:
    """Yield a plot for each property and wavelength range, with a series for each primary subset."""
    for title, group in groupby(rows, lambda row: f"{_format_property(row)}, {_format_range(row['range_nm'])} nm"):
        series = {row["scans"]: row["points"] for row in group if _is_primary_subset(row)}
        yield render_agreement_plot(title, series)


def _drop_empty_tables(tables: dict[str, Table]) -> dict[str, Table]:
    return {caption: table for caption, table in tables.items() if len(table) > 1}


def _is_primary_subset(row: PropertyMetrics) -> bool:
    """Return whether `row` covers a subset such as "field", and not a part of it such as "field, paired"."""
    return "," not in row["scans"]


def _format_property(row: PropertyMetrics) -> str:
    return f"{row['property']} ({row['unit']})" if row["unit"] else row["property"]


def _format_range(range_nm: list[int]) -> str:
    return f"{range_nm[0]}-{range_nm[1]}"


def _format_rate(rate: CountedMetric | None) -> str:
    return f"{format_interval(rate, RATE_DIGITS)} of {rate['examples']}" if rate else ""
