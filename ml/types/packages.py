"""The record of where a model was trained, which travels with it to other campaigns."""

from typing import TypedDict

from ml.types.metrics import AnyMetrics


class ModelSource(TypedDict):
    campaign: str  # its name
    version: str  # such as "leaf-3"
    trained_on: str  # an ISO 8601 date
    is_synthetic: bool
    licence: str  # empty for a copy within one installation
    class_counts: dict[str, dict[str, int]]  # labelled observations, by class and then by split
    metrics: dict[str, AnyMetrics]  # by split
