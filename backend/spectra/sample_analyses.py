"""Stores each sample code's lab values as a `SampleAnalysis`, so that maps and exports need not average results."""

from collections.abc import Collection
from itertools import batched

from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Upper

from backend.campaigns.models import Campaign
from backend.core.bulk import build_row, insert_rows, update_rows
from backend.kinds.spectrum.property_values import get_aggregable_values
from backend.observations.models import Sample
from backend.spectra.lab_values import load_lab_labels
from backend.spectra.models import SampleAnalysis

REFRESH_BATCH_SIZE = 2000
MIN_KEYS_FOR_STATISTICS = 500


@transaction.atomic
def refresh_analyses(campaign_id: int, keys: Collection[str] | QuerySet) -> None:
    """Derive the analyses of the upper-case sample codes `keys` from the results in force, or delete them."""
    Campaign.objects.select_for_update(no_key=True).get(pk=campaign_id)  # two refreshes must not insert the same key
    if isinstance(keys, QuerySet):
        keys = keys.values_list("key", flat=True).order_by().distinct()
    sorted_keys = sorted(keys)
    if len(sorted_keys) >= MIN_KEYS_FOR_STATISTICS:
        _update_statistics()
    for key_batch in batched(sorted_keys, REFRESH_BATCH_SIZE, strict=False):
        _refresh_batch(campaign_id, key_batch)
    # The triggers cannot see a sample that a concurrent transaction inserted. Any write makes them look again.
    transaction.on_commit(lambda: _link_new_samples(campaign_id))


def _update_statistics() -> None:
    """Until it knows a campaign's size, PostgreSQL may find each code by scanning an index of the whole campaign."""
    with connection.cursor() as cursor:
        cursor.execute(
            "ANALYZE (SKIP_LOCKED) observations_sample (campaign_id), spectra_sampleanalysis (campaign_id, sample_id)"
        )


def _refresh_batch(campaign_id: int, keys: Collection[str]) -> None:
    labels = load_lab_labels(campaign_id, keys)
    stored_analyses = SampleAnalysis.objects.filter(campaign=campaign_id, key__in=keys)
    ids_by_key = dict(stored_analyses.values_list("key", "pk"))
    SampleAnalysis.objects.filter(pk__in=[pk for key, pk in ids_by_key.items() if key not in labels]).delete()
    analyses = [
        build_row(
            SampleAnalysis,
            id=ids_by_key.get(key),
            campaign_id=campaign_id,
            key=key,
            properties=label["properties"],
            values=get_aggregable_values(label, {}),
        )
        for key, label in sorted(labels.items())
    ]
    update_rows([analysis for analysis in analyses if analysis.key in ids_by_key], ["properties", "values"])
    insert_rows([analysis for analysis in analyses if analysis.key not in ids_by_key])


def _link_new_samples(campaign_id: int) -> None:
    sample_keys = Sample.objects.filter(campaign=campaign_id).values(key=Upper("code"))
    SampleAnalysis.objects.filter(campaign=campaign_id, sample=None, key__in=sample_keys).update(sample=None)
