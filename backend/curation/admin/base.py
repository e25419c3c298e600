"""Base classes that limit admin pages to the curator's campaigns and write each change to the audit log."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.models import LogEntry
from django.contrib.admin.options import Action, ActionLocation
from django.contrib.admin.utils import model_ngettext
from django.contrib.auth.models import User
from django.contrib.gis.db.models import GeometryField, PointField
from django.db.models import Count, Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern
from django.utils.http import url_has_allowed_host_and_scheme, urlencode
from django.utils.text import capfirst

from backend.campaigns.audit import record_audit_entry
from backend.campaigns.models import Campaign
from backend.campaigns.permissions import get_curated_campaigns
from backend.curation.admin.actions import DELETE_ACTION, limit_selection
from backend.curation.admin.forms import restrict_campaign_field
from backend.curation.admin.geometry_fields import AreaField, PositionField
from backend.curation.admin.scope import (
    FILTER_PARAMETER_SUFFIX,
    ScopedChangeList,
    get_campaign,
    get_scoped_campaigns,
    scope_view,
)

ACTION_PARAMETERS = ("action", "select_across", "_selected_action", "next")  # what an action's button posts
MAX_CONFIRMED_ROW_NAMES = 10
MAX_DELETED_ROW_COUNT = 1000  # the confirmation page lists each row, with those that depend on it


def get_curator(request: HttpRequest) -> User:
    """Return the user of an admin request, who is never anonymous."""
    return cast(User, request.user)


def _get_next_url(request: HttpRequest) -> str:
    """Return the page whose button posted an action, or "" if that is the list."""
    url = request.POST.get("next", "")
    return url if url.startswith("/") and url_has_allowed_host_and_scheme(url, allowed_hosts=None) else ""


class CuratorPermissionsMixin:
    """Grants curators every permission. The queryset limits the rows, so another campaign's id looks nonexistent."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        request_cache = vars(request)  # Django calls this method dozens of times for each page
        if "is_curator" not in request_cache:
            request_cache["is_curator"] = request.user.is_superuser or get_curated_campaigns(request.user).exists()
        return request_cache["is_curator"]

    has_add_permission = has_change_permission = has_delete_permission = has_view_permission


def deny_permission(self: Any, request: HttpRequest, obj: Any = None) -> bool:
    """Deny a permission to everyone. Assign this function to a `has_*_permission` attribute."""
    return False


def create_username_display(field_name: str) -> Callable[[Any, Model], str]:
    """Return an admin method that shows the user in `field_name` as text.

    Django links a read-only foreign key to its change page, and a user's page responds to curators with 403.
    """

    @admin.display(description=field_name)
    def format_username(model_admin: Any, row: Model) -> str:
        return str(getattr(row, field_name) or model_admin.get_empty_value_display())

    return format_username


class ReadOnlyMixin:
    has_add_permission = has_change_permission = has_delete_permission = deny_permission


class ConfirmationResponse(TemplateResponse):
    """The intermediate page of an action. The action has changed nothing yet, so it is not audited."""


