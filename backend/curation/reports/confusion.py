"""A model version's confusion matrix, with photos of its cells."""

from dataclasses import dataclass

from backend.curation.reports.class_names import ClassNames
from backend.curation.reports.metrics import SPLIT_TITLES
from backend.learning.confusion_examples import MAX_EXAMPLES_PER_CELL
from backend.learning.models import ModelVersion, Split

MAX_LISTED_MISTAKES = 6


@dataclass(frozen=True)
class Cell:
    label: str  # a class name
    prediction: str
    text: str  # a count of photos, or a percentage of the row's pixels
    count: int
    fraction: float  # of the row
    is_correct: bool
    observation_ids: list[int]


@dataclass(frozen=True)
class Row:
    label: str
    cells: list[Cell]
    observation_ids: list[int]  # photos of the class, if the version stored none for its cells


@dataclass(frozen=True)
class ConfusionMatrix:
    title: str
    counts_pixels: bool
    rows: list[Row]

    @property
    def mistakes(self) -> list[Cell]:
        """The largest cells off the diagonal that have photos."""
        cells = [cell for row in self.rows for cell in row.cells if cell.observation_ids and not cell.is_correct]
        return sorted(cells, key=lambda cell: -cell.count)[:MAX_LISTED_MISTAKES]


def find_largest_split(version: ModelVersion) -> str | None:
    """Return the split with the most examples that this campaign measured. A test split must guide no decision."""
    splits = [split for split in version.metrics if split != Split.TEST]
    return max(splits, key=lambda split: version.metrics[split]["examples"], default=None)


def build_confusion_matrix(version: ModelVersion, names: ClassNames) -> ConfusionMatrix | None:
    """Return the matrix of the largest local split, or None if there is none or the model predicts no classes."""
    split = find_largest_split(version)
    if not split or "confusion" not in version.metrics[split]:
        return None
    metrics = version.metrics[split]
    counts_pixels = "pixel_accuracy" in metrics["overall"]
    codes = [row["label"] for row in metrics["classes"]]
    examples = version.confusion_examples.get(split, [])
    observations = version.campaign.observations.filter_usable().filter(kind=version.kind, is_processed=True)
    stored_ids = [pk for cell in examples for pk in cell["observation_ids"]]
    shown_ids = set(observations.filter(pk__in=stored_ids).values_list("pk", flat=True))
    ids_by_cell = {
        (cell["row"], cell["column"]): [pk for pk in cell["observation_ids"] if pk in shown_ids] for cell in examples
    }
    rows = []
    for row_index, (code, counts) in enumerate(zip(codes, metrics["confusion"], strict=True)):
        total = max(1, sum(counts))
        cells = [
            Cell(
                label=names[code],
                prediction=names[codes[column_index]],
                text=f"{count / total:.0%}" if counts_pixels else f"{count:,}",
                count=count,
                fraction=count / total,
                is_correct=row_index == column_index,
                observation_ids=ids_by_cell.get((row_index, column_index), []),
            )
            for column_index, count in enumerate(counts)
        ]
        class_photos = observations.filter(current_class=code, is_confirmed=True).order_by("-pk")
        class_ids = [] if examples else list(class_photos.values_list("pk", flat=True)[:MAX_EXAMPLES_PER_CELL])
        rows.append(Row(names[code], cells, class_ids))
    return ConfusionMatrix(SPLIT_TITLES[split], counts_pixels, rows)
