"""Looks up or creates many places or samples by their codes, which are unique in a campaign in any letter case."""

from collections.abc import Collection, Mapping

from django.db import IntegrityError, connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Upper

from backend.campaigns.models import Campaign
from backend.core.bulk import insert_rows
from backend.observations.models import Place, Sample


def get_code_keys(codes: Collection[str]) -> list[str]:
    """Return `codes` in PostgreSQL's upper case, which differs from Python's for letters such as ß."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT upper(code) FROM unnest(%s::text[]) AS code", [list(codes)])
        return [key for (key,) in cursor.fetchall()]


def load_by_code[Row: (Place, Sample)](rows: QuerySet[Row], codes: Collection[str]) -> dict[str, Row]:
    """Return those of one campaign's `rows` that `codes` name, by code."""
    keys_by_code = dict(zip(codes, get_code_keys(codes), strict=True))
    matches = rows.annotate(key=Upper("code")).filter(key__in=keys_by_code.values())
    rows_by_key: dict[str, Row] = {vars(row)["key"]: row for row in matches}
    return {code: rows_by_key[key] for code, key in keys_by_code.items() if key in rows_by_key}


def get_or_create_by_code[Row: (Place, Sample)](
    model: type[Row], campaign: Campaign, new_rows: Mapping[str, Row]
) -> dict[str, Row]:
    """Return the stored row for each code in `new_rows`. For an unknown code, its unsaved row there is inserted."""
    if not new_rows:
        return {}
    keys_by_code = dict(zip(new_rows, get_code_keys(new_rows), strict=True))
    stored_rows = model.objects.annotate(key=Upper("code")).filter(campaign=campaign, key__in=keys_by_code.values())
    rows_by_key: dict[str, Row] = {vars(row)["key"]: row for row in stored_rows}
    missing_rows: dict[str, Row] = {}
    for code, key in keys_by_code.items():
        if key not in rows_by_key:
            missing_rows.setdefault(key, new_rows[code])
    try:
        with transaction.atomic():
            insert_rows(list(missing_rows.values()))
    except IntegrityError:
        if stored_rows.all().count() == len(rows_by_key):
            raise
        return get_or_create_by_code(model, campaign, new_rows)  # a concurrent request has created one of them
    rows_by_key |= missing_rows
    return {code: rows_by_key[key] for code, key in keys_by_code.items()}
