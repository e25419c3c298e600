"""Renders farmers' reports as one HTML document, which prints a page for each place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from django.template.loader import render_to_string
from django.utils import timezone

from backend.campaigns.models import Member
from backend.core.design import read_design_style_sheet
from backend.core.languages import get_active_language, is_machine_translated
from backend.observations.models import Place
from backend.observations.visibility import redact_place
from backend.places.records import PlaceRecord, load_place_records
from backend.places.report_content import Section, TermNames, build_sections, format_day, load_term_names

MAX_REPORT_COUNT = 500

# A page is scaled down if it would overflow. These are estimates for A4 and US Letter at full size, in lines of text.
LINES_PER_PAGE = 48
FIXED_LINE_COUNT = 16  # the header, the headings and the footer
CHARACTERS_PER_LINE = 80
ROW_LINE_COUNT = 1.9
PROFILE_LINE_COUNT = 18


@dataclass(frozen=True)
class _Page:
    record: PlaceRecord
    farmer: str
    confirmed: Section
    predicted: Section
    scale: float


def render_reports(member: Member, places: Sequence[Place]) -> str:
    """Return the reports of `places`, which must be visible to `member`, in the active language."""
    campaign = member.campaign
    names = load_term_names(campaign)
    context = {
        "design_stylesheet": read_design_style_sheet(),
        "campaign": campaign,
        "is_machine_translated": is_machine_translated("Field report", get_active_language()),
        "day": format_day(timezone.localdate(timezone=ZoneInfo(campaign.time_zone))),
        "pages": [_build_page(member, record, names) for record in load_place_records(member, places)],
    }
    return render_to_string("places/report.html", context)


def _build_page(member: Member, record: PlaceRecord, names: TermNames) -> _Page:
    confirmed, predicted = build_sections(record, names)
    farmer = redact_place(member, record.place, {"farmer": record.place.farmer})["farmer"]
    return _Page(record, farmer, confirmed, predicted, _compute_scale(record, [confirmed, predicted]))


def _compute_scale(record: PlaceRecord, sections: Sequence[Section]) -> float:
    """Return the largest scale, up to 1, at which the page fits. Smaller text also fits more on each line."""
    texts = [*record.advice.steps, *record.advice.notes]
    line_count = FIXED_LINE_COUNT + len(texts) + sum(map(_count_lines, sections))
    text_line_count = sum(map(len, texts)) / CHARACTERS_PER_LINE
    # The positive root of text_line_count * scale ** 2 + line_count * scale = LINES_PER_PAGE.
    scale = 2 * LINES_PER_PAGE / (line_count + math.sqrt(line_count**2 + 4 * text_line_count * LINES_PER_PAGE))
    return round(min(1, scale), 2)


def _count_lines(section: Section) -> float:
    """The rows fill two columns, or one beside a profile."""
    line_count = ROW_LINE_COUNT * math.ceil(len(section.rows) / (1 if section.profile else 2))
    return max(line_count, PROFILE_LINE_COUNT if section.profile else 0)
