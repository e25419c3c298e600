"""The form that requests a soil map."""

from django import forms
from django.http import HttpRequest

from backend.curation.admin.field_groups import CHECKED, FieldGroup, show_when
from backend.curation.admin.runs import RunForm
from backend.curation.settings_fields import build_form_fields
from backend.soilmaps import services
from backend.soilmaps.models import Layer
from backend.soilmaps.selection import DEPTH_FIELDS, Selection, StandardDepths
from ml.soilmaps.settings import COMPARE, TREE_METHODS, Settings

LABELS = {
    "target": "What to map",
    "target_is": "The column holds",
    "alpha": "Cost of each rule",
    "stream_ha": "Smallest stream catchment, in hectares",
    "block_km": "Size of validation blocks, in km",
    "without": "Covariates to leave out",
    "merge_below": "Smallest class, in points",
    "level": "Legend column",
    "cells": "Number of training cells",
    "min_purity": "Lowest purity, in per cent",
    "purity_column": "Purity column",
    "discretise": "Cut covariates into classes",
    "balance": "Balance the classes",
    "eliminate": "Drop weak covariates by",
    "depths": "Several depth intervals",
    "smoothing": "Smoothing of the depth spline",
    "top_cm": "From depth, in cm",
    "bottom_cm": "To depth, in cm",
    "since": "Observed from",
    "until": "Observed until",
    "with_scans": "Include spectrometer predictions",
}
METHOD_CHOICES = {
    "forest": "Random forest",
    "optimal-tree": "Compact tree, with editable rules",
    "cart": "CART tree",
    "entropy-tree": "Entropy tree",
    "mlp": "Neural network",
    "bayes-net": "Bayesian network",
    COMPARE: "Compare all, and map the best",
}
OBSERVATION_FIELDS = ("since", "until", "with_scans")
POLYGON_FIELDS = ("cells", "min_purity", "purity_column")


class SoilMapForm(RunForm):
    field_groups = [
        FieldGroup("Data", ["layers", "observations", *OBSERVATION_FIELDS]),
        FieldGroup("Map", ["target", "level", "method", "alpha"]),
        FieldGroup("Depth", [*DEPTH_FIELDS, "depths", "smoothing"], is_collapsible=True),
        FieldGroup("Old soil map", POLYGON_FIELDS, is_collapsible=True),
        FieldGroup("Classes", ["target_is", "merge_below", "balance"], is_collapsible=True),
        FieldGroup(
            "Covariates and validation",
            ["without", "stream_ha", "discretise", "eliminate", "block_km"],
            is_collapsible=True,
        ),
    ]

    def __init__(self, request: HttpRequest) -> None:
        help_text = "One of elevation, any covariates, and the points or polygons to learn from."
        super().__init__(request, services.MAP_LAYER_ROLES, help_text)
        self.fields["observations"] = forms.BooleanField(
            required=False, label="Learn from the campaign's confirmed observations and lab results"
        )
        self.fields |= build_form_fields(Settings) | build_form_fields(StandardDepths) | build_form_fields(Selection)
        for name, label in LABELS.items():
            self.fields[name].label = label
        self.fields["method"].widget = forms.Select(choices=METHOD_CHOICES.items())
        self.fields["method"].help_text = ""
        for name in DEPTH_FIELDS:  # a prefilled default would label every map with a depth
            field = self.fields[name]
            field.help_text = f"{field.help_text} Lab results and horizons use {field.initial:g} by default."
            field.initial = None
        show_when(self, OBSERVATION_FIELDS, observations=[CHECKED])
        show_when(self, POLYGON_FIELDS, layers=[Layer.Role.POLYGONS])
        show_when(self, ["level"], layers=[Layer.Role.LEGEND])
        show_when(self, ["target_is"], layers=[Layer.Role.POINTS, Layer.Role.POLYGONS])
        show_when(self, ["depths", "smoothing"], observations=[CHECKED], layers=[Layer.Role.POINTS])
        show_when(self, ["alpha"], method=[*TREE_METHODS, COMPARE])