class CuratorAdmin(CuratorPermissionsMixin, admin.ModelAdmin):
    campaign_lookup = "campaign"  # the path from the model to its campaign
    immutable_fields = ["campaign"]  # editable only when a row is added
    formfield_overrides = {GeometryField: {"form_class": AreaField}, PointField: {"form_class": PositionField}}
    introduction = ""  # shown above the list
    add_label = ""  # of the list's button; by default "Add" and the model's name
    show_facets = admin.ShowFacets.NEVER

    @property
    def urls(self) -> list[URLPattern]:
        patterns = self.get_urls()
        for pattern in patterns:
            pattern.callback = scope_view(pattern.callback, self)
        return patterns

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ScopedChangeList]:
        return ScopedChangeList

    def get_preserved_filters(self, request: HttpRequest) -> str:
        """Lead from a row's page back to its campaign's list, even if the page was not opened from that list."""
        campaign = get_campaign(request)
        preserved_filters = super().get_preserved_filters(request)
        if preserved_filters or not campaign or not request.resolver_match or not request.resolver_match.kwargs:
            return preserved_filters
        return urlencode({"_changelist_filters": f"campaign={campaign.pk}"})

    def get_list_display(self, request: HttpRequest) -> Any:
        return [name for name in super().get_list_display(request) if name != "campaign" or not get_campaign(request)]

    def get_list_filter(self, request: HttpRequest) -> Any:
        """Inside a campaign, omit the campaign filter, unless the URL uses it."""
        list_filters = super().get_list_filter(request)
        if not get_campaign(request) or any(name.endswith(FILTER_PARAMETER_SUFFIX) for name in request.GET):
            return list_filters
        return [entry for entry in list_filters if not (isinstance(entry, tuple) and entry[1] is CampaignFilter)]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        """Omit a read-only campaign, which the header shows."""
        is_read_only = "campaign" in self.get_readonly_fields(request, obj)
        is_read_only |= obj is not None and not self.has_change_permission(request, obj)
        return [name for name in super().get_fields(request, obj) if name != "campaign" or not is_read_only]

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        campaign = get_campaign(request)
        campaign_ids = [campaign.pk] if campaign else list(get_scoped_campaigns(request).values_list("pk", flat=True))
        return super().get_queryset(request).filter(**{f"{self.campaign_lookup}__in": campaign_ids})

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        for name in self.immutable_fields:
            if obj and name in form.base_fields:
                # Unlike a read-only field, a disabled field takes part in constraint validation.
                form.base_fields[name].disabled = True
        return form

    def formfield_for_dbfield(self, db_field: Any, request: Any, **kwargs: Any) -> Any:
        if db_field.related_model is not Campaign:
            return super().formfield_for_dbfield(db_field, request, **kwargs)
        field = db_field.formfield(**kwargs)
        restrict_campaign_field(field, request)
        return field

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {**super().get_changeform_initial_data(request), "campaign": get_campaign(request)}

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.related_model is User:
            members = User.objects.filter(memberships__campaign__in=get_scoped_campaigns(request))
            kwargs["queryset"] = members.distinct().order_by("username")
        return super().formfield_for_foreignkey(db_field, request, **kwargs)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        """Title a row's page with the row's name, in place of "Change sample" or "View job"."""
        if row := context["original"]:
            context |= {"title": self.format_title(row), "subtitle": None}
        return super().render_change_form(request, context, *args, **kwargs)

    def format_title(self, row: Any) -> str:
        return capfirst(f"{self.opts.verbose_name}: {row}")

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> LogEntry:
        entry = super().log_addition(request, obj, message)
        self._audit_log_entry(request, obj, entry)
        return entry

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> LogEntry:
        entry = super().log_change(request, obj, message)
        self._audit_log_entry(request, obj, entry)
        return entry

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for row in queryset:
            record_audit_entry(self._get_campaign_id(row), request.user, row, f"Deleted the {self.opts.verbose_name}.")
        return super().log_deletions(request, queryset)

    def get_actions(
        self, request: HttpRequest, action_location: ActionLocation = ActionLocation.CHANGE_LIST
    ) -> dict[str, Action]:
        """Return the actions, wrapped so that each run is audited. `log_deletions` audits `delete_selected`."""
        limit_deletion = limit_selection(MAX_DELETED_ROW_COUNT)
        return {
            name: replace(
                action, func=limit_deletion(action.func) if name == DELETE_ACTION else self._wrap_with_audit(action)
            )
            for name, action in super().get_actions(request, action_location).items()
        }

    def get_single_selection[Row: Model](self, request: HttpRequest, selection: QuerySet[Row]) -> Row | None:
        """Return the only row of `selection`. If it has several, show an error message and return None."""
        rows = list(selection[:2])
        if len(rows) == 1:
            return rows[0]
        self.message_user(request, "Choose one at a time.", messages.ERROR)
        return None

    def get_confirmation_data(self, request: HttpRequest) -> QueryDict | None:
        """Return the POST data if it comes from an action's confirmation page, and None for an unbound form."""
        return request.POST if "confirmed" in request.POST else None

    def render_confirmation_page(
        self,
        request: HttpRequest,
        title: str,
        form: forms.Form,
        selection: QuerySet | None = None,
        consequence: str = "",
    ) -> HttpResponse:
        """Render `form` as an action's intermediate page, which posts the same action and selection again."""
        hidden_inputs = [(name, value) for name in ACTION_PARAMETERS for value in request.POST.getlist(name)]
        hidden_inputs.append(("confirmed", "1"))
        if selection is not None:
            title = f"{title}: {selection.count():,} selected"
        context = self.build_context(request, title, form=form, submit_label="Confirm", hidden_inputs=hidden_inputs)
        context |= {
            "consequence": consequence,
            "first_rows": selection[:MAX_CONFIRMED_ROW_NAMES] if selection is not None else [],
            "cancel_url": _get_next_url(request) or request.get_full_path(),
        }
        return ConfirmationResponse(request, "curation/confirmation.html", context)

    def render_form_page(
        self,
        request: HttpRequest,
        title: str,
        form: forms.Form,
        submit_label: str,
        template: str = "curation/form.html",
        **extra_context: Any,
    ) -> HttpResponse:
        context = self.build_context(
            request, title, form=form, submit_label=submit_label, hidden_inputs=[], **extra_context
        )
        return TemplateResponse(request, template, context)

    def build_context(self, request: HttpRequest, title: str, **extra_context: Any) -> dict[str, Any]:
        """Return the template context of a custom admin page."""
        return {**self.admin_site.each_context(request), "title": title, "opts": self.opts, **extra_context}

    def _wrap_with_audit(self, action: Action) -> Callable[..., HttpResponseBase | None]:
        change = str(action.description).rstrip("…") + "."

        @wraps(action.func)
        def run_action(model_admin: Any, request: HttpRequest, rows: QuerySet) -> HttpResponseBase | None:
            counts = list(rows.order_by().values_list(self.campaign_lookup).annotate(Count("pk", distinct=True)))
            response = action.func(model_admin, request, rows)
            if not isinstance(response, ConfirmationResponse):
                for campaign_id, count in counts:
                    subject = f"{count:,} {model_ngettext(self.opts, count)}"
                    record_audit_entry(campaign_id, request.user, subject, change)
            next_url = _get_next_url(request)
            return redirect(next_url) if response is None and next_url else response

        return run_action

    def _audit_log_entry(self, request: HttpRequest, row: Model, entry: LogEntry) -> None:
        change = f"{capfirst(self.opts.verbose_name)}: {entry.get_change_message()}"
        record_audit_entry(self._get_campaign_id(row), request.user, row, change)

    def _get_campaign_id(self, row: Model) -> int:
        return self.model._default_manager.values_list(self.campaign_lookup, flat=True).get(pk=row.pk)


class ReadOnlyAdmin(ReadOnlyMixin, CuratorAdmin):
    pass


class CuratorInline(CuratorPermissionsMixin, admin.TabularInline):
    extra = 0

    def get_formset(self, request: HttpRequest, obj: Any = None, **kwargs: Any) -> Any:
        """Name each input for screen readers, since the table labels only its columns."""
        formset = super().get_formset(request, obj, **kwargs)
        formset.deletion_widget = forms.CheckboxInput({"aria-label": "Delete"})  # type: ignore[assignment]
        for field in formset.form.base_fields.values():
            field.widget.attrs["aria-label"] = field.label
        return formset


class CampaignFilter(admin.RelatedFieldListFilter):
    """A list filter that offers only the campaigns that the user curates."""

    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[Any]:
        return list(get_curated_campaigns(request.user).values_list("pk", "name"))
