from backend.observations.models.observations import (
    KEY_LEVEL,
    PRACTICE,
    Amendment,
    Observation,
    ObservationFile,
    ObservationQuerySet,
    Priority,
    SoilState,
    Source,
    Status,
    Tombstone,
)
from backend.observations.models.places import CODE_LENGTH, Instrument, Place, PlaceTombstone, Sample

__all__ = [
    "CODE_LENGTH",
    "KEY_LEVEL",
    "PRACTICE",
    "Amendment",
    "Instrument",
    "Observation",
    "ObservationFile",
    "ObservationQuerySet",
    "Place",
    "PlaceTombstone",
    "Priority",
    "Sample",
    "SoilState",
    "Source",
    "Status",
    "Tombstone",
]
