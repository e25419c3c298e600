"""Each kind's inputs, and its columns in the table of predictions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from backend.kinds.imports.items import ImportOptions
from backend.kinds.spectrum.property_values import get_reportable_estimates
from ml.types.predictions import LeafPrediction, ProfilePrediction, SpectrumPrediction
from ops.prediction.inputs import PredictionInput, list_photos, list_scans

RANK_SUFFIXES = ("", "_2", "_3")
HORIZON_KEYS = ("label", "probability", "top", "bottom")
ESTIMATE_SUFFIXES = {"value": "", "low": "_low", "high": "_high", "unit": "_unit"}

type Row = dict[str, object]


@dataclass(frozen=True)
class PredictionTable:
    list_inputs: Callable[[Path, ImportOptions], Iterator[PredictionInput]]
    list_columns: Callable[[Sequence[str]], list[str]]  # from the vocabulary's codes
    build_rows: Callable[[Any], list[Row]]  # from one prediction


def _list_leaf_columns(codes: Sequence[str]) -> list[str]:
    return [key + suffix for suffix in RANK_SUFFIXES for key in ("label", "probability")]


def _build_leaf_rows(prediction: LeafPrediction) -> list[Row]:
    ranked = zip(RANK_SUFFIXES, prediction["top"], strict=False)
    return [{key + suffix: value for suffix, entry in ranked for key, value in entry.items()}]


def _list_profile_columns(codes: Sequence[str]) -> list[str]:
    return ["horizon", *HORIZON_KEYS]


def _build_profile_rows(prediction: ProfilePrediction) -> list[Row]:
    return [{"horizon": number, **horizon} for number, horizon in enumerate(prediction["horizons"], start=1)]


def _list_spectrum_columns(codes: Sequence[str]) -> list[str]:
    return ["sample", "soil_state", *(code + suffix for code in codes for suffix in ESTIMATE_SUFFIXES.values())]


def _build_spectrum_rows(prediction: SpectrumPrediction) -> list[Row]:
    row: Row = {"soil_state": prediction["stages"]["state"]}
    for code, estimate in get_reportable_estimates(prediction).items():
        row |= {code + ESTIMATE_SUFFIXES[key]: value for key, value in estimate.items()}
    return [row]


TABLES = {
    "leaf": PredictionTable(list_photos, _list_leaf_columns, _build_leaf_rows),
    "profile": PredictionTable(list_photos, _list_profile_columns, _build_profile_rows),
    "spectrum": PredictionTable(list_scans, _list_spectrum_columns, _build_spectrum_rows),
}
