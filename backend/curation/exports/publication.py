"""A dataset for publication, in the format of `dataset_format`, with tables, a licence and a citation.

No original file is copied: photos and scans are written again from their decoded content, which has no metadata.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import orjson
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.template.loader import render_to_string

from backend.campaigns.models import Campaign, Member, Role
from backend.curation.exports.citation import Citation
from backend.curation.exports.dataset_format import (
    FILES_DIRECTORY,
    FORMAT_VERSION,
    MANIFEST_NAME,
    STORED_SPLIT_NAMES,
    Manifest,
    ManifestItem,
)
from backend.curation.exports.public_records import (
    PUBLIC_HORIZON_COLUMNS,
    PublicSampleTable,
    build_public_label,
    build_public_metadata,
    create_pseudonym,
)
from backend.curation.exports.soil_terms import SoilTerms
from backend.kinds import KINDS
from backend.learning.models import SplitAssignment
from backend.maps.exports import stream_csv
from backend.maps.filters import filter_observations
from backend.maps.sample_table import filter_samples
from backend.observations import files
from backend.observations.models import Observation, ObservationFile, Status
from ml.contract import Json

FETCH_BATCH_SIZE = 200
OBSERVATION_COLUMNS = {
    **dict.fromkeys(("id", "kind", "class", "soil_class", "observed_at", "place", "sample"), "string"),
    **dict.fromkeys(("latitude", "longitude"), "number"),
}
HORIZON_COLUMNS = {"id": "string", **PUBLIC_HORIZON_COLUMNS}

type File = tuple[str, bytes]  # a relative path and its content


class Publication:
    """The confirmed observations and analysed samples that match `query`, which a curator's filters evaluate."""

    def __init__(self, campaign: Campaign, citation: Citation, query: Mapping[str, str]) -> None:
        self.campaign = campaign
        self.citation = citation
        curator = Member(campaign=campaign, user_id=0, role=Role.CURATOR)
        self._observations = _select_publishable(filter_observations(curator, query))
        self._samples = filter_samples(curator, query).filter(analysis__is_included=True)
        if not self._observations.exists() and not self._samples.exists():
            raise ValidationError("There is nothing to publish: no confirmed observation or analysed sample matches.")
        self._soil_terms = SoilTerms(campaign)
        self._observation_rows: list[Json] = []
        self._horizon_rows: list[Json] = []

    def iter_files(self) -> Iterator[File]:
        checksum_lines = []
        for path, content in self._iter_content():
            checksum_lines.append(f"{hashlib.sha256(content).hexdigest()}  {path}\n")
            yield path, content
        yield "SHA256SUMS", "".join(checksum_lines).encode()

    def write(self, output_directory: Path) -> str:
        """Write the files, and return a summary for the user."""
        for relative_path, content in self.iter_files():
            path = output_directory / relative_path
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return f"Wrote {self._observations.count():,} observations and {self._samples.count():,} samples."

    def _iter_content(self) -> Iterator[File]:
        for kind in KINDS:
            yield from self._iter_kind_files(kind)
        sample_table = PublicSampleTable(Member(campaign=self.campaign, user_id=0, role=Role.VIEWER), self._samples)
        yield "samples.csv", b"".join(stream_csv(sample_table.columns.types, sample_table.iter_pages()))
        yield "observations.csv", _encode_table(OBSERVATION_COLUMNS, self._observation_rows)
        yield "horizons.csv", _encode_table(HORIZON_COLUMNS, self._horizon_rows)
        yield "LICENSE", self.citation.format_licence_notice().encode()
        yield "CITATION.cff", self.citation.format_cff().encode()
        context = {
            "campaign": self.campaign,
            "citation": self.citation,
            "class_counts": sorted(Counter((row["kind"], row["class"]) for row in self._observation_rows).items()),
            "sample_count": sample_table.row_count,
        }
        yield "README.md", render_to_string("curation/publication_card.md", context).encode()

    def _iter_kind_files(self, kind: str) -> Iterator[File]:
        observations = self._observations.filter(kind=kind)
        splits = dict(SplitAssignment.objects.filter(observation__in=observations).values_list("observation", "split"))
        groups = self._load_groups(kind)
        rows = observations.order_by("uuid").select_related("place", "sample").prefetch_related("files")
        items: list[ManifestItem] = []
        for observation in rows.defer("prediction").iterator(FETCH_BATCH_SIZE):
            metadata = build_public_metadata(self.campaign, observation, self._soil_terms)
            identity = {"id": str(observation.uuid), "kind": kind, "class": observation.current_class}
            self._observation_rows.append({**identity, **metadata})
            self._horizon_rows += [{**identity, **horizon} for horizon in metadata.get("horizons") or []]
            checksums = {}
            for path, content in _iter_public_files(observation):
                checksums[path] = hashlib.sha256(content).hexdigest()
                yield f"{kind}/{path}", content
            if checksums:
                item: ManifestItem = {
                    "files": checksums,
                    "label": build_public_label(observation.label or {}, self._soil_terms),
                    "side": STORED_SPLIT_NAMES.get(splits.get(observation.pk, ""), ""),
                    "group": groups.get(observation.pk),
                    "stated": metadata,
                    "attributes": {},
                }
                items.append(item)
        if items:
            terms = [term for term in self.campaign.get_active_terms() if term.kind == kind]
            manifest: Manifest = {
                "format": FORMAT_VERSION,
                "kind": kind,
                "terms": {term.code: {"name": term.name, "unit": term.unit} for term in terms},
                "items": items,
            }
            yield f"{kind}/{MANIFEST_NAME}", json.dumps(manifest).encode()

    def _load_groups(self, kind: str) -> dict[int, str]:
        """Return the group of each observation in the newest training set. Coarse positions no longer imply them."""
        dataset = self.campaign.datasets.filter(kind=kind).order_by("-id").first()
        rows = dataset.items.values_list("observation", "group") if dataset else []
        return {pk: create_pseudonym(self.campaign, "group", f"{kind}/{group}") for pk, group in rows}


def _select_publishable(observations: QuerySet[Observation]) -> QuerySet[Observation]:
    """A photo with a rejection label is omitted, since it may show anything, such as a person."""
    is_rejected = Q(pk__in=[])
    for kind in KINDS.values():
        is_rejected |= Q(kind=kind.name, current_class__in=list(kind.labels.rejection_labels))
    return observations.filter(is_confirmed=True, status=Status.ANSWERED).exclude(is_rejected)


def _iter_public_files(observation: Observation) -> Iterator[File]:
    """Yield the observation's photos and scans, without its context photos."""
    for file in observation.files.all():
        if not file.metadata.get("is_witness"):
            extension, content = _encode_without_metadata(observation.kind, file)
            yield f"{FILES_DIRECTORY}/{observation.uuid}-{file.number}.{extension}", content


def _encode_without_metadata(kind: str, file: ObservationFile) -> tuple[str, bytes]:
    if file.is_image:
        return "jpg", files.get_upright_image(file)
    return "json", orjson.dumps(KINDS[kind].files.read_values(files.open_original(file)))


def _encode_table(column_types: Mapping[str, str], rows: Iterable[Json]) -> bytes:
    return b"".join(stream_csv(column_types, [[{name: row.get(name) for name in column_types} for row in rows]]))
