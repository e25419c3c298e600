import tempfile
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.utils import timezone

from backend.campaigns.commands import CampaignCommand
from backend.campaigns.models import Campaign, Member, Role
from backend.curation.cli.terminal import show_progress_bar
from backend.curation.exports.citation import LICENCE_URLS, Citation, parse_doi
from backend.curation.exports.observations import get_kinds_by_format, write_kind_format, write_table
from backend.curation.exports.publication import Publication
from backend.kinds.imports.items import ImportSourceError
from backend.maps.downloads import TABLE_FORMATS
from backend.maps.filters import filter_observations, parse_filter_query
from backend.profiles.aqp import AQP_FORMAT, write_aqp

DATASET_FORMAT = "dataset"
PUBLICATION_FORMAT = "publication"
CITATION_OPTIONS = ("licence", "authors", "title", "doi")


class Command(CampaignCommand):
    help = "Export a campaign: as a table, a GIS file, a training set or a publication, or its horizons."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument(
            "--format",
            required=True,
            choices=[*TABLE_FORMATS, DATASET_FORMAT, PUBLICATION_FORMAT, AQP_FORMAT, *get_kinds_by_format()],
            dest="format_name",
        )
        parser.add_argument("--out", required=True, type=Path, help="a new file, or a new directory for a set of files")
        parser.add_argument("--filter", default="", dest="query", help='as in the API: "kind=leaf&bbox=120,15,122,17"')
        parser.add_argument("--coarse", action="store_true", help="only what a viewer sees, for tables and GIS files")
        citation = parser.add_argument_group(f"--format {PUBLICATION_FORMAT}")
        citation.add_argument("--licence", "--license", choices=LICENCE_URLS)
        citation.add_argument(
            "--author", action="append", dest="authors", help='"Family, Given" or an organisation; repeat it'
        )
        citation.add_argument("--title", help="by default, the campaign's name")
        citation.add_argument("--doi")

    def handle(self, slug: str, format_name: str, out: Path, query: str, coarse: bool, **options: Any) -> None:
        campaign = self.get_campaign(slug)
        filters = parse_filter_query(query)
        citation = _build_citation(campaign, format_name, options)
        coarse_formats = [*TABLE_FORMATS, PUBLICATION_FORMAT]
        if coarse and format_name not in coarse_formats:
            raise CommandError(f"--coarse: expected one of the formats {', '.join(coarse_formats)}, got {format_name}.")
        if filters and format_name == DATASET_FORMAT:
            raise CommandError(f"The format {DATASET_FORMAT} does not take --filter.")
        is_empty_directory = out.is_dir() and not any(out.iterdir())
        if out.exists() and not is_empty_directory:
            raise CommandError(f"--out: {out} exists already. Expected a new path or an empty directory.")
        member = Member(campaign=campaign, user_id=0, role=Role.VIEWER if coarse else Role.CURATOR)
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            # The rename is atomic, so an interrupted export leaves nothing at `out`.
            with tempfile.TemporaryDirectory(dir=out.parent) as temporary_directory:
                temporary_path = Path(temporary_directory, "out")
                if citation:
                    summary = Publication(campaign, citation, filters).write(temporary_path)
                else:
                    summary = _write_export(member, format_name, filters, temporary_path)
                temporary_path.rename(out)
        except (ImportSourceError, OSError) as error:
            raise CommandError(f"{out} could not be written: {error}") from error
        self.stdout.write(summary)


def _build_citation(campaign: Campaign, format_name: str, options: dict[str, Any]) -> Citation | None:
    """Return the citation of a publication, or None for any other format."""
    if format_name != PUBLICATION_FORMAT:
        if any(options[name] for name in CITATION_OPTIONS):
            raise CommandError(f"--licence, --author, --title and --doi need --format {PUBLICATION_FORMAT}.")
        return None
    authors = [author.strip() for author in options["authors"] or [] if author.strip()]
    if not options["licence"] or not authors:
        raise CommandError(f"A publication needs --author, and --licence with one of {', '.join(LICENCE_URLS)}.")
    title = options["title"] or campaign.name
    return Citation(title, authors, options["licence"], timezone.localdate(), parse_doi(options["doi"] or ""))


def _write_export(member: Member, format_name: str, filters: dict[str, str], output_path: Path) -> str:
    """Write what `member` may see to `output_path`, and return a summary."""
    if format_name == DATASET_FORMAT:
        from backend.curation.exports.datasets import write_dataset  # imports SciPy, which other formats do not need

        with show_progress_bar() as update_progress:
            return write_dataset(
                member.campaign, output_path, lambda fraction: update_progress(fraction, "Reading files")
            )
    if format_name in TABLE_FORMATS:
        return write_table(member, filters, format_name, output_path)
    observations = filter_observations(member, filters)
    if format_name == AQP_FORMAT:
        return write_aqp(member, observations, output_path)
    return write_kind_format(member.campaign, observations, format_name, output_path)
