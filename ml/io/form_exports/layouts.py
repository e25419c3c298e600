"""The columns that KoboToolbox and ODK Central add to a form's answers.

They follow the exporters' sources: `reporting/export.py` and `schema/fields.py` of kobotoolbox/formpack, and
`lib/data/briefcase.js` of getodk/central-backend.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """Each attribute but `name` and `separator` is a heading, or several in order of precedence."""

    name: str
    separator: str  # between a group's name and a question's
    submitted_at: str  # in UTC
    submitter: str
    submission_ids: Sequence[str]
    row_id: str  # to which the rows of a repeat refer
    parent_row_id: str
    review_state: str
    geopoint_part: re.Pattern[str]  # with the groups "prefix", "name" and "part"
    link: re.Pattern[str]  # the columns that only join tables

    def is_root_header(self, header: Sequence[str]) -> bool:
        return self.submitted_at in header and any(heading in header for heading in self.submission_ids)

    def is_repeat_header(self, header: Sequence[str]) -> bool:
        return self.parent_row_id in header


KOBO = Layout(
    name="KoboToolbox",
    separator="/",
    submitted_at="_submission_time",
    submitter="_submitted_by",
    submission_ids=("meta/rootUuid", "_uuid"),  # editing a submission changes its _uuid
    row_id="_index",
    parent_row_id="_parent_index",
    review_state="_validation_status",
    geopoint_part=re.compile(
        r"(?P<prefix>(.*?/)??)_(?P<name>.+)_(?P<part>latitude|longitude|altitude|precision)", re.S
    ),
    link=re.compile(r"_index|_parent_index|_parent_table_name|_submission_(_|meta/).*"),
)
KOBO_PARENT_TABLE = "_parent_table_name"
CENTRAL = Layout(
    name="ODK Central",
    separator="-",
    submitted_at="SubmissionDate",
    submitter="SubmitterName",
    submission_ids=("KEY",),
    row_id="KEY",
    parent_row_id="PARENT_KEY",
    review_state="ReviewState",
    geopoint_part=re.compile(r"(?P<prefix>)(?P<name>.+)-(?P<part>Latitude|Longitude|Altitude|Accuracy)"),
    link=re.compile(r"KEY|PARENT_KEY"),
)
REJECTED_STATES = {"rejected", "not approved", "validation_status_not_approved"}


def find_layout(header: Sequence[str]) -> Layout | None:
    """Return the layout whose submissions or repeats have this header."""
    layouts = (layout for layout in (KOBO, CENTRAL) if layout.is_root_header(header) or layout.is_repeat_header(header))
    return next(layouts, None)
