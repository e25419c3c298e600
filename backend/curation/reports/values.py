"""Predictions, labels and votes as text and tables. The keys of a value decide what is shown."""

from dataclasses import dataclass, field
from typing import Any

from django.utils.text import capfirst

from backend.curation.reports.class_names import ClassNames
from backend.curation.reports.tables import Table
from backend.kinds import KINDS
from backend.kinds.profile.depths import ESTIMATED
from backend.observations.models import Observation
from ml.contract import Json
from ml.types.horizons import Horizon


@dataclass(frozen=True)
class ValueDisplay:
    summary: str  # the whole value in one line
    bars: list[tuple[str, float]] = field(default_factory=list)  # class names with their probabilities
    table: Table = field(default_factory=list)  # of horizons or properties
    flags: list[str] = field(default_factory=list)
    note: str = ""


def format_code(code: str) -> str:
    return capfirst(code.replace("_", " "))


def display_value(observation: Observation, stored_value: Json | None, names: ClassNames) -> ValueDisplay:
    """Describe a prediction, a label or the value of a vote, which is None for a withdrawal."""
    if stored_value is None:
        return ValueDisplay("Withdrawn")
    if "agrees" in stored_value:
        suggestion = f", and suggests {names[stored_value['label']]}" if stored_value.get("label") else ""
        return ValueDisplay(f"{'Agrees' if stored_value['agrees'] else 'Disagrees'} with the prediction{suggestion}")
    value = KINDS[observation.kind].outputs.present(stored_value, observation.scale)
    bars = [(names[entry["label"]], entry["probability"]) for entry in value.get("top", [])]
    horizons = value.get("horizons", [])
    properties = value.get("properties", {})
    flags = [format_code(flag) for flag in value.get("flags", [])]
    parts = [
        *(names[value[key]] for key in ("label", "second") if value.get(key)),
        *(f"{name} {probability:.0%}" for name, probability in bars),
        *(f"{_name_horizon(horizon, names)} {_format_depths(horizon)}" for horizon in horizons),
        *(f"{names[code]} {_format_amount(amount)}" for code, amount in properties.items()),
    ]
    table = _build_horizon_table(horizons, names) or _build_property_table(properties, names)
    summary = ", ".join(parts or flags) or "No result"
    return ValueDisplay(summary, bars, _drop_empty_columns(table), flags, value.get("note") or value.get("advice", ""))


def _name_horizon(horizon: Horizon, names: ClassNames) -> str:
    name = names[horizon["label"]] if horizon["label"] else "Unnamed"
    designation = horizon.get("designation", name)
    return name if designation == name else f"{name} ({designation})"


def _format_depths(horizon: Horizon) -> str:
    if "top_cm" not in horizon:
        return f"{horizon['top']:.0%} to {horizon['bottom']:.0%} of the photo"
    if ESTIMATED in (horizon["top_source"], horizon["bottom_source"]):
        return f"about {horizon['top_cm']:.0f} to {horizon['bottom_cm']:.0f} cm"
    return f"{horizon['top_cm']:g} to {horizon['bottom_cm']:g} cm"


def _build_horizon_table(horizons: list[Horizon], names: ClassNames) -> Table:
    rows = []
    for number, horizon in enumerate(horizons, start=1):
        munsell = horizon.get("munsell")
        colour = munsell["colour"] if munsell else None
        if munsell and colour and munsell["source"] == ESTIMATED:
            colour = f"about {colour}"
        boundary: Any = horizon.get("boundary") or {}
        rows.append(
            [
                f"{number}. {_name_horizon(horizon, names)}",
                _format_depths(horizon),
                colour or "",
                ", ".join(boundary[key] for key in ("distinctness", "shape") if key in boundary),
                f"{horizon['probability']:.0%}" if "probability" in horizon else "",
            ]
        )
    return [["Horizon", "Depth", "Colour", "Lower boundary", "Probability"], *rows] if rows else []


def _format_number(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def _format_amount(amount: Json) -> str:
    return f"{amount.get('qualifier', '')}{_format_number(amount['value'])} {amount['unit']}".strip()


def _build_property_table(properties: Json, names: ClassNames) -> Table:
    rows = []
    for code, amount in properties.items():
        interval = f"{_format_number(amount['low'])} to {_format_number(amount['high'])}" if "low" in amount else ""
        rows.append([names[code], _format_amount(amount), interval, amount.get("method", ""), amount.get("batch", "")])
    return [["Property", "Value", "90% interval", "Method", "Lab batch"], *rows] if rows else []


def _drop_empty_columns(table: Table) -> Table:
    columns = [column for column in zip(*table, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]
