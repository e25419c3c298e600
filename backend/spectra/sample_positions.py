"""A sample and its scans share a position, a place and a depth.

A scan gives its sample a position at submission, before screening. A rejection or an exclusion retracts it.
A scan whose sender may have guessed the sample's code neither gives nor takes any of them until it is confirmed.
"""

from collections.abc import Iterable, Sequence

from django.db import transaction
from django.db.models import Q

from backend.core.bulk import update_rows
from backend.kinds.spectrum import SPECTRUM
from backend.observations.metadata import restore_reported_position, update_area_flag
from backend.observations.models import Observation, ObservationQuerySet, Sample, Source, Status
from backend.observations.place_positions import inherit_place_position
from backend.observations.state import update_derived_fields
from ml.metadata import ObservationMetadata


def sync_with_sample(scan: Observation, top_cm: float | None, bottom_cm: float | None, *, is_amended: bool) -> None:
    """Fill in what the scan's sample lacks, then give `scan` the sample's position and place. Does not save `scan`.

    An amendment by the user who located the sample also overwrites the sample's values.
    """
    changes = _exchange_with_sample(scan, top_cm, bottom_cm, is_amended=is_amended)
    if changes and scan.sample:
        Sample.objects.filter(pk=scan.sample.pk).update(**changes)
        propagate_to_scans(scan.sample, skipped_scan=scan)


def sync_batch_with_samples(resolved: Sequence[tuple[Observation, ObservationMetadata]]) -> None:
    """Do what `sync_with_sample` does for scans that have no rows yet. Those of one sample share its instance."""
    changed_samples: dict[int, Sample] = {}
    changed_fields: set[str] = set()
    for scan, metadata in resolved:
        changes = _exchange_with_sample(scan, metadata.get("top_cm"), metadata.get("bottom_cm"), is_amended=False)
        if changes and scan.sample:
            changed_samples[scan.sample.pk] = scan.sample
            changed_fields |= {name.removesuffix("_id") for name in changes}
    for scan, _ in resolved:  # a later scan may have located the sample of an earlier one
        if scan.sample and scan.sample.pk in changed_samples:
            _inherit_from_sample(scan, scan.sample)
    update_rows(list(changed_samples.values()), list(changed_fields))
    for sample_id in set(Observation.objects.filter(sample__in=changed_samples).values_list("sample", flat=True)):
        propagate_to_scans(changed_samples[sample_id])


def _exchange_with_sample(
    scan: Observation, top_cm: float | None, bottom_cm: float | None, *, is_amended: bool
) -> dict[str, object]:
    """Update the instances of `scan` and its sample, and return the sample's changed fields."""
    scan.has_third_party_position = False
    sample = scan.sample
    if not sample or sample.is_standard or scan.excluded or not _shares_location(scan, sample):
        return {}
    can_overwrite = is_amended and (not sample.effective_position or sample.located_by_id == scan.sender_id)
    can_set_position = not sample.position or (can_overwrite and scan.position_source == Source.AMENDMENT)
    changes: dict[str, object] = {}
    if scan.position and can_set_position and _can_locate_sample(scan):
        changes["position"] = scan.position
        changes["located_by_id"] = scan.sender_id
        changes["is_located_by_scan"] = scan.sender_id is not None
    if scan.place and (not sample.place_id or can_overwrite):
        changes["place"] = scan.place
    scan_has_depth = top_cm is not None or bottom_cm is not None
    sample_has_depth = sample.top_cm is not None or sample.bottom_cm is not None
    if scan_has_depth and (not sample_has_depth or can_overwrite):
        changes |= {"top_cm": top_cm, "bottom_cm": bottom_cm}
    for name, value in changes.items():
        setattr(sample, name, value)
    _inherit_from_sample(scan, sample)
    return changes


def _inherit_from_sample(scan: Observation, sample: Sample) -> None:
    _apply_sample_position(scan, sample)
    scan.place = scan.place or sample.place


