"""Real labels replayed as the expert; the paper's recipe; and what a model flags."""

import csv
import io
import time
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from django.conf import settings
from django.db import transaction
from PIL import Image, ImageFilter

from backend.campaigns.services import add_member, create_campaign
from backend.curation.imports.importer import import_observations
from backend.curation.reports import plots
from backend.labels.models import Vote
from backend.labels.votes import cast_vote
from backend.learning import serving
from backend.learning.feature_cache import drop_transient_features
from backend.learning.inference import predict_pending
from backend.learning.scheduling import request_training
from labeling import queue
from labeling.models import ReviewProject, ReviewTask
from ml import near_duplicates
from ml.contract import Example, TrainingConfig
from ml.flags import INVALIDATING_LEAF_FLAGS
from ml.io import images
from ml.leaf.cropping import FULL_BOX, pad_to_canvas
from ml.leaf.encoder import LeafEncoder
from ml.leaf.model import LeafModel
from ml.networks.runtime import load_onnx
from tests.support.admin import run_jobs
from tests.support.photos import encode_image, get_real_data_path
from tests.support.voters import simulate_consensus_error_rates

pytestmark = pytest.mark.benchmark

BANANA = "banana-deficiency"


def load_manifest(name, *splits):
    directory = get_real_data_path(f"leaves/{name}")
    rows = csv.DictReader((directory / "manifest.csv").read_text().splitlines())
    return [row | {"path": directory / row["file"]} for row in rows if row["split"] in splits]


@cache
def get_encoder():
    return LeafEncoder(settings.BACKBONE_CACHE, settings.BACKBONE_WEIGHTS)


def encode_photo(content):
    return drop_transient_features(get_encoder().encode([[io.BytesIO(content)]])[0])


@cache
def load_examples(name, *splits):
    rows = load_manifest(name, *splits)
    groups = {}
    return [
        Example(
            encode_photo(row["path"].read_bytes()),
            {"label": row["class"]},
            groups.setdefault(row["group"], len(groups)),
        )
        for row in rows
    ]


@cache
def fit_model(name):
    return LeafModel.fit(load_examples(name, "train"))[0]


def compute_flag_rate(model, features):
    return np.mean([bool(set(prediction["flags"]) - {"not_sure"}) for prediction in model.predict(features, [])])


