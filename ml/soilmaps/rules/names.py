"""Resolving the names of soils, covariates and categories in parsed rules."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ml.io.errors import InputError
from ml.soilmaps.covariates.definitions import Covariate
from ml.soilmaps.rules.syntax import Clause, Statement, quote_name


def resolve_soil_names(statements: Sequence[Statement], soils: Sequence[str]) -> list[Statement]:
    """Return `statements` with each soil spelled as in `soils`. Raise InputError for an undeclared new soil."""
    resolved = []
    for statement in statements:
        if statement.is_declared:
            resolved.append(statement)
            continue
        try:
            soil = _resolve_name(statement.soil, soils, statement.line_number, "soil")
        except InputError as error:
            raise InputError(
                f"{error} To add it to the map, add the line: new soil {quote_name(statement.soil)}"
            ) from None
        resolved.append(replace(statement, soil=soil))
    return resolved


def resolve_clause(clause: Clause, covariates: Mapping[str, Covariate], line_number: int) -> Clause:
    """Return `clause` with its names spelled as in `covariates`. Raise InputError for a wrong name, type or unit."""
    covariate = covariates[_resolve_name(clause.covariate, list(covariates), line_number, "covariate")]
    if bool(clause.categories) != covariate.is_categorical:
        example = f"in ({quote_name(covariate.categories[0])})" if covariate.is_categorical else "< 10"
        raise InputError(f"Line {line_number}: {covariate.name} is compared as in: {covariate.name} {example}")
    if wrong_units := set(clause.units) - {covariate.unit}:
        raise InputError(
            f'Line {line_number}: {covariate.name} is in {covariate.unit or "no unit"}, not in "{wrong_units.pop()}".'
        )
    categories = [
        _resolve_name(name, covariate.categories, line_number, f"{covariate.name} category")
        for name in clause.categories
    ]
    return replace(clause, covariate=covariate.name, categories=categories)


def _resolve_name(name: str, candidates: Sequence[str], line_number: int, description: str) -> str:
    """Return `name` if it is a candidate, or else the only candidate that differs just in case or quotation marks."""
    if name in candidates:
        return name
    matches = [candidate for candidate in candidates if _fold_name(candidate) == _fold_name(name)]
    if len(matches) == 1:
        return matches[0]
    close_matches = difflib.get_close_matches(name, candidates, 1)
    suggestion = f'Did you mean "{close_matches[0]}"?' if close_matches else f"There are: {', '.join(candidates[:30])}."
    raise InputError(f'Line {line_number}: there is no {description} "{name}". {suggestion}')


def _fold_name(name: str) -> str:
    return re.sub("[“”]", '"', name.casefold())
