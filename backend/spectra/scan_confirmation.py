"""A curator's confirmation that scans were made of the samples whose codes they name."""

from django.db import transaction
from django.db.models import F, QuerySet

from backend.kinds.spectrum import SPECTRUM
from backend.observations.models import Observation, build_sample_link_filter
from backend.observations.services import confirm_sample
from backend.observations.state import request_backlog_predictions, update_derived_fields


@transaction.atomic
def confirm_scans(observations: QuerySet[Observation]) -> int:
    """Link the scans among `observations` to their samples, and return their count. Workers then label them."""
    scan_ids = list(observations.filter(kind=SPECTRUM.name, sample__isnull=False).values_list("pk", flat=True))
    scans = Observation.objects.filter(pk__in=scan_ids)
    for scan in scans.exclude(build_sample_link_filter()).order_by("pk"):
        scan.lock()
        confirm_sample(scan)
        update_derived_fields(scan)
    scans.update(confirmed_sample_id=F("sample"))
    request_backlog_predictions(scans)
    return len(scan_ids)
