"""An observation as a response. `submissions.py` has the requests."""

from functools import cached_property
from typing import Any, Literal

from django.urls import reverse
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from backend.kinds import KINDS
from backend.kinds.spectrum.property_values import is_reliable
from backend.observations.files import get_renderings
from backend.observations.models import PRACTICE, Amendment, Observation, ObservationFile
from backend.observations.visibility import (
    can_view_position,
    get_visible_label,
    get_visible_observations,
    redact_observation,
)
from backend.places.advice import Advice, Adviser
from backend.places.ratings import SoilRater
from backend.profiles.records import Profile, ProfileHorizon, load_profiles
from backend.profiles.scan_horizons import find_scan_horizons
from backend.spectra.sample_values import convert_lab_values, convert_prediction
from ml.contract import Json
from mobile_api.serializers.base import CachedModelSerializer
from mobile_api.serializers.fields import LocalDateTimeField, TranslatedField, translate_text
from mobile_api.serializers.predictions import LabelSerializer, PredictionSerializer
from mobile_api.serializers.profiles import ProfileHorizonSerializer, ScanHorizonSerializer
from mobile_api.serializers.ratings import RatingSerializer


class ReadingsSerializer(serializers.Serializer):
    wavelengths_nm = serializers.ListField(child=serializers.FloatField())
    reflectance = serializers.ListField(child=serializers.ListField(child=serializers.FloatField(allow_null=True)))


class FileSerializer(CachedModelSerializer):
    picture_url = serializers.SerializerMethodField(help_text="An upright JPEG with no metadata.")
    readings_url = serializers.SerializerMethodField(help_text="The reflectance in a spectrum file.")
    original_url = serializers.SerializerMethodField(allow_null=True)

    class Meta:
        model = ObservationFile
        fields = ["name", "sha256", "size", "media_type", "picture_url", "readings_url", "original_url"]

    def get_picture_url(self, file: ObservationFile) -> str | None:
        return f"{self.get_original_url(file)}/picture" if file.is_image else None

    def get_readings_url(self, file: ObservationFile) -> str | None:
        return None if file.is_image else f"{self.get_original_url(file)}/readings"

    def get_original_url(self, file: ObservationFile) -> str:
        arguments = [self.context["member"].campaign.slug, file.observation.uuid, file.number]
        return self.context["origin"] + reverse("observation-original", args=arguments)


class AmendmentSerializer(CachedModelSerializer):
    class Meta:
        model = Amendment
        fields = ["changes", "reason", "created_at"]


