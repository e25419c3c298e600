"""Records of what members did: their daily uploads, and the audit log."""

from django.contrib.auth.models import User
from django.contrib.gis.db import models

from backend.campaigns.models.campaigns import Campaign


class Usage(models.Model):
    """A contributor's uploads on one UTC day, which count against the quota."""

    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="+", db_index=False)
    sender = models.ForeignKey(User, models.CASCADE, related_name="+")
    day = models.DateField()
    observation_count = models.PositiveIntegerField()
    byte_count = models.PositiveBigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["campaign", "sender", "day"], name="one_usage_a_day")]


class AuditEntry(models.Model):
    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="audit_log")
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    subject = models.CharField(max_length=200, db_index=True)
    change = models.TextField()
    created_at = models.DateTimeField("time", auto_now_add=True)

    class Meta:
        verbose_name = "change"
        verbose_name_plural = "audit log"

    def __str__(self) -> str:
        return self.change
