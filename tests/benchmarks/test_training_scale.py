"""The training job on 50,000 synthetic leaf labels whose features are cached, in a process of its own."""

import os
import subprocess
import sys
import time
from itertools import batched
from uuid import uuid4

import numpy as np
import pytest
import safetensors.numpy
from django.conf import settings
from django.db import connection

from backend.campaigns.services import create_campaign
from backend.core.bulk import insert_rows
from backend.jobs.runner import claim_job
from backend.labels.models import Label
from backend.learning.feature_cache import get_encoder
from backend.learning.models import CachedFeatures, DatasetItem
from backend.learning.scheduling import request_training
from backend.observations.models import Observation
from ml.leaf.synthetic import CLASSES
from ml.leaf.textures import BLOCK_WIDTHS
from tests.support import databases

pytestmark = pytest.mark.benchmark

FACTOR_COUNT = 50
PHOTO_BYTES = 15_000


def insert_labelled_leaves(campaign, count, seed):
    """Features are correlated through shared factors, as real ones are, and the classes overlap."""
    fixed_rng = np.random.default_rng(0)
    loadings = fixed_rng.standard_normal((FACTOR_COUNT, sum(BLOCK_WIDTHS)), np.float32) / FACTOR_COUNT**0.5
    class_means = 0.3 * fixed_rng.standard_normal((len(CLASSES), FACTOR_COUNT), np.float32)
    rng = np.random.default_rng(seed)
    for batch in batched(rng.integers(len(CLASSES), size=count).tolist(), 1000, strict=False):
        factors = class_means[list(batch)] + rng.standard_normal((len(batch), FACTOR_COUNT), np.float32)
        textures = factors @ loadings + 0.5 * rng.standard_normal((len(batch), sum(BLOCK_WIDTHS)), np.float32)
        labels = [{"label": CLASSES[index], "second": None} for index in batch]
        fields = {"campaign": campaign, "kind": "leaf", "metadata": {}, "is_processed": True, "priority": None}
        observations = Observation.objects.bulk_create(
            Observation(uuid=uuid4(), label=label | {"source": "import"}, current_class=label["label"], **fields)
            for label in labels
        )
        Label.objects.bulk_create(
            Label(observation=observation, value=label, source="import")
            for observation, label in zip(observations, labels, strict=True)
        )
        insert_rows(
            [
                CachedFeatures(
                    observation=observation, encoder=get_encoder("leaf").name, arrays=make_features(row, rng)
                )
                for observation, row in zip(observations, textures, strict=True)
            ]
        )


def make_features(textures, rng):
    return safetensors.numpy.save(
        {
            "textures": textures.astype(np.float16),
            "quality": np.array([120, 1, 1.0]),
            "signatures": rng.integers(256, size=(1, 8, 80), dtype=np.uint8),
            "box": np.array([0, 0, 1, 1.0]),
            "photo 0": rng.integers(256, size=PHOTO_BYTES, dtype=np.uint8),
        }
    )


def run_training_job(campaign, database_url):
    """Run the job as a worker does. Return its message, seconds, CPU seconds and peak resident gigabytes."""
    request_training(campaign, "leaf")
    job = claim_job()
    environment = os.environ | {
        "DATABASE_URL": f"{database_url.rpartition('/')[0]}/{connection.settings_dict['NAME']}",
        "SPADEWORK_SECRET_KEY": settings.SECRET_KEY,
        "CELERY_BROKER_URL": settings.CELERY_BROKER_URL,
    }
    command = [sys.executable, "-P", "-m", "django", "run_job", str(job.pk), "--settings=backend.settings"]
    start_time = time.perf_counter()
    with subprocess.Popen(command, env=environment) as process:
        _, _, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start_time
    job.refresh_from_db()
    return job.message, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 10**6


@pytest.mark.parametrize("count", [5_000, 50_000])
def test_leaf_training_job(django_db_setup, django_db_blocker, database_url, check, report, count):
    with django_db_blocker.unblock(), databases.create_empty_database() as name, databases.use_database(name):
        campaign = create_campaign("large")
        for seed, (title, new_count) in enumerate({"first": count - count // 20, "second": count // 20}.items(), 1):
            insert_labelled_leaves(campaign, new_count, seed)
            message, seconds, cpu_seconds, gigabytes = run_training_job(campaign, database_url)
            report(f"{campaign.observations.count():,} labels, {cpu_seconds:.0f} s of CPU time. {message}")
            check(f"Seconds for the {title} training", seconds, at_most=120)
            check(f"Peak gigabytes of the {title} training", gigabytes, at_most=2)
            assert "promoted" in message

        assert DatasetItem.objects.count() == count
