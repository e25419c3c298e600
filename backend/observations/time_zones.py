"""Times that were submitted with no UTC offset follow the campaign's time zone when it changes."""

from datetime import UTC, timedelta
from zoneinfo import ZoneInfo

from django.db import transaction

from backend.campaigns.models import Campaign
from backend.jobs.models import Job
from backend.jobs.registry import JobName
from backend.jobs.services import enqueue_job


def request_time_recomputation(campaign: Campaign) -> Job:
    return enqueue_job(
        JobName.RECOMPUTE_ASSUMED_TIMES,
        f"recompute times {campaign.slug}",
        campaign_id=campaign.pk,
    )


def recompute_assumed_times(job: Job, campaign_id: int) -> str:
    """Keep the local clock time of each observation flagged `time_zone_assumed`, and apply the current time zone."""
    campaign = Campaign.objects.get(pk=campaign_id)
    time_zone = ZoneInfo(campaign.time_zone)
    observations = campaign.observations.filter(flags__contains=["time_zone_assumed"])
    updated_count = 0
    for pk in list(observations.values_list("pk", flat=True)):
        row = observations.filter(pk=pk)
        with transaction.atomic():
            observation = (
                row.select_for_update(no_key=True).only("campaign", "observed_at", "utc_offset_minutes").first()
            )
            if observation is None or observation.local_time is None:  # erased or amended since the listing
                continue
            local_time = observation.local_time.replace(tzinfo=time_zone)
            offset_minutes = (local_time.utcoffset() or timedelta()) // timedelta(minutes=1)
            if offset_minutes != observation.utc_offset_minutes:
                updated_count += row.update(observed_at=local_time.astimezone(UTC), utc_offset_minutes=offset_minutes)
    return f"Times moved to {campaign.time_zone}: {updated_count:,}."
