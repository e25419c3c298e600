"""An operation for each page, filter, sort order and action of each model in the admin."""

from functools import partial

from django.contrib import admin
from django.urls import reverse

from tests.benchmarks.scaling.measurement import Operation
from tests.benchmarks.scaling.routes import RouteClient

MAX_FILTER_CHOICES = 8
SEARCH_TEXT = "P7"
# What the intermediate page of an action asks for. It is posted beside the page's initial values.
ACTION_FIELDS = {
    "relabel_observations": {"label": "leaf/zinc"},
    "amend_observations": {"latitude": 15, "longitude": 121},
    "print_reports": {"language": "en"},
}
# Pages and actions take the newest row that matches.
ROW_FILTERS = {
    "member": {"user__username": "surveyor"},
    "observation": {"kind": "leaf", "label__isnull": True, "excluded": ""},
    "labbatch": {"name": "March"},
}


def iter_console_operations(survey):
    client = RouteClient(survey, "curator")
    for model, model_admin in admin.site._registry.items():
        path = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        list_url = f"{path}?campaign={survey.campaign.pk}"
        response = client.browser.get(list_url)
        if response.status_code == 403:  # the operator's pages
            continue
        change_list = response.context_data["cl"]
        request = response.wsgi_request
        row = change_list.queryset.filter(**ROW_FILTERS.get(model._meta.model_name, {})).order_by("pk").last()
        urls = {"": list_url} | {name: path + query for name, query in iter_list_queries(change_list)}
        if model_admin.has_add_permission(request):
            urls["add"] = f"{path}add/?campaign={survey.campaign.pk}"
        if row:
            urls |= {page: f"{path}{row.pk}/{page}/" for page in ("change", "history")}
        if row and model_admin.has_delete_permission(request, row):
            urls["delete"] = f"{path}{row.pk}/delete/"
        for name, url in urls.items():
            yield Operation(f"GET {path[1:]} {name}".strip(), partial(client.send_request, "GET", url))
        for action in model_admin.get_actions(request) if row else ():
            fields = [("action", action), ("_selected_action", row.pk)]
            yield Operation(f"POST {path[1:]} {action}", partial(run_action, client, list_url, fields), writes=True)
            request_all = partial(
                client.send_request, "POST", list_url, [*fields, ("select_across", 1)], runs_jobs=False
            )
            yield Operation(f"POST {path[1:]} {action}, all selected", request_all, writes=True)


def iter_list_queries(change_list):
    """Yield a name and a query string for the search, each sortable column and each choice of each filter."""
    if change_list.search_fields:
        yield "search", change_list.get_query_string({"q": SEARCH_TEXT})
    for index, column in enumerate(change_list.list_display):
        is_sortable = change_list.sortable_by is None or column in change_list.sortable_by
        if is_sortable and change_list.get_ordering_field(column):
            yield f"sorted by {getattr(column, '__name__', column)}", change_list.get_query_string({"o": index})
    for list_filter in change_list.filter_specs:
        choices = list(list_filter.choices(change_list))[1 : MAX_FILTER_CHOICES + 1]
        for index, choice in enumerate(choices):
            yield f"{list_filter.title} {index}", choice["query_string"]


def run_action(client, list_url, fields):
    """Post an action, confirm it if it asks, and run the jobs that it queues."""
    response = client.send_request("POST", list_url, fields)
    form = (getattr(response, "context_data", None) or {}).get("form")
    if form is not None:
        values = {field.name: field.value() for field in form if field.value()} | {"reason": "Timing", "confirmed": 1}
        values |= ACTION_FIELDS.get(dict(fields)["action"], {})
        client.send_request("POST", list_url, [*fields, *values.items()])
