"""The training path, on one thread. Only the leave-one-out results come from real pits."""

import io
import time
from itertools import pairwise

import numpy as np
import pytest
import torch
from django.conf import settings
from scipy import ndimage

from backend.kinds.imports.source import ImportSource
from backend.kinds.profile.importer import read_profile_items
from ml.contract import Example, TrainingConfig
from ml.horizons import metrics
from ml.horizons.encoder import ProfileEncoder
from ml.horizons.layout import HorizonLayout, resize_array
from ml.horizons.model import ProfileModel
from ml.horizons.synthetic import render_profile
from tests.support.photos import encode_image, get_real_data_path
from tests.support.profiles import load_described_soils

pytestmark = pytest.mark.benchmark

TRAINING_SECONDS = 240


@pytest.fixture(scope="module")
def encode():
    torch.set_num_threads(1)
    encoder = ProfileEncoder(settings.BACKBONE_CACHE, settings.BACKBONE_WEIGHTS)
    return lambda file: encoder.encode([[file]])[0]


def format_metrics(overall):
    return "; ".join(
        "{} {value} ({low} to {high}), baseline {baseline}".format(name, **metric) for name, metric in overall.items()
    )


def count_stray_patches(class_map):
    """Count the connected regions that lie inside a single other horizon."""
    count = 0
    for number in np.unique(class_map[class_map > 0]):
        pieces, _ = ndimage.label(class_map == number)
        for index, box in enumerate(ndimage.find_objects(pieces), start=1):
            if all(extent.start > 0 and extent.stop < len(class_map) for extent in box):
                neighbour_classes = np.unique(class_map[ndimage.binary_dilation(pieces == index) & (pieces != index)])
                count += len(neighbour_classes) == 1 and neighbour_classes[0] > 0
    return count


def test_default_recipe_against_the_papers_on_synthetic_profiles(encode, report, check):
    def make_examples(seeds):
        profiles = ((seed, *render_profile(soils[seed], seed)) for seed in seeds)
        return [
            Example(encode(io.BytesIO(encode_image(photo, quality=90))), truth.to_json(), seed)
            for seed, photo, truth in profiles
        ]

    # The paper trained on 232 pits. Those from 232 to 331 served to design the default, and are left out.
    soils = load_described_soils(432)
    training = make_examples(range(232))
    test = make_examples(range(332, 432))
    errors = {}
    stray_counts = {}
    for recipe in ("quick", "paper"):
        model, _ = ProfileModel.fit(training, TrainingConfig(recipe, TRAINING_SECONDS, settings.BACKBONE_WEIGHTS))
        logits = [model.compute_logits(example.features) for example in test]
        truths = [HorizonLayout.from_json(example.label).to_class_map(model.classes) for example in test]
        by_pixel = [np.argmax([resize_array(plane) for plane in planes], axis=0) for planes in logits]
        decoded = [model.decode_logits(planes)[0].to_class_map(model.classes) for planes in logits]
        for name, maps in {f"{recipe}, by pixel": by_pixel, f"{recipe}, decoded": decoded}.items():
            cells = sum(
                metrics.count_pixel_confusion(*pair, len(model.classes)) for pair in zip(maps, truths, strict=True)
            )
            errors[name] = 1 - metrics.compute_mean_iou(cells)
            stray_counts[name] = sum(map(count_stray_patches, maps))
            report(f"{name}: mIoU {1 - errors[name]:.3f}, {stray_counts[name]} stray patches")
        test_metrics = model.score(test).metrics
        report(format_metrics(test_metrics["overall"]))
        report(
            [
                (row["label"], row["iou"]["value"], row["pixel_accuracy"]["value"])
                for row in test_metrics["classes"]
                if row["iou"]
            ]
        )

    error_ratio = errors["quick, decoded"] / errors["paper, by pixel"]
    check("The default's error, as a fraction of the paper's", error_ratio, at_most=0.87, goal=2 / 3)
    assert stray_counts["quick, decoded"] == 0


class MasterHorizons:
    def has_class(self, name):
        return name in list("OAEBCR")

    def resolve_code(self, name):
        return name


def test_leave_one_out_on_real_profiles(encode, report, check, score_horizons):
    items = list(read_profile_items(ImportSource(get_real_data_path("profiles/annotated"), MasterHorizons())))
    examples = [Example(encode(io.BytesIO(item.read())), item.labels[0], group) for group, item in enumerate(items)]
    labels = [HorizonLayout.from_json(example.label) for example in examples]

    layouts = []
    baseline_layouts = []
    start = time.perf_counter()
    for example in examples:
        model, _ = ProfileModel.fit(
            [other for other in examples if other is not example],
            TrainingConfig(weights_directory=settings.BACKBONE_WEIGHTS),
        )
        layouts.append(model.decode_logits(model.compute_logits(example.features))[0])
        baseline_layouts.append(model.build_baseline_layout())
    named_indices = [index for index, label in enumerate(labels) if any(label.labels)]
    test_metrics = metrics.evaluate_layouts(
        *([items[index] for index in named_indices] for items in (layouts, baseline_layouts, labels)),
        np.array(named_indices),
    ).metrics
    scores = [
        score_horizons(item.file_name, list(pairwise(layout.levels)))
        for item, layout in zip(items, layouts, strict=True)
    ]

    report(f"A quick fit on 15 pits takes {(time.perf_counter() - start) / len(examples):.0f} s")
    report(f"Left out in turn, {len(named_indices)} pits with designations: {format_metrics(test_metrics['overall'])}")
    check(f"Boundary score on all {len(scores)}", np.mean(scores), at_least=0.49)
    check("Pixel accuracy", test_metrics["overall"]["pixel_accuracy"]["value"], at_least=0.35)