def propagate_to_scans(sample: Sample, skipped_scan: Observation | None = None) -> None:
    """Store the sample's position and place on its scans."""
    if sample.is_standard:
        return
    scans = _get_scans(sample).exclude(pk=skipped_scan.pk if skipped_scan else 0)
    for scan in scans.only("sender", "position", "position_source", "place"):
        scans.filter(pk=scan.pk).update(place=scan.place_id or sample.place_id, **_get_position_changes(scan, sample))


def update_sample_positions(scans: Iterable[Observation]) -> None:
    """Relocate the samples of the saved `scans`, which may have been rejected, excluded or accepted again."""
    sample_ids = {scan.sample_id for scan in scans if scan.sender_id and scan.sample_id}
    for sample in Sample.objects.filter(pk__in=sample_ids, is_standard=False).order_by("pk"):
        if _needs_relocation(sample):
            _relocate_sample(sample)


def _shares_location(scan: Observation, sample: Sample) -> bool:
    return scan.sender_id is None or scan.sender_id in sample.owner_ids or scan.confirmed_sample_id == sample.pk


def _get_scans(sample: Sample) -> ObservationQuerySet:
    """Return the scans for which `_shares_location` is true, and those that already have the sample's position."""
    shares_location = Q(sender=None) | Q(sender__in=sample.owner_ids) | Q(confirmed_sample_id=sample.pk)
    return sample.observations.filter(shares_location | Q(position_source=Source.SAMPLE), kind=SPECTRUM.name)


def _can_locate_sample(scan: Observation) -> bool:
    """Return whether the scan's position may become its sample's. An import reports the sample's position itself."""
    is_rejected = scan.sender_id is not None and scan.status == Status.REJECTED
    is_reported = scan.position_source != Source.PLACE
    return is_reported and scan.is_in_situ and not scan.excluded and not is_rejected


def _apply_sample_position(scan: Observation, sample: Sample) -> None:
    for name, value in _get_position_changes(scan, sample).items():
        setattr(scan, name, value)


def _get_position_changes(scan: Observation, sample: Sample) -> dict[str, object]:
    """Return the fields that move `scan` to the sample's position. An amended position is kept."""
    if scan.position_source == Source.AMENDMENT:
        return {}
    position = sample.effective_position
    is_same = scan.position is position or scan.position == position  # GEOS compares slowly
    if not position or (is_same and scan.position_source != Source.PLACE):
        return {}
    return {
        "position": position,
        "accuracy_m": None,
        "position_source": Source.SAMPLE,
        "has_third_party_position": sample.locator_id != scan.sender_id,
    }


def _needs_relocation(sample: Sample) -> bool:
    scans = _get_scans(sample).filter_submitted().filter(position__isnull=False)
    if not sample.position:
        return any(map(_can_locate_sample, scans))
    if not sample.is_located_by_scan:
        return False
    source_scans = [scan for scan in scans.exclude(position_source=Source.SAMPLE) if scan.position == sample.position]
    return bool(source_scans) and not any(map(_can_locate_sample, source_scans))


@transaction.atomic
def _relocate_sample(sample: Sample) -> None:
    """Give `sample` the reported position of its first usable scan, or none, and update all its scans."""
    scans = list(_get_scans(sample).select_for_update(no_key=True).order_by("pk"))
    for scan in scans:
        restore_reported_position(scan)
    source_scan = next((scan for scan in scans if scan.position and _can_locate_sample(scan)), None)
    if not source_scan and not sample.position:
        return
    sample.position = source_scan.position if source_scan else None
    sample.is_located_by_scan = bool(source_scan and source_scan.sender_id)
    if source_scan:
        sample.located_by_id = source_scan.sender_id
    sample.save(update_fields=["position", "is_located_by_scan", "located_by"])
    for scan in scans:
        if not scan.excluded:
            _apply_sample_position(scan, sample)
        update_area_flag(scan)
        inherit_place_position(scan)
        update_derived_fields(scan)
