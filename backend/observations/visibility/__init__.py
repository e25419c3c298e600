"""What a member may view: which rows, which fields, and at which precision.

The API, tiles, exports, reports and the personal-data archive all apply these rules. Fields are allow-listed by their
public names, so a field that is added to a serializer, an export or a tile stays hidden until it is listed here.
"""

from backend.observations.visibility.archive import can_archive_position, get_archived_label
from backend.observations.visibility.depths import build_sample_depth_expression
from backend.observations.visibility.fields import (
    FILE_FIELDS,
    HORIZON_FIELDS,
    OBSERVATION_FIELDS,
    PLACE_FIELDS,
    SAMPLE_FIELDS,
    Access,
    AllowList,
    Restriction,
)
from backend.observations.visibility.lab_results import (
    build_hidden_results_filter,
    build_visible_results_filter,
    can_view_lab_results,
    get_visible_label,
)
from backend.observations.visibility.positions import (
    CELLS_PER_DEGREE,
    build_area_filter,
    build_exact_position_filter,
    build_key_expression,
    build_position_expression,
    can_view_position,
    get_cell_centre,
    get_sample_position,
    has_only_coarse_positions,
    restrict_to_visible_places,
)
from backend.observations.visibility.redaction import (
    can_view_details,
    get_access,
    redact_horizon,
    redact_observation,
    redact_place,
    redact_sample,
)
from backend.observations.visibility.rows import (
    can_view_place,
    get_place_observations,
    get_place_samples,
    get_visible_observations,
    get_visible_places,
    get_visible_samples,
    restrict_to_visible_details,
    restrict_to_visible_sample_codes,
)

__all__ = [
    "CELLS_PER_DEGREE",
    "FILE_FIELDS",
    "HORIZON_FIELDS",
    "OBSERVATION_FIELDS",
    "PLACE_FIELDS",
    "SAMPLE_FIELDS",
    "Access",
    "AllowList",
    "Restriction",
    "build_area_filter",
    "build_exact_position_filter",
    "build_hidden_results_filter",
    "build_key_expression",
    "build_position_expression",
    "build_sample_depth_expression",
    "build_visible_results_filter",
    "can_archive_position",
    "can_view_details",
    "can_view_lab_results",
    "can_view_place",
    "can_view_position",
    "get_access",
    "get_archived_label",
    "get_cell_centre",
    "get_place_observations",
    "get_place_samples",
    "get_sample_position",
    "get_visible_label",
    "get_visible_observations",
    "get_visible_places",
    "get_visible_samples",
    "has_only_coarse_positions",
    "redact_horizon",
    "redact_observation",
    "redact_place",
    "redact_sample",
    "restrict_to_visible_details",
    "restrict_to_visible_places",
    "restrict_to_visible_sample_codes",
]