@pytest.mark.parametrize(("name", "step", "label_count"), [(BANANA, 50, 600), ("rice-disease-field", 17, 153)])
def test_accuracy_against_labels(db, report, check, tmp_path, name, step, label_count):
    rows = load_manifest(name, "train")
    test_examples = load_examples(name, "test")
    campaign = create_campaign("replay", {"leaf": sorted({row["class"] for row in rows})}, open_task_limit=step)
    (tmp_path / "manifest.csv").write_text(
        "file,group,split\n" + "".join(f"{row['path']},{row['group']},train\n" for row in rows)
    )
    import_observations(campaign, "leaf", tmp_path / "manifest.csv")
    predict_pending()
    truth = dict(zip(campaign.observations.order_by("id"), (row["class"] for row in rows), strict=True))
    expert = add_member(campaign, "expert", "expert").user

    def select_by_queue(project, rng):
        while project.tasks.filter(state="open").count() < step:
            queue.update_ranking(project)
            tasks = queue.select_next_tasks(project)
            if not tasks:
                break
            ReviewTask.objects.bulk_create(tasks)
        observations = [task.observation for task in project.tasks.filter(state="open")]
        project.tasks.update(state="voted")
        return observations

    def select_at_random(project, rng):
        return rng.permutation(list(campaign.observations.filter(label__isnull=True).order_by("id")))[:step]

    def compute_learning_curve(select_observations, seed, labels):
        with transaction.atomic():
            project = ReviewProject.objects.create(campaign=campaign, kind="leaf", key=f"{seed:032x}")
            rng = np.random.default_rng(seed)
            accuracies = []
            for _ in range(labels // step):
                for observation in select_observations(project, rng):
                    cast_vote(
                        Vote(
                            observation=observation,
                            source="expert",
                            voter=expert,
                            reference="replay",
                            value={"label": truth[observation]},
                        )
                    )
                request_training(campaign, "leaf")
                run_jobs()
                version = serving.get_current_version(campaign.pk, "leaf")
                accuracies.append(
                    1 - serving.load_model(version).score(test_examples).losses.mean() if version else np.nan
                )
            transaction.set_rollback(True)
        return accuracies

    curves = {
        order: np.nanmean([compute_learning_curve(select_observations, seed, label_count) for seed in range(5)], axis=0)
        for order, select_observations in {"queue": select_by_queue, "random": select_at_random}.items()
    }

    series = {
        order: [(step * number, 100 * value) for number, value in enumerate(values, 1) if value > 0]
        for order, values in curves.items()
    }
    (tmp_path / "curve.svg").write_text(plots.render_line_plot(f"Top-1 on {name}, %", "labels", series))
    for order, points in series.items():
        report(f"{name}, {order}: " + ", ".join(f"{labels}: {value:.1f}" for labels, value in points))
    report(f"The plot is {tmp_path / 'curve.svg'}")
    gain = np.nanmean(curves["queue"]) - np.nanmean(curves["random"])
    check("Mean gain of the queue over random order", gain, at_least=0.012 if name == BANANA else -0.02)
    if name == BANANA:
        check("Top-1 with 300 chosen labels", curves["queue"][5], at_least=0.6, goal=curves["random"][11])


def test_quick_recipe(report, check):
    start = time.process_time()
    load_examples.cache_clear()
    fit_model.cache_clear()
    model = fit_model(BANANA)
    seconds = time.process_time() - start

    test_examples = load_examples(BANANA, "test")
    results = {name: metric["value"] for name, metric in model.score(test_examples).metrics["overall"].items()}

    size = np.mean(
        [len(prediction["likely"]) for prediction in model.predict([example.features for example in test_examples], [])]
    )
    report(f"Reading and fitting: {seconds:.0f} CPU s. {results}; sets of {size:.1f}")
    assert results["calibration_error"] < 0.07
    assert 0.87 <= results["in_90%_set"] <= 0.95
    check("Top-1", results["top_1"], at_least=0.625, goal=0.72)
    check("Top-3", results["top_3"], at_least=0.89, goal=0.93)
    check("CPU seconds", seconds, at_most=45)


def test_full_recipe(report, check):
    start = time.process_time()
    model, _ = LeafModel.fit(load_examples(BANANA, "train"), TrainingConfig("full"))

    results = {
        name: metric["value"] for name, metric in model.score(load_examples(BANANA, "test")).metrics["overall"].items()
    }
    report(f"--full: {time.process_time() - start:.0f} CPU s, blend {model.blend_weights}. {results}")
    check("Top-1", results["top_1"], at_least=0.635, goal=0.72)
    assert 0.87 <= results["in_90%_set"] <= 0.95


def test_large_recipe(report, check):
    start = time.process_time()
    model, evaluation = LeafModel.fit(load_examples(BANANA, "train"), TrainingConfig("large"))
    seconds = time.process_time() - start

    results = {
        name: metric["value"] for name, metric in model.score(load_examples(BANANA, "test")).metrics["overall"].items()
    }
    megabytes = sum(map(len, model.save().values())) / 1e6
    report(f"large: {seconds:.0f} CPU s, {megabytes:.0f} MB, out of fold {1 - evaluation.losses.mean():.3f}. {results}")
    check("Top-1", results["top_1"], at_least=0.66, goal=0.7)
    check("Top-3", results["top_3"], at_least=0.91, goal=0.93)


def test_diseased_rice_is_flagged(report, check):
    def load_diseased_examples(split, diseases):
        examples = load_examples("rice-disease-field", split)
        return [
            replace(example, label={"label": "disease_or_pest"}, group=-1 - example.group)
            for example in examples
            if example.label["label"] in diseases
        ]

    def compute_flag_rates(model, examples):
        """Return the fractions that are flagged `disease_or_pest`, and that have any flag which withholds the class."""
        all_flags = [
            prediction["flags"] for prediction in model.predict([example.features for example in examples], [])
        ]
        is_flagged = [
            ("disease_or_pest" in flags, not INVALIDATING_LEAF_FLAGS.isdisjoint(flags)) for flags in all_flags
        ]
        return np.mean(is_flagged, axis=0).tolist()

    def fit_with_diseases(diseases):
        return LeafModel.fit([*load_examples("rice-npk", "train"), *load_diseased_examples("train", diseases)])[0]

    diseases = {example.label["label"] for example in load_examples("rice-disease-field", "train")}
    for disease in sorted(diseases):
        examples = load_diseased_examples("test", {disease})
        as_disease, with_any_flag = compute_flag_rates(fit_with_diseases(diseases - {disease}), examples)
        report(f"{disease} left out, {len(examples)} photos: {as_disease:.2f} as disease, {with_any_flag:.2f} any flag")

    model = fit_with_diseases(diseases)
    as_disease, _ = compute_flag_rates(model, load_diseased_examples("test", diseases))
    check("Diseased photos flagged as disease", as_disease, at_least=0.95)
    as_disease, with_any_flag = compute_flag_rates(model, load_examples("rice-npk", "test"))
    check("Deficient photos flagged as disease", as_disease, at_most=0.1)
    check("Deficient photos with any flag", with_any_flag, at_most=0.17, goal=0.1)


def test_quick_recipe_against_the_papers(report, check):
    """Over an hour on one core. Its network learns from every training photo, where `train` sets a fifth aside."""
    import torch

    from ml.leaf.fine_tuning import fine_tune_network

    torch.set_num_threads(1)  # threads that wait for each other would add to its CPU time
    splits = [load_manifest(BANANA, split) for split in ("train", "test")]
    classes = sorted({row["class"] for row in splits[0]})
    (photos, targets), (test_photos, truth) = (
        (
            [Image.open(row["path"]).convert("RGB") for row in rows],
            np.array([classes.index(row["class"]) for row in rows]),
        )
        for rows in splits
    )
    load_examples.cache_clear()
    fit_model.cache_clear()

    start = time.process_time()
    quick_model = fit_model(BANANA)
    middle = time.process_time()
    network = fine_tune_network(photos.__getitem__, targets, len(classes), TrainingConfig("paper"))
    end = time.process_time()

    logits, _ = load_onnx(network.to_onnx())(np.stack([pad_to_canvas(photo, network.size_px) for photo in test_photos]))
    paper_top_1, paper_top_3 = (np.argsort(-logits) == truth[:, None]).mean(axis=0).cumsum()[[0, 2]]
    accuracy = 1 - quick_model.score(load_examples(BANANA, "test")).losses.mean()
    report(f"The paper's: {paper_top_1:.3f} and top-3 {paper_top_3:.3f}, in {end - middle:.0f} CPU s")
    report(f"Quick: {accuracy:.3f}, in {middle - start:.0f} CPU s")
    check("CPU time, as a multiple of quick", (end - middle) / (middle - start), at_least=100)
    assert accuracy >= paper_top_1


def load_soil_photos():
    return [
        images.decode_upright(io.BytesIO(path.read_bytes()), lambda size: (1020, 1020))
        for path in sorted(get_real_data_path("profiles").glob("*/images/*"))
    ]


def test_flags(report, check):
    model = fit_model(BANANA)
    leaves = [Image.open(row["path"]).convert("RGB") for row in load_manifest(BANANA, "test")]
    others = {
        "soil photos": sorted(get_real_data_path("profiles").glob("*/images/*")),
        "phone photos": [
            path for path in get_real_data_path("formats/phone-photos").iterdir() if path.suffix not in (".md", ".csv")
        ],
    }

    for name, paths in others.items():
        small = [
            np.asarray(images.decode_upright(io.BytesIO(path.read_bytes()), lambda size: (255, 255))) for path in paths
        ]
        outlines = (np.asarray(leaf.resize((255, 255))).max(axis=2, keepdims=True) > 20 for leaf in leaves[::7])
        plain = compute_flag_rate(model, [encode_photo(path.read_bytes()) for path in paths])
        masked = compute_flag_rate(
            model,
            [
                encode_photo(encode_image(Image.fromarray(pixels * inside)))
                for pixels, inside in zip(small, outlines, strict=False)
            ],
        )
        report(f"Flagged of {len(paths)} {name}: {plain:.3f}; in a leaf's outline {masked:.3f}")
        assert min(plain, masked) >= 0.95
    test_flag_rate = compute_flag_rate(model, [example.features for example in load_examples(BANANA, "test")])
    diseased = compute_flag_rate(
        fit_model("rice-npk"),
        [example.features for example in load_examples("rice-disease-field", "train", "val", "validation", "test")],
    )
    degradations = {
        "blurred": lambda leaf: leaf.filter(ImageFilter.GaussianBlur(3)),
        "dark": lambda leaf: leaf.point(lambda value: value // 6),
    }
    for flag, degrade in degradations.items():
        predictions = model.predict([encode_photo(encode_image(degrade(leaf))) for leaf in leaves[::4]], [])
        report(
            f"Flagged {flag} when made so: {np.mean([flag in prediction['flags'] for prediction in predictions]):.3f}"
        )
    report(f"Flagged of diseased rice, by a rice-npk model: {diseased:.3f}")
    check("Flagged test photos", test_flag_rate, at_most=0.03)


def test_leaf_cropping(report, check):
    """Real leaves, pasted on real soil photos at a quarter of their width."""
    backgrounds = load_soil_photos()
    rng = np.random.default_rng(0)
    overlaps = []
    for number, row in enumerate(load_manifest(BANANA, "test")[::4]):
        leaf = Image.open(row["path"]).convert("RGB")
        wide = backgrounds[number % len(backgrounds)].copy()
        left, top = rng.integers(200, 565, 2).tolist()
        wide.paste(leaf, (left, top), leaf.convert("L").point(lambda value: 255 * (value > 20)))
        box = encode_photo(encode_image(wide))["box"].tolist()
        overlaps.append(
            tuple(box) != FULL_BOX and box[0] < (left + 127) / 1020 < box[2] and box[1] < (top + 127) / 1020 < box[3]
        )

    check(f"Cropped to the leaf, of {len(overlaps)}", np.mean(overlaps), at_least=0.78)


def test_near_duplicates(report, check):
    photos = [Image.open(row["path"]).convert("RGB") for row in load_manifest(BANANA, "train")]
    rng = np.random.default_rng(0)

    def make_copy(photo):
        side_px = int(rng.integers(128, 700))
        return encode_image(
            photo.transpose(int(rng.integers(7))).resize((side_px, side_px)), quality=int(rng.integers(50, 95))
        )

    originals = [example.features["signatures"][0] for example in load_examples(BANANA, "train")]
    pairs = set(
        near_duplicates.find_similar_pairs(
            np.array([*originals, *(encode_photo(make_copy(photo))["signatures"][0] for photo in photos)])
        )
    )

    groups = [example.group for example in load_examples(BANANA, "train")] * 2
    count = len(photos)
    recall = np.mean([(index, count + index) in pairs for index in range(count)])
    false_pair_count = sum(groups[first] != groups[second] for first, second in pairs)
    report(f"Copies found: {recall:.3f} of {count}; pairs of different leaves: {false_pair_count}")
    check("Copies found", recall, at_least=0.99)


def test_consensus(report, check):
    weighted, majority = np.mean([simulate_consensus_error_rates(1000, seed) for seed in range(20)], axis=0)

    report(f"Wrong labels: {weighted:.3f} weighted, {majority:.3f} by majority")
    check("Errors, as a fraction of the majority's", weighted / majority, at_most=0.5)
