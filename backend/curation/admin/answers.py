"""The form in which a curator amends one observation's answers."""

from django import forms
from django.http import QueryDict

from backend.campaigns.models import Question
from backend.campaigns.questions.answers import Answer
from backend.observations.models import Observation

FIELD_PREFIX = "answer_"
ENTRY_SEPARATOR = ";"


class AnswersForm(forms.Form):
    reason = forms.CharField(max_length=200)

    def __init__(self, observation: Observation, data: QueryDict | None) -> None:
        super().__init__(data)
        questions = observation.campaign.get_questions(observation.kind)
        self.questions = [question for question in questions if question.type != Question.Type.NOTE]
        for question in self.questions:
            self.fields[FIELD_PREFIX + question.key] = _create_field(question, observation.attributes.get(question.key))
        self.order_fields([FIELD_PREFIX + question.key for question in self.questions])

    def get_changed_answers(self) -> dict[str, Answer]:
        answers: dict[str, Answer] = {}
        for question in self.questions:
            if FIELD_PREFIX + question.key in self.changed_data:
                answer = self.cleaned_data[FIELD_PREFIX + question.key]
                is_list = question.is_repeated and answer
                answers[question.key] = list(map(str.strip, answer.split(ENTRY_SEPARATOR))) if is_list else answer
        return answers


def _create_field(question: Question, answer: Answer) -> forms.Field:
    entries = answer if isinstance(answer, list) else [answer]
    texts = ["" if entry is None else str(entry) for entry in entries]
    label = str(question)
    if question.is_repeated:
        help_text = f'An entry for each repetition, separated by "{ENTRY_SEPARATOR}".'
        return forms.CharField(label=label, required=False, initial=ENTRY_SEPARATOR.join(texts), help_text=help_text)
    # A stored answer that is no longer a choice is offered too, so that the form does not remove it.
    choices = [
        (choice, question.get_choice_label(choice)) for choice in dict.fromkeys([*question.choices, *texts]) if choice
    ]
    if question.type == Question.Type.MULTIPLE_CHOICE:
        return forms.MultipleChoiceField(
            label=label,
            required=False,
            initial=list(filter(None, texts)),
            choices=choices,
            widget=forms.CheckboxSelectMultiple,
        )
    if question.type == Question.Type.CHOICE:
        return forms.ChoiceField(label=label, required=False, initial=" ".join(texts), choices=[("", ""), *choices])
    return forms.CharField(label=label, required=False, initial=" ".join(texts), widget=forms.Textarea({"rows": 1}))
