"""Collects what the rows of an import's tables say about each profile."""

import math
from dataclasses import dataclass, field, replace
from importlib.resources.abc import Traversable
from pathlib import PurePosixPath

from backend.kinds.imports import sources
from backend.kinds.imports.items import ImportItem, ImportSourceError, Measurement
from ml.contract import Json
from ml.metadata import ObservationMetadata
from ml.types.descriptions import DescribedHorizon

POSITION_TOLERANCE_DEGREES = 0.001  # between the rows of one profile; about 100 m


@dataclass(eq=False)
class ProfileDraft:
    code: str  # of its place
    source: str  # the location of its first row
    metadata: ObservationMetadata = field(default_factory=ObservationMetadata)
    photo: tuple[PurePosixPath, Traversable] | None = None  # its path relative to the table, and the file
    split: str = ""
    submission_id: str = ""  # in the export of a form, where it identifies the profile
    submitter: str = ""
    attributes: Json = field(default_factory=dict)
    horizons: list[DescribedHorizon] = field(default_factory=list)
    sampled_layers: list[DescribedHorizon] = field(default_factory=list)  # from tables that describe nothing
    measurements: list[Measurement] = field(default_factory=list)

    def add_metadata(self, metadata: ObservationMetadata, source: str) -> None:
        """Add the fields of the row at `source`. Raise ImportSourceError if they contradict an earlier row."""
        soil_classes = {(fields.get("soil_class") or "").casefold() for fields in (self.metadata, metadata)} - {""}
        positions = [_get_position(fields) for fields in (self.metadata, metadata) if "latitude" in fields]
        is_apart = len(positions) == 2 and math.dist(*positions) > POSITION_TOLERANCE_DEGREES
        if is_apart or len(soil_classes) > 1:
            raise ImportSourceError(
                f'{source}: the profile "{self.code}" has another {"position" if is_apart else "soil class"} at '
                f"{self.source}. Give each profile its own ID.",
                option="column",
            )
        self.metadata = metadata | self.metadata

    def build_item(self, key: str) -> ImportItem:
        metadata = self.metadata | {"place": self.code, "is_description": True}
        if self.horizons:
            metadata["horizons"] = _sort_horizons(self.horizons)
        if self.sampled_layers:
            metadata["sampled_layers"] = _sort_horizons(self.sampled_layers)
        item = sources.build_item(*self.photo) if self.photo else ImportItem(self.source, file_name=key, key=key)
        return replace(
            item,
            source=self.source,
            key=self.submission_id or item.key,
            submitter=self.submitter,
            split=self.split,
            metadata=metadata,
            attributes=self.attributes,
            measurements=self.measurements,
            is_final=True,
            is_partial=True,
        )


class ProfileDrafts:
    """The profiles of one import, by place code and date. A row without a date joins its code's latest profile."""

    def __init__(self) -> None:
        self._drafts_by_code: dict[str, list[ProfileDraft]] = {}

    def get_or_create(self, code: str, observed_at: str, submission_id: str, source: str) -> ProfileDraft:
        drafts = self._drafts_by_code.setdefault(code.upper(), [])
        for draft in reversed(drafts):
            is_same_day = not observed_at or _get_date(draft) in ("", observed_at[:10])
            if is_same_day and draft.submission_id == submission_id:
                return draft
        drafts.append(ProfileDraft(code, source, submission_id=submission_id))
        return drafts[-1]

    def list_photo_paths(self) -> list[PurePosixPath]:
        return [draft.photo[0] for drafts in self._drafts_by_code.values() for draft in drafts if draft.photo]

    def build_items(self) -> list[ImportItem]:
        """Return an item for each profile. A place's first profile is identified by the code alone."""
        return [
            draft.build_item(f"described {code} {_get_date(draft)}" if index else f"described {code}")
            for code, drafts in self._drafts_by_code.items()
            for index, draft in enumerate(sorted(drafts, key=_get_date))
        ]


def _get_date(draft: ProfileDraft) -> str:
    return (draft.metadata.get("observed_at") or "")[:10]


def _get_position(metadata: ObservationMetadata) -> tuple[float, float]:
    return metadata["longitude"] or 0, metadata["latitude"] or 0


def _sort_horizons(horizons: list[DescribedHorizon]) -> list[DescribedHorizon]:
    """Return `horizons` from the top, without repeats, as a table with replicate analyses has them."""
    distinct_horizons = {repr(horizon): horizon for horizon in horizons}.values()
    return sorted(distinct_horizons, key=lambda horizon: horizon["top_cm"])
