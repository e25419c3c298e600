"""Rejection of query parameters that a route would otherwise ignore."""

from collections.abc import Collection
from typing import Any

from django.http import QueryDict
from drf_spectacular.utils import OpenApiParameter
from rest_framework.exceptions import ValidationError

# Read by the authentication classes and by DRF's content negotiation, not by a view.
COMMON_PARAMETERS = frozenset({"token", "format"})


def get_declared_parameters(view: Any) -> set[str]:
    """Return the query parameters that `@extend_schema(parameters=...)` declares for the view's current action."""
    schema_class = getattr(getattr(view, view.action), "kwargs", {}).get("schema")
    if schema_class is None:
        return set()
    schema = schema_class()
    schema.view = view
    schema.method = "GET"
    names: set[str] = set()
    for parameter in schema.get_override_parameters():
        if not isinstance(parameter, OpenApiParameter):
            names.update(parameter().fields)
        elif parameter.location == OpenApiParameter.QUERY:
            names.add(parameter.name)
    return names


def validate_query_parameters(query: QueryDict, allowed_names: Collection[str]) -> None:
    """Raise ValidationError for each parameter that is not in `allowed_names`, or has several different values."""
    errors = {}
    for name, values in query.lists():
        if name not in allowed_names and name not in COMMON_PARAMETERS:
            expected = f"one of: {', '.join(sorted(allowed_names))}" if allowed_names else "none"
            errors[name] = [f"Unknown query parameter. Expected {expected}."]
        elif len(set(values)) > 1:
            errors[name] = [f"Expected one value, got {len(values)}."]
    if errors:
        raise ValidationError(errors)
