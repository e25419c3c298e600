"""Reading tables as spreadsheets and people save them, with titles, footers, empty rows and several sheets."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import dropwhile, islice
from pathlib import Path

from ml.io.account import FIRST_ROW_COUNT, MAX_TEXT_LENGTH, SheetAccount, SourceAccount
from ml.io.errors import InputError
from ml.io.sheets import Row, RowReader, Rows, Sheet, Source, open_sheets

MAX_TITLE_ROWS = 40
MAX_FOOTER_ROWS = 40
MAX_TABLE_BYTES = 2**31
SEPARATORS = ",;\t|"
SAMPLE_CELL_COUNT = 50_000

FORMULA_PREFIXES = tuple("=+-@\t\r\n")
_SUMMARY_LABEL = re.compile(
    r"(?i)(grand |sub-?)?(totals?|sum|mean|average|avg|median|min(imum)?|max(imum)?|count|std\.? ?dev\.?)( ?\(.*\))?:?"
)
_SPREAD_LABEL = re.compile(  # ambiguous, so it counts only below a row with a _SUMMARY_LABEL
    r"(?i)(n|s\.?[de]\.?|sem|rsd|c\.?v\.?|std?\.? ?(dev|err)?\.?|standard (deviation|error)|variance|range)"
    r" ?(%|\(.*\))?:?"
)
_REMARK = re.compile(
    r"(?is)[#*©].*|[^\W\d][\w .()/-]{0,40}:(\s.*)?|notes?|remarks?|comments?|legend|end"
    r"|\(?\d+ (rows|records|samples)\)?"
)
_VALUE = re.compile(r"[-+<>≤≥NSEW#]? ?\d")
_RULE = re.compile(r"[-=_`~: ]{3,}")
_SENTENCE = re.compile(r"\S+\s+\S+\s+\S")
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w{1,3}$")

type HeaderScorer = Callable[[list[str]], float]


@dataclass(frozen=True)
class Table:
    sheet: Sheet
    read_rows: RowReader
    title_rows: list[Row]  # above the header
    line: int  # the header's line number
    header: list[str]
    account: SheetAccount
    is_named_in_messages: bool = False
    units_line: int = 0  # of a row of units below the header, which is not data
    column_defaults: Mapping[int, str] = field(default_factory=dict)  # as overrides by index, which a user's outrank

    @cached_property
    def title(self) -> list[list[str]]:
        return [cells for _, cells in self.title_rows]

    @cached_property
    def keys(self) -> list[str]:
        return build_column_keys(self.header)

    @cached_property
    def sample_rows(self) -> list[Row]:
        """The first rows below the header, padded or cut to its width."""
        width = len(self.header)
        rows = islice(self.iter_raw_rows(strict=False), max(FIRST_ROW_COUNT, SAMPLE_CELL_COUNT // max(width, 50)))
        return [(line, (cells + [""] * width)[:width]) for line, cells in rows]

    def locate(self, line: int) -> str:
        """Return the start of a message about a row."""
        noun = "feature" if self.sheet.is_vector_layer else "line"
        return f'Sheet "{self.sheet.name}", {noun} {line}' if self.is_named_in_messages else f"{noun.title()} {line}"

    def iter_raw_rows(self, *, strict: bool = True) -> Rows:
        """Yield every non-empty row below the header, of any width, without entering it in the account."""
        return dropwhile(lambda row: row[0] <= self.line, self.read_rows(strict=strict))

    def iter_column(self, index: int) -> Iterator[str]:
        for _, cells in self.iter_raw_rows(strict=False):
            yield cells[index] if index < len(cells) else ""

    def iter_rows(self) -> Rows:
        """Yield the data rows, padded to the header's width. Each call starts the account of the rows again."""
        self.account.reset_rows()
        for line, _ in self.title_rows:
            self.account.row_count += 1
            self.account.skip_row(line, "above the header")
        summary_rows: list[Row] = []  # skipped only at the end: elsewhere "Max" may be a name
        previous_line = self.line
        for line, cells in self.iter_raw_rows():
            self.account.row_count += 1
            follows_gap = line > previous_line + 1
            previous_line = line
            if self.sheet.is_vector_layer:
                yield line, cells
            elif line == self.units_line:
                self.account.skip_row(line, "holds the units")
            elif cells == self.header or cells in self.title:
                self.account.skip_row(line, "repeats the header")
            elif _is_summary(cells, follows_summary=bool(summary_rows)) and len(summary_rows) < MAX_FOOTER_ROWS:
                summary_rows.append((line, cells))
            elif len(self.header) > 1 and _is_remark(cells, len(self.header), follows_gap=follows_gap):
                self.account.skip_row(line, "a remark or footer")
            else:
                yield from (self._fit_to_header(*row) for row in summary_rows)
                summary_rows.clear()
                yield self._fit_to_header(line, cells)
        for line, _ in summary_rows:
            self.account.skip_row(line, "a summary of other rows")

    def _fit_to_header(self, line: int, cells: list[str]) -> Row:
        width = len(self.header)
        if len(cells) == width:
            return line, cells
        if any(cells[width:]) and not self.sheet.has_typed_cells:
            raise InputError(
                f"{self.locate(line)} has more cells than the header: {len(cells)}, expected {width}. "
                "Quote cells that hold a separator."
            )
        if any(cells[width:]):
            self.account.skip_cell(line, "to the right of the last heading")
        return line, (cells + [""] * width)[:width]


