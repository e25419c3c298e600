"""The curators' admin. Importing a module registers its pages."""

from django.contrib import admin
from django.contrib.auth.models import Group

from backend.curation.admin import (
    advice,
    audit_log,
    campaigns,
    imports,
    instruments,
    invitations,
    jobs,
    lab_batches,
    lab_results,
    layers,
    members,
    model_versions,
    observations,
    places,
    questions,
    reference_photos,
    samples,
    sampling_plans,
    soil_maps,
    tokens,
    withdrawals,
    zones,
)

__all__ = [
    "advice",
    "audit_log",
    "campaigns",
    "imports",
    "instruments",
    "invitations",
    "jobs",
    "lab_batches",
    "lab_results",
    "layers",
    "members",
    "model_versions",
    "observations",
    "places",
    "questions",
    "reference_photos",
    "samples",
    "sampling_plans",
    "soil_maps",
    "tokens",
    "withdrawals",
    "zones",
]

admin.site.unregister(Group)  # roles belong to campaigns
