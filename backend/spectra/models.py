from django.contrib.gis.db import models
from django.contrib.postgres.functions import RandomUUID
from django.contrib.postgres.indexes import GistIndex
from django.db.models.functions import Now

from backend.campaigns.models import Campaign
from backend.observations.models import Sample, build_position_field


class SampleAnalysis(models.Model):
    """The lab values of one sample code, derived from the results in force. Results may precede their sample."""

    # Written by sample_analyses.py.
    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="sample_analyses", db_index=False)
    key = models.TextField()  # the code in upper case
    uuid = models.UUIDField(db_default=RandomUUID(), unique=True)  # its feature id, which does not reveal the code
    received_at = models.DateTimeField(db_default=Now())
    properties = models.JSONField()  # a LabValue by property code
    values = models.JSONField()  # as in `Observation.values`

    # Written by the triggers in sql/analyses.sql.
    sample = models.OneToOneField(Sample, models.DO_NOTHING, null=True, related_name="analysis")
    position = models.PointField(null=True)  # the sample's, or else its place's
    locator_id = models.IntegerField(null=True)  # the user who supplied `position`
    is_included = models.BooleanField(db_default=False)  # false for a standard, or if all its scans are excluded
    is_standalone = models.BooleanField(db_default=False)  # included, and no scan represents it on the map
    cell = build_position_field("coarse_cell", field=models.PointField(spatial_index=False))
    position_key = build_position_field("map_key", field=models.BigIntegerField())
    cell_key = build_position_field("coarse_cell", "map_key", field=models.BigIntegerField())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["campaign", "key"], name="one_analysis_per_code")]
        indexes = [
            models.Index(fields=["campaign", "id"], name="analysis_page_idx"),
            models.Index(fields=["campaign", "position_key"], name="analysis_position_key_idx"),
            models.Index(fields=["campaign", "cell_key"], name="analysis_cell_key_idx"),
            GistIndex(fields=["cell"], name="analysis_cell_idx"),
        ]
