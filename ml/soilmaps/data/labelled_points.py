"""Positions with a soil class or a property value, on which a map is trained and validated."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from rasterio.crs import CRS

from ml.io.account import describe_omissions
from ml.io.cells.missing import MISSING_VALUES, is_missing
from ml.io.cells.numbers import parse_number
from ml.io.errors import InputError, prefix_errors
from ml.io.grid import Grid
from ml.io.vectors import Polygons, read_polygons
from ml.soilmaps.class_names import read_legend
from ml.soilmaps.covariates.layers import PolygonRasteriser
from ml.soilmaps.data.point_tables import DEFAULT_OPTIONS, TableOptions, read_points
from ml.soilmaps.data.reservoir import Reservoir
from ml.soilmaps.data.targets import find_target_unit, parse_targets
from ml.soilmaps.settings import Settings

# The roles of points.
TRAIN = 0
TEST = 1
PSEUDO_LABEL = 2  # labelled by a model: used for training, never for validation

ROLES_BY_SPLIT = {
    **dict.fromkeys(["", "train", "training"], TRAIN),
    **dict.fromkeys(["test", "testing", "val", "validation", "held_out"], TEST),
}
PURITY_COLUMNS = ("purity", "dominant_pct")


@dataclass(frozen=True)
class LabelledPoints:
    x: np.ndarray
    y: np.ndarray
    crs: CRS
    targets: np.ndarray  # class names ("" if missing), or values (NaN if missing)
    roles: np.ndarray
    standard_errors: np.ndarray | None = None  # of pseudo-labels; 0 for other points
    excluded_counts: dict[str, int] = field(default_factory=dict)  # by reason
    unit: str = ""
    notes: list[str] = field(default_factory=list)  # for the report

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def has_classes(self) -> bool:
        return self.targets.dtype.kind != "f"

    def apply_legend(self, legend: Path, level: str) -> Self:
        """Return the points with each map unit replaced by its name in the column `level` of the table `legend`."""
        if not self.has_classes:
            raise InputError(f"The legend {legend.name} renames classes, but the target holds values.")
        notes = list(self.notes)
        names = read_legend(legend, level, notes)
        units, unit_indices = np.unique(self.targets, return_inverse=True)
        if missing_units := [unit for unit in units if unit and unit.casefold() not in names]:
            raise InputError(
                f"{legend.name} lacks {', '.join(missing_units[:10])}. Its first column must list every map unit."
            )
        unit_names = np.array([names[unit.casefold()] if unit else "" for unit in units], str)
        return replace(self, targets=unit_names[unit_indices], notes=notes)


def read_labelled_points(
    path: Path, crs: str, settings: Settings, options: TableOptions = DEFAULT_OPTIONS
) -> LabelledPoints:
    """Read a table of points. Its optional column `split` determines their roles."""
    table = read_points(path, crs, options)
    splits = table.get_column("split") if table.find_heading("split") else [""] * len(table.locations)
    splits = ["" if is_missing(split) else split for split in splits]
    heading = table.require_heading(settings.target)
    cells = table.columns[heading]
    notes = describe_omissions(table.account.to_json())
    with prefix_errors(path):
        for location, split in zip(table.locations, splits, strict=True):
            if split.lower() not in ROLES_BY_SPLIT:
                raise InputError(f'{location}: the split "{split}" is neither train nor test.')
        targets = parse_targets(cells, settings, table.locations)
    roles = np.array([ROLES_BY_SPLIT[split.lower()] for split in splits], int)
    points = LabelledPoints(table.x, table.y, table.crs, targets, roles, notes=notes)
    is_blank = targets == "" if points.has_classes else np.isnan(targets)
    code_counts = Counter(cells[index] for index in np.flatnonzero(is_blank) if cells[index] not in MISSING_VALUES)
    for code, count in code_counts.items():
        notes.append(f"{path.name}: {count:,} points have the missing-value code {code}, and are left out.")
    return points if points.has_classes else replace(points, unit=find_target_unit(heading, cells))


def sample_polygon_map(path: Path, crs: str, grid: Grid, settings: Settings, encoding: str = "") -> LabelledPoints:
    """Sample `settings.cells` cells of `grid` uniformly from the polygons that reach `settings.min_purity`."""
    with prefix_errors(path):
        polygons = read_polygons(path, crs, encoding=encoding)
        units = polygons.get_column(settings.target)
        if units.dtype.kind in "iu" and not settings.target_is:  # integers identify map units
            settings = replace(settings, target_is="classes")
        locations = [f"Polygon {index + 1}" for index in range(len(units))]
        targets = parse_targets(units.tolist(), settings, locations)
        is_pure = _select_pure_polygons(polygons, settings)
        rasteriser = PolygonRasteriser(polygons, grid)
    is_sampled = np.append(is_pure, False)  # the index -1 marks cells outside all polygons
    reservoir = Reservoir(settings.cells)
    for window in grid.iter_windows():
        polygon_indices = rasteriser.rasterise_window(window)
        rows, columns = np.nonzero(is_sampled[polygon_indices])
        reservoir.add_items(
            np.column_stack([rows + window.row_off, columns + window.col_off, polygon_indices[rows, columns]])
        )
    rows, columns, polygon_indices = reservoir.get_sample().T
    x, y = grid.get_cell_centres(rows, columns, grid.crs)
    return LabelledPoints(
        x,
        y,
        grid.crs,
        targets[polygon_indices],
        roles=np.full(len(rows), TRAIN),
        excluded_counts={"composite polygons": int((~is_pure).sum())},
    )


def _select_pure_polygons(polygons: Polygons, settings: Settings) -> np.ndarray:
    """Return a mask of the polygons whose main soil covers at least `settings.min_purity` per cent."""
    if not settings.min_purity:
        return np.ones(len(polygons.shapes), bool)
    default_column = next((name for name in polygons.columns if name.lower() in PURITY_COLUMNS), "")
    column = settings.purity_column or default_column
    if not column:
        raise InputError(
            f"Name the purity column, with the main soil's share: {', '.join(polygons.columns)}.",
            option="purity_column",
        )
    purities = np.array([parse_number(str(cell).rstrip("% ")) for cell in polygons.get_column(column)], float)
    if np.isnan(purities).all():
        raise InputError(f'The column "{column}" holds no numbers. Expected percentages or fractions.')
    if np.nanmax(purities) <= 1:
        purities *= 100
    purities = np.round(purities, 4)
    is_pure = purities >= settings.min_purity
    if not is_pure.any():
        raise InputError(f"No unit is {settings.min_purity:g}% pure. The purest has {np.nanmax(purities):g}%.")
    return is_pure
