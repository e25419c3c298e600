"""Reads the columns of a spectral library that are not bands: codes, metadata, labels and lab values."""

import re
from collections.abc import Iterator, Set

from backend.kinds.imports.items import ImportItem, ImportSourceError
from backend.kinds.imports.rows import locate_row, read_metadata, read_split
from backend.kinds.imports.source import ImportSource
from backend.kinds.spectrum.lab_columns import LabColumns
from backend.kinds.spectrum.lab_locations import read_depths, release_named_depths, release_unplaceable_coordinates
from backend.kinds.spectrum.labels import NOT_SOIL, SOIL
from ml.io.cells.missing import is_missing
from ml.io.mapped_tables import MappedTable
from ml.io.roles import (
    BOTTOM,
    DEPTH,
    GROUP,
    OBSERVED_AT,
    PLACE,
    POSITION_ROLES,
    SAMPLE,
    SPLIT,
    TIME_OF_DAY,
    TOP,
    Role,
)
from ml.io.sheets import Row
from ml.io.text import normalise_heading
from ml.metadata import ObservationMetadata
from ml.spectra.readers.units import Units
from ml.types.labels import SpectrumLabel

MAX_ATTRIBUTE_COUNT = 50

INSTRUMENT = Role("instrument", "Instrument")
SOIL_STATE = Role("soil_state", "Soil state (field or dried)", ("soil_state", "state"))
CLASS = Role("class", "Soil or not soil", ("class label",))
OSSL_SITE = Role("ossl_site", "OSSL's site, as the place and group", ("id_dataset_site_ascii_txt",))
ROLES = (
    *(SAMPLE, PLACE, OSSL_SITE, GROUP, SPLIT, TOP, BOTTOM, DEPTH, *POSITION_ROLES),
    *(OBSERVED_AT, TIME_OF_DAY, INSTRUMENT, SOIL_STATE, CLASS),
)
# These are read, and also kept as attributes.
_MATERIAL = "material"
_MAY_CONTAIN_SOIL = "may_contain_soil"
_OSSL_DATASET = "dataset_code_ascii_txt"


