from celery import shared_task

from backend.core.queues import ROLLUP_MERGE_TASK
from backend.maps import rollups


@shared_task(name=ROLLUP_MERGE_TASK)
def merge_count_deltas() -> None:
    rollups.merge_count_deltas()
