"""Reads an uploaded XLSForm as the questions of one kind."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from django.core.exceptions import ValidationError

from backend.campaigns.models import Campaign, Question, QuestionTranslation, XlsformCells
from backend.campaigns.questions.built_in_rows import list_built_in_names
from backend.campaigns.questions.languages import Language
from backend.campaigns.questions.question_rows import REFERENCE
from ml.contract import Json

MAX_FILE_BYTES = 5 * 2**20
MAX_UNPACKED_BYTES = 20 * 2**20
MAX_QUESTION_COUNT = 500
MAX_CHOICE_COUNT = 5000  # of one question

# By pyxform's name of the type. Any other type is asked only in Collect.
_QUESTION_TYPES = {
    **dict.fromkeys(("text", "string", "barcode"), Question.Type.TEXT),
    **dict.fromkeys(("decimal", "range"), Question.Type.NUMBER),
    **dict.fromkeys(("integer", "int"), Question.Type.INTEGER),
    "select one": Question.Type.CHOICE,
    "select all that apply": Question.Type.MULTIPLE_CHOICE,
    "date": Question.Type.DATE,
    "time": Question.Type.TIME,
    "note": Question.Type.NOTE,
}
_PHOTO_TYPES = ("photo", "image")
_ATTACHMENT_TYPES = (*_PHOTO_TYPES, "audio", "video", "file", "audit", "background-audio", "osm")
_EXTERNAL_TYPES = ("xml-external", "csv-external", "select one external")
_COLUMNS_BY_BIND_KEY = {
    "relevant": "relevant",
    "constraint": "constraint",
    "jr:constraintMsg": "constraint_message",
    "jr:requiredMsg": "required_message",
    "calculate": "calculation",
    "readonly": "read_only",
}
_COLUMNS_BY_CONTROL_KEY = {"appearance": "appearance", "jr:count": "repeat_count"}
_TRUE_CELLS = ("yes", "true", "true()")
_FALSE_CELLS = ("", "no", "false", "false()")


@dataclass
class ParsedForm:
    questions: list[tuple[Question, list[QuestionTranslation]]] = field(default_factory=list)  # not saved
    omissions: list[str] = field(default_factory=list)  # a message for each row or cell that is left out


def read_xlsform(campaign: Campaign, kind: str, content: bytes) -> ParsedForm:
    """Parse the workbook `content`, or raise ValidationError. Nothing is stored."""
    survey = _parse_survey(content)
    rows = list(_iter_rows(survey, []))
    if len(rows) > MAX_QUESTION_COUNT:
        raise ValidationError(f"A form has at most {MAX_QUESTION_COUNT} questions, got {len(rows):,}.")
    form = ParsedForm()
    built_in_names = _match_built_in_fields([row for row, _ in rows], kind)
    language = _get_default_language(survey, [row for row, _ in rows])
    for row, groups in rows:
        if reason := _explain_omission(row, built_in_names):
            form.omissions.append(f'"{row["name"]}" is left out: {reason}.')
            continue
        if "media" in row:
            form.omissions.append(f'"{row["name"]}" is asked without its image, audio or video.')
        question = _build_question(row, groups, language, built_in_names)
        question.campaign = campaign
        question.kind = kind
        translations = _build_translations(row, language, built_in_names)
        _validate_question(question, translations)
        form.questions.append((question, translations))
    return form


def _parse_survey(content: bytes) -> Json:
    """Return pyxform's tree of the workbook."""
    from pyxform.errors import PyXFormError
    from pyxform.xls2json import workbook_to_json
    from pyxform.xls2json_backends import get_xlsform

    if len(content) > MAX_FILE_BYTES:
        raise ValidationError(f"The file is over the limit of {MAX_FILE_BYTES // 2**20} MB.")
    if zipfile.is_zipfile(io.BytesIO(content)):
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise ValidationError(f"The workbook is over the limit of {MAX_UNPACKED_BYTES // 2**20} MB, unpacked.")
    try:
        workbook = get_xlsform(content)
    except Exception as error:  # pyxform propagates the exceptions of its workbook readers
        raise ValidationError("Expected an XLSForm: an xlsx or xls workbook with a sheet named survey.") from error
    try:
        return workbook_to_json(workbook, form_name="data")
    except PyXFormError as error:
        raise ValidationError(f"The XLSForm is not valid. {error}") from error


def _iter_rows(parent: Json, groups: list[Json]) -> Iterator[tuple[Json, list[Json]]]:
    """Yield each question with the groups and repeats that enclose it, outermost first."""
    for row in parent.get("children", ()):
        if row["type"] in ("group", "repeat"):
            yield from _iter_rows(row, [*groups, row])
        elif not (parent["name"] == "meta" and row["name"] in ("instanceID", "instanceName")):
            yield row, groups


def _get_default_language(survey: Json, rows: Sequence[Json]) -> str:
    """Return the column suffix of the default language: that of the settings sheet, or else the first."""
    languages = [language for row in rows if isinstance(row.get("label"), dict) for language in row["label"]]
    return survey["default_language"] if survey["default_language"] in languages or not languages else languages[0]


def _match_built_in_fields(rows: Sequence[Json], kind: str) -> dict[str, str]:
    """Map the names of the rows that every form of `kind` already asks to the names of those fields."""
    built_in_names = list_built_in_names(kind)
    matches = {}
    for types, name in ((_PHOTO_TYPES, "file_1"), (("geopoint",), "position")):
        if first_row := next((row for row in rows if row["type"] in types), None):
            matches[first_row["name"]] = name
    for row in rows:
        if row["name"] in built_in_names and row["type"] in ("text", "barcode", "integer", "decimal"):
            matches[row["name"]] = row["name"]
    return matches