class ObservationSerializer(CachedModelSerializer):
    """Members other than the sender and curators get the centre of a 0.2° cell, and nothing that names a person."""

    id = serializers.UUIDField(source="uuid")
    latitude = serializers.FloatField(source="position.y", allow_null=True)
    longitude = serializers.FloatField(source="position.x", allow_null=True)
    position_is_exact = serializers.SerializerMethodField()
    observed_at = LocalDateTimeField(source="local_time", allow_null=True)
    place = serializers.CharField(source="place.code", allow_null=True)
    sample = serializers.CharField(source="sample.code", allow_null=True)
    top_cm = serializers.FloatField(source="sample.top_cm", allow_null=True, help_text="The depth of its sample.")
    bottom_cm = serializers.FloatField(source="sample.bottom_cm", allow_null=True)
    horizon = serializers.SerializerMethodField(
        help_text="The horizon at its sample's depth, if its place has a profile."
    )
    horizons = serializers.SerializerMethodField(
        help_text="For a profile: its described, or else labelled or predicted, horizons with their lab values."
    )
    prediction = serializers.SerializerMethodField()
    label = serializers.SerializerMethodField()  # type: ignore[assignment]
    advice = serializers.SerializerMethodField(
        help_text="The campaign's advice for the label or a validated prediction, and for its place's lab values."
    )
    advice_note = serializers.SerializerMethodField(help_text="Why the class's advice is withheld, if it is.")
    ratings = serializers.SerializerMethodField(
        help_text="Of the lab values and reliable estimates for which the campaign has a range."
    )
    excluded_by = serializers.SerializerMethodField(help_text="Who gave the reason in `excluded`.")
    files = FileSerializer(source="file_list", many=True)
    amendments = AmendmentSerializer(source="amendment_list", many=True)
    failure = TranslatedField(allow_blank=True)

    class Meta:
        model = Observation
        fields = [
            *("id", "kind", "status", "prediction", "label", "advice", "advice_note", "ratings", "sender_agrees"),
            *("latitude", "longitude", "accuracy_m", "position_source", "position_is_exact"),
            *("observed_at", "time_source", "received_at", "place", "sample", "scale", "attributes", "flags"),
            *("top_cm", "bottom_cm", "horizon", "instrument", "soil_state", "soil_class", "horizons"),
            *("files", "missing_files", "failure", "excluded", "excluded_by", "amendments"),
        ]

    @extend_schema_field(PredictionSerializer(allow_null=True))
    def get_prediction(self, observation: Observation) -> Json | None:
        return self._present_value(observation, "prediction", observation.prediction)

    @extend_schema_field(LabelSerializer(allow_null=True))
    def get_label(self, observation: Observation) -> Json | None:
        return self._present_value(observation, "label", get_visible_label(self.context["member"], observation))

    @extend_schema_field(ScanHorizonSerializer(allow_null=True))
    def get_horizon(self, observation: Observation) -> Json | None:
        return self._horizons.get(observation.pk)

    @extend_schema_field(ProfileHorizonSerializer(many=True))
    def get_horizons(self, observation: Observation) -> list[ProfileHorizon]:
        profile = self._profiles.get(observation.pk)
        return profile.horizons if profile else []

    def get_excluded_by(self, observation: Observation) -> Literal["sender", "curator", "practice"] | None:
        if not observation.excluded:
            return None
        if observation.excluded_by_id is None:
            return "practice" if observation.excluded == PRACTICE else "curator"  # a curator's import has no author
        return "sender" if observation.excluded_by_id == observation.sender_id else "curator"

    def get_advice(self, observation: Observation) -> str:
        return "\n".join(self._advice[observation.pk].steps)

    def get_advice_note(self, observation: Observation) -> str:
        return "\n".join(self._advice[observation.pk].notes)

    @extend_schema_field(RatingSerializer(many=True))
    def get_ratings(self, observation: Observation) -> list[Json]:
        label = get_visible_label(self.context["member"], observation) or {}
        prediction = observation.prediction or {}
        measurements = [*convert_lab_values(label.get("properties", {})).items()]
        if is_reliable(prediction):
            measurements += convert_prediction(prediction).items()
        values = [self._rater.rate_value(code, measurement) for code, measurement in measurements]
        return [self._rating_serializer.to_representation(value) for value in values if value.range]

    @cached_property
    def _rater(self) -> SoilRater:
        return SoilRater(self.context["member"].campaign)

    @cached_property
    def _rating_serializer(self) -> RatingSerializer:
        return RatingSerializer()

    @cached_property
    def _advice(self) -> dict[int, Advice]:
        page = self._get_page()
        adviser = Adviser(self.context["member"], [observation.place_id for observation in page])
        return {observation.pk: adviser.advise(observation.place_id, [observation]) for observation in page}

    @cached_property
    def _horizons(self) -> dict[int, Json]:
        """The horizons by observation id. One query serves all observations of a page."""
        page = [observation for observation in self._get_page() if observation.sample_id]
        return find_scan_horizons(page, get_visible_observations(self.context["member"])) if page else {}

    @cached_property
    def _profiles(self) -> dict[int, Profile]:
        return load_profiles(self.context["member"], self._get_page())

    def _get_page(self) -> Any:
        return self.parent.instance if self.parent else [self.instance]

    def _present_value(self, observation: Observation, field_name: str, value: Json | None) -> Json | None:
        """Return the stored prediction or label `value` in its public form, with a URL for each rendering."""
        if not value:
            return None
        if value.get("advice"):
            value = value | {"advice": translate_text(value["advice"])}
        urls = {}
        for file_name in get_renderings(observation, value):
            arguments = [self.context["member"].campaign.slug, observation.uuid, field_name, file_name]
            stem = file_name.partition(".")[0]
            urls[f"{stem}_url"] = self.context["origin"] + reverse("observation-rendering", args=arguments)
        return KINDS[observation.kind].outputs.present(value, observation.scale) | urls

    def get_position_is_exact(self, observation: Observation) -> bool:
        return can_view_position(self.context["member"], observation)

    def to_representation(self, observation: Observation) -> dict[str, Any]:
        return redact_observation(self.context["member"], observation, super().to_representation(observation))
