"""The review form for leaves: a class, an optional second class and a note. See `ReviewForm`."""

from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files
from typing import TypedDict

from backend.kinds.leaf import LEAF
from backend.kinds.leaf.labels import REJECTION_LABELS, UNCLEAR
from labeling.forms.fields import CLASS_HOTKEYS, Option, add_hotkey, extract_note, extract_strings
from ml.contract import Json
from ml.types.labels import LeafLabel
from ml.types.predictions import LeafPrediction

CONFIG = files(__package__).joinpath("leaf.xml").read_text()
INSTRUCTIONS = "If the selected class is right, press Ctrl+Enter. If not, press the key beside the right one first."
REJECTION_HOTKEYS = dict(zip(REJECTION_LABELS, "dnx", strict=True))


class LeafTaskData(TypedDict):
    pictures: Sequence[str]
    heading: str
    options: list[Option]
    second_options: list[Option]


def build_task_data(
    image_urls: Sequence[str], prediction: LeafPrediction | None, vocabulary: Mapping[str, str]
) -> LeafTaskData:
    """Return the form's variables. The predicted classes come first, with their probabilities."""
    heading = "What does this leaf show?"
    probabilities = {}
    if prediction and prediction["top"] and LEAF.labels.get_class(prediction) == UNCLEAR:
        heading += " It is unlike the model's training photos."
    elif prediction:
        probabilities = {
            entry["label"]: entry["probability"] for entry in prediction["top"] if entry["probability"] > 0
        }
    class_codes = [*probabilities, *(code for code in vocabulary if code not in probabilities)]
    hotkeys = dict(zip(class_codes, CLASS_HOTKEYS, strict=False)) | REJECTION_HOTKEYS
    names = {**vocabulary, **REJECTION_LABELS}

    def build_option(code: str) -> Option:
        name = escape(names.get(code, code))
        html = f"<b>{name}</b> {probabilities[code]:.0%}" if code in probabilities else name
        return add_hotkey({"value": code, "html": html}, hotkeys)

    return {
        "pictures": image_urls,
        "heading": heading,
        "options": [build_option(code) for code in [*class_codes, *REJECTION_LABELS]],
        # Label Studio would otherwise assign these unmodified hotkeys, which are easily pressed by accident.
        "second_options": [add_hotkey({"value": code}, hotkeys, "shift+") for code in class_codes],
    }


def build_preannotation(prediction: LeafPrediction) -> list[Json]:
    """Return the result that selects the most probable class, or nothing for an unusable photo."""
    if LEAF.labels.get_class(prediction) == UNCLEAR:
        return []
    value = {"choices": [prediction["top"][0]["label"]]}
    return [{"from_name": "label", "to_name": "photos", "type": "choices", "value": value}]


def parse_result(
    result: Sequence[Json], prediction: LeafPrediction | None, vocabulary: Mapping[str, str]
) -> tuple[LeafLabel | None, str]:
    """Return the vote's value and note. The value is None unless exactly one valid class is selected."""
    labels = extract_strings(result, "label", "choices")
    if len(labels) != 1 or labels[0] not in {*vocabulary, *REJECTION_LABELS}:
        return None, ""
    label = labels[0]
    second_choices = extract_strings(result, "second", "choices")
    second_label = next((code for code in second_choices if code in vocabulary and code != label), None)
    return {"label": label, "second": second_label}, extract_note(result)