def _explain_omission(row: Json, built_in_names: Mapping[str, str]) -> str:
    if row["name"] in built_in_names:
        return "every form of this kind already asks for it"
    if row["type"] in _ATTACHMENT_TYPES:
        return "only the observation's own photos and scans are stored"
    if row["type"] in _EXTERNAL_TYPES or ("itemset" in row and "choices" not in row):
        return "its choices come from a separate file, or from a repeat. List them in the sheet choices"
    if "pulldata(" in str(row.get("bind", "")):
        return "pulldata needs a separate file"
    return ""


def _build_question(row: Json, groups: Sequence[Json], language: str, built_in_names: Mapping[str, str]) -> Question:
    cells = _extract_cells(row, built_in_names)
    choices = row.get("choices", [])
    required_cell = str(row.get("bind", {}).get("required", "")).strip()
    if required_cell.lower() not in (*_TRUE_CELLS, *_FALSE_CELLS):
        cells["required"] = _redirect_references(required_cell, built_in_names)
    is_computed = "calculation" in cells or str(cells.get("read_only", "")).lower() in _TRUE_CELLS
    question_type = _QUESTION_TYPES.get(row["type"], Question.Type.OTHER)
    if is_computed and question_type != Question.Type.NOTE:
        question_type = Question.Type.OTHER
    text = _select_text(row.get("label"), language, built_in_names)
    return Question(
        key=row["name"],
        type=question_type,
        language="" if language == "default" else str(Language.parse(language)),
        text=text or row["name"],
        hint=_select_text(row.get("hint"), language, built_in_names),
        is_required=required_cell.lower() in _TRUE_CELLS,
        choices=list(dict.fromkeys(choice["name"] for choice in choices)),
        choice_labels={choice["name"]: _select_text(choice.get("label"), language, {}) for choice in choices},
        # Free text often names a person, and a hidden field may identify the phone.
        shown_to_experts=question_type not in (Question.Type.TEXT, Question.Type.OTHER, Question.Type.NOTE),
        xlsform_cells=cells | {"type": row["type"]} | ({} if text else {"label": ""}),
        choice_cells=[_extract_filter_cells(choice) for choice in choices] if "choice_filter" in row else [],
        groups=[_extract_group_cells(group, built_in_names) for group in groups],
    )


def _build_translations(row: Json, default_language: str, names: Mapping[str, str]) -> list[QuestionTranslation]:
    choices = row.get("choices", [])
    texts = [row.get("label"), row.get("hint"), *(choice.get("label") for choice in choices)]
    languages = dict.fromkeys(language for text in texts if isinstance(text, dict) for language in text)
    translations = []
    for language in languages:
        if language in (default_language, "default"):
            continue
        labels = {choice["name"]: _get_translation(choice.get("label"), language) for choice in choices}
        translation = QuestionTranslation(
            language=str(Language.parse(language)),
            text=_redirect_references(_get_translation(row.get("label"), language), names),
            hint=_redirect_references(_get_translation(row.get("hint"), language), names),
            choice_labels={choice: label for choice, label in labels.items() if label},
        )
        translations.append(translation)
    return translations


def _extract_cells(row: Json, built_in_names: Mapping[str, str]) -> XlsformCells:
    """Return the cells of `row` that Collect applies, by their XLSForm column."""
    cells: XlsformCells = {column: row[column] for column in ("default", "trigger", "choice_filter") if column in row}
    for section, columns in (("bind", _COLUMNS_BY_BIND_KEY), ("control", _COLUMNS_BY_CONTROL_KEY)):
        cells |= {columns[key]: value for key, value in row.get(section, {}).items() if key in columns}
    if parameters := row.get("parameters"):
        cells["parameters"] = " ".join(f"{name}={value}" for name, value in parameters.items())
    return {
        column: _redirect_references(cell, built_in_names) if isinstance(cell, str) else cell
        for column, cell in cells.items()
    }


def _extract_group_cells(group: Json, built_in_names: Mapping[str, str]) -> XlsformCells:
    identity = {column: group[column] for column in ("type", "name", "label") if column in group}
    return identity | _extract_cells(group, built_in_names)


def _extract_filter_cells(choice: Json) -> dict[str, str]:
    return {column: cell for column, cell in choice.items() if column != "label" and isinstance(cell, str)}


def _select_text(cell: str | dict[str, str] | None, language: str, built_in_names: Mapping[str, str]) -> str:
    """Return the text of `cell` in `language`, or else in any language."""
    if isinstance(cell, dict):
        cell = cell.get(language) or next(iter(cell.values()))
    return _redirect_references(cell or "", built_in_names)


def _get_translation(cell: str | dict[str, str] | None, language: str) -> str:
    return cell.get(language, "") if isinstance(cell, dict) else ""


def _redirect_references(text: str, built_in_names: Mapping[str, str]) -> str:
    """Point each reference to a row that a built-in field replaces at that field."""

    def replace_reference(match: re.Match[str]) -> str:
        return match["opening"] + built_in_names.get(match["name"], match["name"])

    return REFERENCE.sub(replace_reference, text)


def _validate_question(question: Question, translations: Sequence[QuestionTranslation]) -> None:
    try:
        if len(question.choices) > MAX_CHOICE_COUNT:
            raise ValidationError({"choices": f"At most {MAX_CHOICE_COUNT:,}, got {len(question.choices):,}."})
        question.clean_fields(exclude=["campaign"])
        for translation in translations:
            translation.clean_fields(exclude=["question"])
    except ValidationError as error:
        messages = [f"{name}: {' '.join(texts)}" for name, texts in error.message_dict.items()]
        raise ValidationError(f'The question "{question.key[:80]}" cannot be stored. {" ".join(messages)}') from error
