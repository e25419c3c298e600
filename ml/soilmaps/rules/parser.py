"""A recursive-descent parser for rules. See syntax.py for the format."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import NoReturn

import numpy as np

from ml.io.errors import InputError
from ml.soilmaps.class_names import normalise_class_name
from ml.soilmaps.rules.syntax import WORD_PATTERN, Clause, Statement, is_bare_word

MAX_CHARACTERS = 500_000
MAX_RULES = 2000
MAX_ABSOLUTE_NUMBER = 1e30
_TOKEN = re.compile(rf"""\s*(#.*|["“„](?:[^"“”]|"")*["”“]|<=|>=|[<>≤≥=(),]|{WORD_PATTERN}|\S)""")
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_OPERATORS = {"<": "<", "<=": "<=", ">": ">", ">=": ">=", "≤": "<=", "≥": ">="}
_MIRRORED_OPERATORS = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def parse_rules(text: str) -> list[Statement]:
    """Return the statements in `text`, of which exactly the last is `otherwise`. Names are not resolved."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The rules have {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}.")
    statements: list[Statement] = []
    declared_soils: set[str] = set()
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    for line_number, line in enumerate(lines, 1):
        tokens = [token for token in _TOKEN.findall(line.rstrip()) if not token.startswith("#")]
        if not tokens:
            continue
        parser = _LineParser(line_number, tokens)
        if parser.is_declaration():
            declared_soils.add(parser.parse_declaration())
            continue
        if statements and not statements[-1].clauses:
            parser.raise_error('a rule after "otherwise" would never apply')
        if len(statements) == MAX_RULES:
            parser.raise_error(f"this rule is over the limit of {MAX_RULES:,} rules")
        statements.append(parser.parse_statement())
    if not statements or statements[-1].clauses:
        raise InputError(f'Line {len(lines)}: end with "otherwise" and the soil of all other cells.')
    return [replace(statement, is_declared=statement.soil in declared_soils) for statement in statements]


class _LineParser:
    """Consumes the tokens of one line. An `accept_` method returns "" if the next token does not match."""

    def __init__(self, line_number: int, tokens: Iterable[str]) -> None:
        self._line_number = line_number
        self._tokens = deque(tokens)

    def raise_error(self, message: str) -> NoReturn:
        raise InputError(f"Line {self._line_number}: {message}.")

    def is_declaration(self) -> bool:
        words = [token.lower() for token in self._tokens]
        return words[:2] == ["new", "soil"] and "if" not in words

    def parse_declaration(self) -> str:
        """Parse `new soil NAME`, and return the name."""
        self._accept_token("new")
        self._accept_token("soil")
        soil = self._parse_name("a soil's name")
        if self._tokens:
            self._raise_unexpected_token("the end of the line")
        return soil

    def parse_statement(self) -> Statement:
        is_default = bool(self._accept_token("otherwise"))
        soil = self._parse_name("a soil's name")
        clauses = []
        if not is_default:
            self._expect_token("if", '"if"')
            clauses.append(self._parse_clause())
            while self._accept_token("and"):
                clauses.append(self._parse_clause())
        if self._accept_token("or"):
            self.raise_error('write each side of "or" as a rule of its own')
        if self._tokens:
            self._raise_unexpected_token("the end of the line" if is_default else '"and"')
        return Statement(self._line_number, soil, clauses)

    def _parse_clause(self) -> Clause:
        """Parse `[QUANTITY OPERATOR] COVARIATE [OPERATOR QUANTITY]` with at least one bound, or a category test."""
        has_leading_bound = bool(_NUMBER.match(self._peek_token()))
        if has_leading_bound:
            number, unit = self._parse_quantity()
            operator = self._accept_operator()
            if not operator:
                self._raise_unexpected_token("<, <=, > or >=")
            clause = self._add_bound(self._parse_covariate(), _MIRRORED_OPERATORS[operator], number, unit)
        else:
            clause = self._parse_covariate()
        if operator := self._accept_operator():
            number, unit = self._parse_quantity()
            return self._add_bound(clause, operator, number, unit)
        if has_leading_bound:
            return clause
        return self._parse_category_test(clause)

    def _parse_covariate(self) -> Clause:
        name = self._accept_word()
        if not name:
            self._raise_unexpected_token("a covariate")
        return Clause(name)

    def _parse_category_test(self, clause: Clause) -> Clause:
        """Parse `= CATEGORY` or `[not] in (CATEGORY, ...)`."""
        if self._accept_token("="):
            if operator := self._accept_token("<", ">"):
                self.raise_error(f"expected {operator}=, but found ={operator}")
            return replace(clause, categories=[self._parse_name("a category")])
        is_negated = bool(self._accept_token("not"))
        self._expect_token("in", '<, <=, >, >=, "in" or "not in"')
        self._expect_token("(")
        categories = [self._parse_name("a category")]
        while self._accept_token(","):
            categories.append(self._parse_name("a category"))
        self._expect_token(")")
        return replace(clause, categories=categories, is_negated=is_negated)

    def _parse_quantity(self) -> tuple[float, str]:
        """Parse a number and its optional unit, which may follow without a space."""
        match = _NUMBER.match(self._peek_token())
        if not match:
            self._raise_unexpected_token("a number")
        token = self._tokens.popleft()
        unit = token[match.end() :] or self._accept_word()
        if self._accept_token(","):
            self.raise_error("write numbers with a decimal point, and with no commas")
        number = float(match[0].replace("\N{MINUS SIGN}", "-"))
        if abs(number) >= MAX_ABSOLUTE_NUMBER:
            self.raise_error(f"{match[0][:40]} is too large")
        return number, unit

    def _parse_name(self, description: str) -> str:
        """Parse one or more words as a name."""
        words = iter(self._accept_word, "")
        name = normalise_class_name(" ".join(words))
        if not name:
            self._raise_unexpected_token(description)
        return name

    def _add_bound(self, clause: Clause, operator: str, number: float, unit: str) -> Clause:
        if operator in ("<=", ">"):  # a clause's interval is half-open
            number = float(np.nextafter(np.float32(number), np.float32(np.inf)))
        if operator in ("<", "<="):
            clause = replace(clause, high=min(clause.high, number))
        else:
            clause = replace(clause, low=max(clause.low, number))
        if clause.low >= clause.high:
            self.raise_error(f"no {clause.covariate} lies between these bounds")
        return replace(clause, units=[*clause.units, unit]) if unit else clause

    def _peek_token(self) -> str:
        return self._tokens[0] if self._tokens else ""

    def _accept_token(self, *choices: str) -> str:
        return self._tokens.popleft().lower() if self._peek_token().lower() in choices else ""

    def _accept_operator(self) -> str:
        return _OPERATORS.get(self._accept_token(*_OPERATORS), "")

    def _accept_word(self) -> str:
        """Consume a bare word or a quoted string."""
        token = self._peek_token()
        if len(token) > 2 and token[0] in '"“„':
            return self._tokens.popleft()[1:-1].replace('""', '"')
        return self._tokens.popleft() if is_bare_word(token) else ""

    def _expect_token(self, token: str, description: str = "") -> None:
        if not self._accept_token(token):
            self._raise_unexpected_token(description or token)

    def _raise_unexpected_token(self, expected: str) -> NoReturn:
        self.raise_error(f"expected {expected}, but found {self._peek_token()[:40] or 'the end of the line'}")
