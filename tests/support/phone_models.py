"""Serving a leaf model to phones without a training job, and running its stages without a browser."""

import io
import re
from itertools import compress

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from backend.learning import phone_copies, serving
from backend.learning.models import AdviceEvidence, Dataset, ModelVersion
from ml.leaf.phone_stages import PHOTOS_PREFIX, export_phone_copy
from ml.networks.runtime import create_session


def serve_leaf_model(campaign, model, *, is_validated=False):
    """Make `model` the current version, write its phone copy, and return the version."""
    dataset = Dataset.objects.create(campaign=campaign, kind="leaf", omitted_count=0)
    number = campaign.model_versions.count() + 1
    version = ModelVersion(
        campaign=campaign, kind="leaf", number=number, dataset=dataset, metrics={}, promotion_status="promoted"
    )
    serving.write_model_files(version, model.save())
    version.save()
    serving.serve_version(version, pinned=False)
    if is_validated:
        AdviceEvidence.objects.create(version=version, threshold=campaign.advice_threshold, is_validated=True)
    phone_copies.write_missing_copies()
    return version


def install_model(field_app):
    """Tap the download button on the current screen, and wait until the model has run."""
    field_app.page.get_by_role("button", name=re.compile(r"Download \(")).click()
    expect(field_app.page.get_by_text("Leaf checks without a signal")).to_be_hidden(timeout=60_000)


def load_phone_copy(model, encoder):
    """Return a function from one plant's photos to its probabilities by class and its flags, as in the field app."""
    copy = export_phone_copy(model, encoder)
    sessions = {name: create_session(content) for name, content in copy.stages.items()}

    def encode_photo(photo):
        crop, textures, quality = sessions["encoder"].run(None, {"pixels": np.asarray(Image.open(io.BytesIO(photo)))})
        outputs = {"textures": textures, "quality": quality}
        if "network" in sessions:
            (outputs["network_logits"],) = sessions["network"].run(None, {"crop": crop})
        return outputs

    def classify_photos(*photos):
        outputs = list(map(encode_photo, photos))
        inputs = {PHOTOS_PREFIX + name: np.concatenate([output[name] for output in outputs]) for name in outputs[0]}
        (probabilities,), (flags,) = sessions["head"].run(None, inputs)
        return dict(zip(copy.classes, probabilities, strict=True)), list(compress(copy.flags, flags))

    return classify_photos
