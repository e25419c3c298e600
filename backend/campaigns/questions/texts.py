"""A question's texts in one language."""

from collections.abc import Sequence
from typing import NamedTuple

from django.utils.translation import gettext

from backend.campaigns.models import Question
from backend.campaigns.questions.languages import ENGLISH, Language


class QuestionTexts(NamedTuple):
    text: str
    hint: str
    choice_labels: list[str]  # in the order of the choices


def list_language_names(questions: Sequence[Question]) -> list[str]:
    """Return the name of the questions' default language, then those of their translations, with repeats."""
    names = [question.language for question in questions if question.language] or [str(ENGLISH)]
    return names + [row.language for question in questions for row in question.translations.all()]


def translate_question(question: Question, language_key: str) -> QuestionTexts:
    """Return the question's own translation, and for what that lacks, the texts of the active gettext catalogue.

    A regional language, such as pt-br, falls back to its base language.
    """
    translations = {Language.parse(row.language).key: row for row in question.translations.all()}
    translation = translations.get(language_key) or translations.get(language_key.partition("-")[0])
    text = gettext(question.text)
    hint = question.hint and gettext(question.hint)
    labels = {choice: gettext(question.get_choice_label(choice)) for choice in question.choices}
    if translation:
        text = translation.text or text
        hint = translation.hint or hint
        labels |= translation.choice_labels
    return QuestionTexts(text, hint, [labels[choice] for choice in question.choices])
