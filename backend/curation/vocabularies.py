"""Merging one class of a campaign's vocabulary into another."""

import json

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from backend.campaigns.models import Term
from backend.curation.bulk import BulkChange, apply_change
from backend.observations.models import Observation


@transaction.atomic
def merge_class(source: Term, target: Term, curator: User) -> str:
    """Merge `source` into `target`, and return a message for the curator.

    Votes for `source` are not modified, but count for `target` from now on.
    """
    is_same_vocabulary = source.campaign_id == target.campaign_id and source.kind == target.kind
    if not is_same_vocabulary or source == target or target.merged_into_id:
        raise ValidationError(
            f'Cannot merge "{source.code}" into "{target.code}". Choose another class of the same campaign and kind.'
        )
    if source.get_property():
        raise ValidationError(f'"{source.code}" is a soil property. Only classes can be merged.')
    Term.objects.filter(Q(pk=source.pk) | Q(merged_into=source)).update(merged_into=target)
    summary = apply_change(BulkChange.RECOMPUTE_LABEL, _find_observations_with_class(source), curator)
    return f"Merged {source.code} into {target.code}. {summary}"


def _find_observations_with_class(term: Term) -> QuerySet[Observation]:
    """Return the observations whose votes, label or prediction contain the code of `term` as a JSON string."""
    json_code = json.dumps(term.code, ensure_ascii=False)
    observations = term.campaign.observations.filter(kind=term.kind).alias(
        vote_text=Cast("votes__value", TextField()),
        label_text=Cast("label", TextField()),
        prediction_text=Cast("prediction", TextField()),
    )
    return observations.filter(
        Q(vote_text__contains=json_code) | Q(label_text__contains=json_code) | Q(prediction_text__contains=json_code)
    )
