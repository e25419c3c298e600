"""Amends an observation's answers to the campaign's questions."""

import json
from collections.abc import Mapping
from uuid import UUID

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction

from backend.campaigns.questions.answers import Answer, parse_answers
from backend.observations.models import Amendment, Observation

MAX_TOTAL_BYTES = 64_000


@transaction.atomic
def amend_answers(
    observation: Observation,
    author: User | None,
    answers: Mapping[str, Answer],
    reason: str = "",
    uuid: UUID | None = None,
) -> None:
    """Set the given answers, and remove those that are None or empty. An amendment keeps the previous ones."""
    parsed_answers = parse_answers(observation.campaign.get_questions(observation.kind), answers)
    observation.lock()
    previous = observation.attributes
    requested = {key: None if answer in ("", []) else answer for key, answer in parsed_answers.items()}
    changes = {key: answer for key, answer in requested.items() if answer != previous.get(key)}
    if not changes:
        return
    attributes = {key: answer for key, answer in (previous | changes).items() if answer is not None}
    byte_count = len(json.dumps(attributes, ensure_ascii=False).encode())
    if byte_count > MAX_TOTAL_BYTES:
        raise ValidationError(
            {"attributes": f"All answers take at most {MAX_TOTAL_BYTES:,} bytes, got {byte_count:,}."}
        )
    Amendment.objects.create(
        observation=observation,
        author=author,
        changes={"attributes": changes, "previous_attributes": {key: previous.get(key) for key in changes}},
        reason=reason,
        uuid=uuid,
    )
    observation.attributes = attributes
    observation.save(update_fields=["attributes", "status"])  # a write to `status` puts it in the change feed
