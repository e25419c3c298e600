"""The part of XLSForm's logic that the field app applies: simple skip conditions, and numeric bounds."""

import re
from dataclasses import dataclass

from backend.campaigns.models import Question

_KEY = r"\$\{(?P<key>[\w.-]+)\}"
_VALUE = r"""(?P<quote>['"])?(?P<value>(?(quote)[^'"]*|\d+))(?(quote)(?P=quote))"""  # a string or an integer
_COMPARISON = re.compile(rf"{_KEY}\s*(?P<negation>!?)=\s*{_VALUE}")
_SELECTION = re.compile(rf"(?P<negation>not\(\s*)?selected\(\s*{_KEY}\s*,\s*{_VALUE}\s*\)(?(negation)\s*\))")
_BOUND = re.compile(r"\.\s*(?P<operator>[<>]=?)\s*(?P<limit>-?\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class Condition:
    """The answer to `key` is, or includes, `value`. An empty value stands for no answer."""

    key: str
    value: str
    is_negated: bool


@dataclass(frozen=True)
class Bound:
    operator: str  # <, <=, > or >=
    limit: float


def parse_conditions(question: Question) -> list[list[Condition]] | None:
    """Return when the question is asked: one condition of each inner list must hold. None if that is too complex."""
    clauses = []
    for cells in (*question.groups, question.xlsform_cells):
        expression = str(cells.get("relevant", "")).strip()
        if not expression:
            continue
        conjuncts = re.split(r"\s+and\s+", expression)
        alternatives = re.split(r"\s+or\s+", expression)
        if len(conjuncts) > 1 and len(alternatives) > 1:
            return None
        for conjunct in conjuncts:
            matches = [_match_condition(text) for text in re.split(r"\s+or\s+", conjunct)]
            if not all(matches):
                return None
            clauses.append(
                [Condition(match["key"], match["value"], bool(match["negation"])) for match in filter(None, matches)]
            )
    return clauses


def parse_bounds(question: Question) -> list[Bound] | None:
    """Return the bounds that make up the question's constraint, or None if it is of another form."""
    expression = str(question.xlsform_cells.get("constraint", "")).strip()
    if not expression:
        return []
    matches = [_BOUND.fullmatch(text) for text in re.split(r"\s*\band\b\s*", expression)]
    if not all(matches) or question.type not in Question.NUMERIC_TYPES:
        return None
    return [Bound(match["operator"], float(match["limit"])) for match in filter(None, matches)]


def _match_condition(text: str) -> re.Match[str] | None:
    return _COMPARISON.fullmatch(text) or _SELECTION.fullmatch(text)
