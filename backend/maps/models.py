from typing import TypedDict
from uuid import uuid4

from django.contrib.gis.db import models
from django.contrib.postgres.fields import ArrayField

from backend.campaigns.models import Campaign


class ZoneLayer(models.Model):
    """A set of districts or fields, by which observations are filtered and summarised."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="zone_layers")
    name = models.CharField(max_length=100)
    is_shared = models.BooleanField(
        "shown to all members", default=False, help_text="Leave this off for fields, whose outlines give farms away."
    )

    def __str__(self) -> str:
        return self.name


class Zone(models.Model):
    layer = models.ForeignKey(ZoneLayer, models.CASCADE, related_name="zones")
    name = models.CharField(max_length=200)
    shape = models.GeometryField()

    def __str__(self) -> str:
        return self.name


class TileSet(TypedDict):
    """The content of `BaseMap.tile_set`. The keys are those of TileJSON."""

    vector_layers: list[str]  # only the names; empty for raster tiles
    minzoom: int
    maxzoom: int
    bounds: list[float]


class BaseMap(models.Model):
    """The installation's base map, with either a provider's `url` or a PMTiles file's `path`: see base_maps.py."""

    key = models.UUIDField(primary_key=True, default=uuid4)
    url = models.CharField(max_length=500, blank=True)
    path = models.CharField(max_length=200, blank=True)
    file_name = models.CharField(max_length=255, blank=True)
    credit = models.CharField(max_length=200, blank=True)
    tile_set = models.JSONField()

    def __str__(self) -> str:
        return self.url or self.file_name


class Rollup(models.Model):
    """A database view of exact counts and sums: see rollups.py. Rows with the same primary key must be summed."""

    pk = models.CompositePrimaryKey("campaign_id", "measure", "level", "key", "kind", "current_class", "is_confirmed")
    campaign = models.ForeignKey(Campaign, models.DO_NOTHING, related_name="rollups")
    measure = models.TextField(help_text="A soil property, or nothing for all observations.")
    level = models.SmallIntegerField()
    key = models.BigIntegerField()
    kind = models.TextField()
    current_class = models.TextField()
    is_confirmed = models.BooleanField()
    count = models.BigIntegerField()
    total = models.FloatField()

    class Meta:
        managed = False


class SortedRollup(models.Model):
    """A database view of the numbers that a range filter compares, sorted for binary search: see rollups.py."""

    pk = models.CompositePrimaryKey(
        "campaign_id", "filter_name", "level", "key", "kind", "current_class", "is_confirmed"
    )
    campaign = models.ForeignKey(Campaign, models.DO_NOTHING, related_name="sorted_rollups")
    filter_name = models.TextField()
    level = models.SmallIntegerField()
    key = models.BigIntegerField()
    kind = models.TextField()
    current_class = models.TextField()
    is_confirmed = models.BooleanField()
    numbers = ArrayField(models.FloatField())
    sign = models.IntegerField(help_text="-1 for an unmerged removal, and otherwise 1.")

    class Meta:
        managed = False
        db_table = "maps_sorted_rollup"
