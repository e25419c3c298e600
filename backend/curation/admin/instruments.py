"""Admin page for spectrometers."""

from typing import Any

import numpy as np
from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join

from backend.curation.admin.base import CampaignFilter, CuratorAdmin
from backend.curation.reports.plots import render_line_plot
from backend.observations.models import Instrument
from backend.spectra.instruments import compute_corrections, record_instrument
from ml.spectra import grid

MAX_PLOTTED_DAYS = 4  # the plot has four series colours
PLOTTED_BAND_STEP = 3


class InstrumentForm(forms.ModelForm):
    class Meta:
        labels = {"from_nm": "Shortest wavelength, in nm", "to_nm": "Longest wavelength, in nm"}


@admin.register(Instrument)
class InstrumentAdmin(CuratorAdmin):
    introduction = "Spectrometers. Each is also added with its first scan."
    list_display = ["code", "campaign", "from_nm", "to_nm", "is_reference", "holder"]
    list_filter = [("campaign", CampaignFilter)]
    immutable_fields = ["campaign", "code"]
    form = InstrumentForm

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["render_correction_factors"] if obj else []

    def save_model(self, request: HttpRequest, instrument: Instrument, form: Any, change: bool) -> None:
        fields = {name: value for name, value in form.cleaned_data.items() if name not in self.immutable_fields}
        instrument.pk = record_instrument(instrument.campaign, instrument.code, fields).pk

    @admin.display(description="correction factors")
    def render_correction_factors(self, instrument: Instrument) -> str:
        """Plot the factors of the latest days, and list the standards that were scanned on each day."""
        daily_corrections = compute_corrections(instrument) if instrument.pk else []
        if not daily_corrections:
            return "None yet. They need a scan of a standard from this instrument, and one from a reference instrument."
        range_nm = (instrument.from_nm or 350, instrument.to_nm or 2500)
        band_indices = np.flatnonzero(grid.make_band_mask(range_nm))[::PLOTTED_BAND_STEP]
        series = {
            str(correction.day): np.column_stack([grid.BANDS_NM, correction.factors])[band_indices].tolist()
            for correction in daily_corrections[-MAX_PLOTTED_DAYS:]
        }
        plot = render_line_plot("Correction factors", "nm", series)
        rows = ((correction.day, ", ".join(correction.standards)) for correction in daily_corrections)
        return format_html("{}{}", plot, format_html_join("", "<div>{}: {}</div>", rows))
