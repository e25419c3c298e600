import re
from typing import TypedDict
from uuid import uuid4

from django.contrib.auth.models import User
from django.contrib.gis.db import models
from django.contrib.postgres.fields import ArrayField

from backend.campaigns.models import Campaign
from backend.jobs.models import Job
from ml.soilmaps.metrics import Legend, StoredCovariate

VERSION_KEY_FIELDS = ("name", "top_cm", "bottom_cm")  # equal among the versions of one map


class Layer(models.Model):
    """An input file with its reading options. It is immutable while in use, so that versions get one input."""

    class Role(models.TextChoices):
        DEM = "dem", "elevation (GeoTIFF)"
        COVARIATE = "covariate", "numbers (GeoTIFF, or polygons)"
        CATEGORICAL = "categorical", "categories (GeoTIFF, or polygons)"
        POINTS = "points", "points to learn from (table)"
        POLYGONS = "polygons", "an old soil map to learn from (polygons)"
        TEST_POINTS = "test_points", "independent points to check on (table)"
        LEGEND = "legend", "map units and their higher levels (table)"
        SCENES = "scenes", "Sentinel-2 scenes (zip of GeoTIFFs)"
        ALLOWED = "allowed", "where sampling is allowed (polygons)"

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="layers")
    name = models.CharField(max_length=100, blank=True, help_text="As rules will call it. By default the file's.")
    role = models.CharField("holds", max_length=20, choices=Role)
    unit = models.CharField(max_length=20, blank=True)
    column = models.CharField(max_length=100, blank=True, help_text="Of polygons with numbers or categories.")
    crs = models.TextField("coordinate system", blank=True, help_text="Of a table's x and y, such as EPSG:32633.")
    encoding = models.CharField(
        max_length=40, blank=True, help_text="Of a table or shapefile, such as Windows-1252. By default it is detected."
    )
    column_mapping = models.JSONField(default=dict, blank=True, editable=False)  # overrides by heading
    file_name = models.CharField(max_length=200, editable=False)
    path = models.CharField(max_length=200, editable=False)
    legend_path = models.CharField(max_length=200, blank=True, editable=False)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.name}: {self.get_role_display().partition(' (')[0]}"

    def is_in_use(self) -> bool:
        """Return whether a run that has finished, or may yet finish, depends on this layer."""
        return any(not run.has_failed for run in self.list_runs())

    def list_runs(self) -> list[Run]:
        return [*self.soilmap_set.select_related("job"), *self.samplingplan_set.select_related("job")]


POINT_ROLES = (Layer.Role.POINTS, Layer.Role.TEST_POINTS)
COVARIATE_ROLES = (Layer.Role.COVARIATE, Layer.Role.CATEGORICAL)


class Run(models.Model):
    """A computation on layers, with its job and its output files."""

    campaign = models.ForeignKey(Campaign, models.CASCADE)
    name = models.CharField(max_length=100)
    is_shown = models.BooleanField("shown to members", default=True, help_text="On the map page and on phones.")
    layers = models.ManyToManyField(Layer)
    settings = models.JSONField()
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    key = models.UUIDField(default=uuid4, unique=True)
    file_names = ArrayField(models.CharField(max_length=100), default=list)
    summary = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    @property
    def has_failed(self) -> bool:
        return not self.finished_at and (not self.job or self.job.is_finished)

    def get_storage_path(self, file_name: str) -> str:
        return f"soilmaps/{self.key}/{file_name}"


class MapSummary(TypedDict):
    """The content of a finished `SoilMap.metrics`: an excerpt of figures.json, and the main metrics as text."""

    legend: Legend
    bounds: list[float]
    unit: str
    covariates: list[StoredCovariate]
    method: str
    headline: str


class SoilMap(Run):
    """Maps of one name and depth interval are versions of each other. Members see the newest finished, shown one."""

    top_cm = models.FloatField(null=True, help_text="Of the mapped depth interval. Null if the map has none.")
    bottom_cm = models.FloatField(null=True)
    smoothing = models.FloatField(null=True, help_text="Of the depth splines. Null if the map uses none.")
    version = models.PositiveIntegerField()
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+", verbose_name="edited from")
    selection = models.JSONField(null=True, help_text="Which of the campaign's observations it learns from, if any.")
    rules = models.TextField(blank=True)
    metrics = models.JSONField(default=dict)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["campaign", *VERSION_KEY_FIELDS, "version"], name="one_map_per_version", nulls_distinct=False
            )
        ]

    def __str__(self) -> str:
        return f"{self.display_name}, version {self.version}"

    @property
    def display_name(self) -> str:
        """The name, followed by the depth interval unless the name already states it."""
        if self.top_cm is None:
            return self.name
        top = f"{self.top_cm:g}"
        bottom = f"{self.bottom_cm:g}"
        if re.search(rf"(?<![\d.]){re.escape(top)}\D+{re.escape(bottom)} ?cm", self.name):
            return self.name
        return f"{self.name}, {top}\N{EN DASH}{bottom} cm"


class WindowTask(models.Model):
    """A window of a map that any worker may predict: see distribution.py."""

    directory = models.CharField(max_length=100, db_index=True)
    is_claimed = models.BooleanField(default=False)
    is_done = models.BooleanField(default=False)

    @property
    def input_path(self) -> str:
        return f"{self.directory}/{self.pk}.cells"

    @property
    def output_path(self) -> str:
        return f"{self.directory}/{self.pk}.layers"


class SamplingPlan(Run):
    points = models.MultiPointField(null=True, spatial_index=False, help_text="In the order of their numbers.")

    def __str__(self) -> str:
        return self.name
