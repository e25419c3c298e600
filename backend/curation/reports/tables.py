"""The types and number formats that the metrics reports share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ml.types.metrics import Metric

type Table = list[list[str]]  # the first row is the header
type ConfusionRow = tuple[str, list[tuple[int, float]]]  # a label, and each prediction's count and fraction of the row


@dataclass(frozen=True)
class SplitReport:
    """A model's metrics on one split, formatted for display."""

    title: str
    tables: dict[str, Table]  # by caption
    detail_tables: dict[str, Table]  # shown in the admin, and omitted in the terminal
    confusion: Sequence[ConfusionRow] = ()
    plots: Iterable[str] = ()  # SVG, rendered only if iterated


def format_interval(metric: Metric, digits: int) -> str:
    """Return the value of `metric` with its 95% interval, each with `digits` decimal places."""
    return f"{metric['value']:.{digits}f} ({metric['low']:.{digits}f} to {metric['high']:.{digits}f})"
