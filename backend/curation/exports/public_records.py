"""The part of each record that may be published: coarse positions, dates, and pseudonyms in place of codes."""

from typing import Any, cast

from django.utils.crypto import salted_hmac

from backend.campaigns.models import Campaign
from backend.curation.exports.soil_terms import SoilTerms
from backend.maps.sample_table import SampleTable
from backend.observations.models import Observation, Sample
from backend.observations.visibility import get_cell_centre
from backend.spectra.sample_values import SampleValues
from ml.contract import Json
from ml.metadata import ObservationMetadata
from ml.types.descriptions import DescribedHorizon

PSEUDONYM_LENGTH = 12
PUBLIC_LABEL_KEYS = ("label", "second", "horizons", "grid", "width", "height", "agreement", "is_library")
PUBLIC_LAB_VALUE_KEYS = ("value", "unit", "qualifier", "method")  # a batch's name may be a farmer's
PUBLIC_HORIZON_COLUMNS = {
    **dict.fromkeys(("top_cm", "bottom_cm", "coarse_fragments_pct"), "number"),
    **dict.fromkeys(("designation", "label", "colour", "colour_dry", "texture", "structure"), "string"),
    **dict.fromkeys(("boundary_distinctness", "boundary_topography"), "string"),
}


def create_pseudonym(campaign: Campaign, record_type: str, code: str) -> str:
    """Return a name that is the same in every export, and from which nobody without the secret key can guess `code`."""
    digest = salted_hmac("publication", f"{campaign.pk}/{record_type}/{code.upper()}", algorithm="sha256").hexdigest()
    return f"{record_type}-{digest[:PSEUDONYM_LENGTH]}"


class PublicSampleTable(SampleTable):
    """The lab values of samples. Its member must be a viewer, who gets coarse positions and no codes."""

    def build_row(self, sample: Sample, values: SampleValues) -> Json:
        campaign = self.member.campaign
        row = super().build_row(sample, {code: value for code, value in values.items() if value["source"] == "lab"})
        row["sample"] = create_pseudonym(campaign, "sample", sample.code)
        row["place"] = create_pseudonym(campaign, "place", sample.place.code) if sample.place else None
        return row


def build_public_metadata(campaign: Campaign, observation: Observation, terms: SoilTerms) -> ObservationMetadata:
    metadata: dict[str, Any] = dict(observation.scale)
    if observation.position:
        metadata["longitude"], metadata["latitude"] = get_cell_centre(observation.position).coords
    if observation.local_time:
        metadata["observed_at"] = observation.local_time.date().isoformat()
    if observation.place:
        metadata["place"] = create_pseudonym(campaign, "place", observation.place.code)
    if observation.sample:
        metadata["sample"] = create_pseudonym(campaign, "sample", observation.sample.code)
        metadata["top_cm"] = observation.sample.top_cm
        metadata["bottom_cm"] = observation.sample.bottom_cm
    if observation.instrument:
        metadata["instrument"] = create_pseudonym(campaign, "instrument", observation.instrument)
    metadata["soil_state"] = observation.soil_state
    metadata["soil_class"] = terms.find_soil_class(observation.soil_class)
    metadata["horizons"] = [_build_public_horizon(horizon, terms) for horizon in observation.described_horizons] or None
    return cast(ObservationMetadata, {name: value for name, value in metadata.items() if value not in (None, "")})


def build_public_label(label: Json, terms: SoilTerms) -> Json:
    public_label = {key: label[key] for key in PUBLIC_LABEL_KEYS if key in label}
    if "horizons" in label:
        public_label["horizons"] = [_filter_designation(horizon, terms) for horizon in label["horizons"]]
    if "properties" in label:
        public_label["properties"] = {
            code: {key: lab_value.get(key, "") for key in PUBLIC_LAB_VALUE_KEYS}
            for code, lab_value in label["properties"].items()
        }
    return public_label


def _filter_designation(horizon: Json, terms: SoilTerms) -> Json:
    if terms.find_horizon_term("designation", horizon.get("designation", "")):
        return horizon
    return {key: value for key, value in horizon.items() if key != "designation"}


def _build_public_horizon(horizon: DescribedHorizon, terms: SoilTerms) -> Json:
    fields = {
        key: terms.find_horizon_term(key, value) if isinstance(value, str) else value
        for key, value in horizon.items()
        if key in PUBLIC_HORIZON_COLUMNS
    }
    return {key: value for key, value in fields.items() if value != ""}
