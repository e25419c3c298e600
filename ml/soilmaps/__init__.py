"""Digital soil mapping from points or legacy maps, editable classification rules, and sampling design."""

from typing import Any


def __getattr__(name: str) -> Any:
    """Import the estimator lazily: the web process imports this package, and must not load numba or scikit-learn."""
    if name == "OptimalTreeClassifier":
        from ml.soilmaps.estimators.optimal_tree import OptimalTreeClassifier

        return OptimalTreeClassifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
