"""Converts questions to the rows of an XLSForm's sheets survey and choices."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from urllib.parse import quote

from backend.campaigns.models import Question, XlsformCells
from backend.campaigns.questions.languages import Language
from backend.campaigns.questions.texts import translate_question
from backend.core.languages import override_language

# Prefixes keep a campaign's names apart from the built-in ones. A key may also start with a digit, unlike an XML name.
ANSWER_PREFIX = "q_"
GROUP_PREFIXES = {"group": "g_", "repeat": "r_"}
CHOICE_PREFIX = "choice:"  # precedes the percent-encoded text of a choice, so that old form versions can be parsed
REFERENCE = re.compile(r"(?P<opening>\$\{(?:last-saved#)?|\.\./)(?P<name>[\w.-]+)")

_PLAIN_CHOICE = re.compile(r"[\w./+<>=%-]+")
_FIELD_TYPES: dict[str, str] = {
    Question.Type.NUMBER: "decimal",
    Question.Type.CHOICE: "select_one",
    Question.Type.MULTIPLE_CHOICE: "select_multiple",
}
_SELECT_TYPES = {"select one": "select_one", "select all that apply": "select_multiple", "rank": "rank"}

type Row = dict[str, str]  # the cells of an XLSForm row, by column name


class QuestionRowBuilder:
    """Builds the rows of `questions` in one language. `xforms.py` merges the rows of all languages."""

    def __init__(self, questions: Sequence[Question], language: Language) -> None:
        self.language = language
        self.survey_rows: list[Row] = []
        self.choice_rows: list[Row] = []
        self._open_groups: list[XlsformCells] = []
        self._field_names = {question.key: ANSWER_PREFIX + question.key for question in questions}
        for question in questions:
            self._field_names |= {str(group["name"]): _get_group_name(group) for group in question.groups}
        with override_language(language.code or "en"):
            for index, question in enumerate(questions):
                self._enter_groups(question.groups)
                self._add_question(question, f"list_{index}")
        self._enter_groups([])

    def _enter_groups(self, groups: list[XlsformCells]) -> None:
        pairs = zip(self._open_groups, groups, strict=False)
        common_count = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        for group in reversed(self._open_groups[common_count:]):
            self.survey_rows.append({"type": f"end {group['type']}"})
        for group in groups[common_count:]:
            identity = {"type": f"begin {group['type']}", "name": _get_group_name(group)}
            self.survey_rows.append(self._convert_cells(group) | identity)
        self._open_groups = groups

    def _add_question(self, question: Question, list_name: str) -> None:
        texts = translate_question(question, self.language.key)
        # In an XLSForm's texts, Markdown and references are intended.
        format_text = self._rewrite_references if question.xlsform_cells else escape_label
        row = {"label": format_text(texts.text), "hint": format_text(texts.hint)}
        if question.is_required:
            row["required"] = "yes"
        row |= self._convert_cells(question.xlsform_cells)
        field_type = row.get("type") or _FIELD_TYPES.get(question.type, question.type)
        field_type = _SELECT_TYPES.get(field_type, field_type)
        if field_type in _SELECT_TYPES.values():
            field_type = f"{field_type} {list_name}"
            self._add_choices(question, texts.choice_labels, list_name)
        self.survey_rows.append(row | {"type": field_type, "name": self._field_names[question.key]})

    def _add_choices(self, question: Question, labels: Sequence[str], list_name: str) -> None:
        labels_by_choice = dict(zip(question.choices, labels, strict=True))
        needs_encoding = not all(map(_PLAIN_CHOICE.fullmatch, question.choices))
        filtered_choices = [cells for cells in question.choice_cells if cells["name"] in labels_by_choice]
        filtered_names = {cells["name"] for cells in filtered_choices}
        other_choices = [{"name": choice} for choice in labels_by_choice if choice and choice not in filtered_names]
        for cells in (*filtered_choices, *other_choices):
            choice = cells["name"]
            name = CHOICE_PREFIX + quote(choice, safe="") if needs_encoding else choice
            label = escape_label(labels_by_choice[choice])
            self.choice_rows.append(cells | {"list_name": list_name, "name": name, "label": label})

    def _convert_cells(self, cells: XlsformCells) -> Row:
        return {column: self._rewrite_references(self._select_language(cell)) for column, cell in cells.items()}

    def _select_language(self, cell: str | Mapping[str, str]) -> str:
        if isinstance(cell, str):
            return cell
        texts = {Language.parse(language).key: text for language, text in cell.items()}
        return texts.get(self.language.key) or next(iter(texts.values()))

    def _rewrite_references(self, text: str) -> str:
        return REFERENCE.sub(lambda match: match["opening"] + self._field_names.get(match["name"], match["name"]), text)


def _get_group_name(group: XlsformCells) -> str:
    return f"{GROUP_PREFIXES[str(group['type'])]}{group['name']}"


def escape_text(text: str) -> str:
    """Replace control characters, and break `${` and `instance(` with a word joiner so that pyxform ignores them."""
    text = re.sub("[\x00-\x1f\ufffe\uffff]", " ", text)
    return re.sub(r"(?<=\$)(?=\{)|(?<=instance)(?=\()", "\N{WORD JOINER}", text)


def escape_label(text: str) -> str:
    """Apply `escape_text`, and also escape the Markdown and HTML that Collect renders in labels."""
    text = re.sub(r"([\\*_#])", r"\\\1", escape_text(text))
    return re.sub(r"(?<=<)|(?<=\])(?=\()", "\N{WORD JOINER}", text)
