"""Parsing of a completed XForm into the fields of a submission."""

import io
from collections import Counter
from dataclasses import dataclass
from urllib.parse import unquote
from uuid import NAMESPACE_URL, UUID, uuid5
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, iterparse
from django.core.exceptions import ValidationError

from backend.campaigns.models import Campaign
from backend.campaigns.questions.answers import Answer, Scalar
from backend.campaigns.questions.question_rows import ANSWER_PREFIX, CHOICE_PREFIX, GROUP_PREFIXES
from backend.kinds import get_modelled_kinds
from backend.observations.submission import TooLargeError

MAX_XML_BYTES = 64_000
MAX_XML_DEPTH = 20
MAX_FARMER_LENGTH = 200
METADATA_FIELDS = ("observed_at", "place", "sample", "depth_cm", "top_cm", "bottom_cm", "instrument", "soil_state")
GEOPOINT_FIELDS = ("latitude", "longitude", "altitude", "accuracy_m")


@dataclass(frozen=True)
class Instance:
    uuid: UUID
    kind: str
    file_names: list[str]
    metadata: dict[str, str]  # not validated yet
    attributes: dict[str, Answer]
    farmer: str | None  # None without consent; otherwise the name, which may be empty


def parse_instance(campaign: Campaign, xml: bytes) -> Instance:
    """Parse a completed form of any version. Fields that Spadework does not define become attributes."""
    root = _parse_xml(xml)
    form_id = root.get("id", "")
    fields, repeated_answers = _read_fields(root)
    slug, _, kind = form_id.rpartition("-")
    if slug != campaign.slug or kind not in get_modelled_kinds():
        raise ValidationError(f'The form "{form_id[:80]}" is not one of the campaign {campaign.slug}.')
    instance_id = fields.pop("instanceID", "")
    if not instance_id:
        raise ValidationError("The submission has no instanceID.")

    if sample_barcode := fields.pop("sample_scanned", ""):
        fields["sample"] = sample_barcode
    metadata = {name: fields.pop(name) for name in METADATA_FIELDS if name in fields}
    metadata.update(zip(GEOPOINT_FIELDS, fields.pop("position", "").split(), strict=False))
    farmer = fields.pop("farmer", "")[:MAX_FARMER_LENGTH]
    has_consent = fields.pop("consent", "") == "OK"
    file_names = [fields.pop(name) for name in list(fields) if name.startswith("file_")]
    answers = {name.removeprefix(ANSWER_PREFIX): _decode_answer(name, text) for name, text in fields.items()}
    return Instance(
        uuid=_derive_uuid(campaign, instance_id),
        kind=kind,
        file_names=file_names,
        metadata=metadata,
        attributes=answers | repeated_answers,
        farmer=farmer if has_consent else None,
    )


def _parse_xml(xml: bytes) -> Element:
    if len(xml) > MAX_XML_BYTES:
        raise TooLargeError(f"The form's XML is over the limit of {MAX_XML_BYTES:,} bytes.")
    depth = 0
    try:
        parser = iterparse(io.BytesIO(xml), ("start", "end"), forbid_dtd=True)
        for event, _element in parser:
            depth += 1 if event == "start" else -1
            if depth > MAX_XML_DEPTH:
                raise ValidationError(f"The XML is nested more than {MAX_XML_DEPTH} deep.")
    except DefusedXmlException as error:
        raise ValidationError("The XML may have no DTD and no entities.") from error
    except (LookupError, ParseError, ValueError) as error:  # unknown encodings raise LookupError or ValueError
        raise ValidationError(f"The XML is damaged: {error}.") from error
    return parser.root


def _read_fields(root: Element) -> tuple[dict[str, str], dict[str, list[Scalar]]]:
    """Return the text of each childless element by name, and the answers in the campaign's repeats by key.

    Such an answer is a list with an entry for each instance of its repeat. Other repeated elements are joined as lines.
    """
    fields: dict[str, str] = {}
    repeated_answers: dict[str, list[Scalar]] = {}
    instance_counts = Counter[str]()

    def visit_element(element: Element, repeat_name: str) -> None:
        name = element.tag.rpartition("}")[2]
        text = (element.text or "").strip()
        if name.startswith(GROUP_PREFIXES["repeat"]) and not text:
            repeat_name = name
            instance_counts[name] += 1
        for child in element:
            visit_element(child, repeat_name)
        if len(element) or not text:
            return
        if repeat_name:
            entries = repeated_answers.setdefault(name.removeprefix(ANSWER_PREFIX), [])
            entries += [None] * (instance_counts[repeat_name] - 1 - len(entries))
            entries.append(text)
        else:
            fields[name] = f"{fields[name]}\n{text}" if name in fields else text

    visit_element(root, "")
    return fields, repeated_answers


def _decode_answer(field_name: str, text: str) -> Answer:
    """Return the text of the selected choice or a list of several, or `text` itself if it is not encoded."""
    if not field_name.startswith(ANSWER_PREFIX) or not text.startswith(CHOICE_PREFIX):
        return text
    choices: list[Scalar] = [unquote(name.removeprefix(CHOICE_PREFIX)).replace("\0", "") for name in text.split()]
    return choices if len(choices) > 1 else choices[0]


def _derive_uuid(campaign: Campaign, instance_id: str) -> UUID:
    """Return the UUID in `instance_id`, or a deterministic UUID if it has another format."""
    try:
        return UUID(instance_id.removeprefix("uuid:"))
    except ValueError:
        return uuid5(NAMESPACE_URL, f"spadework:{campaign.slug}/openrosa/{instance_id}")
