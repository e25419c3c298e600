"""A few observations for each cell of a model's confusion matrix."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypedDict

from backend.learning.models import DatasetItem
from ml.contract import Evaluation

MAX_EXAMPLES_PER_CELL = 4


class CellExamples(TypedDict):
    row: int
    column: int
    observation_ids: list[int]  # some may since have been erased


def select_confusion_examples(evaluation: Evaluation, items: Sequence[DatasetItem]) -> list[CellExamples]:
    """Return the first examples of each cell. `items` are those of the split that `evaluation` scored."""
    ids_by_cell = defaultdict(list)
    for index, cells in zip(evaluation.get_indices(), evaluation.confusion_cells, strict=False):
        for cell in cells:
            ids_by_cell[cell].append(items[index].observation_id)
    return [
        {"row": row, "column": column, "observation_ids": ids[:MAX_EXAMPLES_PER_CELL]}
        for (row, column), ids in sorted(ids_by_cell.items())
    ]
