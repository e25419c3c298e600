"""Creating the next season's campaign as a copy of an earlier campaign."""

from typing import Any

from django.db import models, transaction

from backend.campaigns.models import Campaign, Term
from backend.campaigns.questions.services import copy_questions
from backend.campaigns.services import create_campaign
from backend.core.bulk import insert_rows
from backend.curation.models import ColumnMapping
from backend.learning.external_models import copy_version
from backend.learning.models import ModelVersion
from backend.observations.models import Instrument
from backend.places.services import copy_ranges_and_rules


@transaction.atomic
def create_next_season(source: Campaign, slug: str, **fields: Any) -> Campaign:
    """Create `slug` with the settings, terms, questions, rules, places, instruments and models of `source`.

    `fields` override the copied settings. Members and farmers' names are not copied, because their consent was for
    the earlier campaign.
    """
    target = create_campaign(slug, **(_get_inherited_settings(source) | fields))
    target.terms.all().delete()
    _copy_terms(source, target)
    copy_questions(source, target)
    _copy_places(source, target)
    ColumnMapping.objects.bulk_create([_copy_row(row, campaign=target) for row in source.column_mappings.all()])
    copy_ranges_and_rules(source, target)
    Instrument.objects.bulk_create([_copy_row(instrument, campaign=target) for instrument in source.instruments.all()])
    for version in ModelVersion.objects.filter(current__campaign=source):
        copy_version(version, target)
    return target


def _get_inherited_settings(campaign: Campaign) -> dict[str, Any]:
    return {
        "area": campaign.area,
        "time_zone": campaign.time_zone,
        "open_task_limit": campaign.open_task_limit,
        "retrain_after": campaign.retrain_after,
        "advice_threshold": campaign.advice_threshold,
        "is_synthetic": campaign.is_synthetic,
        "votes_to_confirm": campaign.votes_to_confirm,
        "blind_fraction": campaign.blind_fraction,
        "gold_fraction": campaign.gold_fraction,
        "tunes_nightly": campaign.tunes_nightly,
        "daily_observations": campaign.daily_observations,
        "daily_gb": campaign.daily_gb,
    }


def _copy_terms(source: Campaign, target: Campaign) -> None:
    """Copy all terms. Merged terms are included, because a copied model may still predict them."""
    originals = list(source.terms.all())
    copies_by_original_id = {term.pk: _copy_row(term, campaign=target, merged_into=None) for term in originals}
    Term.objects.bulk_create(copies_by_original_id.values())
    for term in originals:
        if term.merged_into_id:
            copy = copies_by_original_id[term.pk]
            Term.objects.filter(pk=copy.pk).update(merged_into=copies_by_original_id[term.merged_into_id])


def _copy_places(source: Campaign, target: Campaign) -> None:
    copies = [
        _copy_row(place, campaign=target, farmer="", consented_at=None, ancestor_ids=[*place.ancestor_ids, place.pk])
        for place in source.places.all()
    ]
    insert_rows(copies)


def _copy_row[Row: models.Model](row: Row, **overrides: Any) -> Row:
    """Return an unsaved copy of `row` with no primary key, and with `overrides` in place of those fields."""
    values = {
        field.attname: field.value_from_object(row)
        for field in row._meta.concrete_fields
        if not field.primary_key and field.name not in overrides
    }
    return type(row)(**values, **overrides)
