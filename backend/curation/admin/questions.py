"""Admin pages for a campaign's questions, their translations, and the upload of an XLSForm."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import TextField
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse

from backend.campaigns.audit import record_audit_entry
from backend.campaigns.models import Question, QuestionTranslation
from backend.campaigns.questions.built_in_rows import FORM_KINDS
from backend.campaigns.questions.languages import Language
from backend.campaigns.questions.services import import_xlsform, validate_references
from backend.campaigns.questions.xlsforms import MAX_FILE_BYTES
from backend.curation.admin.base import CampaignFilter, CuratorAdmin, CuratorPermissionsMixin
from backend.curation.admin.field_groups import show_when
from backend.curation.admin.forms import CampaignForm

LABEL_SEPARATOR = " => "
MAX_CHOICE_LENGTH = 100
SHORT_TEXT_WIDGETS: dict[Any, Any] = {TextField: {"widget": forms.Textarea({"rows": 2, "cols": 80})}}


class ChoiceLabelsField(forms.CharField):
    """Edits a dictionary of labels by choice, with one choice in each line."""

    widget = forms.Textarea({"rows": 5, "cols": 80})

    def prepare_value(self, value: str | dict[str, str] | None) -> str | None:
        if not isinstance(value, dict):
            return value
        lines = [
            choice if label in ("", choice) else choice + LABEL_SEPARATOR + label for choice, label in value.items()
        ]
        return "\n".join(lines)

    def has_changed(self, initial: Any, data: Any) -> bool:
        return (self.prepare_value(initial) or "").splitlines() != (data or "").splitlines()

    def clean(self, value: str | None) -> dict[str, str]:
        labels = {}
        for line in filter(str.strip, super().clean(value).splitlines()):
            choice, _, label = map(str.strip, line.partition(LABEL_SEPARATOR.strip()))
            if not 0 < len(choice) <= MAX_CHOICE_LENGTH:
                raise ValidationError(f'A choice has 1 to {MAX_CHOICE_LENGTH} characters, got "{choice}".')
            labels[choice] = label
        return labels


class QuestionForm(forms.ModelForm):
    choice_labels = ChoiceLabelsField(
        label="Choices",
        required=False,
        help_text=f"One in each line: Clay, or clay{LABEL_SEPARATOR}Heavy, sticky soil.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        show_when(self, ["choice_labels"], type=[Question.Type.CHOICE, Question.Type.MULTIPLE_CHOICE])
        question = self.instance
        self.initial["choice_labels"] = {choice: question.get_choice_label(choice) for choice in question.choices}
        if question.xlsform_cells:
            for name in ("kind", "key", "type"):
                self.fields[name].disabled = True
                self.fields[name].help_text = "Other questions may depend on it. Change it in the XLSForm."
            for name in ("text", "hint"):
                self.fields[name].help_text = "As in an XLSForm, ${key} shows another answer."
        else:
            types = [choice for choice in Question.Type.choices if choice[0] != Question.Type.OTHER]
            self.fields["type"].choices = types  # type: ignore[attr-defined]

    def clean(self) -> dict[str, Any]:
        self.instance.choices = list(self.cleaned_data.get("choice_labels", ()))
        return self.cleaned_data | (super().clean() or {})


class TranslationForm(forms.ModelForm):
    choice_labels = ChoiceLabelsField(
        label="Choices", required=False, help_text=f"One in each line: clay{LABEL_SEPARATOR}Argile."
    )

    def clean_language(self) -> str:
        text = self.cleaned_data["language"]
        language = Language.parse(text)
        if not language.code and "language" in self.changed_data:
            raise ValidationError(f'Add the language\'s code, by which phones select it, as in "{text} (xx)".')
        return str(language)


class TranslationFormSet(forms.BaseInlineFormSet):
    def clean(self) -> None:
        super().clean()
        for form in self.forms:
            if form.cleaned_data.get("DELETE"):
                continue
            labels = form.cleaned_data.get("choice_labels", {})
            if unknown_choices := [choice for choice in labels if choice not in self.instance.choices]:
                example = f"{(self.instance.choices or ['choice'])[0]}{LABEL_SEPARATOR}its translation"
                form.add_error("choice_labels", f'"{unknown_choices[0]}" is not a choice. Expected "{example}".')


class TranslationInline(CuratorPermissionsMixin, admin.StackedInline):
    model = QuestionTranslation
    form = TranslationForm
    formset = TranslationFormSet
    formfield_overrides = SHORT_TEXT_WIDGETS
    extra = 0


class XlsformUploadForm(CampaignForm):
    kind = forms.ChoiceField(
        choices=[(kind, kind) for kind in FORM_KINDS],
        help_text="The XLSForm replaces the questions of this kind. Stored answers are kept.",
    )
    file = forms.FileField(label="XLSForm", help_text="An xlsx workbook, as KoboToolbox and ODK use.")


@admin.register(Question)
class QuestionAdmin(CuratorAdmin):
    introduction = "What the field app and ODK Collect ask with each observation."
    form = QuestionForm
    formfield_overrides = SHORT_TEXT_WIDGETS
    fields = ["campaign", "kind", "key", "text", "hint", "type", "choice_labels", "is_required", "shown_to_experts"]
    list_display = ["text", "key", "kind", "type", "is_required", "shown_to_experts", "campaign"]
    list_filter = [("campaign", CampaignFilter), "kind"]
    ordering = ["id"]
    inlines = [TranslationInline]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.upload_view)
        return [path("upload", view, name="upload_xlsform"), *super().get_urls()]

    def upload_view(self, request: HttpRequest) -> HttpResponse:
        form = XlsformUploadForm(request, request.POST or None, request.FILES or None)
        if form.is_valid():
            campaign = form.cleaned_data["campaign"]
            kind = form.cleaned_data["kind"]
            try:
                limitations = import_xlsform(campaign, kind, form.cleaned_data["file"].read(MAX_FILE_BYTES + 1))
            except ValidationError as error:
                form.add_error("file", error)
            else:
                summary = f"The {kind} form now has {campaign.questions.filter(kind=kind).count()} questions."
                record_audit_entry(campaign.pk, request.user, campaign, f"Uploaded an XLSForm. {summary}")
                self.message_user(request, summary)
                for limitation in limitations:
                    self.message_user(request, limitation, messages.WARNING)
                return redirect(
                    reverse("admin:campaigns_question_changelist", query={"campaign__id__exact": campaign.pk})
                )
        return self.render_form_page(request, "Upload an XLSForm", form, "Upload")

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Protect a question to which the logic of a remaining question refers."""
        rows, counts, _, protected = super().get_deleted_objects(objs, request)
        deleted_ids = {question.pk for question in objs}
        for campaign, kind in {(question.campaign, question.kind) for question in objs if question.kind}:
            remaining = [question for question in campaign.get_questions(kind) if question.pk not in deleted_ids]
            try:
                validate_references(remaining, kind)
            except ValidationError as error:
                protected += error.messages
        return rows, counts, set(), protected
