"""The tables and plots that describe a model."""

import re

from backend.curation.reports.metrics import build_split_reports, format_headline
from backend.curation.reports.plots import render_line_plot
from backend.learning.models import ModelVersion

METRIC = {"value": 0.5, "low": 0.25, "high": 0.75, "baseline": 1.0}


def make_property_metrics(subset):
    return {
        "range_nm": [1350, 2500],
        "property": "Clay",
        "unit": "%",
        "scans": subset,
        "examples": 20,
        "methods": [["PLS", 0.6]],
        "points": [[10, 12], [30, 27]],
        **dict.fromkeys(["r2", "rmse", "rpiq", "bias", "coverage"], METRIC),
    }


def make_spectrum_version():
    metrics = {
        "examples": 20,
        "groups": 5,
        "properties": [make_property_metrics("field"), make_property_metrics("field, paired")],
        "transfers": [],
        "gates": [{"range_nm": [1350, 2500], "is_wary": True, "soils_kept": METRIC | {"examples": 20}}],
    }
    return ModelVersion(metrics={"train": metrics, "held_out": metrics})


def test_headline_prefers_the_validation_split_to_training():
    assert format_headline(make_spectrum_version()) == "R²: Clay 0.50. Validation split: 20."


def test_spectrum_report_omits_empty_tables_and_absent_rates():
    report = build_split_reports(make_spectrum_version())[0]

    assert list(report.tables) == ["Properties, with 95% intervals", "Soil classifier (gate)"]
    assert report.tables["Soil classifier (gate)"][1][2:] == ["0.500 (0.250 to 0.750) of 20", "", ""]


def test_methods_and_plots_cover_only_primary_subsets():
    report = build_split_reports(make_spectrum_version())[0]

    (plot,) = report.plots
    assert report.detail_tables["Methods"][1:] == [["Clay (%)", "1350-2500", "field", "PLS (60%)"]]
    assert "paired" not in plot


def test_missing_value_splits_a_line():
    plot = render_line_plot("Title", "nm", {"raw": [(0, 0), (1, 1), (2, None), (3, 1), (4, 0)]})

    path_data = re.search('class="data series-1" d="(.*?)"', plot)[1]
    assert path_data.count("M") == 2
