from typing import Any

from django.db import migrations
from django.db.models import F


def rename_merged_classes(apps: Any, schema_editor: Any) -> None:
    """Apply class merges to the `likely` and `not_learned` of each observation's prediction."""
    merged_terms = apps.get_model("campaigns.Term").objects.filter(merged_into__isnull=False)
    observations = apps.get_model("observations.Observation").objects
    for campaign_id, kind in merged_terms.order_by().values_list("campaign", "kind").distinct():
        merges = dict(merged_terms.filter(campaign=campaign_id, kind=kind).values_list("code", "merged_into__code"))
        predicted = observations.filter(campaign=campaign_id, kind=kind, prediction__has_key="not_learned")
        for observation_id, stored in predicted.values_list("pk", "prediction").iterator():
            prediction = dict(stored)
            if "likely" in stored:
                prediction["likely"] = list(dict.fromkeys(merges.get(code, code) for code in stored["likely"]))
            excluded_codes = {*merges, *prediction.get("likely", [])}
            excluded_codes.update(entry["label"] for entry in stored.get("top", []) if entry["probability"] > 0)
            excluded_codes.update(horizon["label"] for horizon in stored.get("horizons", []))
            prediction["not_learned"] = [code for code in stored["not_learned"] if code not in excluded_codes]
            if prediction != stored:
                observations.filter(pk=observation_id).update(prediction=prediction)


def announce_withdrawn_advice(apps: Any, schema_editor: Any) -> None:
    """Put the observations that had advice without a label into the change feed, so that phones drop that advice."""
    advised = apps.get_model("observations.Observation").objects.filter(
        kind="leaf", is_confirmed=False, confidence__gt=F("campaign__advice_threshold"), prediction__flags=[]
    )
    advised.update(status=F("status"))


def refuse_unapproved_versions(apps: Any, schema_editor: Any) -> None:
    versions = apps.get_model("learning.ModelVersion").objects
    versions.filter(verdict__in=["pending", "superseded"]).update(verdict="refused")


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0006_quotas"),
        ("learning", "0003_promotion_and_advice"),
        ("observations", "0007_quotas"),
    ]

    operations = [
        migrations.RunPython(rename_merged_classes, migrations.RunPython.noop),
        migrations.RunPython(announce_withdrawn_advice, migrations.RunPython.noop),
        migrations.RunPython(migrations.RunPython.noop, refuse_unapproved_versions),
    ]
