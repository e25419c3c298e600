"""Decorators for admin actions, and the buttons that run them."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from django import forms
from django.contrib import messages
from django.contrib.admin.utils import model_format_dict
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponseBase

type ActionFunction = Callable[[Any, HttpRequest, Any], HttpResponseBase | None]

DELETE_ACTION = "delete_selected"
MAX_BUTTON_COUNT = 5  # further actions go into a menu


class ActionButton(NamedTuple):
    name: str
    label: str


def require_confirmation(consequence: str) -> Callable[[ActionFunction], ActionFunction]:
    """Make an action ask first, on a page that states `consequence`. Place it below `@admin.action`."""

    def decorate(action: ActionFunction) -> ActionFunction:
        @wraps(action)
        def confirm_and_run(model_admin: Any, request: HttpRequest, rows: QuerySet) -> HttpResponseBase | None:
            if model_admin.get_confirmation_data(request):
                return action(model_admin, request, rows)
            title = str(model_admin.get_actions(request)[request.POST["action"]].description).rstrip("…")
            return model_admin.render_confirmation_page(request, title, forms.Form(), rows, consequence)

        return confirm_and_run

    return decorate


def limit_selection(max_count: int) -> Callable[[ActionFunction], ActionFunction]:
    """Refuse more than `max_count` rows, for an action that renders each one. Place it below `@admin.action`."""

    def decorate(action: ActionFunction) -> ActionFunction:
        @wraps(action)
        def check_and_run(model_admin: Any, request: HttpRequest, rows: QuerySet) -> HttpResponseBase | None:
            row_count = rows.count()
            if row_count <= max_count:
                return action(model_admin, request, rows)
            model_admin.message_user(request, f"Choose at most {max_count:,}, not {row_count:,}.", messages.ERROR)
            return None

        return check_and_run

    return decorate


def offer_when(is_applicable: Callable[[Any], object]) -> Callable[[ActionFunction], ActionFunction]:
    """Offer an action on a row's page only if `is_applicable(row)` is true. Place it below `@admin.action`."""

    def decorate(action: ActionFunction) -> ActionFunction:
        vars(action)["is_applicable"] = is_applicable
        return action

    return decorate


def list_action_buttons(model_admin: Any, request: HttpRequest, row: Model | None = None) -> list[ActionButton]:
    """Return the buttons for the page of `row`, which has a Delete button of its own, or else for the list."""
    buttons = []
    for name, action in model_admin.get_actions(request).items():
        is_applicable = getattr(action.func, "is_applicable", None)
        if name != DELETE_ACTION and (row is None or is_applicable is None or is_applicable(row)):
            buttons.append(ActionButton(name, action.description % model_format_dict(model_admin.opts)))
    if row is None and DELETE_ACTION in model_admin.get_actions(request):
        buttons.append(ActionButton(DELETE_ACTION, "Delete…"))
    return buttons
