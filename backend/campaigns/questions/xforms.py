"""Generates a campaign's XForms. Each holds every language, because Collect does not send Accept-Language."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from django.core.exceptions import ValidationError

from backend.campaigns.models import Campaign, Question
from backend.campaigns.questions.built_in_rows import FORM_KINDS, build_built_in_sheets
from backend.campaigns.questions.languages import ENGLISH, Language
from backend.campaigns.questions.question_rows import QuestionRowBuilder, Row, escape_text
from backend.campaigns.questions.texts import list_language_names
from backend.core.hashing import compute_digest
from backend.core.languages import get_operator_directory, list_compiled_languages, override_language

TRANSLATED_COLUMNS = ("label", "hint", "constraint_message", "required_message")

type Workbook = dict[str, list[Row]]  # by sheet name


@dataclass(frozen=True)
class Form:
    id: str
    title: str
    version: str
    xml: bytes


def build_forms(campaign: Campaign) -> dict[str, Form]:
    """Return the XForm of each kind."""
    return {kind: build_form(campaign, kind) for kind in FORM_KINDS}


def build_form(campaign: Campaign, kind: str) -> Form:
    """Return the kind's XForm, or raise ValidationError if the logic of its questions is not valid."""
    questions = campaign.get_questions(kind)
    languages = _list_languages(questions)
    workbooks = {language: _build_workbook(campaign, kind, questions, language) for language in languages}
    workbook = workbooks[languages[0]]
    if len(languages) > 1:
        workbook = workbook | {sheet: _merge_languages(workbooks, sheet) for sheet in ("survey", "choices")}
        workbook["settings"][0]["default_language"] = str(languages[0])
    return _convert_workbook(json.dumps(workbook))


def _list_languages(questions: Sequence[Question]) -> list[Language]:
    """Return the default language, then those of the questions' translations and of the operator's catalogues."""
    names = list_language_names(questions) + list_compiled_languages(get_operator_directory())
    languages: dict[str, Language] = {}
    for language in map(Language.parse, dict.fromkeys(names)):
        languages.setdefault(language.key, language)
    return list(languages.values())


def _build_workbook(campaign: Campaign, kind: str, questions: Sequence[Question], language: Language) -> Workbook:
    with override_language(language.code or ENGLISH.code):
        title, survey_rows, choice_rows = build_built_in_sheets(kind)
    builder = QuestionRowBuilder(questions, language)
    settings_row = {
        "form_id": f"{campaign.slug}-{kind}",
        "form_title": f"{title}: {escape_text(campaign.name)}",
    }
    if any(question.choice_cells for question in questions):
        settings_row["allow_choice_duplicates"] = "yes"  # a cascading list may repeat a name under several parents
    return {
        "survey": survey_rows + builder.survey_rows,
        "choices": choice_rows + builder.choice_rows,
        "settings": [settings_row],
    }


def _merge_languages(workbooks: Mapping[Language, Workbook], sheet: str) -> list[Row]:
    """Return the sheet's rows with a column for each language of each text. The rows differ only in their texts."""
    merged_rows = []
    for rows in zip(*(workbook[sheet] for workbook in workbooks.values()), strict=True):
        merged_row = {column: cell for column, cell in rows[0].items() if column not in TRANSLATED_COLUMNS}
        for language, row in zip(workbooks, rows, strict=True):
            merged_row |= {f"{column}::{language}": row[column] for column in TRANSLATED_COLUMNS if column in row}
        merged_rows.append(merged_row)
    return merged_rows


@lru_cache(maxsize=128)
def _convert_workbook(workbook_json: str) -> Form:
    """Convert a workbook, given as JSON to be hashable, to an XForm whose version is the workbook's digest."""
    from pyxform.errors import PyXFormError
    from pyxform.xls2xform import convert

    workbook = {
        sheet: [{column: cell for column, cell in row.items() if cell} for row in rows]
        for sheet, rows in json.loads(workbook_json).items()
    }
    (settings_row,) = workbook["settings"]
    settings_row["version"] = compute_digest(workbook)[:10]
    headers = {
        f"{sheet}_header": [dict.fromkeys(column for row in rows for column in row)] for sheet, rows in workbook.items()
    }
    try:
        xml = convert(workbook | headers, form_name="data").xform
    except PyXFormError as error:
        raise ValidationError(f"The form for ODK Collect cannot be built. {error}") from error
    return Form(settings_row["form_id"], settings_row["form_title"], settings_row["version"], xml.encode())
