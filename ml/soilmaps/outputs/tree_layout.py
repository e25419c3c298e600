"""The layout of a tree diagram: from left to right, with a row for each leaf."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from textwrap import shorten

from ml.soilmaps.data.dataset import PointDataset
from ml.soilmaps.estimators.decision_list import Condition
from ml.soilmaps.estimators.trees import Node
from ml.soilmaps.rules.compiler import decompile_condition
from ml.soilmaps.rules.syntax import format_clause

ROW_HEIGHT_PX = 24
CHARACTER_WIDTH_PX = 5.9
MAX_TEXT_LENGTH = 46


@dataclass(frozen=True)
class NodeLayout:
    x: float
    y: float
    text: str
    full_text: str
    fork_x: float = 0
    child_ys: tuple[float, ...] = ()  # the first, upper child is the branch where the condition is true
    label: int = 0


def lay_out_tree(tree: Node, dataset: PointDataset) -> list[NodeLayout]:
    """Return the nodes in pre-order. `dataset` provides the names of classes and covariates."""
    return _lay_out_subtree(tree, dataset, x=4, row_numbers=count(1))


def _lay_out_subtree(node: Node, dataset: PointDataset, x: float, row_numbers: Iterator[int]) -> list[NodeLayout]:
    if not node.children:
        text = f"{dataset.classes[node.label]} ({node.counts[node.label]:,} of {node.counts.sum():,})"
        return [NodeLayout(x, ROW_HEIGHT_PX * next(row_numbers), text, text, label=node.label)]
    condition = Condition(node.feature, high=node.threshold, categories=node.categories or None)
    full_text = format_clause(decompile_condition(condition, dataset.covariates[node.feature]))
    text = shorten(full_text, MAX_TEXT_LENGTH, placeholder="…")
    fork_x = x + CHARACTER_WIDTH_PX * len(text) + 8
    upper, lower = (_lay_out_subtree(child, dataset, fork_x + 6, row_numbers) for child in node.children)
    child_ys = (upper[0].y, lower[0].y)
    return [NodeLayout(x, sum(child_ys) / 2, text, full_text, fork_x, child_ys), *upper, *lower]
