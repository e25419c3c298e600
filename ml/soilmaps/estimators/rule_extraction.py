"""Converting a tree to simplified rules with the same predictions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ml.soilmaps.covariates.definitions import Covariate
from ml.soilmaps.estimators.decision_list import Condition, Rule
from ml.soilmaps.estimators.trees import Node

type Box = dict[int, Condition]  # a conjunction of conditions, by feature


def extract_rules(tree: Node, covariates: Sequence[Covariate]) -> list[Rule]:
    """Return each leaf's path as a rule, without the conditions that only separate it from leaves of its class.

    Rules of different classes do not overlap, so their order is irrelevant until they are edited.
    """
    leaves = sorted(_iter_leaf_boxes(tree, covariates, {}), key=lambda item: -item[0].counts.sum())
    labelled_boxes: list[tuple[int, Box]] = []
    for leaf, leaf_box in leaves:
        if any(label == leaf.label and _is_subset(leaf_box, box) for label, box in labelled_boxes):
            continue
        other_class_boxes = [box for other_leaf, box in leaves if other_leaf.label != leaf.label]
        widened_box = _widen_box(leaf_box, other_class_boxes)
        labelled_boxes = [
            (label, box) for label, box in labelled_boxes if label != leaf.label or not _is_subset(box, widened_box)
        ]
        labelled_boxes.append((leaf.label, widened_box))
    labelled_boxes.sort(key=lambda item: item[0])
    rules = [Rule(label, list(box.values())) for label, box in labelled_boxes if box]
    largest_leaf, _ = leaves[0]
    return [*rules, Rule(tree.label if rules else largest_leaf.label, [])]


def _iter_leaf_boxes(node: Node, covariates: Sequence[Covariate], box: Box) -> Iterator[tuple[Node, Box]]:
    if not node.children:
        yield node, box
        return
    feature = node.feature
    if node.categories:
        complement = sorted(set(range(len(covariates[feature].categories))) - {*node.categories})
        conditions = [Condition(feature, categories=node.categories), Condition(feature, categories=complement)]
    else:
        conditions = [Condition(feature, high=node.threshold), Condition(feature, low=node.threshold)]
    for child, condition in zip(node.children, conditions, strict=True):
        yield from _iter_leaf_boxes(child, covariates, box | {feature: condition & box.get(feature, condition)})


def _widen_box(box: Box, excluded_boxes: Sequence[Box]) -> Box:
    """Greedily drop conditions or bounds from `box`, the last first, while it overlaps none of `excluded_boxes`."""
    for feature in reversed(list(box)):
        for candidate in _iter_relaxations(box, feature):
            if not any(_has_overlap(candidate, excluded_box) for excluded_box in excluded_boxes):
                box = candidate
                break
    return box


def _iter_relaxations(box: Box, feature: int) -> Iterator[Box]:
    """Yield `box` without its condition on `feature`, and then without either bound of a finite interval."""
    yield {other_feature: condition for other_feature, condition in box.items() if other_feature != feature}
    condition = box[feature]
    if math.isfinite(condition.low) and math.isfinite(condition.high):
        yield box | {feature: replace(condition, low=-math.inf)}
        yield box | {feature: replace(condition, high=math.inf)}


def _has_overlap(first: Box, second: Box) -> bool:
    return all(condition.has_overlap(second[feature]) for feature, condition in first.items() if feature in second)


def _is_subset(inner: Box, outer: Box) -> bool:
    return all(
        feature in inner and inner[feature] & condition == inner[feature] for feature, condition in outer.items()
    )
