"""The tests of `ml.contract`, which every kind's encoder and model inherit."""

import io
import json

import numpy as np
import pytest
import safetensors.numpy
from pydantic import TypeAdapter

from ml.contract import NotEnoughDataError, UnreadableFileError
from ml.packages.graphs import check_graphs

MAX_COMPACT_FEATURE_BYTES = 4096
UNKNOWN_CODE = "unknown_code"


def assert_matches_type(value, expected_type):
    """Assert that `value` can be stored as JSON, and then has exactly the keys and types of `expected_type`."""
    TypeAdapter(expected_type).validate_json(json.dumps(value, allow_nan=False), strict=True, extra="forbid")


def encode_separately(encoder, contents):
    """Encode one batch in which each of `contents` is the only file of an observation."""
    return encoder.encode([[io.BytesIO(content)] for content in contents])


def edit_model_card(files, **changes):
    card = json.loads(files["model.json"]) | changes
    return files | {"model.json": json.dumps(card).encode()}


class EncoderContract:
    """A subclass sets `proposal_type`, and provides two fixtures whose scope is at least the class.

    Fixtures:
        encoder: An instance of the encoder.
        file_contents: The bytes of two valid files that are not near duplicates.
    """

    proposal_type: type | None  # None if the encoder makes no proposals

    @pytest.fixture(scope="class")
    @classmethod
    def batch_results(cls, encoder, file_contents):
        first, second = file_contents
        return encode_separately(encoder, [first, b"\xff\xd8\xff invalid", second])

    def test_empty_batch_has_no_results(self, encoder):
        assert encoder.encode([]) == []
        assert list(encoder.find_near_duplicates([])) == []

    def test_invalid_file_fails_only_its_observation(self, batch_results):
        assert [type(result) for result in batch_results] == [dict, UnreadableFileError, dict]

    def test_features_do_not_depend_on_batch(self, encoder, file_contents, batch_results):
        (features,) = encode_separately(encoder, file_contents[1:])

        assert features.keys() == batch_results[2].keys()
        for name, array in features.items():
            assert np.allclose(array, batch_results[2][name], equal_nan=True), name

    def test_features_can_be_cached(self, batch_results):
        features = {name: np.ascontiguousarray(array) for name, array in batch_results[0].items()}

        loaded = safetensors.numpy.load(safetensors.numpy.save(features))

        np.testing.assert_equal(loaded, features)

    def test_compact_features_are_small(self, encoder, batch_results):
        compact_features = encoder.compute_compact_features(batch_results[0])

        assert len(safetensors.numpy.save(compact_features)) <= MAX_COMPACT_FEATURE_BYTES

    def test_only_equal_files_are_near_duplicates(self, encoder, batch_results):
        first, _, second = batch_results
        compact_features = [encoder.compute_compact_features(features) for features in (first, second, first)]

        assert set(encoder.find_near_duplicates(compact_features)) == {(0, 2)}

    def test_proposal_matches_type(self, encoder, batch_results):
        assert_matches_type(encoder.propose_prediction(batch_results[0]), self.proposal_type)


class ModelContract:
    """A subclass sets the attributes below, and provides three fixtures whose scope is at least the class.

    Fixtures:
        encoder: An instance of the model's encoder.
        examples: Training examples. The first `sample_size` of them are also predicted and scored.
        fit_result: The result of `model_class.fit(examples)`. The kind's other tests can share it.
    """

    model_class: type
    label_type: type
    prediction_type: type
    metrics_type: type
    sample_size = 2

    @pytest.fixture(scope="class")
    @classmethod
    def features(cls, examples):
        return [example.features for example in examples[: cls.sample_size]]

    @pytest.fixture(scope="class")
    @classmethod
    def predictions(cls, fit_result, features):
        model, _ = fit_result
        return model.predict(features, [UNKNOWN_CODE])

    @pytest.fixture(scope="class")
    @classmethod
    def saved_files(cls, fit_result):
        model, _ = fit_result
        return model.save()

    def test_saved_graphs_are_allowed_in_a_package(self, saved_files):
        check_graphs({f"model/{name}": content for name, content in saved_files.items()})

    def test_labels_match_type(self, examples):
        assert_matches_type([example.label for example in examples], list[self.label_type])

    def test_fit_rejects_too_few_examples(self, examples):
        with pytest.raises(NotEnoughDataError):
            self.model_class.fit(examples[:1])

    def test_model_names_its_encoder(self, fit_result, encoder):
        model, _ = fit_result

        assert model.encoder == encoder.name

    def test_cross_validation_is_aligned_with_examples(self, fit_result, examples):
        _, evaluation = fit_result
        indices = evaluation.get_indices().tolist()

        assert len(set(indices)) == len(indices)
        self.check_evaluation(evaluation, [examples[index] for index in indices])

    def test_score_covers_every_example_in_order(self, fit_result, examples):
        model, _ = fit_result
        scored_examples = examples[: self.sample_size]

        evaluation = model.score(scored_examples)

        assert evaluation.get_indices().tolist() == list(range(len(scored_examples)))
        self.check_evaluation(evaluation, scored_examples)

    def test_predictions_match_type(self, predictions, features):
        assert len(predictions) == len(features)
        assert_matches_type(predictions, list[self.prediction_type])
        assert all(0 <= prediction["confidence"] <= 1 for prediction in predictions)

    def test_prediction_lists_unlearned_code(self, predictions):
        assert predictions[0]["not_learned"] == [UNKNOWN_CODE]

    def test_saved_files_have_portable_formats(self, saved_files):
        for name, content in saved_files.items():
            assert name.endswith((".json", ".safetensors", ".onnx"))
            assert isinstance(content, bytes)

    def test_loaded_model_gives_same_predictions(self, saved_files, features, predictions):
        assert self.model_class.load(saved_files).predict(features, [UNKNOWN_CODE]) == predictions

    def test_load_rejects_later_format(self, saved_files):
        later_format = json.loads(saved_files["model.json"])["format"] + 1

        with pytest.raises(ValueError, match="later release"):
            self.model_class.load(edit_model_card(saved_files, format=later_format))

    def test_load_rejects_unknown_encoder(self, saved_files):
        with pytest.raises(ValueError, match="later release"):
            self.model_class.load(edit_model_card(saved_files, encoder="unknown-encoder-99"))

    def check_evaluation(self, evaluation, examples):
        assert evaluation.groups.tolist() == [example.group for example in examples]
        for losses in (evaluation.losses, evaluation.baseline_losses):
            assert losses.shape == (len(examples),)
            assert np.isfinite(losses).all()
        assert evaluation.metrics["examples"] == len(examples)
        assert_matches_type(evaluation.metrics, self.metrics_type)
