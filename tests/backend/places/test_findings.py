import pytest

from backend.campaigns.models import Term
from backend.places.findings import format_finding


@pytest.mark.parametrize(
    ("kind", "code", "name", "expected"),
    [
        ("leaf", "potassium", "Potassium", "Lacks potassium"),
        ("leaf", "potassium", "Kalium", "Lacks potassium"),
        ("leaf", "class_3", "Nitrogen(N)", "Lacks nitrogen"),
        ("leaf", "boron-b", "boron-B", "Lacks boron"),
        ("leaf", "k_deficiency", "K deficiency", "Lacks potassium"),
        ("leaf", "healthy", "Healthy", "Healthy"),
        ("leaf", "iron", "Iron toxicity", "Iron toxicity"),
        ("leaf", "n_p", "N and P", "N and P"),
        ("leaf", "b", "B", "B"),
        ("leaf", "deficiency", "Deficiency", "Deficiency"),
        ("spectrum", "k", "Potassium", "Potassium"),
    ],
)
def test_only_a_leaf_class_that_is_a_nutrient_is_a_deficiency(kind, code, name, expected):
    assert format_finding(Term(kind=kind, code=code, name=name)) == expected