@contextmanager
def open_tables(
    source: Source,
    score_header: HeaderScorer,
    *,
    name: str = "",
    encoding: str = "",
    account: SourceAccount | None = None,
    separators: str = SEPARATORS,
    max_bytes: int = MAX_TABLE_BYTES,
) -> Iterator[list[Table]]:
    """Yield a table for each visible sheet that has a header. The other sheets are entered in `account` as skipped.

    Args:
        score_header: Scores a row's cells. The header is the first of a sheet's first MAX_TITLE_ROWS rows with the
            highest positive score, under any of `separators`.
        encoding: Overrides the detected encoding.
        max_bytes: The maximum size after decompression.
    """
    account = account or SourceAccount()
    account.name = name or account.name or (source.name if isinstance(source, Path) else "")
    with ExitStack() as stack:
        sheets = open_sheets(source, stack, account, encoding=encoding, separators=separators, max_bytes=max_bytes)
        tables = [_find_header(sheet, score_header, account, has_siblings=len(sheets) > 1) for sheet in sheets]
        yield [table for table in tables if table]


def build_column_keys(header: Sequence[str]) -> list[str]:
    """Return a unique name for each column: its heading, with its number if that is blank or repeated."""
    headings = [heading[:MAX_TEXT_LENGTH] for heading in header]
    counts = Counter(headings)
    return [
        heading if heading and counts[heading] == 1 else f"{heading} (column {number})".lstrip()
        for number, heading in enumerate(headings, 1)
    ]


def escape_formula(cell: object) -> object:
    """Prefix text that starts like a formula with an apostrophe, so that a spreadsheet does not evaluate it."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_PREFIXES)
    return f"'{cell}" if is_formula else cell


def _find_header(
    sheet: Sheet, score_header: HeaderScorer, account: SourceAccount, *, has_siblings: bool
) -> Table | None:
    if sheet.is_hidden or not sheet.readers:
        account.add_sheet(sheet.name, "it is hidden" if sheet.is_hidden else "it holds no points")
        return None
    candidate_count = 1 if sheet.is_vector_layer else MAX_TITLE_ROWS
    first_rows = [list(islice(read_rows(strict=False), candidate_count)) for read_rows in sheet.readers]
    candidates = [
        (-score_header(cells), row_index, reader_index)
        for reader_index, rows in enumerate(first_rows)
        for row_index, (_, cells) in enumerate(rows)
    ]
    negated_score, row_index, reader_index = min(candidates, default=(0, 0, 0))
    if negated_score >= 0:
        account.add_sheet(sheet.name, "it has no header with the required columns" if candidates else "it is empty")
        return None
    line, header = first_rows[reader_index][row_index]
    title_rows = first_rows[reader_index][:row_index]
    sheet_account = account.add_sheet(sheet.name)
    table = Table(sheet, sheet.readers[reader_index], title_rows, line, header, sheet_account, has_siblings)
    sheet_account.set_header(line, header, table.keys)
    sheet_account.first_rows = table.sample_rows[:FIRST_ROW_COUNT]
    return table


def _is_summary(cells: Sequence[str], *, follows_summary: bool) -> bool:
    label = next(filter(None, cells))
    return bool(_SUMMARY_LABEL.fullmatch(label) or (follows_summary and _SPREAD_LABEL.fullmatch(label)))


def _is_remark(cells: Sequence[str], width: int, *, follows_gap: bool) -> bool:
    """Return whether a row is prose, such as a footnote or a signature. Unquoted commas may have split it."""
    first_cell = next(filter(None, cells))
    is_labelled = bool(_REMARK.fullmatch(first_cell))
    if _RULE.fullmatch(first_cell):
        return all(_RULE.fullmatch(cell) for cell in cells if cell)
    if not is_labelled and not _SENTENCE.match(first_cell):
        return False
    filled_cells = list(filter(None, cells))
    if any(map(_FILE_NAME.search, filled_cells)) and not is_labelled:
        return False
    if len(filled_cells) == 1:
        return bool(cells[0]) or follows_gap or is_labelled
    if first_cell.endswith(":"):
        return len(filled_cells) == 2 or follows_gap
    has_values = any(_VALUE.match(cell) or _FILE_NAME.search(cell) for cell in filled_cells)
    return not has_values and (is_labelled or (follows_gap and len(filled_cells) != width))