class LibraryRowReader:
    """Reads each row of a wide table as an item without a file. `stem` names the samples if no column does."""

    def __init__(
        self, source: ImportSource, file_name: str, stem: str, table: MappedTable, band_indices: Set[int]
    ) -> None:
        self.table = table
        self.file_name = file_name
        self.stem = stem
        self.prefix = source.options.get("prefix") or ""
        release_unplaceable_coordinates(table, source.options.get("crs") or "")
        release_named_depths(table)
        self.sample_index = _find_sample_index(table, band_indices)
        if self.sample_index is None:
            source.add_note(f'{file_name}: no column is headed "sample", so the samples are numbered.')
        other_indices = {*band_indices, self.sample_index}
        free_indices = [index for index in table.free_indices if index not in other_indices]
        self.lab_columns = LabColumns(table, source.classes.properties, free_indices, reads_other_depths=False)
        self._other_indices = other_indices.union(self.lab_columns.indices)
        self._indices_by_name = {normalise_heading(table.headings[index]): index for index in free_indices}
        self._attribute_names: dict[int, str] = {}
        self._row_count = 0

    def select_attributes(self) -> None:
        """Call this once the unused position and time columns have become attributes."""
        table = self.table
        for index in table.attribute_indices:
            if index in self._other_indices:
                continue
            if not table.headings[index]:
                table.account.skip_column(index, "it has no heading")
            elif len(self._attribute_names) == MAX_ATTRIBUTE_COUNT:
                table.account.skip_column(index, f"only {MAX_ATTRIBUTE_COUNT} attributes are kept")
            else:
                self._attribute_names[index] = table.get_attribute_name(index)[:100]

    def read(self, row: Row, position: ObservationMetadata) -> ImportItem:
        table = self.table
        self._row_count += 1
        metadata = position | read_metadata(table, row) | self._read_details(row)
        sample = self.prefix + self._read_sample_name(row)
        metadata["sample"] = sample
        group = table.get_text(row, GROUP.name)
        if site := self._read_ossl_site(row):
            metadata.setdefault("place", site)
            group = group or site
        return ImportItem(
            source=locate_row(self.file_name, table, row),
            file_name="",
            labels=self._read_labels(row, has_soil_data=bool(self.lab_columns.indices) or "soil_state" in metadata),
            group=group,
            split=read_split(table, row),
            metadata=metadata,
            attributes=dict(self._iter_attributes(row)),
            measurements=self.lab_columns.read_row(row, sample),
        )

    def _read_sample_name(self, row: Row) -> str:
        if self.sample_index is None:
            return f"{self.stem}-{self._row_count}"
        name = row[1][self.sample_index]
        if is_missing(name):
            raise ImportSourceError(f"{self.table.locate(row[0])} has no sample code.")
        return name

    def _read_details(self, row: Row) -> ObservationMetadata:
        metadata: ObservationMetadata = {}
        top_cm, bottom_cm = read_depths(self.table, row)
        if top_cm is not None and bottom_cm is not None and top_cm > bottom_cm:
            self.table.account.skip_cell(row[0], "the top lies below the bottom, so the depth is left out")
        else:
            if top_cm is not None:
                metadata["top_cm"] = top_cm
            if bottom_cm is not None:
                metadata["bottom_cm"] = bottom_cm
        if instrument := self.table.get_text(row, INSTRUMENT.name):
            metadata["instrument"] = instrument
        if soil_state := _parse_soil_state(self.table.get_text(row, SOIL_STATE.name)):
            metadata["soil_state"] = soil_state
        return metadata

    def _read_ossl_site(self, row: Row) -> str:
        """Return the code of the row's site. OSSL numbers sites within each of its datasets."""
        site = self.table.get_text(row, OSSL_SITE.name)
        return site and self.prefix + "-".join(filter(None, (self._get_cell(row, _OSSL_DATASET), site)))

    def _read_labels(self, row: Row, *, has_soil_data: bool) -> list[SpectrumLabel]:
        """Return the row's soil or not_soil label. In a table without soil data, the material implies it."""
        class_code = normalise_heading(self.table.get_text(row, CLASS.name)).replace("non_", "not_")
        if class_code in (SOIL, NOT_SOIL):
            return [{"label": class_code}]
        material = self._get_cell(row, _MATERIAL)
        may_contain_soil = self._get_cell(row, _MAY_CONTAIN_SOIL).lower() not in ("", "0", "false", "no")
        if has_soil_data or may_contain_soil or not material:
            return []
        is_soil = normalise_heading(material) in ("soil", "bare", "bare_soil")
        return [{"label": SOIL if is_soil else NOT_SOIL}]

    def _iter_attributes(self, row: Row) -> Iterator[tuple[str, str]]:
        for index, name in self._attribute_names.items():
            if is_missing(row[1][index]):
                self.table.record_missing_cell(row, index)
            else:
                yield name, row[1][index][:200]

    def _get_cell(self, row: Row, name: str) -> str:
        text = row[1][self._indices_by_name[name]] if name in self._indices_by_name else ""
        return "" if is_missing(text) else text


def _find_sample_index(table: MappedTable, band_indices: Set[int]) -> int | None:
    """Without a column of that role, it is the first one if its heading is empty or only names the units."""
    if SAMPLE.name in table.indices:
        return table.indices[SAMPLE.name]
    is_corner = not table.header[0] or Units.from_text(table.header[0]).axis
    if not is_corner or 0 in band_indices or 0 not in table.free_indices:
        return None
    table.account.read_column(0, SAMPLE.name, SAMPLE.label)
    return 0


def _parse_soil_state(text: str) -> str:
    """Return "field", "dried", or an empty string for other text, such as the state of a country."""
    if re.search("(?i)field|moist|wet|fresh|in.?situ", text):
        return "field"
    return "dried" if re.search("(?i)dry|dried|^lab", text) else ""
