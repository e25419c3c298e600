"""The syntax tree of rules, and its conversion to text. Rules are only parsed, never evaluated as code.

Gleysol if wetness >= 11.5 and 170 <= elevation < 203 m and geology in (loess, "river sand")  # a comment
otherwise Cambisol

A soil that the map does not have yet is declared on a separate line, as in `new soil Leptosol`.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

KEYWORDS = ("if", "and", "or", "in", "not", "otherwise")
WORD_PATTERN = r"""[^\s"“”„#(),<>=≤≥]+"""


@dataclass(frozen=True)
class Clause:
    """A condition with unresolved names: `low` <= value < `high`, or membership of `categories`."""

    covariate: str
    low: float = -math.inf
    high: float = math.inf
    units: Sequence[str] = ()  # as written after the bounds
    categories: Sequence[str] = ()
    is_negated: bool = False


@dataclass(frozen=True)
class Statement:
    line_number: int
    soil: str
    clauses: Sequence[Clause] = field(default_factory=list)  # empty for `otherwise`
    is_declared: bool = False  # whether a `new soil` line names `soil`


def is_bare_word(text: str) -> bool:
    """Return whether `text` is a name that needs no quotation marks."""
    return bool(re.fullmatch(WORD_PATTERN, text)) and text.lower() not in KEYWORDS


def quote_name(name: str) -> str:
    if is_bare_word(name):
        return name
    return '"' + re.sub('["“”]', '""', name) + '"'


def format_clause(clause: Clause) -> str:
    if clause.categories:
        operator = "not in" if clause.is_negated else "in"
        return f"{clause.covariate} {operator} ({', '.join(map(quote_name, clause.categories))})"
    low, is_low_excluded = _format_bound(clause.low)
    high, is_high_included = _format_bound(clause.high)
    unit = f" {quote_name(clause.units[0])}" if clause.units else ""
    if not math.isfinite(clause.high):
        return f"{clause.covariate} {'>' if is_low_excluded else '>='} {low}{unit}"
    upper_comparison = f"{clause.covariate} {'<=' if is_high_included else '<'} {high}{unit}"
    if not math.isfinite(clause.low):
        return upper_comparison
    return f"{low} {'<' if is_low_excluded else '<='} {upper_comparison}"


def _format_bound(bound: float) -> tuple[str, bool]:
    """Return `bound` as text, and whether that text is the preceding float32 instead.

    The parser stores the number after > or <= as its float32 successor, which has many more digits. This undoes that.
    """
    text = np.format_float_positional(np.float32(bound), trim="-")
    predecessor_text = np.format_float_positional(np.nextafter(np.float32(bound), np.float32(-np.inf)), trim="-")
    if len(predecessor_text) + 3 < len(text):
        return predecessor_text, True
    return text, False
