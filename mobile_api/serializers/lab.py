"""Instruments, samples and lab results."""

from typing import Any

from drf_spectacular.utils import extend_schema_field, extend_schema_serializer
from rest_framework import serializers

from backend.labels.models import LabBatch, LabResult
from backend.observations.models import CODE_LENGTH, Instrument, Sample
from backend.observations.visibility import can_view_lab_results
from backend.spectra import lab
from mobile_api.serializers.base import PositionSerializer
from mobile_api.serializers.fields import FiniteFloatField, UuidStringField
from mobile_api.serializers.places import PLACE_ID_HELP


class InstrumentSerializer(serializers.ModelSerializer):
    class Meta:
        model = Instrument
        fields = ["code", "axis_unit", "quantity", "from_nm", "to_nm", "is_reference"]


class SampleSerializer(serializers.ModelSerializer):
    lab_state = serializers.SerializerMethodField(help_text="kept, out or analysed.")

    class Meta:
        model = Sample
        fields = ["code", "top_cm", "bottom_cm", "sent_at", "lab_state"]

    def get_lab_state(self, sample: Any) -> str:
        """Return the annotated state. To a member who may not view the results, a sample is never `analysed`."""
        if sample.pk and can_view_lab_results(self.context["member"], sample):
            return sample.lab_state
        return lab.LabState.OUT if sample.sent_at else lab.LabState.KEPT


class SampleDetailsSerializer(PositionSerializer):
    code = serializers.CharField(max_length=CODE_LENGTH)
    place = serializers.CharField(max_length=CODE_LENGTH, required=False)
    place_id = UuidStringField(required=False, allow_null=True, help_text=PLACE_ID_HELP)
    top_cm = FiniteFloatField(required=False, allow_null=True)
    bottom_cm = FiniteFloatField(required=False, allow_null=True)
    sent_at = serializers.DateTimeField(required=False, allow_null=True, help_text="When it was sent to the lab.")


class SampleCodeQuerySerializer(serializers.Serializer):
    code = serializers.CharField(max_length=CODE_LENGTH)


class SampleSelectionQuerySerializer(serializers.Serializer):
    count = serializers.IntegerField(min_value=1, max_value=500, default=20)


@extend_schema_serializer(component_name="StatedResult")
class ReportedResultSerializer(serializers.Serializer):
    sample = serializers.CharField(max_length=CODE_LENGTH)
    property = serializers.CharField(max_length=200, help_text="Such as SOC, or pH (CaCl2).")
    value = serializers.CharField(max_length=40, help_text="A number, or a limit such as <0.1.")
    unit = serializers.CharField(max_length=20, required=False, allow_blank=True)
    method = serializers.CharField(max_length=200, required=False, allow_blank=True)


class LabBatchFieldsSerializer(serializers.Serializer):
    replaces = serializers.CharField(max_length=200, default="", help_text="The name or ID of a batch to supersede.")
    preview = serializers.BooleanField(default=False, help_text="Report what would be recorded, and store nothing.")


class LabResultsSerializer(LabBatchFieldsSerializer):
    name = serializers.CharField(max_length=200)
    results = ReportedResultSerializer(many=True)


class LabSheetSerializer(LabBatchFieldsSerializer):
    name = serializers.CharField(max_length=200, required=False, help_text="By default, the file's name.")
    file = serializers.FileField(help_text="CSV or xlsx.")


class LabJobSerializer(serializers.Serializer):
    job = serializers.IntegerField(source="pk")
    status = serializers.CharField(help_text="queued, running, done or failed.")
    progress = serializers.FloatField(help_text="From 0 to 1.")
    message = serializers.CharField(help_text="Once it has ended, the report or the error.")


class LabResultSerializer(serializers.ModelSerializer):
    # Defines only the schema of `LabBatchDetailSerializer.get_results`.
    sample = serializers.CharField()
    property = serializers.CharField()
    unit = serializers.CharField()

    class Meta:
        model = LabResult
        fields = [
            *("sample", "property", "value", "unit", "qualifier", "method"),
            *("stated_value", "stated_unit", "stated_text"),
        ]


class LabBatchSerializer(serializers.ModelSerializer):
    class Meta:
        model = LabBatch
        fields = ["id", "name", "state", "superseded_by", "is_library", "created_at"]


class LabBatchDetailSerializer(LabBatchSerializer):
    results = serializers.SerializerMethodField()

    class Meta(LabBatchSerializer.Meta):
        fields = [*LabBatchSerializer.Meta.fields, "results"]

    @extend_schema_field(LabResultSerializer(many=True))
    def get_results(self, batch: LabBatch) -> list[dict[str, Any]]:
        """Read plain rows, since a batch may have 300,000."""
        names = LabResultSerializer.Meta.fields
        lookups = {"sample": "code", "property": "property__code", "unit": "property__unit"}
        rows = batch.results.order_by("id").values_list(*(lookups.get(name, name) for name in names))
        return [dict(zip(names, row, strict=True)) for row in rows]


class OverlapSerializer(LabBatchSerializer):
    shared_count = serializers.IntegerField(help_text="The number of samples in both batches.")

    class Meta(LabBatchSerializer.Meta):
        fields = [*LabBatchSerializer.Meta.fields, "shared_count"]


class PreviewSerializer(serializers.Serializer):
    batch = LabBatchSerializer(allow_null=True, help_text="Null for a preview.")
    results = serializers.IntegerField(help_text="The number of results.")
    properties = serializers.DictField(child=serializers.IntegerField(), help_text="The result count by property.")
    new_properties = serializers.ListField(child=serializers.CharField())
    matched = serializers.IntegerField(help_text="The number of sample codes that the campaign has.")
    unmatched = serializers.ListField(child=serializers.CharField(), help_text="Codes that are kept for later samples.")
    supersedes = LabBatchSerializer(allow_null=True)
    dropped = serializers.ListField(
        child=serializers.CharField(), help_text="Codes that have results in the superseded batch, and none in this."
    )
    overlaps = OverlapSerializer(many=True, help_text="Batches that share samples with this one, and stay in force.")
    remarks = serializers.ListField(child=serializers.CharField(), help_text="How each column and row was read.")
