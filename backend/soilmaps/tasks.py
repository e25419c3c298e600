from celery import shared_task

from backend.core.queues import WINDOW_PREDICTION_TASK


@shared_task(name=WINDOW_PREDICTION_TASK)
def predict_windows() -> None:
    from backend.soilmaps.distribution import run_window_tasks  # workers of other queues need not load numba

    run_window_tasks()
