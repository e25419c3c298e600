"""Datasets and covariates for the tests of ml.soilmaps. Importing this module loads numba."""

import numpy as np
from rasterio.windows import Window

from ml.soilmaps.covariates.definitions import TERRAIN_COVARIATES, Covariate
from ml.soilmaps.covariates.layers import add_layer
from ml.soilmaps.covariates.stack import create_stack
from ml.soilmaps.covariates.terrain import add_terrain_covariates
from ml.soilmaps.data.dataset import PointDataset
from ml.soilmaps.data.labelled_points import TRAIN


def make_dataset(seed, point_count=300):
    """Return noisy points of three classes. Some names of classes and categories need quoting in rules."""
    rng = np.random.default_rng(seed)
    elevation_scale = 10.0 ** rng.integers(-3, 4)
    elevation = rng.normal(0, elevation_scale, point_count)
    relief = rng.integers(6, size=point_count)
    drainage_distance = rng.integers(20, size=point_count)
    geology = rng.integers(3, size=point_count)
    is_noisy = rng.random(point_count) < 0.2
    effects = [elevation > 0, relief % 3 == 0, (drainage_distance > 8) & (geology == 1), is_noisy]
    features = np.column_stack([elevation, relief, drainage_distance, geology]).astype("f4")
    return PointDataset(
        covariates=[
            *(TERRAIN_COVARIATES[name] for name in ("elevation", "relief", "drainage_distance")),
            Covariate("geology", categories=["loess", 'the "old", red #2', "in"]),
        ],
        classes=["Gleysol", "Dark grey", "if"],
        features=features,
        targets=np.sum(effects, axis=0) % 3,
        weights=np.ones(point_count),
        roles=np.full(point_count, TRAIN),
        positions_m=features[:, :2],
        blocks=np.zeros(point_count, int),
    )


def compute_covariates(dem, *layers, stream_ha=25):
    """Return each covariate's whole grid by name. A categorical one holds the names of its categories."""
    grids = {}
    with create_stack(dem) as stack:
        add_terrain_covariates(stack, dem, stream_ha)
        for layer in layers:
            add_layer(stack, layer)
        for name, covariate in stack.covariates.items():
            values = stack.read_covariate(name, Window(0, 0, stack.grid.width, stack.grid.height))
            if covariate.is_categorical:
                values = np.array(covariate.categories)[np.nan_to_num(values).astype(int)]
            grids[name] = values
    return grids
