"""A review form for each kind: what Label Studio shows, and how an annotation becomes a vote."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from labeling.forms import leaf, profile
from ml.contract import Json


class ReviewForm(Protocol):
    """The interface of a form module. Predictions and vote values have the types of its kind.

    A `vocabulary` maps class codes to names. A `result` is Label Studio's list of regions.
    """

    CONFIG: str  # Label Studio's XML labeling configuration
    INSTRUCTIONS: str

    def build_task_data(
        self, image_urls: Sequence[str], prediction: Any, vocabulary: Mapping[str, str]
    ) -> Mapping[str, object]:
        """Return the values of the variables in `CONFIG`. `prediction` is None if it is missing or hidden."""

    def build_preannotation(self, prediction: Any) -> list[Json]:
        """Return the result that the form is prefilled with."""

    def parse_result(self, result: Sequence[Json], prediction: Any, vocabulary: Mapping[str, str]) -> tuple[Any, str]:
        """Return the vote's value, or None if `result` is invalid, and the note to the sender."""


FORMS: dict[str, ReviewForm] = {"leaf": leaf, "profile": profile}
