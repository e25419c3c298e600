"""Conversion between parsed statements, which use names, and the rules of a decision list, which use indices."""

from collections.abc import Sequence
from dataclasses import replace

from ml.io.errors import InputError
from ml.soilmaps.covariates.definitions import Covariate
from ml.soilmaps.data.dataset import MAX_CLASSES, PointDataset
from ml.soilmaps.estimators.decision_list import Condition, Rule
from ml.soilmaps.rules.names import resolve_clause
from ml.soilmaps.rules.syntax import Clause, Statement


def compile_rules(statements: Sequence[Statement], dataset: PointDataset) -> tuple[list[Rule], PointDataset]:
    """Return the rules, and `dataset` with the soils that occur only in `statements` appended to its classes."""
    covariates = {covariate.name: covariate for covariate in dataset.covariates}
    classes = list(dataset.classes)
    rules = []
    for statement in statements:
        label = _find_label(statement.soil, classes)
        if label is None:
            label = len(classes)
            classes.append(statement.soil)
        if len(classes) > MAX_CLASSES + 1:  # the class of merged soils does not count
            raise InputError(
                f'Line {statement.line_number}: "{statement.soil}" is over the limit of {MAX_CLASSES} soils.'
            )
        clauses = [resolve_clause(clause, covariates, statement.line_number) for clause in statement.clauses]
        conditions = [_compile_clause(clause, dataset) for clause in clauses]
        rules.append(Rule(label, conditions, statement.line_number))
    return rules, replace(dataset, classes=classes)


def decompile_condition(condition: Condition, covariate: Covariate) -> Clause:
    """Return `condition` as a clause. A set of categories is negated if that makes it shorter."""
    if condition.categories is None:
        return Clause(covariate.name, condition.low, condition.high, [covariate.unit] if covariate.unit else [])
    category_count = len(covariate.categories)
    is_negated = not condition.categories or category_count / 2 < len(condition.categories) < category_count
    names = [name for index, name in enumerate(covariate.categories) if (index in condition.categories) != is_negated]
    return Clause(covariate.name, categories=names, is_negated=is_negated)


def _find_label(soil: str, classes: list[str]) -> int | None:
    """Return the index of `soil` in `classes`. Without an exact match, ignore case."""
    if soil in classes:
        return classes.index(soil)
    return next((label for label, name in enumerate(classes) if name.casefold() == soil.casefold()), None)


def _compile_clause(clause: Clause, dataset: PointDataset) -> Condition:
    feature = dataset.covariate_names.index(clause.covariate)
    names = dataset.covariates[feature].categories
    categories = [index for index, name in enumerate(names) if (name in clause.categories) != clause.is_negated]
    return Condition(feature, clause.low, clause.high, categories if names else None)
