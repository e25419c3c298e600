"""Distributing the prediction of a map's windows among idle workers.

The map's job keeps two WindowTasks unclaimed, with their inputs in the storage, and predicts the other windows itself.
At the end it also predicts every task that is not done. So it never waits for a worker, and survives a worker's crash.
"""

import io
from functools import lru_cache
from itertools import islice
from uuid import uuid4

import numpy as np
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from rasterio.windows import Window

from backend.core import storage
from backend.core.messaging import send_task_on_commit
from backend.core.queues import WINDOW_PREDICTION_TASK
from backend.soilmaps.models import WindowTask
from ml.soilmaps.outputs.window_prediction import WindowArrays, WindowPredictor

LOCAL_WINDOW_COUNT = 4  # for a map of this size, distributing would take longer than predicting
MAX_UNCLAIMED_TASKS = 2


def distribute_windows(base_directory: str, predictor: WindowPredictor, windows: WindowArrays) -> WindowArrays:
    """Yield the predicted bands of each of `windows`, in any order.

    Each attempt of a job exchanges its files in a new subdirectory of `base_directory` in the storage.
    """
    windows = iter(windows)
    for window, features in islice(windows, LOCAL_WINDOW_COUNT):
        yield window, predictor.predict_bands(features)

    directory = f"{base_directory}/{uuid4().hex}"
    tasks = WindowTask.objects.filter(directory=directory)
    pending_windows: dict[WindowTask, Window] = {}
    try:
        for index, (window, features) in enumerate(windows):
            if index == 0:
                default_storage.save(_get_predictor_path(directory), ContentFile(predictor.to_bytes()))
            if tasks.filter(is_claimed=False).count() < MAX_UNCLAIMED_TASKS:
                pending_windows[_create_task(directory, features)] = window
            else:
                yield window, predictor.predict_bands(features)
            for task in tasks.filter(is_done=True, pk__in=[task.pk for task in pending_windows]):
                yield pending_windows.pop(task), _pop_array(task.output_path)
                default_storage.delete(task.input_path)
        for task, window in reversed(pending_windows.items()):  # workers claim the oldest first
            cancelled_count, _ = tasks.filter(pk=task.pk, is_done=False).delete()
            if cancelled_count:
                yield window, predictor.predict_bands(_pop_array(task.input_path))
            else:
                yield window, _pop_array(task.output_path)
    finally:
        WindowTask.objects.filter(directory__startswith=base_directory).delete()  # also those of a crashed attempt
        storage.delete_directory(base_directory)


def run_window_tasks() -> None:
    """Claim and predict windows until none is unclaimed."""
    while task := claim_window_task():
        try:
            predictor = _load_predictor(task.directory)
            _save_array(task.output_path, predictor.predict_bands(_load_array(task.input_path)))
        except FileNotFoundError:  # the map's job has cancelled the task
            continue
        updated_count = WindowTask.objects.filter(pk=task.pk).update(is_done=True)
        if not updated_count:
            default_storage.delete(task.output_path)


@transaction.atomic
def claim_window_task() -> WindowTask | None:
    task = WindowTask.objects.filter(is_claimed=False).select_for_update(skip_locked=True).order_by("id").first()
    if task:
        task.is_claimed = True
        task.save()
    return task


@transaction.atomic
def _create_task(directory: str, features: np.ndarray) -> WindowTask:
    task = WindowTask.objects.create(directory=directory)
    _save_array(task.input_path, features)
    send_task_on_commit(WINDOW_PREDICTION_TASK)
    return task


def _get_predictor_path(directory: str) -> str:
    return f"{directory}/model"


@lru_cache(maxsize=1)
def _load_predictor(directory: str) -> WindowPredictor:
    return WindowPredictor.from_bytes(storage.read_bytes(_get_predictor_path(directory)))


def _save_array(path: str, array: np.ndarray) -> None:
    buffer = io.BytesIO()
    np.save(buffer, array)
    default_storage.save(path, ContentFile(buffer.getvalue()))


def _load_array(path: str) -> np.ndarray:
    return np.load(io.BytesIO(storage.read_bytes(path)))


def _pop_array(path: str) -> np.ndarray:
    array = _load_array(path)
    default_storage.delete(path)
    return array
