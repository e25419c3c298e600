"""Tree estimators, and the text format of their rules."""

import math
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

from ml.io.errors import InputError
from ml.soilmaps import OptimalTreeClassifier
from ml.soilmaps.class_names import normalise_class_name
from ml.soilmaps.estimators.decision_list import DecisionList
from ml.soilmaps.estimators.forest import Forest
from ml.soilmaps.estimators.models import fit_model
from ml.soilmaps.rules.chains import build_chains, format_rules
from ml.soilmaps.rules.compiler import compile_rules
from ml.soilmaps.rules.names import resolve_soil_names
from ml.soilmaps.rules.parser import parse_rules
from ml.soilmaps.rules.syntax import quote_name
from ml.soilmaps.settings import TREE_METHODS, Settings
from tests.support.soil_maps import make_dataset

TOKENS = ["\n", *re.findall(r"\S+", 'A elevation new soil if and in not otherwise < >= = ( ) , 3 -1e9 m " # “')]
RULES_WITH_NEW_SOIL = "New soil if elevation < 3\notherwise gleysol"


def predict_soils(text, features):
    """Apply the rules in `text` to rows of elevation, relief, drainage distance and geology."""
    rules, dataset = compile_rules(parse_rules(text), make_dataset(0))
    labels = DecisionList.fit(rules, dataset).predict(np.array(features, "f4")).values
    return [dataset.classes[label] for label in labels]


@settings(max_examples=30)
@given(
    st.integers(0, 10**6),
    st.sampled_from(TREE_METHODS),
    st.sampled_from([0.1, 1, 100]),
    st.sampled_from(["", "equal-width"]),
)
def test_formatted_and_parsed_rules_predict_as_the_tree(seed, method, alpha, discretise):
    dataset = make_dataset(seed)
    model = fit_model(dataset, Settings(method=method, alpha=alpha, discretise=discretise))
    shuffled_features = np.random.default_rng(seed).permuted(np.tile(dataset.features, (5, 1)), axis=0)
    features = np.concatenate([dataset.features, shuffled_features])

    text = format_rules(build_chains(model.estimator, dataset, terrain=dataset))
    rules, _ = compile_rules(parse_rules(text), dataset)

    labels = DecisionList.fit(rules, dataset).predict(features).values
    assert len(rules) <= len(model.tree.get_leaves()) + 1
    for leaf, rows in model.tree.route_rows(features, np.arange(len(features))):
        assert (labels[rows] == leaf.label).all()
        assert (rows < len(dataset)).sum() == leaf.counts.sum() >= 7


def test_parser_accepts_variants_of_case_spacing_and_quotes():
    text = """
        dark GREY IF 10<elevation<=20m and Geology = loess  # a comment
        “New soil” if relief not in (level, very steep) and drainage_distance ≥ 1e2 m
        otherwise Gleysol
    """
    features = [(10, 0, 0, 0), (20, 0, 0, 0), (20, 0, 0, 1), (15, 1, 100, 0), (5, 1, 100, 0), (5, 4, 100, 0)]

    assert predict_soils(text, features) == ["Gleysol", "Dark grey", "Gleysol", "Dark grey", "New soil", "Gleysol"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("A if elevaton < 3", 'Did you mean "elevation"'),
        ("A if elevation < 3 ft", "elevation is in m"),
        ("A if elevation =< 3", "expected <=, but found =<"),
        ("A if elevation < 3,5", "decimal point"),
        ("A if elevation < 3 or elevation > 9", "a rule of its own"),
        ("A if 9 < elevation < 3", "no elevation lies between"),
        ("A if geology < 3", r"geology in \(loess\)"),
        ("A if geology in (granite)", "no geology category"),
        ("A if __import__('os').getcwd()", "expected <"),
        ("A if elevation < 1e999", "too large"),
        ('"A if elevation < 3', "expected a soil's name"),
    ],
)
def test_rule_error_has_the_line_number(line, message):
    with pytest.raises(InputError, match=f"^Line 3: .*{message}"):
        predict_soils(f"# header\r\n\r\n{line}\r\notherwise B", [(0, 0, 0, 0)])


def test_declared_soil_is_accepted():
    statements = resolve_soil_names(parse_rules(f'{RULES_WITH_NEW_SOIL}\nnew soil "New soil"'), ["Gleysol"])

    assert [statement.soil for statement in statements] == ["New soil", "Gleysol"]


def test_undeclared_soil_is_rejected():
    with pytest.raises(InputError, match=r'^Line 1: there is no soil "New soil".* new soil "New soil"$'):
        resolve_soil_names(parse_rules(RULES_WITH_NEW_SOIL), ["Gleysol"])


@given(st.lists(st.sampled_from(TOKENS) | st.text(max_size=3)))
def test_any_text_parses_or_raises_an_error_with_a_line_number(tokens):
    try:
        statements = parse_rules(" ".join(tokens))
    except InputError as error:
        assert str(error).startswith("Line")  # noqa: PT017 - either outcome is valid
    else:
        assert not statements[-1].clauses


@given(st.text(min_size=1).map(normalise_class_name).filter(lambda name: name and not re.search("[“”]", name)))
def test_quoted_name_round_trips(name):
    assert parse_rules(f"otherwise {quote_name(name)}")[0].soil == name


@pytest.fixture(scope="module")
def xor_data():
    """A data frame and its soils, on which no single split gains anything."""
    frame = pd.DataFrame(product(range(20), "abcd", range(5)), columns=["height", "rock", "noise"])
    return frame, np.where((frame.height < 10) == frame.rock.isin(["a", "c"]), "wet", "dry")


@pytest.fixture(scope="module")
def xor_tree(xor_data):
    return OptimalTreeClassifier().fit(*xor_data)


def test_optimal_tree_solves_xor(xor_data, xor_tree):
    assert xor_tree.get_n_leaves() == 4
    assert xor_tree.score(*xor_data) == 1
    assert xor_tree.objective_ == pytest.approx(4 * math.log(400))


def test_optimal_tree_predicts_for_a_new_category(xor_data, xor_tree):
    frame, _ = xor_data

    assert xor_tree.predict(frame.assign(rock="granite")).shape == (400,)


def test_optimal_tree_supports_cross_validation_on_pandas_categories(xor_data, xor_tree):
    frame, soils = xor_data
    shuffled_frame = frame.astype({"rock": "category"}).sample(frac=1, random_state=0)

    assert cross_val_score(xor_tree, shuffled_frame, pd.Series(soils)[shuffled_frame.index], cv=2).min() > 0.9


def test_large_alpha_prunes_the_optimal_tree_to_a_leaf(xor_data, xor_tree):
    assert clone(xor_tree).set_params(alpha=1000).fit(*xor_data).get_n_leaves() == 1


def test_max_depth_limits_the_optimal_tree(xor_data, xor_tree):
    assert clone(xor_tree).set_params(max_depth=1).fit(*xor_data).get_depth() <= 1


def test_flat_forest_matches_scikit_learn():
    dataset = make_dataset(1)
    reference = RandomForestClassifier(20, random_state=0).fit(dataset.features, dataset.targets)
    features = np.random.default_rng(0).normal(3, 5, (5000, 4)).astype("f4")
    features[:300] = dataset.features
    features[300, 0] = reference.estimators_[0].tree_.threshold[0]

    predictions = Forest.from_sklearn(reference, category_ranks=[], class_count=3).predict(features)

    assert predictions.scores == pytest.approx(reference.predict_proba(features), abs=1e-6)
