"""Assigning roles to the columns of a table, by their headings and the user's overrides."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from ml.io.account import QuestionJson, RoleJson, SourceAccount
from ml.io.cells.numbers import parse_number
from ml.io.cells.units import is_unit
from ml.io.errors import ColumnQuestionError, InputError
from ml.io.mapped_tables import MappedTable as MappedTable
from ml.io.roles import LATITUDE, LONGITUDE, POSITION, Role, X, Y
from ml.io.sheets import Source
from ml.io.tables import MAX_TABLE_BYTES, SEPARATORS, HeaderScorer, Table, build_column_keys, open_tables
from ml.io.text import normalise_heading

IGNORE = "ignore"
ATTRIBUTE = "attribute"
_POSITION_ALTERNATIVES = ({X.name, Y.name}, {LONGITUDE.name, LATITUDE.name}, {POSITION.name})
_FALLBACK_SCORE = 1e-6  # per heading; any row with the required columns scores higher

type Overrides = Mapping[str, str]
type OverrideLookup = Callable[[list[str]], Overrides]  # by a candidate header row


@dataclass(frozen=True)
class Schema:
    """The columns that an importer reads.

    Attributes:
        roles: A heading that spells several of them takes the first.
        required: The names of the roles that a sheet must have.
        needs_position: Whether it must also have a pair of coordinates.
        recognise: Returns whether a heading without a role, such as a soil property, is evidence of the header row.
        score_header: Replaces the default scoring of rows as the header. A sheet needs a score of at least 1.

    Without `recognise` and `score_header`, a row of units below the header applies to the columns with roles.
    """

    roles: Sequence[Role]
    required: Sequence[str] = ()
    needs_position: bool = False
    recognise: Callable[[str], object] | None = None
    score_header: HeaderScorer | None = None

    def get_role(self, name: str) -> Role:
        return next(role for role in self.roles if role.name == name)

    def match_role(self, heading: str) -> tuple[str, int] | None:
        """Return the name of the role that `heading` spells, and the rank of that spelling."""
        for role in self.roles:
            rank = role.get_rank(heading)
            if rank is not None:
                return role.name, rank
        return None

    def find_missing_role(self, role_names: set[str]) -> str:
        if self.needs_position and not any(names <= role_names for names in _POSITION_ALTERNATIVES):
            partial_names = next((names for names in _POSITION_ALTERNATIVES if names & role_names), {LATITUDE.name})
            return min(partial_names - role_names)
        return next((name for name in self.required if name not in role_names), "")


@contextmanager
def open_mapped_tables(
    source: Source,
    schema: Schema,
    *,
    name: str = "",
    overrides: Overrides | OverrideLookup | None = None,
    encoding: str = "",
    account: SourceAccount | None = None,
    separators: str = SEPARATORS,
    max_bytes: int = MAX_TABLE_BYTES,
) -> Iterator[list[MappedTable]]:
    """Yield at least one table: one for each sheet that has the required columns.

    `overrides` maps a heading or a column key to a role's name, another heading, IGNORE or ATTRIBUTE; or it
    returns such a mapping for a header. A ColumnQuestionError, also one that the block raises, is entered in `account`.
    """
    account = account or SourceAccount()
    get_overrides = overrides if callable(overrides) else lambda header: overrides or {}
    score_header = partial(_score_header, schema, get_overrides)
    with (
        open_tables(
            source,
            score_header,
            name=name,
            encoding=encoding,
            account=account,
            separators=separators,
            max_bytes=max_bytes,
        ) as tables,
        map_tables(tables, schema, get_overrides, account, MappedTable) as mapped_tables,
    ):
        yield mapped_tables


@contextmanager
def map_tables[T: MappedTable](
    tables: Sequence[Table], schema: Schema, get_overrides: OverrideLookup, account: SourceAccount, table_class: type[T]
) -> Iterator[list[T]]:
    """Yield those of `tables` that have the required columns, and enter the roles and any question in `account`."""
    account.roles = [RoleJson(name=role.name, label=role.label) for role in schema.roles]
    try:
        yield _map_usable_tables(tables, schema, get_overrides, table_class)
    except ColumnQuestionError as error:
        account.question = QuestionJson(
            role=error.role, candidates=error.candidates, sheet=error.sheet, message=str(error)
        )
        raise


def select_overrides(header: list[str], overrides: Overrides) -> Overrides:
    """Return those of `overrides` that name a column of `header`."""
    return {old: overrides[old] for old in _match_overrides(header, overrides)}


def _map_usable_tables[T: MappedTable](
    tables: Sequence[Table], schema: Schema, get_overrides: OverrideLookup, table_class: type[T]
) -> list[T]:
    if not tables:
        raise InputError("The file holds no table with a header row. Save the table as CSV or xlsx.")
    _check_overrides_match(tables, get_overrides)
    results = [_map_table(table, schema, get_overrides(table.header), table_class) for table in tables]
    usable = [(table, question) for table, question in results if not schema.find_missing_role(set(table.indices))]
    if not schema.required and not schema.needs_position:
        recognised = [result for result in usable if _score_header(schema, get_overrides, result[0].header) >= 1]
        usable = recognised or usable[:1]
    if not usable:
        table, _ = max(results, key=lambda result: len(result[0].indices))
        raise _build_missing_role_error(table)
    for table, _ in results:
        if all(table is not usable_table for usable_table, _ in usable):
            missing_role = schema.find_missing_role(set(table.indices))
            label = schema.get_role(missing_role).label.lower() if missing_role else "anything that is read"
            table.account.skip(f"it has no column for {label}")
    for _, question in usable:
        if question:
            raise question
    return [table for table, _ in usable]


def _check_overrides_match(tables: Sequence[Table], get_overrides: OverrideLookup) -> None:
    requested = {old for table in tables for old in get_overrides(table.header)}
    matched = {old for table in tables for old in _match_overrides(table.header, get_overrides(table.header))}
    if unmatched := requested - matched:
        raise InputError(f'There is no column "{min(unmatched)}".', option="column")


def _build_missing_role_error(table: MappedTable) -> ColumnQuestionError:
    role_name = table.schema.find_missing_role(set(table.indices))
    is_coordinate = any(role_name in names for names in _POSITION_ALTERNATIVES)
    expected = "x and y, or longitude and latitude" if is_coordinate else f'a "{role_name}" column'
    candidates = [table.keys[index] for index in table.attribute_indices]
    return ColumnQuestionError(
        f"No header row with {expected} was found. The headings are: {_quote_keys(table.keys)}.",
        role=role_name,
        candidates=candidates[:100],
        sheet=table.name,
    )


def _score_header(schema: Schema, get_overrides: OverrideLookup, cells: list[str]) -> float:
    """Score a row that lacks a required role below 1, so that a question can still show the most likely header."""
    if schema.score_header:
        return schema.score_header(cells)
    overrides = get_overrides(cells)
    new_headings = {normalise_heading(old): new for old, new in overrides.items()}
    role_names: set[str] = set()
    score = 0
    for number, cell in enumerate(cells, 1):
        heading = cell
        if overrides:
            numbered_heading = new_headings.get(normalise_heading(f"{cell} column {number}"), cell)
            heading = overrides.get(cell, new_headings.get(normalise_heading(cell), numbered_heading))
        # The original heading counts too, as an override may apply to only one of "X" and "x".
        matches = list(filter(None, map(schema.match_role, {heading, cell} - {""})))
        role_names.update(role_name for role_name, _ in matches)
        score += bool(matches or heading != cell or (heading and schema.recognise and schema.recognise(heading)))
    if score and not schema.find_missing_role(role_names):
        return score
    text_count = sum(bool(cell) and parse_number(cell) is None for cell in cells[:100])
    return _FALLBACK_SCORE * (text_count + min(score, 100))


def _match_overrides(header: list[str], overrides: Overrides) -> dict[str, list[int]]:
    """Return the column indices for each override that names any: exactly, or else ignoring case and punctuation."""
    matches = {}
    keys = build_column_keys(header) if overrides else []
    for old in overrides:
        indices = [index for index, key in enumerate(keys) if key == old]
        name = normalise_heading(old)
        indices = indices or [index for index, heading in enumerate(header) if normalise_heading(heading) == name]
        if indices:
            matches[old] = indices
    return matches


def index_overrides(header: list[str], overrides: Overrides) -> dict[int, str]:
    """Return the new heading of each column that `overrides` names, by its index."""
    matches = _match_overrides(header, overrides)
    return {index: overrides[old].strip() or IGNORE for old, indices in matches.items() for index in indices}


def _map_table[T: MappedTable](
    table: Table, schema: Schema, overrides: Overrides, table_class: type[T]
) -> tuple[T, ColumnQuestionError | None]:
    """Return the mapped table, and the first question about it."""
    requested_headings = index_overrides(table.header, overrides)
    new_headings = {**table.column_defaults, **requested_headings}
    ignored = {index for index, heading in new_headings.items() if heading.lower() == IGNORE}
    kept = {index for index, heading in new_headings.items() if heading.lower() == ATTRIBUTE}
    headings = [
        "" if index in ignored else heading if index in kept else new_headings.get(index, heading)
        for index, heading in enumerate(table.header)
    ]
    ranks_by_role: dict[str, dict[int, int]] = {}
    for index, heading in enumerate(headings):
        if heading and index not in kept and (match := schema.match_role(heading)):
            role_name, rank = match
            ranks_by_role.setdefault(role_name, {})[index] = -1 if index in requested_headings else rank

    indices = {}
    questions = []
    for role_name, ranks in ranks_by_role.items():
        candidates = _select_candidates(table, role_name, ranks)
        indices[role_name] = candidates[0]
        if len(candidates) > 1:
            questions.append((role_name, [table.keys[index] for index in candidates]))
    if not schema.recognise and not schema.score_header and _has_units_row(table, list(indices.values())):
        units_line, units = table.sample_rows[0]
        table = replace(table, units_line=units_line)
        for index in indices.values():
            headings[index] = f"{headings[index]} {units[index]}".strip()
    mapped_table = table_class(table, schema, headings, indices, ignored, kept)
    for role_name, _ in questions:
        table.account.keep_column(indices[role_name])
    if not questions:
        return mapped_table, None
    role_name, keys = questions[0]
    message = (
        f'{table.locate(table.line)}: more than one column could be "{role_name}": {_quote_keys(keys)}. Choose one.'
    )
    return mapped_table, ColumnQuestionError(message, role=role_name, candidates=keys, sheet=table.sheet.name)


def _select_candidates(table: Table, role_name: str, ranks: Mapping[int, int]) -> list[int]:
    """Return the columns with the best rank. R names a column of row numbers "X", which is not a coordinate."""
    if role_name == X.name and len(ranks) > 1:
        ranks = {
            index: rank for index, rank in ranks.items() if rank < 0 or not _has_row_numbers(table, index)
        } or ranks
    best_rank = min(ranks.values())
    return [index for index, rank in ranks.items() if rank == best_rank]


def _has_units_row(table: Table, role_indices: Sequence[int]) -> bool:
    """Return whether the first row has no number, and mostly units in the columns with roles."""
    cells = table.sample_rows[0][1] if table.sample_rows and not table.sheet.is_vector_layer else []
    if not cells or any(parse_number(cell) is not None for cell in cells):
        return False
    filled_cells = [cells[index] for index in role_indices if cells[index]]
    return 2 * sum(map(is_unit, filled_cells)) > len(filled_cells)


def _has_row_numbers(table: Table, index: int) -> bool:
    cells = [cells[index] for _, cells in table.sample_rows if cells[index].isdecimal()]
    return bool(cells) and any(cells == list(map(str, range(start, start + len(cells)))) for start in (0, 1))


def _quote_keys(keys: Sequence[str]) -> str:
    return ", ".join(f'"{key[:40]}"' for key in keys[:20]) + (" and more" if len(keys) > 20 else "")
