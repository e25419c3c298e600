"""Replaces and copies a campaign's questions, and says what the field app does not support."""

from collections.abc import Iterable, Sequence

from django.core.exceptions import ValidationError
from django.db import transaction

from backend.campaigns.models import Campaign, Question, QuestionTranslation
from backend.campaigns.questions.built_in_rows import list_built_in_names
from backend.campaigns.questions.logic import Condition, parse_bounds, parse_conditions
from backend.campaigns.questions.question_rows import REFERENCE
from backend.campaigns.questions.xforms import build_form
from backend.campaigns.questions.xlsforms import read_xlsform


@transaction.atomic
def import_xlsform(campaign: Campaign, kind: str, content: bytes) -> list[str]:
    """Replace the questions of `kind` with those of an XLSForm. Return a message for each part that is not supported.

    Stored answers stay, and a question with the same key keeps its setting for experts.
    """
    form = read_xlsform(campaign, kind, content)
    questions = [question for question, _ in form.questions]
    validate_references(questions, kind)
    previous_questions = campaign.questions.filter(kind=kind)
    expert_settings = dict(previous_questions.values_list("key", "shown_to_experts"))
    removed_keys = sorted(expert_settings.keys() - {question.key for question in questions})
    previous_questions.delete()
    for question in questions:
        question.shown_to_experts = expert_settings.get(question.key, question.shown_to_experts)
    _store_questions(form.questions)
    build_form(campaign, kind)

    messages = [*form.omissions, *_list_app_limitations(questions)]
    if removed_keys:
        messages.append(f"No longer asked, though their answers are kept: {', '.join(removed_keys)}.")
    return messages


def copy_questions(source: Campaign, target: Campaign) -> None:
    """Replace the questions of `target` with copies of those of `source`."""
    target.questions.all().delete()
    copies = []
    for question in source.questions.prefetch_related("translations"):
        translations = list(question.translations.all())
        for row in (question, *translations):
            row.pk = None
        question.campaign = target
        copies.append((question, translations))
    _store_questions(copies)


def validate_references(questions: Sequence[Question], kind: str) -> None:
    """Raise ValidationError if keys repeat, or the logic of a question refers to one that is not in `questions`."""
    keys = [question.key for question in questions]
    if repeated_keys := sorted({key for key in keys if keys.count(key) > 1}):
        raise ValidationError(f"Each question needs a name of its own. These repeat: {', '.join(repeated_keys)}.")
    group_names = [group["name"] for question in questions for group in question.groups]
    names = {*keys, *group_names, *list_built_in_names(kind)}
    for question in questions:
        if not question.xlsform_cells:
            continue
        logic = str([question.text, question.hint, question.xlsform_cells, question.groups])
        for match in REFERENCE.finditer(logic):
            if match["opening"].startswith("$") and match["name"] not in names:
                raise ValidationError(
                    f'"{question.key}" refers to "{match["name"]}", which the form would not have. '
                    "Remove that reference from the XLSForm."
                )


def get_app_conditions(question: Question, questions: Iterable[Question]) -> list[list[Condition]] | None:
    """Return the question's conditions, or None unless the field app can evaluate them from its own answers."""
    conditions = parse_conditions(question)
    keys = {condition.key for clause in conditions or () for condition in clause}
    if keys and not keys <= {other.key for other in questions if other.is_shown_in_app}:
        return None
    return conditions


def _store_questions(questions: Sequence[tuple[Question, Sequence[QuestionTranslation]]]) -> None:
    Question.objects.bulk_create(question for question, _ in questions)
    for question, translations in questions:
        for translation in translations:
            translation.question = question
    QuestionTranslation.objects.bulk_create(row for _, translations in questions for row in translations)


def _list_app_limitations(questions: Sequence[Question]) -> list[str]:
    shown_questions = [question for question in questions if question.is_shown_in_app]
    keys_by_limitation = {
        "Only in ODK Collect, not in the field app": [
            f"{question.key} ({_describe_type(question)})" for question in questions if not question.is_shown_in_app
        ],
        "The field app always shows these, as optional, because it cannot evaluate their skip logic": [
            question.key for question in shown_questions if get_app_conditions(question, questions) is None
        ],
        "Only ODK Collect checks the constraints of": [
            question.key for question in shown_questions if parse_bounds(question) is None
        ],
        "The field app offers all choices, with no filter, for": [
            question.key for question in shown_questions if question.choice_cells
        ],
        "Only ODK Collect fills in the defaults of": [
            question.key for question in shown_questions if "default" in question.xlsform_cells
        ],
    }
    return [f"{limitation}: {', '.join(keys)}." for limitation, keys in keys_by_limitation.items() if keys]


def _describe_type(question: Question) -> str:
    if question.is_repeated:
        return "in a repeat"
    return "calculated" if "calculation" in question.xlsform_cells else str(question.xlsform_cells["type"])
