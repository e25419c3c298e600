"""A campaign's questions, in the client's language and with the logic that a simple client can apply."""

import re
from collections.abc import Iterator

from rest_framework import serializers

from backend.campaigns.models import Campaign, Question
from backend.campaigns.questions.logic import parse_bounds
from backend.campaigns.questions.services import get_app_conditions
from backend.campaigns.questions.texts import translate_question
from backend.kinds import get_modelled_kinds


class ConditionSerializer(serializers.Serializer):
    key = serializers.CharField()
    value = serializers.CharField(allow_blank=True, help_text="The answer is or includes it. Empty means no answer.")
    is_negated = serializers.BooleanField()


class BoundSerializer(serializers.Serializer):
    operator = serializers.ChoiceField(["<", "<=", ">", ">="])
    limit = serializers.FloatField()


class QuestionSerializer(serializers.Serializer):
    key = serializers.CharField()
    kinds = serializers.ListField(child=serializers.CharField(), help_text="The kinds for which it is asked.")
    text = serializers.CharField()
    hint = serializers.CharField(allow_blank=True)
    type = serializers.ChoiceField([name for name in Question.Type.values if name != Question.Type.OTHER])
    choices = serializers.ListField(child=serializers.CharField())
    choice_names = serializers.ListField(child=serializers.CharField(), help_text="The choices, translated.")
    is_required = serializers.BooleanField(help_text="For the client to check.")
    conditions = serializers.ListField(
        child=ConditionSerializer(many=True), help_text="It is asked if one condition of each inner list holds."
    )
    bounds = BoundSerializer(many=True, help_text="Of a number, for the client to check.")


def present_questions(campaign: Campaign, accepted_languages: str) -> Iterator[dict[str, object]]:
    """Yield the fields of each question that the field app supports, in the first of `accepted_languages`."""
    language_key = re.split("[,;]", accepted_languages)[0].strip().lower()
    questions = list(campaign.questions.prefetch_related("translations"))
    definitions = {(question.kind, question.key) for question in questions}
    for question in questions:
        if not question.is_shown_in_app:
            continue
        texts = translate_question(question, language_key)
        conditions = get_app_conditions(question, (other for other in questions if other.kind in ("", question.kind)))
        general_kinds = [kind for kind in get_modelled_kinds() if (kind, question.key) not in definitions]
        yield {
            "key": question.key,
            "kinds": [question.kind] if question.kind else general_kinds,
            "text": texts.text,
            "hint": texts.hint,
            "type": question.type,
            "choices": question.choices,
            "choice_names": texts.choice_labels,
            "is_required": question.is_required and conditions is not None,
            "conditions": conditions or [],
            "bounds": parse_bounds(question) or [],
        }
