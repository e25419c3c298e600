"""Imports described profiles: from tables with a row for each layer, and tables with a row for each profile."""

from collections import defaultdict
from collections.abc import Sequence
from importlib.resources.abc import Traversable
from pathlib import PurePosixPath, PureWindowsPath

from backend.kinds.imports import manifests, rows, sources
from backend.kinds.imports.form_exports import Attachments
from backend.kinds.imports.items import ImportItem, ImportSourceError, SampleLocation
from backend.kinds.imports.source import ImportSource
from backend.kinds.profile import roles, table_layouts
from backend.kinds.profile.description_files import SCHEMA
from backend.kinds.profile.descriptions import check_horizon
from backend.kinds.profile.drafts import ProfileDraft, ProfileDrafts
from backend.kinds.profile.layer_rows import HorizonReader
from backend.kinds.profile.roles import DEPTH_ROLES
from backend.kinds.profile.table_layouts import has_any_role
from backend.kinds.spectrum.lab_columns import LabColumns
from backend.kinds.spectrum.lab_layers import build_layer_code
from ml.io.cells.missing import is_missing
from ml.io.errors import ColumnQuestionError
from ml.io.form_exports.tables import SubmissionTable
from ml.io.mapped_tables import AttributeValue, MappedTable
from ml.io.roles import DEPTH, FILE, TOP
from ml.io.sheets import Row
from ml.metadata import ObservationMetadata
from ml.types.descriptions import DescribedHorizon


def read_description_items(source: ImportSource, files: Sequence[Traversable]) -> list[ImportItem]:
    """Return an item for each profile. The rows of all tables and sheets are joined by their profile ID."""
    if target := source.options.get("target"):
        columns = source.options.get("columns", {}) | {target: roles.SOIL_CLASS.name}
        source.options = source.options | {"columns": columns}
    drafts = ProfileDrafts()
    for file in files:
        with source.open_tables(file, SCHEMA) as tables:
            for table in tables:
                table_layouts.resolve_roles(table)
            _check_sites_identified(tables)
            for table in filter(table_layouts.identifies_sites, tables):
                _TableReader(source, file.name, table, drafts).read_rows()
    items = drafts.build_items()
    _account_for_other_files(source, files, drafts)
    if unlocated_count := sum("latitude" not in item.metadata for item in items):
        source.add_note(
            f"{unlocated_count:,} profiles have no position here. Each takes that of the place or the site with its "
            "ID, whether that is imported before or after."
        )
    return items


def _account_for_other_files(source: ImportSource, tables: Sequence[Traversable], drafts: ProfileDrafts) -> None:
    directory, single_file = sources.open_source(source.path, source.classes)
    if not single_file:
        files = dict(sources.walk_files(directory))
        table_paths = [path for path, file in files.items() if str(file) in map(str, tables)]
        manifests.skip_unread_files(source, files, [*table_paths, *drafts.list_photo_paths()])


def _check_sites_identified(tables: Sequence[MappedTable]) -> None:
    if not any(map(table_layouts.identifies_sites, tables)):
        raise ColumnQuestionError(
            "No column identifies the profiles. Expected an ID such as profile_id, or a position.",
            role=roles.PROFILE_ID.name,
            candidates=[tables[0].keys[index] for index in tables[0].attribute_indices],
            sheet=tables[0].name,
        )
    for table in tables:
        if not table_layouts.identifies_sites(table):
            table.account.skip("it has no column for a profile's ID or position")


