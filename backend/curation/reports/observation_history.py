"""An observation's answers and everything that has happened to it, as text."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from django.contrib.auth.models import User

from backend.campaigns.models import Question
from backend.campaigns.questions.answers import Answer, format_answer
from backend.curation.reports.class_names import ClassNames
from backend.curation.reports.values import display_value, format_code
from backend.observations.models import Amendment, Observation

FIELD_TITLES = {
    "accuracy_m": "Accuracy in m",
    "depth_cm": "Depth in cm",
    "top_cm": "Top in cm",
    "bottom_cm": "Bottom in cm",
}
ANSWER_KEYS = ("attributes", "previous_attributes")  # of an amendment's changes

type Questions = Mapping[str, Question]  # by key


@dataclass(frozen=True)
class Event:
    time: datetime
    title: str
    author: str
    lines: list[str]
    note: str = ""


def format_user(user: User | None) -> str:
    return (user.get_full_name() or user.username) if user else ""


def describe_answer(questions: Questions, key: str, answer: Answer) -> tuple[str, str]:
    """Return the texts of the question and the answer. `key` may belong to none of `questions`."""
    if key in questions:
        return questions[key].text, format_answer(questions[key], answer)
    return format_code(key), format_field_value(answer)


def format_field_value(value: object) -> str:
    """Return nested metadata as text, such as "designation Ap, top cm 0; designation Bt, top cm 20"."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case dict():
            return ", ".join(f"{key.replace('_', ' ')} {format_field_value(item)}" for key, item in value.items())
        case list():
            is_nested = any(isinstance(item, dict | list) for item in value)
            return ("; " if is_nested else ", ").join(map(format_field_value, value))
    return str(value)


def list_events(observation: Observation, names: ClassNames, questions: Questions) -> list[Event]:
    """Return the predictions, votes, amendments and audit entries, newest first."""
    events = []
    for prediction in observation.predictions.all():
        summary = display_value(observation, prediction.value, names).summary
        events.append(Event(prediction.created_at, "Prediction", prediction.value.get("model", ""), [summary]))
    for vote in observation.votes.select_related("voter"):
        summary = display_value(observation, vote.value, names).summary
        events.append(Event(vote.created_at, f"Vote ({vote.source})", format_user(vote.voter), [summary], vote.note))
    for amendment in observation.amendments.select_related("author"):
        lines = _describe_amendment(amendment, questions)
        events.append(Event(amendment.created_at, "Amendment", format_user(amendment.author), lines, amendment.reason))
    for entry in observation.campaign.audit_log.filter(subject=str(observation)).select_related("author"):
        events.append(Event(entry.created_at, "Audit log", format_user(entry.author), [entry.change]))
    return sorted(events, key=lambda event: event.time, reverse=True)


def _describe_amendment(amendment: Amendment, questions: Questions) -> list[str]:
    changes = amendment.changes
    lines = [
        f"{FIELD_TITLES.get(key) or format_code(key)}: {format_field_value(value) or 'unknown'}"
        for key, value in changes.items()
        if key not in ANSWER_KEYS
    ]
    for key, answer in changes.get("attributes", {}).items():
        question, text = describe_answer(questions, key, answer)
        _, previous_text = describe_answer(questions, key, changes.get("previous_attributes", {}).get(key))
        lines.append(f"{question}: {text or 'no answer'}" + (f" (was {previous_text})" if previous_text else ""))
    return lines
