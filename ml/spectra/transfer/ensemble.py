"""Selection of the transfer method by cross-validation: EPO, linear or kernel ridge regression, or a CNN."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ml.evaluation.folds import assign_folds, get_validation_masks
from ml.spectra.preprocessing.transforms import MIN_REFLECTANCE
from ml.spectra.transfer.epo import EpoMapper
from ml.spectra.transfer.network import CnnMapper
from ml.spectra.transfer.ridge import RidgeMapper, compute_mean_error, fit_ridge_mappers

MIN_PAIRED_GROUPS = 8
MAX_PAIR_COUNT = 1000
FOLD_COUNT = 6
EPO_RANKS = (1, 2, 4)

# Each has `transform(field, bands)`, from field to dried reflectance `(scans, bands.sum())`.
Mapper = RidgeMapper | EpoMapper | CnnMapper


class _Member(NamedTuple):
    mapper: Mapper
    out_of_fold: np.ndarray
    weight: float = 1  # in its method's blend, before normalisation


@dataclass(frozen=True)
class TransferModel:
    """The weighted mean of the selected method's mappers."""

    method: str
    mappers: list[Mapper]
    weights: list[float]
    errors: dict[str, float]  # each method's cross-validated mean absolute error
    mean_dried: np.ndarray  # the trivial baseline

    @classmethod
    def fit(
        cls, bands: np.ndarray, field: np.ndarray, dried: np.ndarray, groups: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Return the simplest method within one standard error of the best, and its out-of-fold spectra.

        `field` and `dried` are paired spectra `(pairs, bands.sum())`.
        """
        from ml.evaluation.statistics import select_within_one_standard_error  # imports scipy.stats

        validation_masks = get_validation_masks(assign_folds(groups, FOLD_COUNT, order="random_rank"))

        def cross_validate(fit_mapper: Callable[[np.ndarray, np.ndarray], Mapper]) -> _Member:
            out_of_fold = np.empty_like(dried)
            for is_validation in validation_masks:
                mapper = fit_mapper(field[~is_validation], dried[~is_validation])
                out_of_fold[is_validation] = mapper.transform(field[is_validation], bands)
            return _Member(fit_mapper(field, dried), out_of_fold.clip(MIN_REFLECTANCE, 1))

        linear_members = [_Member(*fit) for fit in fit_ridge_mappers(bands, field, dried, groups, is_linear=True)]
        matern_members = [_Member(*fit) for fit in fit_ridge_mappers(bands, field, dried, groups, is_linear=False)]
        epo_members = [cross_validate(partial(EpoMapper.fit, rank=rank)) for rank in EPO_RANKS]
        members_by_method = {  # the simplest first
            "EPO": [min(epo_members, key=lambda member: compute_mean_error(member.out_of_fold, dried))],
            "linear": linear_members,
            "kernel": linear_members + matern_members,
            "CNN": [cross_validate(CnnMapper.fit)],
        }
        blends = {method: _blend_out_of_fold(members) for method, members in members_by_method.items()}
        pair_errors = [np.abs(blend - dried).mean(axis=1) for blend in blends.values()]
        selected_method = list(blends)[select_within_one_standard_error(pair_errors, groups)]
        members = members_by_method[selected_method]
        total_weight = sum(member.weight for member in members)
        model = cls(
            method=selected_method,
            mappers=[member.mapper for member in members],
            weights=[member.weight / total_weight for member in members],
            errors={method: compute_mean_error(blend, dried) for method, blend in blends.items()},
            mean_dried=dried.mean(axis=0),
        )
        return model, blends[selected_method]

    def transform(self, field: np.ndarray, bands: np.ndarray) -> np.ndarray:
        """Return the predicted dried spectra for `field` `(scans, bands.sum())`."""
        spectra = [mapper.transform(field, bands).clip(MIN_REFLECTANCE, 1) for mapper in self.mappers]
        return np.average(spectra, axis=0, weights=self.weights)


def _blend_out_of_fold(members: list[_Member]) -> np.ndarray:
    weights = [member.weight for member in members]
    return np.average([member.out_of_fold for member in members], axis=0, weights=weights)
