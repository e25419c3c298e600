"""Synthetic places with leaves and lab results."""

from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.spectra import lab
from tests.support.surveys import insert_observation


def add_leaf(place, label="potassium", *, is_confirmed=True, sender=None, **fields):
    user = sender.user if sender else None
    return insert_observation(
        place.campaign, 121, 15, label, is_confirmed=is_confirmed, place=place, sender=user, **fields
    )


def add_lab_sample(place, values_by_heading, code="", **fields):
    """Create a sample of `place`, record a lab sheet for it, and return the batch."""
    campaign = place.campaign
    code = code or f"B{campaign.samples.count() + 1}"
    campaign.samples.create(code=code, place=place, **fields)
    sheet = f"sample,{','.join(values_by_heading)}\n{code},{','.join(map(str, values_by_heading.values()))}\n"
    measurements = read_sheet(sheet.encode(), campaign.get_properties()).measurements
    return lab.record_batch(campaign, None, code, measurements)[0]
