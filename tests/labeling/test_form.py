from hypothesis import given
from hypothesis import strategies as st

from labeling.forms import leaf

VOCABULARY = {"iron": "Iron", "zinc": "<img onerror=x>", "boron": "Boron", "healthy": "Healthy"}
STRINGS = st.sampled_from(["from_name", "value", "choices", "text", "label", "second", "note", "iron", "gold", "\0"])
JSON_VALUES = st.recursive(
    st.none() | st.integers() | STRINGS, lambda children: st.lists(children) | st.dictionaries(STRINGS, children)
)
REGIONS = st.fixed_dictionaries(
    {"from_name": STRINGS, "value": JSON_VALUES | st.dictionaries(STRINGS, st.lists(STRINGS))}
)
PREDICTION = {
    "top": [
        {"label": "boron", "probability": 0.7},
        {"label": "zinc", "probability": 0.2},
        {"label": "iron", "probability": 0.1},
    ],
    "flags": [],
}


def test_predicted_classes_come_first_and_every_option_has_hotkey():
    options = leaf.build_task_data([], PREDICTION, VOCABULARY)["options"]

    assert [(option["hotkey"], option["value"]) for option in options] == [
        ("1", "boron"),
        ("2", "zinc"),
        ("3", "iron"),
        ("4", "healthy"),
        ("d", "disease_or_pest"),
        ("n", "not_a_leaf"),
        ("x", "cannot_tell"),
    ]


def test_option_shows_escaped_name_and_probability():
    options = leaf.build_task_data([], PREDICTION, VOCABULARY)["options"]

    assert options[1]["html"] == "<b>&lt;img onerror=x&gt;</b> 20%"


def test_unchanged_preannotation_votes_for_predicted_class():
    result = leaf.build_preannotation(PREDICTION)

    value, note = leaf.parse_result(result, None, VOCABULARY)

    assert value == {"label": "boron", "second": None}
    assert note == ""


@given(st.lists(REGIONS | JSON_VALUES, max_size=4))
def test_arbitrary_result_creates_no_label_outside_vocabulary(result):
    value, note = leaf.parse_result(result, None, VOCABULARY)

    assert value is None or {value["label"], value["second"]} <= {*VOCABULARY, None}
    assert "\0" not in note
