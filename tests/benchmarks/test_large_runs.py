import time
from uuid import uuid4

import httpx
import numpy as np
import pytest
from PIL import Image

from backend.observations.models import Observation, ObservationFile
from labeling.label_studio.client import LabelStudioClient
from ml.contract import Example
from ml.leaf.model import LeafModel
from ml.leaf.textures import TEXTURE_WIDTH
from tests.benchmarks.timing import measure_cpu_time
from tests.support.installation import wait_until
from tests.support.photos import encode_image

pytestmark = pytest.mark.benchmark


def test_5000_tasks_interrupted_halfway(review, owner, campaign, monkeypatch, report, check):
    def drop_25th_response(client, project_id, tasks):
        batches.append(create_tasks(client, project_id, tasks))
        if len(batches) == 25:
            raise httpx.ReadError("cut")
        return batches[-1]

    campaign.open_task_limit = 5000
    batches = []
    create_tasks = LabelStudioClient.create_tasks
    first = owner.send()
    row = Observation.objects.values().get()
    file = first.files.values().get()
    copies = Observation.objects.bulk_create(Observation(**row | {"id": None, "uuid": uuid4()}) for _ in range(4999))
    ObservationFile.objects.bulk_create(
        ObservationFile(**file | {"id": None, "observation_id": copy.pk}) for copy in copies
    )
    monkeypatch.setattr(LabelStudioClient, "create_tasks", drop_25th_response)

    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        review.sync()
        seconds.append(round(time.perf_counter() - start, 1))
    report(f"5,000 tasks: seconds for the first half, the rest, and the next pass: {seconds}")
    check("Seconds to send them", sum(seconds[:2]), at_most=45)
    assert (
        review.client.projects.get(review.project.remote_id).task_number
        == len(set(review.sync_and_list_queued()))
        == 5000
    )


@pytest.mark.parametrize(("count", "max_seconds"), [(2_000, 6), (50_000, 120)])
def test_fit_time_by_label_count(check, count, max_seconds):
    """Synthetic features of eleven classes and a rejection label, which share 50 factors as real features do."""
    rng = np.random.default_rng(0)
    labels = [*map(str, range(11)), "disease_or_pest"]
    loadings = rng.standard_normal((50, TEXTURE_WIDTH), np.float32) / 50**0.5
    class_means = 0.3 * rng.standard_normal((len(labels), 50), np.float32)
    examples = []
    for group, target in enumerate(rng.integers(len(labels), size=count)):
        factors = class_means[target] + rng.standard_normal(50, np.float32)
        textures = factors @ loadings + 0.5 * rng.standard_normal(TEXTURE_WIDTH, np.float32)
        features = {"textures": textures.astype(np.float16), "quality": np.ones(3)}
        examples.append(Example(features, {"label": labels[target]}, group))

    (_, evaluation), seconds = measure_cpu_time(LeafModel.fit, examples)

    check(f"CPU seconds to fit {count:,} labels", seconds, at_most=max_seconds)
    assert evaluation.losses.mean() < evaluation.baseline_losses.mean()


@pytest.mark.parametrize(("file_format", "max_seconds"), [("JPEG", 1), ("PNG", 5)])
def test_200_megapixels(installation, check, file_format, max_seconds):
    installation.run("create_campaign", file_format)
    contributor = installation.add_contributor(file_format)
    photo = encode_image(Image.new("RGB", (16320, 12240), "green"), file_format)

    start = time.perf_counter()
    sent = contributor.submit(photo).json()
    wait_until(lambda: contributor.get_observation(sent["id"])["status"] == "awaiting_expert")
    check(f"Seconds to read 200 megapixels as {file_format}", time.perf_counter() - start, at_most=max_seconds)
