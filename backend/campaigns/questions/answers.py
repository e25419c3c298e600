"""Parses answers to a campaign's questions, and formats them for people."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, time

from django.core.exceptions import ValidationError
from django.utils.translation import gettext

from backend.campaigns.models import Question

type Scalar = str | float | bool | None
type Answer = Scalar | list[Scalar]  # a list holds several choices, or an entry for each instance of a repeat


def parse_answers(
    questions: Iterable[Question], attributes: Mapping[str, Answer], *, keeps_invalid: bool = False
) -> dict[str, Answer]:
    """Return `attributes` with each answer to one of `questions` parsed. Other keys are kept unchanged.

    An invalid answer raises ValidationError, or stays as it is if `keeps_invalid` is set.
    """
    answers = dict(attributes)
    error_messages = []
    for question in questions:
        if answers.get(question.key) not in (None, ""):
            try:
                answers[question.key] = parse_answer(question, answers[question.key])
            except ValueError as error:
                error_messages.append(str(error))
    if error_messages and not keeps_invalid:
        raise ValidationError({"attributes": error_messages})
    return answers


def parse_answer(question: Question, answer: Answer) -> Answer:
    """Convert `answer` to the question's type, or raise ValueError."""
    if question.is_repeated:
        entries = answer if isinstance(answer, list) else [answer]
        return [None if entry in (None, "") else _parse_scalar(question, entry) for entry in entries]
    if question.type == Question.Type.MULTIPLE_CHOICE:
        return _parse_choices(question, answer)
    return _parse_scalar(question, answer)


def index_question_keys(questions: Iterable[Question]) -> dict[str, str]:
    """Return the key of each question by its texts in all languages, which head the columns of Kobo's exports."""
    keys_by_text: dict[str, set[str]] = defaultdict(set)
    for question in questions:
        for text in (question.key, question.text, *(row.text for row in question.translations.all())):
            keys_by_text[text].add(question.key)
    return {text: keys.pop() for text, keys in keys_by_text.items() if len(keys) == 1}


def format_answer(question: Question, answer: Answer) -> str:
    """Return `answer` as text, with the labels of its choices."""
    entries = answer if isinstance(answer, list) else [answer]
    return ", ".join(question.get_choice_label(str(entry)) for entry in entries if entry not in (None, ""))


def _parse_scalar[T: Answer](question: Question, answer: T) -> T | Scalar:
    text = str(answer).strip()
    match question.type:
        case Question.Type.NUMBER | Question.Type.INTEGER:
            return _parse_number(question, text)
        case Question.Type.CHOICE:
            return _parse_choice(question, text)
        case Question.Type.DATE | Question.Type.TIME:
            return _parse_date_or_time(question, text)
    return answer


def _parse_number(question: Question, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f'"{question}" must be a number, got "{text[:80]}".')
    if number.is_integer():
        return int(number)
    if question.type == Question.Type.INTEGER:
        raise ValueError(f'"{question}" must be a whole number, got {number}.')
    return number


def _parse_date_or_time(question: Question, text: str) -> str:
    try:
        if question.type == Question.Type.DATE:
            return date.fromisoformat(text.removesuffix(" 00:00:00")).isoformat()  # a spreadsheet's date has a time
        return time.fromisoformat(text).isoformat()
    except ValueError:
        example = "2026-07-31" if question.type == Question.Type.DATE else "14:05"
        raise ValueError(f'"{question}" must be a {question.type} such as {example}, got "{text[:80]}".') from None


def _find_choice(question: Question, text: str) -> str | None:
    """Return the choice whose value, or else whose label in any language, is `text`."""
    if text in question.choices:
        return text
    spellings = [(choice, choice) for choice in question.choices]
    for labels in (question.choice_labels, *(row.choice_labels for row in question.translations.all())):
        spellings.extend(labels.items())
    return next((choice for choice, spelling in spellings if spelling.casefold() == text.casefold()), None)


def _parse_choice(question: Question, text: str) -> str:
    choice = _find_choice(question, text)
    if choice is None:
        raise ValueError(
            gettext('"%(question)s" must be one of: %(choices)s. Got "%(answer)s".')
            % {"question": question, "choices": ", ".join(question.choices[:50]), "answer": text[:80]}
        )
    return choice


def _parse_choices(question: Question, answer: Answer) -> list[Scalar]:
    """Parse a list, one choice, or choices that are separated by spaces, as in an XForm."""
    if isinstance(answer, list):
        texts = [str(entry).strip() for entry in answer]
    else:
        text = str(answer).strip()
        texts = [text] if _find_choice(question, text) else text.split()
    return list(dict.fromkeys(_parse_choice(question, text) for text in texts))
