"""The allow-list of each type of record. A field that is not listed reaches nobody."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from enum import Flag, auto

from ml.contract import Json


class Access(Flag):
    """What a member may view of one record, in addition to its public fields."""

    PUBLIC = 0
    POSITION = auto()  # the exact position
    DETAILS = auto()  # originals, codes, answers, notes and names
    PLACE_CODE = auto()  # hidden with the position where both come from someone else's sample


@dataclass(frozen=True)
class Restriction:
    required_access: Access
    placeholder: object = None  # replaces the value, so that a response has the same keys for every member


@dataclass(frozen=True)
class AllowList:
    """The fields of one type of record. A public field is visible to every member who can view the record."""

    public: frozenset[str]
    restricted: Mapping[str, Restriction]

    def allows(self, name: str, access: Access = Access.PUBLIC) -> bool:
        if restriction := self.restricted.get(name):
            return restriction.required_access in access
        return name in self.public

    def redact(self, record: Json, access: Access) -> Json:
        """Return `record` without unlisted fields, and with placeholders in those that `access` does not cover."""
        redacted = {}
        for name, value in record.items():
            if self.allows(name, access):
                redacted[name] = value
            elif name in self.restricted:
                redacted[name] = copy(self.restricted[name].placeholder)
        return redacted


OBSERVATION_FIELDS = AllowList(
    public=frozenset(
        {
            *("id", "kind", "status", "flags", "failure", "excluded", "excluded_by"),
            *("prediction", "advice", "advice_note", "sender_agrees", "class", "confirmed", "confidence", "model"),
            *("observed_at", "time_source", "received_at"),
            *("scale", "soil_state"),
            *("top_cm", "bottom_cm", "horizon"),  # of its sample, only if `can_view_sample_depths`
            *("soil_class", "horizons"),  # each horizon is redacted by `HORIZON_FIELDS`
            *("position_source", "position_is_exact"),
            *("latitude", "longitude"),  # of the cell's centre, without `Access.POSITION`
            *("label", "properties", "value", "ratings"),  # with lab values only if `can_view_lab_results`
            "files",  # each is redacted by `FILE_FIELDS`
        }
    ),
    restricted={
        "accuracy_m": Restriction(Access.POSITION),
        "place": Restriction(Access.PLACE_CODE),
        "sample": Restriction(Access.DETAILS),
        "sender": Restriction(Access.DETAILS),
        "instrument": Restriction(Access.DETAILS, ""),
        "attributes": Restriction(Access.DETAILS, {}),
        "amendments": Restriction(Access.DETAILS, []),
        "missing_files": Restriction(Access.DETAILS, []),
        "note": Restriction(Access.DETAILS, ""),  # in the label, whose other keys are the result that its kind defines
    },
)
FILE_FIELDS = AllowList(
    public=frozenset({"sha256", "size", "media_type", "picture_url", "readings_url"}),
    restricted={"name": Restriction(Access.DETAILS, ""), "original_url": Restriction(Access.DETAILS)},
)
HORIZON_FIELDS = AllowList(
    public=frozenset(
        {
            *("top_cm", "bottom_cm", "designation", "label", "name", "colour", "colour_dry", "texture", "structure"),
            *("coarse_fragments_pct", "boundary_distinctness", "boundary_topography"),
            *("source", "top_source", "bottom_source", "colour_source"),
            "properties",  # of the samples for which `can_view_lab_results` is true
        }
    ),
    restricted={"attributes": Restriction(Access.DETAILS, {})},
)
# The position is public here because `get_visible_places` returns only places that the member may locate.
PLACE_FIELDS = AllowList(
    public=frozenset({"id", "code", "latitude", "longitude", "consented_at"}),
    restricted={"farmer": Restriction(Access.DETAILS, "")},
)
SAMPLE_FIELDS = AllowList(
    public=frozenset(
        {
            *("top_cm", "bottom_cm", "position_is_exact"),
            *("latitude", "longitude"),  # of the cell's centre, without `Access.POSITION`
            "properties",  # with lab values only if `can_view_lab_results`
        }
    ),
    restricted={
        "sample": Restriction(Access.DETAILS),
        "code": Restriction(Access.DETAILS),
        "sent_at": Restriction(Access.DETAILS),
        "place": Restriction(Access.PLACE_CODE),
    },
)
