"""The content of the report for a place's farmer, in the active language. It keeps what is confirmed apart."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal

from django.utils.formats import date_format, number_format
from django.utils.translation import gettext as _

from backend.campaigns.models import Campaign, Member, Role
from backend.kinds import KINDS
from backend.kinds.spectrum import SPECTRUM
from backend.kinds.spectrum.property_values import is_reliable
from backend.observations.models import Observation, Sample
from backend.places.findings import format_finding
from backend.places.ratings import Level, SoilValue
from backend.places.records import MappedSoil, PlaceRecord, SampleRecord
from backend.places.soil_tests import is_topsoil
from backend.profiles.drawing import render_profile_column
from backend.profiles.records import MODEL_SOURCE, Profile

# These limits keep a report on one page. The most recent, or the shallowest, rows are shown.
MAX_FINDING_COUNT = 6
MAX_VALUE_COUNT = 24
MAX_MAP_COUNT = 6

type TermNames = Mapping[tuple[str, str], str]  # translated, by kind and code


@dataclass(frozen=True)
class Row:
    name: str
    text: str
    detail: str = ""
    level: Level | None = None
    level_text: str = ""


@dataclass
class Section:
    """What is confirmed, or what is predicted."""

    findings: list[Row] = field(default_factory=list)  # classes
    values: list[Row] = field(default_factory=list)
    maps: list[Row] = field(default_factory=list)
    profile: str = ""  # an SVG
    omitted_count: int = 0

    @property
    def rows(self) -> list[Row]:
        return [*self.findings, *self.values, *self.maps]

    def truncate(self) -> None:
        limits = ((self.findings, MAX_FINDING_COUNT), (self.values, MAX_VALUE_COUNT), (self.maps, MAX_MAP_COUNT))
        for rows, max_count in limits:
            self.omitted_count += len(rows[max_count:])
            del rows[max_count:]


def load_term_names(campaign: Campaign) -> TermNames:
    names = {(term.kind, term.code): format_finding(term) for term in campaign.terms.all()}
    for kind in KINDS.values():
        names |= {(kind.name, code): _(name) for code, name in kind.labels.rejection_labels.items()}
    return names


def build_sections(record: PlaceRecord, names: TermNames) -> tuple[Section, Section]:
    """Return the confirmed and the predicted section."""
    confirmed = Section(_list_findings(record, names, is_confirmed=True))
    predicted = Section(_list_findings(record, names, is_confirmed=False))
    for sample_record, value in _select_values(record.samples):
        section = confirmed if value.measurement["source"] == "lab" else predicted
        section.values.append(_build_value_row(sample_record, value, names))
    predicted.maps = [build_map_row(row) for row in record.mapped_soils if not row.prediction["is_extrapolated"]]

    if profile := _select_profile(record):
        section = predicted if profile.source == MODEL_SOURCE else confirmed
        section.profile = render_profile_column(replace(profile, layers=[], soil_class=""), [])
    confirmed.truncate()
    predicted.truncate()
    return confirmed, predicted


def _select_profile(record: PlaceRecord) -> Profile | None:
    """Return the newest profile that is not a model's, or else the newest.

    Anyone can name a place's code, so a contributor's profile never replaces one that someone else sent earlier.
    """
    profiles = {observation: profile for observation, profile in record.profiles.items() if profile.horizons}
    profiles = {row: profile for row, profile in profiles.items() if profile.source != MODEL_SOURCE} or profiles
    if len({observation.sender_id for observation in profiles}) > 1:
        first_observation = min(profiles, key=lambda observation: observation.pk)
        curator_ids = Member.objects.filter(campaign=record.place.campaign_id, role=Role.CURATOR).values_list(
            "user", flat=True
        )
        sender_ids = {None, record.place.created_by_id, first_observation.sender_id, *curator_ids}
        profiles = {row: profile for row, profile in profiles.items() if row.sender_id in sender_ids}
    return next(iter(profiles.values()), None)


def build_map_row(mapped_soil: MappedSoil) -> Row:
    prediction = mapped_soil.prediction
    name = _("Map: %(name)s") % {"name": prediction["name"]}
    value = mapped_soil.value
    if not value:
        detail = _("%(percent)s chances in 100") % {"percent": round(100 * prediction["probability"])}
        return Row(name, prediction["soil"], detail)
    interval = _format_interval(prediction["low"], prediction["high"])
    return Row(name, format_value(value), interval, value.level, format_level(value))


def format_value(value: SoilValue) -> str:
    measurement = value.measurement
    return f"{measurement['qualifier']}{format_number(measurement['value'])} {measurement['unit']}".strip()


def format_level(value: SoilValue) -> str:
    """Return the level in words. It is "probably" so if a prediction's interval allows another."""
    names = {Level.LOW: _("low"), Level.ADEQUATE: _("adequate"), Level.HIGH: _("high")}
    levels = value.list_possible_levels()
    if not levels:
        return ""
    if not value.level:
        return _("unclear") if len(levels) == len(Level) else " / ".join(names[level] for level in levels)
    return names[value.level] if len(levels) == 1 else _("probably %(level)s") % {"level": names[value.level]}


