"""Instruments, samples and lab results."""

from pathlib import PurePath
from typing import Any

import django_filters
from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import extend_schema
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from backend.campaigns.permissions import Action, has_permission
from backend.curation.imports.lab_sheets import read_small_sheet
from backend.curation.imports.requests import LAB_SHEET
from backend.curation.imports.uploads import confirm_upload, create_upload, is_small_table
from backend.jobs.models import Job
from backend.jobs.registry import JobName
from backend.kinds.imports.items import ImportOptions
from backend.kinds.spectrum.lab_sheets import read_results
from backend.labels.models import LabBatch
from backend.observations.models import Instrument, Sample
from backend.observations.sample_records import delete_sample, record_sample
from backend.spectra import lab
from backend.spectra.instruments import record_instrument
from backend.spectra.lab_preview import preview_batch
from backend.spectra.sample_selection import select_samples_for_lab
from mobile_api.serializers.lab import (
    InstrumentSerializer,
    LabBatchDetailSerializer,
    LabBatchSerializer,
    LabJobSerializer,
    LabResultsSerializer,
    LabSheetSerializer,
    PreviewSerializer,
    SampleCodeQuerySerializer,
    SampleDetailsSerializer,
    SampleSelectionQuerySerializer,
    SampleSerializer,
)
from mobile_api.views.base import BoundedJSONParser, CampaignViewSet


class InstrumentViewSet(ListModelMixin, CampaignViewSet):
    """List the campaign's spectrometers."""

    queryset = Instrument.objects.none()
    serializer_class = InstrumentSerializer

    def get_queryset(self) -> QuerySet[Instrument]:
        return self.member.campaign.instruments.all()

    @extend_schema(responses={200: InstrumentSerializer})
    def create(self, request: Request, slug: str) -> Response:
        """Register a spectrometer, or update the given fields of a registered one."""
        self.require_permission(Action.CURATE)
        fields = self.validate_body(InstrumentSerializer)
        code = fields.pop("code")
        instrument = record_instrument(self.member.campaign, code, fields)
        return Response(self.get_serializer(instrument).data)


class SampleFilter(django_filters.FilterSet):
    lab_state = django_filters.ChoiceFilter(choices=lab.LabState.choices)


class SampleViewSet(ListModelMixin, CampaignViewSet):
    """List the samples that you recorded. Experts and curators get all samples."""

    queryset = lab.annotate_lab_state(Sample.objects.none())
    serializer_class = SampleSerializer
    filter_backends = [DjangoFilterBackend]
    filterset_class = SampleFilter

    def get_queryset(self) -> QuerySet[Sample]:
        samples = lab.annotate_lab_state(self.member.campaign.samples.all())
        if has_permission(self.member, Action.REVIEW):
            return samples
        return samples.filter(Q(recorded_by=self.member.user_id) | Q(located_by=self.member.user_id))

    @extend_schema(request=SampleDetailsSerializer, responses={200: SampleSerializer})
    def create(self, request: Request, slug: str) -> Response:
        """Record a soil sample, or the time at which it was sent to the lab."""
        self.require_permission(Action.SUBMIT)
        fields = self.validate_body(SampleDetailsSerializer)
        code = fields.pop("code")
        sample = record_sample(self.member, code, fields)
        if sample.pk:
            sample = lab.annotate_lab_state(Sample.objects.all()).get(pk=sample.pk)
        return Response(self.get_serializer(sample).data)

    @extend_schema(parameters=[SampleCodeQuerySerializer], responses={204: None}, filters=False)
    def delete_by_code(self, request: Request, slug: str) -> Response:
        """Delete a sample that you recorded by mistake, unless it has scans or has been to the lab."""
        self.require_permission(Action.SUBMIT)
        delete_sample(self.member, self.validate_query(SampleCodeQuerySerializer)["code"])
        return Response(status=204)

    @extend_schema(parameters=[SampleSelectionQuerySerializer], responses=SampleSerializer(many=True), filters=False)
    def select_for_lab(self, request: Request, slug: str) -> Response:
        """List the scanned samples whose lab analysis would improve the model most, the most informative first."""
        self.require_permission(Action.REVIEW)
        query = self.validate_query(SampleSelectionQuerySerializer)
        samples = select_samples_for_lab(self.member.campaign, query["count"])
        return Response(self.get_serializer(samples, many=True).data)


