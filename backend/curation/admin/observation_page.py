"""An observation's page: its images, label, prediction, details, answers and history."""

from datetime import timedelta, timezone
from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from backend.curation.admin.profile_descriptions import ProfileDescriptionAdmin
from backend.curation.reports.class_names import ClassNames
from backend.curation.reports.observation_history import describe_answer, format_field_value, format_user, list_events
from backend.curation.reports.plots import render_line_plot
from backend.curation.reports.values import display_value, format_code
from backend.kinds.profile.depths import ESTIMATED
from backend.observations import files
from backend.observations.models import Observation, Source
from backend.profiles.scan_horizons import find_scan_horizons
from ml.contract import Json

OVERLAY_NAME = "overlay.jpg"
SOURCE_DESCRIPTIONS: dict[str, str] = {
    Source.REQUEST: "sent with the observation",
    Source.EXIF: "from the photo",
    Source.FILE: "from the file",
    Source.SAMPLE: "from its sample",
    Source.PLACE: "from its place",
    Source.AMENDMENT: "amended",
}
LINK_HTML = '<a href="{}">{}</a>'


class ObservationPageAdmin(ProfileDescriptionAdmin):
    fields = ["kind"]  # the template shows no form

    def format_title(self, observation: Observation) -> str:
        title = f"{format_code(observation.kind)} {observation.uuid.hex[:8]}"
        class_name = ClassNames(observation.campaign, observation.kind)[observation.current_class]
        return f"{title}: {class_name}" if class_name else title

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        observation = context["original"]
        names = ClassNames(observation.campaign, observation.kind)
        questions = {question.key: question for question in observation.campaign.get_questions(observation.kind)}
        answer_keys = [
            key for key in dict.fromkeys([*questions, *observation.attributes]) if key in observation.attributes
        ]
        context |= {
            "images": _list_images(observation),
            "reflectance_plot": _plot_reflectance(observation.prediction or {}),
            "label": observation.label and display_value(observation, observation.label, names),
            "prediction": observation.prediction and display_value(observation, observation.prediction, names),
            "description": self.render_profile(observation),
            "flags": [format_code(flag) for flag in observation.flags],
            "details": [(title, text) for title, text in _list_details(observation) if text],
            "answers": [describe_answer(questions, key, observation.attributes[key]) for key in answer_keys],
            "events": list_events(observation, names, questions),
        }
        return super().render_change_form(request, context, *args, **kwargs)


def _list_images(observation: Observation) -> list[tuple[str, str]]:
    """Return the URL and caption of each photo, and of the overlays of the label and the prediction.

    The first is shown large: an overlay of horizons, which their table refers to, or else a photo in its own colours.
    """
    outlines: list[tuple[str, str]] = []
    other_overlays: list[tuple[str, str]] = []
    for source, value in (("label", observation.label), ("prediction", observation.prediction)):
        if value and OVERLAY_NAME in files.get_renderings(observation, value):
            url = reverse("admin:observation_drawing", args=[observation.pk, source, OVERLAY_NAME])
            overlays = outlines if "horizons" in value else other_overlays
            overlays.append((url, f"With the {source}"))
    photos = [
        (reverse("admin:observation_picture", args=[observation.pk, file.number]), file.name)
        for file in observation.files.all()
        if file.is_image and files.can_render_images(observation)
    ]
    return [*outlines, *photos, *other_overlays]


def _plot_reflectance(prediction: Json) -> str:
    """Return an SVG plot of the spectra in `prediction`, or "" if it has none."""
    curves = prediction.get("curves")
    if not curves:
        return ""
    series = {
        name: list(zip(curves["wavelength_nm"], curves[name], strict=True))
        for name in ("raw", "standardised", "corrected")
        if name in curves
    }
    return render_line_plot("Reflectance", "nm", series)


def _list_details(observation: Observation) -> list[tuple[str, str]]:
    """Return titles with their texts, which are empty where they do not apply."""
    place = observation.place
    sample = observation.sample
    originals = [
        (reverse("observation-original", args=[observation.campaign.slug, observation.uuid, file.number]), file.name)
        for file in observation.files.all()
    ]
    return [
        ("Sender", format_user(observation.sender) or "Imported"),
        ("Observed", _format_time(observation)),
        ("Received", f"{observation.received_at:%Y-%m-%d %H:%M %Z}"),
        ("Position", _format_position(observation)),
        ("Place", _link_row("place", place.pk, place.code) if place else ""),
        ("Sample", _link_row("sample", sample.pk, sample.code) if sample else ""),
        ("Horizon", _format_horizon(observation)),
        ("Instrument", observation.instrument),
        ("Soil state", observation.get_soil_state_display()),
        ("Scale", format_field_value(observation.scale)),
        ("Missing files", ", ".join(observation.missing_files)),
        ("Originals", format_html_join(", ", LINK_HTML, originals)),
        ("ID", str(observation.uuid)),
    ]


def _link_row(model_name: str, pk: int, code: str) -> str:
    return format_html(LINK_HTML, reverse(f"admin:observations_{model_name}_change", args=[pk]), code)


def _describe_source(observation: Observation, source: str) -> str:
    if source == Source.REQUEST and not observation.sender_id:
        return "imported"
    return SOURCE_DESCRIPTIONS.get(source, "of unknown source")


def _format_time(observation: Observation) -> str:
    if not observation.observed_at:
        return "Unknown"
    local_time = observation.observed_at.astimezone(timezone(timedelta(minutes=observation.utc_offset_minutes)))
    return f"{local_time:%Y-%m-%d %H:%M %Z} ({_describe_source(observation, observation.time_source)})"


def _format_position(observation: Observation) -> str:
    if not observation.position:
        return "Unknown"
    accuracy = f" ± {observation.accuracy_m:.0f} m" if observation.accuracy_m else ""
    coordinates = f"{observation.position.y:.6f}, {observation.position.x:.6f}"
    return f"{coordinates}{accuracy} ({_describe_source(observation, observation.position_source)})"


def _format_horizon(observation: Observation) -> str:
    """Describe the horizon that the observation's sample was taken from."""
    horizon = find_scan_horizons([observation], observation.campaign.observations.all()).get(observation.pk)
    if not horizon:
        return ""
    name = horizon["label"] or horizon.get("designation", "unnamed")
    bottom = f"{horizon['bottom_cm']:g}" if "bottom_cm" in horizon else "?"
    text = f"{name}, {horizon['top_cm']:g} to {bottom} cm"
    is_estimated = ESTIMATED in (horizon["top_source"], horizon["bottom_source"])
    return f"{text} ({ESTIMATED})" if is_estimated else text
