"""The names under which a spectrum model's components are stored.

The quoted names are a file format and never change. `ml.spectra.model` adds the entry for the model itself.
"""

from ml.serialization import StoredClass
from ml.spectra.calibration import Calibration
from ml.spectra.predictors import (
    CubistPredictor,
    ForestPredictor,
    GaussianProcessPredictor,
    LinearPredictor,
    NeighbourPredictor,
    SvmPredictor,
)
from ml.spectra.preprocessing.projection import PcaProjection
from ml.spectra.preprocessing.transforms import Preprocessing
from ml.spectra.regression.base_learners import BaseLearner
from ml.spectra.regression.gaussian_process import ShardedGaussianProcess
from ml.spectra.regression.properties import PropertyModel, PropertyRegressor
from ml.spectra.regression.stacking import Stack
from ml.spectra.screening.classifier import SoilClassifier, SoilEnsemble
from ml.spectra.transfer.ensemble import TransferModel
from ml.spectra.transfer.epo import EpoMapper
from ml.spectra.transfer.network import CnnMapper
from ml.spectra.transfer.ridge import RidgeMapper
from ml.spectra.transfer.state import SoilStateClassifier

STORED_COMPONENTS = (
    StoredClass(
        SoilClassifier, "Gate", bands="bands", ensemble="ensemble", threshold="threshold", is_conservative="is_wary"
    ),
    StoredClass(
        SoilEnsemble,
        "Ensemble",
        projection="view",
        neighbours="neighbours",
        svm="machine",
        gaussian_process="process",
        tree="tree",
        forest="forest",
    ),
    StoredClass(
        Calibration,
        "Calibration",
        bands="bands",
        state_classifier="guesser",
        transfer="transfer",
        regressor="models",
        transfer_uncertainties="transfer_doubts",
    ),
    StoredClass(SoilStateClassifier, "StateGuesser", projection="view", neighbours="neighbours"),
    StoredClass(PcaProjection, "View", preprocessings="treatments", mean="centre", components="axes"),
    StoredClass(Preprocessing, "Treatment", steps="steps", window_size="window"),
    StoredClass(
        TransferModel,
        "Transfer",
        method="method",
        mappers="mappers",
        weights="shares",
        errors="errors",
        mean_dried="mean_dry",
    ),
    StoredClass(
        RidgeMapper,
        "Regression",
        projection="view",
        is_linear="is_linear",
        target="target",
        points="points",
        weights="weights",
        basis="shapes",
        mean="mean",
    ),
    StoredClass(EpoMapper, "Orthogonalisation", directions="directions", means="means"),
    StoredClass(CnnMapper, "Network", means="means", stds="spreads", kernels="kernels", biases="biases"),
    StoredClass(
        PropertyRegressor,
        "PropertyModels",
        bands="bands",
        projections="views",
        library_points="library",
        library_domains="traits",
        novelty_threshold="familiar_within",
        properties="properties",
    ),
    StoredClass(
        PropertyModel,
        "Property",
        unit="unit",
        training_summary="usual",
        bounds="bounds",
        offset="floor",
        root_mean="root_mean",
        root_std="root_spread",
        gaussian_processes="processes",
        base_learners="rivals",
        stacks="stacks",
    ),
    StoredClass(
        ShardedGaussianProcess,
        "LocalProcess",
        projection_index="view",
        rows="rows",
        shard_indices="shards",
        weights="weights",
    ),
    StoredClass(
        BaseLearner, "Rival", name="name", preprocessing="treatment", mean="centre", std="spread", predictor="predictor"
    ),
    StoredClass(
        Stack,
        "Stack",
        weights="weights",
        difficulty_coefficients="difficulty",
        difficulty_feature_range="signs_range",
        conformal_quantile="reach",
    ),
    StoredClass(LinearPredictor, "Linear", weights="weights", intercept="intercept"),
    StoredClass(
        SvmPredictor,
        "SupportVectors",
        support_vectors="vectors",
        weights="weights",
        intercept="intercept",
        gamma="gamma",
    ),
    StoredClass(GaussianProcessPredictor, "Process", points="points", weights="weights", length_scale="length"),
    StoredClass(NeighbourPredictor, "Neighbours", points="points", values="values"),
    StoredClass(
        ForestPredictor,
        "Forest",
        roots="roots",
        children="children",
        features="features",
        thresholds="thresholds",
        values="values",
    ),
    StoredClass(
        CubistPredictor,
        "Rules",
        committee_indices="committees",
        boxes="boxes",
        weights="weights",
        output_bounds="limits",
        global_mean="mean",
    ),
)
