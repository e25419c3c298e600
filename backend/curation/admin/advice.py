"""Admin pages for advice rules and soil ranges."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest

from backend.campaigns.models import Campaign
from backend.curation.admin.base import CampaignFilter, CuratorAdmin, CuratorInline
from backend.kinds import KINDS
from backend.places.models import AdviceRule, SoilCondition, SoilRange
from backend.places.services import announce_advice_change


class AdviceTableAdmin(CuratorAdmin):
    """After each change, phones fetch the observations whose advice may differ."""

    list_select_related = ["campaign"]

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        class_codes = [*form.initial.get("classes", ()), *form.cleaned_data.get("classes", ())]
        announce_advice_change(form.instance.campaign, class_codes)

    def delete_model(self, request: HttpRequest, row: Any) -> None:
        self.delete_queryset(request, self.model._default_manager.filter(pk=row.pk))

    def delete_queryset(self, request: HttpRequest, rows: QuerySet[Any]) -> None:
        for campaign in Campaign.objects.filter(pk__in=rows.values("campaign")):
            class_codes = [code for row in rows.filter(campaign=campaign) for code in getattr(row, "classes", ())]
            announce_advice_change(campaign, class_codes)
        rows.delete()


@admin.register(SoilRange)
class SoilRangeAdmin(AdviceTableAdmin):
    introduction = "The limits by which reports call a soil value low, adequate or high."
    list_display = ["name", "property", "method", "low_below", "high_above", "unit", "source", "campaign"]
    list_filter = [("campaign", CampaignFilter)]
    search_fields = ["name", "property"]


class AdviceRuleForm(forms.ModelForm):
    def clean(self) -> dict[str, Any]:
        """Reject a new code that the campaign lacks. A default rule may name a class of another crop."""
        if campaign := self.cleaned_data.get("campaign"):
            codes = [term.code for term in campaign.get_active_terms() if KINDS[term.kind].advisor]
            for code in self.cleaned_data.get("classes") or ():
                if code not in codes and code not in self.instance.classes:
                    self.add_error("classes", f'Unknown class "{code}". Expected one of: {", ".join(codes)}.')
        return self.cleaned_data


class SoilConditionFormSet(forms.BaseInlineFormSet):
    def clean(self) -> None:
        super().clean()
        rule = self.instance
        if any(self.errors) or not rule.campaign_id:
            return
        kept_forms = [form for form in self.forms if form.cleaned_data and not form.cleaned_data["DELETE"]]
        if not kept_forms and not rule.classes:
            raise ValidationError("A rule needs a leaf class or a soil condition.")
        for form in kept_forms:
            try:
                form.instance.validate_in_campaign(rule.campaign)
            except ValidationError as error:
                form.add_error(None, error)


class SoilConditionInline(CuratorInline):
    model = SoilCondition
    formset = SoilConditionFormSet
    extra = 1
    verbose_name_plural = "soil conditions, which must all be true"


@admin.register(AdviceRule)
class AdviceRuleAdmin(AdviceTableAdmin):
    introduction = "A rule adds or withholds advice, according to a place's soil test."
    form = AdviceRuleForm
    inlines = [SoilConditionInline]
    list_display = ["__str__", "format_conditions", "text", "is_active", "campaign"]
    list_filter = [("campaign", CampaignFilter), "effect"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[AdviceRule]:
        return super().get_queryset(request).prefetch_related("conditions")

    @admin.display(description="soil conditions")
    def format_conditions(self, rule: AdviceRule) -> str:
        return " and ".join(map(str, rule.conditions.all()))
