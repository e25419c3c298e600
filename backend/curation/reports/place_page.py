"""The context of a place's page in the admin."""

from dataclasses import dataclass

from django.urls import reverse

from backend.kinds import KINDS
from backend.kinds.spectrum import SPECTRUM
from backend.observations.files import can_render_images
from backend.observations.models import Observation
from backend.places import report_content
from backend.places.records import PlaceRecord, SampleRecord
from backend.places.report_content import TermNames
from backend.profiles.drawing import render_profile_column


@dataclass(frozen=True)
class ObservationCard:
    observation: Observation
    image_urls: list[str]
    title: str
    status: str


def build_place_context(record: PlaceRecord, names: TermNames) -> dict[str, object]:
    return {
        "record": record,
        "visits": [
            (visit.day, [_build_card(observation, names) for observation in visit.observations])
            for visit in record.visits
        ],
        "profiles": [(row, profile, render_profile_column(profile)) for row, profile in record.profiles.items()],
        "samples": [(row, _list_value_rows(row, names)) for row in record.samples],
        "mapped_soils": [(row.prediction, report_content.build_map_row(row)) for row in record.mapped_soils],
    }


def _build_card(observation: Observation, names: TermNames) -> ObservationCard:
    image_urls = []
    if can_render_images(observation):
        numbers = [file.number for file in observation.file_list if file.is_image]
        image_urls = [reverse("admin:observation_picture", args=[observation.pk, number]) for number in numbers]
    codes = KINDS[observation.kind].labels.list_term_codes(observation.label) if observation.label else []
    is_class = (observation.kind, observation.current_class) in names
    shown_codes = codes if is_class and codes else [observation.current_class]
    class_names = [names.get((observation.kind, code), code.replace("_", " ")) for code in shown_codes if code]
    title = f"{observation.kind.capitalize()}: {', '.join(class_names)}".removesuffix(": ")
    return ObservationCard(observation, image_urls, title, _describe_status(observation))


def _describe_status(observation: Observation) -> str:
    if observation.excluded:
        return f"Excluded: {observation.excluded}"
    if observation.is_confirmed:
        return f"Confirmed: {(observation.label or {}).get('source', 'field')}"
    if observation.confidence is None:
        return observation.get_status_display()
    return f"Predicted, {observation.confidence:.0%}"


def _list_value_rows(record: SampleRecord, names: TermNames) -> list[list[str]]:
    """Return the property, value, level, method and source of each of a sample's values."""
    rows = []
    for value in record.values:
        measurement = value.measurement
        source = f"lab: {measurement['batch']}"
        if measurement["source"] == "model":
            interval = f"{measurement['low']:g} to {measurement['high']:g}"
            source = ", ".join([f"predicted by {measurement['model']}", interval, *measurement["flags"]])
        name = names.get((SPECTRUM.name, value.code), value.code)
        text = f"{measurement['qualifier']}{measurement['value']:g} {measurement['unit']}"
        rows.append([name, text, report_content.format_level(value), measurement["method"], source])
    return rows
