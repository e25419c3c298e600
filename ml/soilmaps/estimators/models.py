"""Fitting an estimator together with the preprocessing that the settings select."""

from dataclasses import dataclass, replace

import numpy as np

from ml.soilmaps.data.dataset import PointDataset
from ml.soilmaps.data.labelled_points import PSEUDO_LABEL
from ml.soilmaps.estimators import preprocessing, tree_search, trees
from ml.soilmaps.estimators.base import Estimator, Predictions
from ml.soilmaps.estimators.bayes_net import BayesNet
from ml.soilmaps.estimators.decision_list import DecisionList
from ml.soilmaps.estimators.forest import Forest
from ml.soilmaps.estimators.perceptron import Perceptron
from ml.soilmaps.estimators.rule_extraction import extract_rules
from ml.soilmaps.settings import TREE_METHODS, Settings

GREEDY_ALPHA_FACTOR = 0.5  # a greedy tree needs more leaves than the optimal tree for the same accuracy
MAX_ELIMINATION_POINTS = 5000


@dataclass(frozen=True)
class Model:
    estimator: Estimator
    covariate_names: list[str]  # in the order of the features
    bin_edges: list[np.ndarray]  # by feature; empty unless it is discretised
    tree: trees.Node | None = None  # if `estimator` was extracted from one

    def predict(self, features: np.ndarray) -> Predictions:
        return self.estimator.predict(preprocessing.discretise_features(features, self.bin_edges))

    def predict_dataset(self, dataset: PointDataset) -> Predictions:
        return self.predict(dataset.select_covariates(self.covariate_names).features)

    def get_used_features(self) -> list[int]:
        if isinstance(self.estimator, DecisionList):
            return self.estimator.get_used_features()
        return list(range(len(self.covariate_names)))


def fit_model(dataset: PointDataset, settings: Settings) -> Model:
    """Fit `settings.method`. All preprocessing is done here, so that cross-validation repeats it in every fold."""
    if settings.eliminate:
        names = _eliminate_covariates(dataset.subsample_points(MAX_ELIMINATION_POINTS), settings)
        dataset = dataset.select_covariates(names)
    edges_by_feature = preprocessing.compute_bin_edges(dataset, settings.discretise)
    training_set = preprocessing.balance_classes(dataset, settings.balance)
    if dataset.classes and settings.method in TREE_METHODS:
        tree = _fit_tree(training_set, edges_by_feature, settings)
        decision_list = DecisionList.fit(extract_rules(tree, dataset.covariates), dataset)
        return Model(decision_list, dataset.covariate_names, bin_edges=[], tree=tree)

    bin_edges = [edges_by_feature.get(feature, np.empty(0)) for feature in range(len(dataset.covariates))]
    training_set = replace(training_set, features=preprocessing.discretise_features(training_set.features, bin_edges))
    estimator: Estimator
    if settings.method in ("forest", "cart"):
        estimator = Forest.fit(training_set, is_single_tree=settings.method == "cart")
    elif settings.method == "mlp":
        estimator = Perceptron.fit(training_set)
    else:
        estimator = BayesNet.fit(training_set)
    return Model(estimator, dataset.covariate_names, bin_edges)


def compute_losses(predictions: Predictions, dataset: PointDataset) -> np.ndarray:
    """Return each point's zero-one loss for classes, or its squared error for values."""
    if dataset.classes:
        return (predictions.values != dataset.targets).astype(float)
    return (predictions.values - dataset.targets) ** 2


def _fit_tree(dataset: PointDataset, allowed_thresholds: dict[int, np.ndarray], settings: Settings) -> trees.Node:
    is_categorical = np.array([covariate.is_categorical for covariate in dataset.covariates])
    training_set = trees.TrainingSet(
        dataset.features, dataset.targets, is_categorical, len(dataset.classes), allowed_thresholds
    )
    if settings.method == "optimal-tree":
        return trees.fit_optimal_tree(training_set, settings.alpha)
    criterion = tree_search.GINI if settings.method == "cart" else tree_search.GAIN_RATIO
    return trees.fit_greedy_tree(training_set, criterion, GREEDY_ALPHA_FACTOR * settings.alpha)


def _eliminate_covariates(dataset: PointDataset, settings: Settings) -> list[str]:
    """Return the covariates that remain after backward elimination in the order of the ranking.

    Elimination stops before the loss on a fifth of the blocks rises by more than one standard error.
    """
    scores = preprocessing.rank_covariates(dataset)
    if settings.eliminate == "chi-square":
        names = sorted(scores, key=lambda name: -scores[name]["chi-square"])
    else:
        names = list(scores)
    training_set, validation_set = dataset.hold_out_blocks().split_train_test()
    if not len(validation_set) or (training_set.roles == PSEUDO_LABEL).all():
        return names

    def compute_validation_losses(covariate_names: list[str]) -> np.ndarray:
        model = fit_model(training_set.select_covariates(covariate_names), replace(settings, eliminate=""))
        return compute_losses(model.predict_dataset(validation_set), validation_set)

    full_model_losses = compute_validation_losses(names)
    while len(names) > 1:
        increases = compute_validation_losses(names[:-1]) - full_model_losses
        if increases.mean() > increases.std() / np.sqrt(len(increases)):
            break
        names.pop()
    return names
