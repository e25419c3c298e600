"""The settings of a map. The command's options and the admin's form fields are generated from the dataclass."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypedDict

from ml.io.errors import InputError

TREE_METHODS = ("optimal-tree", "cart", "entropy-tree")
METHODS = ("forest", *TREE_METHODS, "mlp", "bayes-net")
REGRESSION_METHODS = ("forest", "cart", "mlp")
COMPARE = "compare"


def define_option(
    default: Any, help_text: str, *, choices: Sequence[Any] = (), bounds: tuple[float, float] | None = None
) -> Any:
    """Return a dataclass field with a help text, and with the `choices` or inclusive `bounds` of its value."""
    return field(default=default, metadata={"help": help_text, "choices": choices, "bounds": bounds})


class ValidatedOptions:
    """Base class that validates the fields of a dataclass, all of which come from `define_option`."""

    def __post_init__(self: Any) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            choices = option.metadata["choices"]
            bounds = option.metadata["bounds"]
            if choices and value != option.default and value not in choices:
                raise InputError(f"{option.name}: expected one of {', '.join(map(str, choices))}, got {value!r}.")
            if bounds and not bounds[0] <= value <= bounds[1]:
                raise InputError(f"{option.name}: expected {bounds[0]:,} to {bounds[1]:,}, got {value:,}.")


class StoredSettings(TypedDict):
    """`Settings` as stored in the database and in figures.json. The keys must not change."""

    target: str
    method: str
    target_is: str
    alpha: float
    stream_ha: float
    block_km: float
    without: str
    merge_below: int
    level: str
    cells: int
    min_purity: float
    purity_column: str
    discretise: str
    balance: float
    eliminate: str


@dataclass(frozen=True)
class Settings(ValidatedOptions):
    """The field names are public: they are the options of the `soil_map` command."""

    target: str = define_option("", "the column to map; for observations, a soil property, soil, leaf or horizon")
    method: str = define_option("forest", "compare runs them all, and maps the best", choices=(*METHODS, COMPARE))
    target_is: str = define_option("", "needed only for a column of a few whole numbers", choices=("classes", "values"))
    alpha: float = define_option(1.0, "a tree's price for each leaf: more gives fewer rules", bounds=(0.01, 1000))
    stream_ha: float = define_option(25.0, "a stream starts where this many hectares drain", bounds=(0.01, 10**7))
    block_km: float = define_option(
        0.0, "the side of the blocks for validation; 0 is a tenth of the area's", bounds=(0, 1000)
    )
    without: str = define_option("", "covariates to leave out, separated by commas")
    merge_below: int = define_option(0, 'classes with fewer points than this become "other"', bounds=(0, 10**6))
    level: str = define_option("", "the legend's column to map; by default its second")
    cells: int = define_option(10_000, "how many cells to draw from polygons", bounds=(50, 2_000_000))
    min_purity: float = define_option(
        0.0, "drop polygons whose main soil covers less; 100 drops all composites", bounds=(0, 100)
    )
    purity_column: str = define_option("", "the polygons' column with that share, in per cent or as a fraction")
    discretise: str = define_option(
        "",
        "curvatures become three classes; the last two also cut wetness and distances into five",
        choices=("curvatures", "equal-width", "equal-frequency"),
    )
    balance: float = define_option(0.0, "resample the classes: 0 as they are, 1 to equal sizes", choices=(0, 0.5, 1))
    eliminate: str = define_option(
        "",
        "drop the covariates that rank last by this, while accuracy holds",
        choices=("information-gain", "chi-square"),
    )

    def serialize(self) -> StoredSettings:
        return {
            "target": self.target,
            "method": self.method,
            "target_is": self.target_is,
            "alpha": self.alpha,
            "stream_ha": self.stream_ha,
            "block_km": self.block_km,
            "without": self.without,
            "merge_below": self.merge_below,
            "level": self.level,
            "cells": self.cells,
            "min_purity": self.min_purity,
            "purity_column": self.purity_column,
            "discretise": self.discretise,
            "balance": self.balance,
            "eliminate": self.eliminate,
        }

    @classmethod
    def deserialize(cls, stored: StoredSettings) -> Self:
        return cls(**stored)  # mypy checks each stored key against the fields
