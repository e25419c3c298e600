"""What the import pipeline is given, and what it returns."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from django.contrib.auth.models import User

from backend.campaigns.models import Campaign
from backend.curation.imports.classes import CampaignClassResolver
from backend.kinds import KINDS
from backend.kinds.imports.items import ImportOptions
from backend.kinds.imports.source import ImportSource
from backend.kinds.spectrum import SPECTRUM
from ml.contract import ProgressCallback, ignore_progress
from ml.io.account import format_account

MAX_ACCOUNTS = 10  # a directory of instrument files may have thousands
MAX_STORED_PROBLEMS = 100
LAB_SHEET = "lab_sheet"  # stands in for a kind's name


@dataclass(frozen=True)
class ImportRequest:
    campaign: Campaign
    kind: str  # of observation; or LAB_SHEET; or the role of a layer of points
    path: Path
    options: ImportOptions = field(default_factory=ImportOptions)
    author: User | None = None  # None for a command
    add_classes: bool = False
    is_preview: bool = False
    progress: ProgressCallback = ignore_progress

    @cached_property
    def source(self) -> ImportSource:
        """The source at `path`. Its accounts say how far it was read, also after an error."""
        classes = CampaignClassResolver(self.campaign, self.kind if self.kind in KINDS else SPECTRUM.name)
        mappings = self.campaign.column_mappings.filter(kind=self.kind).values_list("headings_digest", "columns")
        return ImportSource(self.path, classes, self.options, remembered_columns=dict(mappings))


@dataclass(frozen=True)
class ImportSummary:
    """What an import did, or would do, in sentences that suit both a terminal and a page."""

    lines: list[str]
    problems: list[str] = field(default_factory=list)
    has_effect: bool = True
    error: str = ""  # set if no item could be imported


def format_source(source: ImportSource) -> list[str]:
    """Return the account of the source's files, sheets, columns and rows."""
    lines = [line for account in source.accounts[:MAX_ACCOUNTS] for line in format_account(account.to_json())]
    if len(source.accounts) > MAX_ACCOUNTS:
        lines.append(f"Further tables read: {len(source.accounts) - MAX_ACCOUNTS:,}")
    return lines + source.list_notes()


def shorten_problems(problems: list[str]) -> list[str]:
    omitted_count = len(problems) - MAX_STORED_PROBLEMS
    return [*problems[:MAX_STORED_PROBLEMS], f"And {omitted_count:,} more."] if omitted_count > 0 else problems


def format_result(summary: ImportSummary, source: ImportSource) -> str:
    """Return the report that a job or an import's record stores."""
    return "\n".join([*summary.lines, *format_source(source), *shorten_problems(summary.problems)])
