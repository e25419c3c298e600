"""The editor of a soil map's rules. An edit is mapped as a hidden version, which a curator previews and publishes."""

import json
from difflib import unified_diff

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path

from backend.core import storage
from backend.curation.admin.base import get_curator
from backend.curation.admin.runs import LayerChoiceField, RunAdmin
from backend.curation.reports.tables import Table
from backend.soilmaps import services
from backend.soilmaps.models import SoilMap
from backend.soilmaps.results import get_shown_maps
from ml.soilmaps.metrics import METRICS_FILE_NAME, MapMetrics
from ml.soilmaps.outputs.summary import METRIC_TITLES, describe_edit, format_metric

MAX_LISTED_CATEGORIES = 12
DIFF_HEADER_LINE_COUNT = 2
DIFF_TAGS = {"+": "ins", "-": "del", " ": "span"}


class RulesForm(forms.Form):
    """An editor for a revision of `base_map`, prefilled with the rules and layers of `draft`."""

    rules = forms.CharField(widget=forms.Textarea({"rows": 30, "class": "rules", "spellcheck": "false"}), strip=False)

    def __init__(self, request: HttpRequest, base_map: SoilMap, draft: SoilMap) -> None:
        super().__init__(request.POST or None, initial={"rules": draft.rules, "add_layers": draft.layers.all()})
        self.fields["rules"].help_text = f"Covariates: {_describe_covariates(base_map)}."
        unused_layers = base_map.campaign.layers.exclude(pk__in=base_map.layers.all())
        self.fields["add_layers"] = LayerChoiceField(
            unused_layers, services.REVISION_LAYER_ROLES, "Upload others under Layers."
        )


class RulesAdmin(RunAdmin):
    def get_urls(self) -> list[URLPattern]:
        admin_view = self.admin_site.admin_view
        return [
            path("<int:pk>/rules", admin_view(self.rules_view), name="soilmap_rules"),
            path("<int:pk>/preview", admin_view(self.preview_view), name="soilmap_preview"),
            *super().get_urls(),
        ]

    def rules_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        """Edit the rules of a map. A revision that failed, or a `draft`, is edited as a revision of its parent."""
        soil_map = get_object_or_404(self.get_queryset(request), pk=pk)
        is_draft = "draft" in request.GET or not soil_map.finished_at
        base_map = soil_map.parent if soil_map.parent and is_draft else soil_map
        form = RulesForm(request, base_map, draft=soil_map)
        if form.is_valid():
            values = form.cleaned_data
            try:
                revision = services.request_revision(
                    base_map, get_curator(request), values["rules"], values["add_layers"], is_draft=True
                )
            except ValidationError as error:
                form.add_error(None, error)
            else:
                self.log_addition(request, revision, [{"added": {}}])
                return redirect("admin:soilmap_preview", revision.pk)
        return self.render_form_page(request, f"Edit the rules of {base_map}", form, "Preview", "curation/rules.html")

    def preview_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        """Compare a revision with its parent. A POST publishes a finished one."""
        revision = get_object_or_404(self.get_queryset(request), pk=pk)
        if not revision.parent:
            return redirect("admin:soilmaps_soilmap_change", pk)
        if request.method == "POST" and revision.finished_at:
            self._publish_revision(request, revision)
            return redirect("admin:soilmaps_soilmap_change", pk)
        context = self.build_context(
            request,
            f"Preview of {revision}",
            revision=revision,
            outcome=self.render_outcome(revision),
            diff_lines=_compare_rules(revision.parent.rules, revision.rules),
            edit_effect="",
            accuracy_table=[],
            area_table=[],
        )
        if revision.finished_at:
            metrics: MapMetrics = json.loads(storage.read_bytes(revision.get_storage_path(METRICS_FILE_NAME)))
            context["area_table"] = _build_area_table(metrics)
            if "edit" in metrics:
                context["edit_effect"] = describe_edit(metrics["edit"])
                context["accuracy_table"] = _build_accuracy_table(metrics)
        return TemplateResponse(request, "curation/rules_preview.html", context)

    def _publish_revision(self, request: HttpRequest, revision: SoilMap) -> None:
        revision.is_shown = True
        revision.save(update_fields=["is_shown"])
        self.log_change(request, revision, "Published.")
        if get_shown_maps(revision.campaign).filter(pk=revision.pk).exists():
            self.message_user(request, f"Members now see {revision}.")
        else:
            self.message_user(request, f"{revision} is published, but members see a newer version until you hide that.")


def _describe_covariates(soil_map: SoilMap) -> str:
    """List the covariates that rules can use, each with its first categories or its unit."""
    descriptions = []
    for covariate in soil_map.metrics.get("covariates", []):
        detail = ", ".join(covariate["categories"][:MAX_LISTED_CATEGORIES]) or covariate["unit"]
        descriptions.append(f"{covariate['name']} ({detail})" if detail else covariate["name"])
    return "; ".join(descriptions)


def _compare_rules(previous_rules: str, rules: str) -> list[tuple[str, str]]:
    """Return the changed lines with their context, each with the name of its HTML element."""
    lines = list(unified_diff(previous_rules.splitlines(), rules.splitlines(), n=2))[DIFF_HEADER_LINE_COUNT:]
    return [(DIFF_TAGS[line[0]], line[1:]) if line[0] in DIFF_TAGS else ("span", "…") for line in lines]


def _build_accuracy_table(metrics: MapMetrics) -> Table:
    table = [[f"On {metrics['independent']['points']:,} independent points", "Before", "After"]]
    for name, metric in metrics["independent"]["overall"].items():
        previous_metric = metrics["before"]["overall"][name]
        table.append(
            [METRIC_TITLES[name].capitalize(), format_metric(name, previous_metric), format_metric(name, metric)]
        )
    return table


def _build_area_table(metrics: MapMetrics) -> Table:
    rows = [[change["from"], change["to"], f"{change['km2']:,.3f}"] for change in metrics.get("changes", [])]
    return [["From", "To", "km²"], *rows] if rows else []
