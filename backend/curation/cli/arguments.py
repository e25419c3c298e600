"""Command-line arguments that several commands take."""

from argparse import ArgumentTypeError, _ActionsContainer

from django.core.management.base import CommandError

from backend.campaigns.models import Campaign, Member


def add_column_option(parser: _ActionsContainer) -> None:
    """Add `--column OLD=NEW`, which collects (old heading, new heading) pairs in `columns`."""
    parser.add_argument(
        "--column",
        type=_parse_column_mapping,
        action="append",
        default=[],
        dest="columns",
        metavar="OLD=NEW",
        help='read a column as a role or another heading, as in "Foto=file", "OC=SOC g/kg" or "Notes=ignore"',
    )


def _parse_column_mapping(text: str) -> tuple[str, str]:
    old_heading, separator, new_heading = text.rpartition("=")
    if not separator:
        raise ArgumentTypeError(f'expected OLD=NEW, such as "OC=SOC g/kg", got "{text}"')
    return old_heading, new_heading.strip()


def get_member(campaign: Campaign, username: str) -> Member:
    """Return the member that a command's argument names, or raise CommandError."""
    member = campaign.members.filter(user__username=username).first()
    if member is None:
        raise CommandError(f'"{username}" is not a member of {campaign.slug}.')
    return member