class _TableReader:
    """Adds the rows of one table to `drafts`."""

    def __init__(self, source: ImportSource, file_name: str, table: MappedTable, drafts: ProfileDrafts) -> None:
        self.file_name = file_name
        self.table = table
        self.drafts = drafts
        self.directory, _ = sources.open_source(source.path, source.classes)
        self.attachments: Attachments | None = None
        self.prefix = source.options.get("prefix") or ""
        self.located_rows = rows.iter_positions(table, source.options.get("crs") or "", rounds_degrees=True)
        self.has_layers = has_any_role(table, DEPTH_ROLES)
        self.is_description = has_any_role(table, roles.DESCRIPTION_ROLES)
        self.lab_columns = self._find_lab_columns(source) if self.has_layers else None
        self.horizon_reader = HorizonReader(table)
        self.horizons_by_draft: dict[ProfileDraft, list[DescribedHorizon]] = defaultdict(list)
        self.answers_by_draft: dict[ProfileDraft, dict[str, AttributeValue]] = {}  # with lists, which horizons lack

    def read_rows(self) -> None:
        draft = None
        for row, position in self.located_rows:
            if self.lab_columns and self.lab_columns.skip_subheader(row):
                continue
            draft = self._find_draft(row, position, draft if self.has_layers else None)
            if not draft:
                self.table.account.skip_row(row[0], "it has neither a profile ID nor a position")
            elif self._is_layer(row):
                self._read_layer(row, draft)
            else:
                draft.attributes |= self.table.get_attributes(row)
        if self.lab_columns:
            self.lab_columns.check_impossible_values()
        self._move_profile_attributes()
        for draft, horizons in self.horizons_by_draft.items():
            (draft.horizons if self.is_description else draft.sampled_layers).extend(horizons)

    def _is_layer(self, row: Row) -> bool:
        if isinstance(self.table, SubmissionTable) and self.table.table.join.is_childless_parent(row):
            return False
        return self.has_layers

    def _find_lab_columns(self, source: ImportSource) -> LabColumns:
        """Return the lab columns, which are then no attributes. Coarse fragments are one only beside others."""
        table = self.table
        lab_columns = LabColumns(table, source.classes.properties)
        if lab_columns.indices and table_layouts.has_measured_fragments(table):
            fragments_index = table.indices[roles.COARSE_FRAGMENTS.name]
            if table_layouts.has_fragments_by_mass(table):
                del table.indices[roles.COARSE_FRAGMENTS.name]
            lab_columns = LabColumns(table, source.classes.properties, [*lab_columns.indices, fragments_index])
        table.attribute_indices = [index for index in table.attribute_indices if index not in lab_columns.indices]
        return lab_columns

    def _find_draft(
        self, row: Row, position: ObservationMetadata, previous_draft: ProfileDraft | None
    ) -> ProfileDraft | None:
        """Return the row's profile, with the row's metadata added. A row that names none continues the one above."""
        table = self.table
        metadata = self._read_metadata(row) | position
        location = rows.locate_row(self.file_name, table, row)
        submission_id = ""
        submitter = ""
        if isinstance(table, SubmissionTable):
            submission_id = next(iter(table.list_submission_ids(row)), "")
            submitter = table.get_submitter(row)
        draft = previous_draft
        if code := self._build_code(row, position) or submission_id:
            draft = self.drafts.get_or_create(code, metadata.get("observed_at") or "", submission_id, location)
        if draft:
            draft.add_metadata(metadata, location)
            draft.submitter = submitter
            draft.split = draft.split or rows.read_split(table, row)
            draft.photo = draft.photo or self._find_photo(row, location)
        return draft

    def _read_metadata(self, row: Row) -> ObservationMetadata:
        metadata = rows.read_metadata(self.table, row)
        soil_class = " ".join(self.table.get_text(row, roles.SOIL_CLASS.name).split())
        if not is_missing(soil_class):
            metadata["soil_class"] = soil_class
        if FILE.name in self.table.indices and (depth_cm := self.table.get_number(row, DEPTH.name)):
            metadata["depth_cm"] = depth_cm
        return metadata

    def _build_code(self, row: Row, position: ObservationMetadata) -> str:
        """Return the code of the row's place: its ID, or else its photo's name, or else its position."""
        if profile_id := " ".join(self.table.get_text(row, roles.PROFILE_ID.name).split()):
            return self.prefix + profile_id
        if photo_stem := PureWindowsPath(self.table.get_text(row, FILE.name)).stem:
            return self.prefix + photo_stem
        return f"{position['latitude']:.6f} {position['longitude']:.6f}" if position else ""

    def _find_photo(self, row: Row, location: str) -> tuple[PurePosixPath, Traversable] | None:
        name = self.table.get_text(row, FILE.name)
        if not name:
            return None
        if isinstance(self.table, SubmissionTable):
            self.attachments = self.attachments or Attachments(self.directory, self.table)
            return next(iter(self.attachments.find_files(row, [name]).items()), None)
        path = PurePosixPath(name.replace("\\", "/"))
        is_contained = not path.is_absolute() and ".." not in path.parts  # an upload must not name the server's files
        file = manifests.find_file(self.directory, name) if is_contained else None
        if not file:
            raise ImportSourceError(f'{location}: there is no file "{name}" beside the table.', option="column")
        return path, file

    def _read_layer(self, row: Row, draft: ProfileDraft) -> None:
        top_cm, bottom_cm = self.table.get_depths(row)
        horizons = self.horizons_by_draft[draft]
        if TOP.name not in self.table.indices and top_cm is None:
            top_cm = horizons[-1].get("bottom_cm") if horizons else 0
        if top_cm is None:
            self.table.account.skip_row(row[0], "its layer has no top depth")
            return
        depths: DescribedHorizon = {"top_cm": top_cm}
        if bottom_cm is not None:
            depths["bottom_cm"] = bottom_cm
        if any(check_horizon(depths)):
            self.table.account.skip_row(row[0], "its layer's bottom lies above its top, or a depth is out of range")
            return
        horizons.append(self.horizon_reader.read(row, depths))
        if isinstance(self.table, SubmissionTable):
            self.answers_by_draft[draft] = self.table.get_attributes(row)
        if self.lab_columns:
            sample = self.table.get_text(row, roles.LAYER_SAMPLE.name)
            sample = self.prefix + sample if sample else build_layer_code(draft.code, top_cm, bottom_cm)
            date = (draft.metadata.get("observed_at") or "")[:10]
            location = SampleLocation(draft.code, top_cm, bottom_cm, date=date)
            draft.measurements += self.lab_columns.read_row(row, sample, location)

    def _move_profile_attributes(self) -> None:
        """Move each column that no profile's layers differ in, such as land use, from the horizons to the profile."""
        groups = self.horizons_by_draft.values()
        for name in map(self.table.get_attribute_name, self.table.attribute_indices):
            if any(len({horizon.get("attributes", {}).get(name) for horizon in group}) > 1 for group in groups):
                continue
            for draft, horizons in self.horizons_by_draft.items():
                for horizon in horizons:
                    if name in horizon.get("attributes", {}):
                        text = horizon["attributes"].pop(name)
                        draft.attributes[name] = self.answers_by_draft.get(draft, {}).get(name, text)
                    if not horizon.get("attributes"):
                        horizon.pop("attributes", None)
