"""The life of an `Import` row: it is started, finished, found by name, replaced and withdrawn."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.contrib.auth.models import User
from django.db import DatabaseError, InterfaceError, connection, transaction
from django.db.models import QuerySet

from backend.campaigns.models import Campaign
from backend.curation.models import Import
from backend.kinds.imports.items import ImportSourceError

LATEST = "*"  # as the option `replaces`: the newest import with the source's name, or else the only one
NAME_LENGTH = 200
CURRENT_STATES = (Import.State.UNFINISHED, Import.State.IN_FORCE)  # these take precedence over their namesakes


@contextmanager
def lock_imports(campaign: Campaign, kind: str) -> Iterator[None]:
    """Wait for any other import or withdrawal of this kind in `campaign`. The lock ends if the process dies."""
    key = f"imports/{campaign.pk}/{kind}"
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [key])
    try:
        yield
    finally:
        with suppress(DatabaseError, InterfaceError), connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", [key])


def find_import(imports: QuerySet[Import], name_or_id: str, option: str) -> Import:
    """Return the one of `imports` with that name, or else that ID. `option` is the one that gave `name_or_id`."""
    matches = list(imports.filter(name__iexact=name_or_id).order_by("id"))
    if not matches and re.fullmatch("[0-9]{1,18}", name_or_id):
        matches = list(imports.filter(pk=int(name_or_id)))
    current_matches = [match for match in matches if match.state in CURRENT_STATES] or matches
    if not current_matches:
        choices = _list_references(imports) or "none"
        raise ImportSourceError(f'No import has the name or ID "{name_or_id}". Imports: {choices}.', option=option)
    if len(current_matches) > 1:
        choices = ", ".join(f"{match.pk} ({match.created_at:%Y-%m-%d %H:%M} UTC)" for match in current_matches)
        raise ImportSourceError(f'Several imports are named "{name_or_id}". Give an ID: {choices}.', option=option)
    return current_matches[0]


def find_replaced_import(campaign: Campaign, kind: str, name: str, replaces: str) -> Import | None:
    """Return the import that the option `replaces` means for a source called `name`."""
    if not replaces:
        return None
    imports = campaign.imports.filter(kind=kind).exclude(state=Import.State.WITHDRAWN)
    imports = imports.exclude(state=Import.State.UNFINISHED, name=name[:NAME_LENGTH])  # this import resumes that one
    if replaces != LATEST:
        record = find_import(imports, replaces, "replaces")
        while successor := record.successors.filter(state__in=(Import.State.IN_FORCE, Import.State.REPLACED)).last():
            record = successor  # the same command is run again
        return record
    imports = imports.exclude(state=Import.State.REPLACED).order_by("id")
    if namesake := imports.filter(name__iexact=name[:NAME_LENGTH]).last():
        return namesake
    if imports.count() > 1:
        raise ImportSourceError(f"Name the import to replace: {_list_references(imports)}.", option="replaces")
    return imports.first()


def _list_references(imports: QuerySet[Import]) -> str:
    return ", ".join(record.reference for record in imports.order_by("-id")[:20])


def start_import(campaign: Campaign, kind: str, name: str, author: User | None) -> tuple[Import, bool]:
    """Return the record of an interrupted import called `name`, or else a new one, and whether it is new."""
    return campaign.imports.get_or_create(
        kind=kind, name=name[:NAME_LENGTH], state=Import.State.UNFINISHED, defaults={"author": author}
    )


@transaction.atomic
def finish_import(record: Import, replaced_import: Import | None, report: str) -> None:
    if replaced_import:
        replaced_import.state = Import.State.REPLACED
        replaced_import.save(update_fields=["state"])
    record.replaces = replaced_import
    record.state = Import.State.IN_FORCE
    record.report = report
    record.save()
