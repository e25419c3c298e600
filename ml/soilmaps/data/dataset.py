"""Labelled points with their covariate values and spatial blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ml.io.errors import InputError
from ml.soilmaps.covariates.definitions import Covariate
from ml.soilmaps.covariates.stack import CovariateStack
from ml.soilmaps.data.labelled_points import PSEUDO_LABEL, TEST, TRAIN, LabelledPoints

MIN_TRAINING_POINTS = 10
MAX_CLASSES = 250
MERGED_CLASS = "other"
HOLDOUT_PERIOD = 5
OFF_GRID_REASON = "points off the grid"


@dataclass(frozen=True)
class PointDataset:
    covariates: Sequence[Covariate]
    classes: Sequence[str]  # empty for regression
    features: np.ndarray  # (points, covariates)
    targets: np.ndarray  # indices into `classes`, or values
    weights: np.ndarray
    roles: np.ndarray  # TRAIN, TEST or PSEUDO_LABEL
    positions_m: np.ndarray  # (points, 2), east and south of the grid's north-west corner
    blocks: np.ndarray  # the block's column in the upper 32 bits, and its row in the lower

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            features=self.features[rows],
            targets=self.targets[rows],
            weights=self.weights[rows],
            roles=self.roles[rows],
            positions_m=self.positions_m[rows],
            blocks=self.blocks[rows],
        )

    @property
    def covariate_names(self) -> list[str]:
        return [covariate.name for covariate in self.covariates]

    def select_covariates(self, names: Sequence[str]) -> Self:
        columns = [self.covariate_names.index(name) for name in names]
        return replace(
            self,
            covariates=[self.covariates[column] for column in columns],
            features=np.ascontiguousarray(self.features[:, columns]),
        )

    def subsample_points(self, max_count: int) -> Self:
        """Return at most `max_count` points, chosen with a fixed seed, in their original order."""
        if len(self) <= max_count:
            return self
        return self[np.sort(np.random.default_rng(0).permutation(len(self))[:max_count])]

    def split_train_test(self) -> tuple[Self, Self]:
        """Return the training set, which includes pseudo-labels, and the test set."""
        is_test = self.roles == TEST
        return self[~is_test], self[is_test]

    def compute_default_block_km(self) -> float:
        """Return a tenth of the longer extent of the points, without outliers, to two significant digits."""
        extents_m = np.ptp(np.quantile(self.positions_m, [0.01, 0.99], axis=0), axis=0)
        return max(0.001, float(f"{extents_m.max() / 10_000:.2g}"))

    def assign_blocks(self, block_km: float) -> Self:
        block_columns, block_rows = (self.positions_m // (1000 * block_km)).astype(np.int64).T
        return replace(self, blocks=block_columns << 32 | block_rows)

    def hold_out_blocks(self) -> Self:
        """Turn the training points of every fifth block into test points, and drop the pseudo-labels there.

        The pattern is fixed, so that a point that is added later gets the same split as its neighbours.
        """
        block_columns = self.blocks >> 32
        block_rows = self.blocks & 0xFFFFFFFF
        is_held_out = (block_columns + 2 * block_rows) % HOLDOUT_PERIOD == 0
        roles = np.where(is_held_out & (self.roles == TRAIN), TEST, self.roles)
        return replace(self, roles=roles)[~is_held_out | (self.roles != PSEUDO_LABEL)]


def build_dataset(
    stack: CovariateStack, covariate_names: Sequence[str], point_sets: Sequence[LabelledPoints], min_class_size: int
) -> tuple[PointDataset, dict[str, int]]:
    """Sample the covariates at the points. Return the valid points, and the counts of the others by reason.

    Classes with fewer than `min_class_size` training points are merged. All points are in block 0.
    """
    cell_sets = [stack.grid.locate_points(points.x, points.y, points.crs) for points in point_sets]
    rows, columns = map(np.concatenate, zip(*cell_sets, strict=True))
    features = stack.sample_features(covariate_names, rows, columns)
    targets = np.concatenate([points.targets for points in point_sets])
    roles = np.concatenate([points.roles for points in point_sets])
    standard_errors = np.concatenate(
        [np.zeros(len(points)) if points.standard_errors is None else points.standard_errors for points in point_sets]
    )
    has_classes = point_sets[0].has_classes

    exclusion_masks = {
        "points without a position": np.concatenate([np.isnan(points.x + points.y) for points in point_sets]),
        OFF_GRID_REASON: rows < 0,
        f"points without a {'class' if has_classes else 'value'}": targets == "" if has_classes else np.isnan(targets),
        "points where a covariate has no data": np.isnan(features).any(axis=1),
    }
    is_valid = np.ones(len(rows), bool)
    excluded_counts = dict(point_sets[0].excluded_counts)
    for reason, is_excluded in exclusion_masks.items():
        excluded_counts[reason] = int((is_valid & is_excluded).sum())
        is_valid &= ~is_excluded
    excluded_counts = {reason: count for reason, count in excluded_counts.items() if count}

    targets = targets[is_valid]
    roles = roles[is_valid]
    is_train = roles == TRAIN
    _check_training_point_count(int(is_train.sum()), excluded_counts)
    classes: list[str] = []
    if has_classes:
        classes, targets = _encode_classes(targets, is_train, min_class_size)
    if len(np.unique(targets[is_train])) < 2:
        raise InputError("All points have the same class or value, so there is nothing to map.")
    # Inverse-variance weights, 1 for a measured value. A map is assumed to leave half of the variance unexplained.
    residual_variance = targets[is_train].var() / 2
    dataset = PointDataset(
        covariates=[stack.covariates[name] for name in covariate_names],
        classes=classes,
        features=features[is_valid],
        targets=targets,
        weights=residual_variance / (residual_variance + standard_errors[is_valid] ** 2),
        roles=roles,
        positions_m=np.column_stack([columns, rows])[is_valid] * stack.grid.compute_cell_sizes_m().mean(axis=0),
        blocks=np.zeros_like(roles),
    )
    return dataset, excluded_counts


def _check_training_point_count(point_count: int, excluded_counts: dict[str, int]) -> None:
    if point_count >= MIN_TRAINING_POINTS:
        return
    sentences = [f"A map needs {MIN_TRAINING_POINTS} points to learn from, and there are {point_count}."]
    sentences += [f"Left out: {count:,} {reason}." for reason, count in excluded_counts.items()]
    if OFF_GRID_REASON in excluded_counts:
        sentences.append("Are the coordinate system, and the order of x and y, right?")
    raise InputError(" ".join(sentences))


def _encode_classes(names: np.ndarray, is_train: np.ndarray, min_class_size: int) -> tuple[list[str], np.ndarray]:
    """Return the sorted classes and each point's class index, after merging the rare classes into MERGED_CLASS."""
    unique_names, name_indices = np.unique(names, return_inverse=True)
    is_rare = np.bincount(name_indices, is_train) < min_class_size
    class_count = (~is_rare).sum()
    if class_count > MAX_CLASSES:
        raise InputError(
            f"There are {class_count:,} classes, and the limit is {MAX_CLASSES}. Merge the rare ones, or use a legend."
        )
    classes, class_indices = np.unique(np.where(is_rare, MERGED_CLASS, unique_names), return_inverse=True)
    return classes.tolist(), class_indices[name_indices]
