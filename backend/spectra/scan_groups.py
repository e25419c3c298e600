"""Merges the groups of scans that name no place and no imported group, but appear to be related."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from backend.learning.models import Split, SplitAssignment
from backend.observations.models import Observation
from ml.contract import Features
from ml.spectra.grouping import ScanMetadata, infer_groups

QUERY_BATCH_SIZE = 2000


def find_related_scans(
    assignments: Sequence[SplitAssignment], groups: Sequence[Sequence[int]], features: Mapping[int, Features]
) -> Iterator[tuple[int, int]]:
    """Yield pairs of indices into `assignments` that belong in one group, given the explicit `groups` of those indices.

    No pair crosses into an imported test split, because an inferred link must not remove training data.
    """
    indices_by_split: dict[bool, list[int]] = {False: [], True: []}
    for group in groups:
        members = [assignments[index] for index in group]
        if all(map(_is_ungrouped_scan, members)):
            is_test = any(member.split == Split.TEST for member in members)
            indices_by_split[is_test] += group

    for indices in filter(None, indices_by_split.values()):
        indices.sort(key=lambda index: assignments[index].observation_id)
        observation_ids = [assignments[index].observation_id for index in indices]
        spectra = np.stack([features[pk]["reflectance"] for pk in observation_ids])
        for index, root in zip(indices, infer_groups(spectra, _load_metadata(observation_ids)), strict=True):
            yield index, indices[root]


def _is_ungrouped_scan(assignment: SplitAssignment) -> bool:
    observation = assignment.observation
    is_named = observation.place_id or assignment.imported_group
    return bool(observation.sample_id) and not is_named


def _load_metadata(observation_ids: Sequence[int]) -> list[ScanMetadata]:
    fields = ("pk", "sample__code", "sample__position", "sample__top_cm", "attributes", "label__properties")
    metadata = {}
    for start in range(0, len(observation_ids), QUERY_BATCH_SIZE):
        rows = Observation.objects.filter(pk__in=observation_ids[start : start + QUERY_BATCH_SIZE]).values_list(*fields)
        for pk, code, position, top_cm, attributes, properties in rows:
            lab_values = {name: result["value"] for name, result in (properties or {}).items()}
            metadata[pk] = ScanMetadata(code, position and position.coords, top_cm, attributes, lab_values)
    return [metadata.get(pk, ScanMetadata()) for pk in observation_ids]  # one may have been erased meanwhile