def format_number(number: float) -> str:
    """Return three significant digits, with the active language's decimal mark."""
    return number_format(Decimal(f"{number:.3g}"))


def format_day(day: date) -> str:
    return date_format(day, "j M Y")


def format_depth(sample: Sample) -> str:
    if sample.top_cm is None or sample.bottom_cm is None:
        return ""
    return _("%(top)s to %(bottom)s cm") % {"top": f"{sample.top_cm:g}", "bottom": f"{sample.bottom_cm:g}"}


def _list_findings(record: PlaceRecord, names: TermNames, *, is_confirmed: bool) -> list[Row]:
    """Return a row for each class that the included observations show, with its latest date."""
    latest_days: dict[tuple[str, str], date] = {}
    for visit in record.visits:
        for observation in visit.observations:
            if not observation.excluded and observation.is_confirmed == is_confirmed:
                subject = _("Leaves") if KINDS[observation.kind].advisor else _("Soil")
                for text in _list_class_names(observation, names):
                    latest_days.setdefault((subject, text), visit.day)
    return [Row(subject, text, format_day(day)) for (subject, text), day in latest_days.items()]


def _list_class_names(observation: Observation, names: TermNames) -> list[str]:
    class_names = [observation.soil_class]
    for code in (observation.current_class, (observation.label or {}).get("second")):
        class_names.append(names.get((observation.kind, code or ""), ""))
    return [name for name in class_names if name]


def _select_values(samples: Iterable[SampleRecord]) -> list[tuple[SampleRecord, SoilValue]]:
    """Return one value of each property: of topsoil if there is one, and a lab's before a reliable prediction.

    Rated values come first, in the order of the campaign's ranges.
    """
    pairs = [
        (record, value)
        for record in samples
        for value in record.values
        if is_reliable(value.measurement) and not record.is_excluded
    ]
    pairs_by_code: dict[str, tuple[SampleRecord, SoilValue]] = {}
    pairs.sort(key=lambda pair: (not is_topsoil(pair[0].sample), pair[1].measurement["source"] != "lab"))
    for record, value in pairs:
        pairs_by_code.setdefault(value.standard_code, (record, value))
    return sorted(pairs_by_code.values(), key=lambda pair: pair[1].range.pk if pair[1].range else math.inf)


def _build_value_row(record: SampleRecord, value: SoilValue, names: TermNames) -> Row:
    measurement = value.measurement
    property_name = names.get((SPECTRUM.name, value.code), value.code)
    name = _(value.range.name) if value.range else property_name
    details = [property_name if value.range and value.range.analyte else "", format_depth(record.sample)]
    if measurement["low"] is not None and measurement["high"] is not None:
        details.append(_format_interval(measurement["low"], measurement["high"]))
    return Row(name, format_value(value), ", ".join(filter(None, details)), value.level, format_level(value))


def _format_interval(low: float, high: float) -> str:
    return _("between %(low)s and %(high)s") % {"low": format_number(low), "high": format_number(high)}