class LabBatchViewSet(ListModelMixin, RetrieveModelMixin, CampaignViewSet):
    """Batches of lab results, for experts and curators."""

    queryset = LabBatch.objects.none()
    parser_classes = [BoundedJSONParser, MultiPartParser]

    def get_queryset(self) -> QuerySet[LabBatch]:
        self.require_permission(Action.REVIEW)
        return self.member.campaign.lab_batches.all()

    def get_serializer_class(self) -> type[LabBatchSerializer]:
        return LabBatchDetailSerializer if self.action == "retrieve" else LabBatchSerializer

    @extend_schema(
        request={"application/json": LabResultsSerializer, "multipart/form-data": LabSheetSerializer},
        responses={200: PreviewSerializer, 201: PreviewSerializer, 202: LabJobSerializer},
    )
    def create(self, request: Request, slug: str) -> Response:
        """Record results, as JSON or as the lab's spreadsheet. The request is idempotent.

        A spreadsheet over 1 MB, unpacked, is read by a job, and the response has the status 202.
        """
        self.require_permission(Action.REVIEW)
        campaign = self.member.campaign
        if self.has_json_body:
            fields = self.validate_body(LabResultsSerializer)
            sheet = read_results(fields["results"], campaign.get_properties())
        else:
            fields = self.validate_body(LabSheetSerializer)
            if not is_small_table(fields["file"], fields["file"].name):
                return self._queue_sheet(fields)
            sheet = read_small_sheet(campaign, b"".join(fields["file"].chunks()))
        name = fields.get("name") or PurePath(fields["file"].name).stem
        replaces = fields["replaces"]

        if fields["preview"]:
            self.is_audited = False
            batch = None
            preview = preview_batch(campaign, name, sheet.measurements, replaces)
        else:
            batch, preview = lab.record_batch(campaign, self.member.user, name, sheet.measurements, replaces=replaces)
        serializer = PreviewSerializer(
            {
                "batch": batch,
                "results": preview.result_count,
                "properties": preview.properties,
                "new_properties": preview.new_properties,
                "matched": preview.matched_count,
                "unmatched": preview.unmatched_codes,
                "supersedes": preview.supersedes,
                "dropped": preview.dropped_codes,
                "overlaps": preview.overlaps,
                "remarks": sheet.remarks,
            }
        )
        is_created = batch is not None and not preview.duplicate_of
        return Response(serializer.data, 201 if is_created else 200)

    def _queue_sheet(self, fields: dict[str, Any]) -> Response:
        options = ImportOptions(name=fields.get("name", ""), replaces=fields["replaces"])
        upload = create_upload(self.member.campaign, LAB_SHEET, fields["file"], options)
        job = confirm_upload(upload, self.member.user, is_preview=fields["preview"])
        return Response(LabJobSerializer(job).data, 202)

    @extend_schema(responses={200: LabJobSerializer})
    def retrieve_job(self, request: Request, slug: str, pk: int) -> Response:
        """Return the job that reads a large spreadsheet."""
        self.require_permission(Action.REVIEW)
        jobs = Job.objects.filter(
            name=JobName.IMPORT_UPLOAD, arguments__campaign_id=self.member.campaign_id, arguments__kind=LAB_SHEET
        )
        return Response(LabJobSerializer(get_object_or_404(jobs, pk=pk)).data)

    @extend_schema(responses={200: LabBatchSerializer})
    def withdraw_batch(self, request: Request, **kwargs: Any) -> Response:
        """Withdraw a batch. Its results stay stored but are not used. A batch that it superseded is reinstated."""
        batch = self.get_object()
        lab.withdraw_batch(batch)
        return Response(self.get_serializer(batch).data)

    @extend_schema(request=None, responses={200: LabBatchSerializer})
    def reinstate_batch(self, request: Request, **kwargs: Any) -> Response:
        """Put a superseded or withdrawn batch back in force."""
        batch = self.get_object()
        lab.reinstate_batch(batch)
        return Response(self.get_serializer(batch).data)
