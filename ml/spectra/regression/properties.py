"""Soil properties from dried or corrected spectra: Gaussian processes on several projections, and base learners."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from ml.contract import ProgressCallback
from ml.spectra import kernels, limits
from ml.spectra.preprocessing.projection import PcaProjection
from ml.spectra.preprocessing.transforms import make_preprocessings
from ml.spectra.regression.base_learners import BaseLearner, fit_base_learner, list_learner_configs
from ml.spectra.regression.gaussian_process import (
    ShardedGaussianProcess,
    compute_domain_kernel,
    compute_spectral_kernel,
)
from ml.spectra.regression.stacking import MIN_GROUP_COUNT, Stack

# Each projection's preprocessing chains and component count. The first also measures novelty.
PROJECTIONS = (
    (["A+SG1", "A+SNV", "level"], 60),
    (["R"], 40),
    (["A"], 40),
    (["A+SNV"], 40),
    (["SG1+SNV"], 60),
    (["A+SG2"], 60),
)
WHITENING = 0.55
NOVELTY_QUANTILE = 0.99  # of the library; a scan with a higher novelty is out of distribution
MIN_LEARNER_WEIGHT = 0.005

Estimates = dict[str, np.ndarray]  # by property code, (scans, 3): value, low and high, or NaN


class PropertyTargets(NamedTuple):
    unit: str
    values: np.ndarray  # (scans,), with NaN for unknown


@dataclass(frozen=True)
class RegressionInputs:
    spectra: np.ndarray  # (scans, bands)
    is_local: np.ndarray  # of the campaign's samples, as opposed to a historical library
    is_field: np.ndarray

    @property
    def domains(self) -> np.ndarray:
        return np.column_stack([self.is_local, self.is_field])


@dataclass(frozen=True)
class PropertyModel:
    """The model of one property. Its members predict the standardised square root of the value minus `offset`."""

    unit: str
    training_summary: list[float]  # the mean, the 5th percentile and the 95th percentile of the training values
    bounds: list[float]
    offset: float
    root_mean: float
    root_std: float
    gaussian_processes: list[ShardedGaussianProcess]
    base_learners: list[BaseLearner]
    stacks: dict[str, Stack]  # for the states "dried" and "field", where there were enough groups

    @property
    def training_mean(self) -> float:
        return self.training_summary[0]

    @property
    def training_range(self) -> tuple[float, float]:
        """The interval that contains 90% of the training values."""
        return self.training_summary[1], self.training_summary[2]

    def get_stack(self, state: str) -> Stack:
        """Return the stack for `state`, or that of the other state if there is none."""
        return self.stacks.get(state) or next(iter(self.stacks.values()))

    def convert_unit(self, unit: str, factor: float) -> Self:
        """Return the model that predicts `factor` times these values, in `unit`."""
        root_factor = factor**0.5
        return replace(
            self,
            unit=unit,
            training_summary=[factor * value for value in self.training_summary],
            bounds=[factor * bound for bound in self.bounds],
            offset=factor * self.offset,
            root_mean=root_factor * self.root_mean,
            root_std=root_factor * self.root_std,
            stacks={state: stack.scale_values(root_factor) for state, stack in self.stacks.items()},
        )

    def convert_to_roots(self, standardised: np.ndarray) -> np.ndarray:
        return (standardised * self.root_std + self.root_mean).clip(0)

    def convert_to_values(self, roots: np.ndarray) -> np.ndarray:
        return (roots**2 + self.offset).clip(*self.bounds)


@dataclass(frozen=True)
class PropertyRegressor:
    """The models of all properties on one range of bands, with the library that they share."""

    bands: np.ndarray
    projections: list[PcaProjection]
    library_points: list[np.ndarray]  # the training spectra in each projection
    library_domains: np.ndarray
    novelty_threshold: float
    properties: dict[str, PropertyModel]

    @classmethod
    def fit(
        cls,
        bands: np.ndarray,
        inputs: RegressionInputs,
        targets_by_code: Mapping[str, PropertyTargets],
        groups: np.ndarray,
        recipe: str,
        report_progress: ProgressCallback,
    ) -> tuple[Self, Estimates]:
        """Return the regressor and its out-of-fold estimates."""
        projections = [
            PcaProjection.fit(
                make_preprocessings(chains, bands), inputs.spectra, bands, max_components=count, whitening=WHITENING
            )
            for chains, count in (PROJECTIONS[:1] if recipe == "paper" else PROJECTIONS)
        ]
        points = [projection.transform(inputs.spectra, bands).astype(np.float32) for projection in projections]
        novelty = kernels.compute_neighbour_distances(points[0], points[0], groups)
        novelty_threshold = float(np.quantile(novelty, NOVELTY_QUANTILE))
        regressor = cls(bands, projections, points, inputs.domains, novelty_threshold, properties={})
        estimates = {}
        for code, targets in targets_by_code.items():
            model, estimates[code] = regressor._fit_property(code, targets, inputs, groups, novelty, recipe)
            regressor.properties[code] = model
            report_progress(len(estimates) / len(targets_by_code))
        return regressor, limits.normalise_texture(estimates)

    def predict(self, inputs: RegressionInputs) -> tuple[Estimates, np.ndarray]:
        """Return the estimates, and which scans are out of distribution."""
        points = [projection.transform(inputs.spectra, self.bands) for projection in self.projections]
        library_points = [library.astype(float) for library in self.library_points]
        spectral_kernels = list(map(compute_spectral_kernel, points, library_points, strict=True))
        domain_kernel = compute_domain_kernel(inputs.domains, self.library_domains)
        novelty = kernels.compute_neighbour_distances(points[0], library_points[0])
        estimates = {}
        for code, model in self.properties.items():
            member_predictions = [
                process.predict(spectral_kernels[process.projection_index], domain_kernel)
                for process in model.gaussian_processes
            ]
            member_predictions += [learner.predict(inputs.spectra, self.bands) for learner in model.base_learners]
            roots = model.convert_to_roots(np.column_stack(member_predictions))
            dried_estimates = model.get_stack("dried").predict(roots, novelty)
            field_estimates = model.get_stack("field").predict(roots, novelty)
            stacked_roots = np.where(inputs.is_field[:, None], field_estimates, dried_estimates)
            estimates[code] = model.convert_to_values(stacked_roots)
        return limits.normalise_texture(estimates), novelty > self.novelty_threshold

    def get_method_weights(self, code: str, state: str) -> list[tuple[str, float]]:
        """Return the name and the weight of each method in a property's stack, the largest weight first."""
        model = self.properties[code]
        member_names = []
        for process in model.gaussian_processes:
            name = f"Gaussian process on {self.projections[process.projection_index]}"
            member_names += [name] * process.weights.shape[1]
        member_names += [learner.name for learner in model.base_learners]
        member_weights = model.get_stack(state).weights
        weights = {name: round(float(member_weights[np.array(member_names) == name].sum()), 2) for name in member_names}
        return sorted(((name, weight) for name, weight in weights.items() if weight), key=lambda item: -item[1])

    def _fit_property(
        self,
        code: str,
        targets: PropertyTargets,
        inputs: RegressionInputs,
        groups: np.ndarray,
        novelty: np.ndarray,
        recipe: str,
    ) -> tuple[PropertyModel, np.ndarray]:
        """Return one property's model, and its out-of-fold estimates `(scans, 3)` with NaN where there are none."""
        rows = np.flatnonzero(np.isfinite(targets.values))
        values = targets.values[rows]
        groups = groups[rows]
        offset = min(0, 2 * values.min())
        roots = np.sqrt(values - offset)
        root_mean = roots.mean()
        root_std = roots.std() + 1e-9
        processes, learners, out_of_fold = self._fit_members(
            rows, inputs.spectra[rows], (roots - root_mean) / root_std, groups, recipe
        )
        model = PropertyModel(
            unit=targets.unit,
            training_summary=[values.mean(), *np.quantile(values, [0.05, 0.95])],
            bounds=limits.get_bounds(code, targets.unit, values),
            offset=offset,
            root_mean=root_mean,
            root_std=root_std,
            gaussian_processes=processes,
            base_learners=learners,
            stacks={},
        )
        member_roots = model.convert_to_roots(out_of_fold)
        estimates = np.full((len(targets.values), 3), np.nan)
        for state, mask in _split_by_state(inputs.is_field[rows], groups).items():
            model.stacks[state], stacked_roots = Stack.fit(
                member_roots[mask],
                roots[mask],
                novelty[rows[mask]],
                groups[mask],
                inputs.is_local[rows[mask]],
                select_best_member=recipe == "paper",
            )
            estimates[rows[mask]] = model.convert_to_values(stacked_roots)
        return _prune_base_learners(model), estimates

    def _fit_members(
        self, rows: np.ndarray, spectra: np.ndarray, targets: np.ndarray, groups: np.ndarray, recipe: str
    ) -> tuple[list[ShardedGaussianProcess], list[BaseLearner], np.ndarray]:
        """Return the members for the library's `rows`, and their out-of-fold predictions `(rows, members)`."""
        processes = []
        learners = []
        predictions = []
        if recipe != "paper":
            for index, points in enumerate(self.library_points):
                process, out_of_fold = ShardedGaussianProcess.fit(
                    index, rows, points[rows].astype(float), self.library_domains[rows], targets, groups
                )
                processes.append(process)
                predictions.append(out_of_fold)
        for config in list_learner_configs(recipe, self.bands):
            learner, out_of_fold = fit_base_learner(config, spectra, self.bands, targets, groups)
            learners.append(learner)
            predictions.append(out_of_fold)
        return processes, learners, np.column_stack(predictions)


def _split_by_state(is_field: np.ndarray, groups: np.ndarray) -> dict[str, np.ndarray]:
    """Return the row mask of each state that has enough groups for a stack. If neither has, all rows are "dried"."""
    masks = {"dried": ~is_field, "field": is_field}
    masks = {state: mask for state, mask in masks.items() if len(set(groups[mask])) >= MIN_GROUP_COUNT}
    return masks or {"dried": np.ones_like(is_field)}


def _prune_base_learners(model: PropertyModel) -> PropertyModel:
    """Drop the base learners below MIN_LEARNER_WEIGHT in every stack. Forests are large, and most are below it."""
    is_kept = np.max([stack.weights for stack in model.stacks.values()], axis=0) >= MIN_LEARNER_WEIGHT
    process_member_count = len(is_kept) - len(model.base_learners)
    is_kept[:process_member_count] = True
    stacks = {
        state: replace(stack, weights=stack.weights[is_kept] / stack.weights[is_kept].sum())
        for state, stack in model.stacks.items()
    }
    base_learners = list(compress(model.base_learners, is_kept[process_member_count:]))
    return replace(model, base_learners=base_learners, stacks=stacks)
