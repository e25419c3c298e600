"""Each contributor's daily upload quota. Usage is counted in PostgreSQL, so it holds across processes."""

import time

from django.utils import timezone

from backend.campaigns.limits import LimitExceededError
from backend.campaigns.models import Campaign
from backend.core.statements import execute_prepared

DAY_SECONDS = 86_400
BYTES_PER_GB = 2**30

_SELECT_USAGE = """
SELECT observation_count, byte_count FROM campaigns_usage WHERE (campaign_id, sender_id, day) = (%s, %s, %s)
"""
_ADD_USAGE = """
INSERT INTO campaigns_usage AS stored (campaign_id, sender_id, day, observation_count, byte_count)
VALUES (%s, %s, %s, %s, %s)
ON CONFLICT (campaign_id, sender_id, day) DO UPDATE SET
    observation_count = stored.observation_count + excluded.observation_count,
    byte_count = stored.byte_count + excluded.byte_count
"""


class QuotaExceededError(LimitExceededError):
    """Unlike a rate limit, it applies only to uploads, and lasts until the next day."""


def check_quota(campaign: Campaign, sender_id: int, observation_count: int, byte_count: int) -> None:
    """Raise QuotaExceededError if this upload would take the sender over the quota of the current UTC day."""
    rows = execute_prepared(_SELECT_USAGE, [campaign.pk, sender_id, timezone.now().date()])
    used_observations, used_bytes = rows[0] if rows else (0, 0)
    exceeds_count = used_observations + observation_count > campaign.daily_observations
    exceeds_size = used_bytes + byte_count > campaign.daily_gb * BYTES_PER_GB
    if exceeds_count or exceeds_size:
        quota = f"{campaign.daily_observations:,} observations or {campaign.daily_gb:g} GB"
        seconds_until_midnight = -time.time() % DAY_SECONDS
        raise QuotaExceededError(
            f"Over the quota of {quota} a day. Keep it, and send it tomorrow.", seconds_until_midnight
        )


def record_usage(campaign: Campaign, sender_id: int, observation_count: int, byte_count: int) -> None:
    """Add an upload to today's usage. Call this last in a transaction: its row lock serialises the sender's uploads."""
    execute_prepared(_ADD_USAGE, [campaign.pk, sender_id, timezone.now().date(), observation_count, byte_count])
