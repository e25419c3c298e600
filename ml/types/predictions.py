"""The prediction of each kind, as its model emits it and the database stores it.

The API omits `grid` and `curves`, and adds the URLs of the renderings.
"""

from typing import NotRequired, TypedDict, final

from ml.types.horizons import Horizon, LayoutGrid


class BasePrediction(TypedDict):
    confidence: float
    flags: list[str]
    not_learned: NotRequired[list[str]]  # vocabulary codes that the model cannot predict; absent without a model
    model: NotRequired[str]  # added when it is stored: a version name such as "leaf-3", or "untrained"


class ClassProbability(TypedDict):
    label: str
    probability: float


@final
class LeafPrediction(BasePrediction):
    top: list[ClassProbability]  # at most three classes, the most probable first; empty with no model
    box: list[float]  # the leaf's left, top, right and bottom, as fractions of the upright photo
    likely: NotRequired[list[str]]  # the 90% prediction set
    heat: NotRequired[list[str]]  # the saliency map over `box`, as rows of digits; absent for cached features


@final
class ProfilePrediction(BasePrediction):
    horizons: list[Horizon]  # from the top
    width: int  # of the upright photo, in pixels
    height: int
    grid: NotRequired[LayoutGrid]  # always stored


class PropertyEstimate(TypedDict):
    value: float
    low: float  # of the 90% interval
    high: float
    unit: str


class ScanStage(TypedDict):
    range_nm: list[int]
    replicates: int
    strays: list[int]  # the excluded replicates, numbered from 1


class ScreeningStage(TypedDict):
    """The decision whether a spectrum is of soil."""

    is_soil: bool
    cause: str | None  # the reason for a rejection
    by: str  # rules, model, precedent, import or curator


class SpectrumStages(TypedDict):
    scan: ScanStage
    standardised_on: str | None  # the ISO date of the correction factors
    gate: ScreeningStage
    state: str | None  # field or dried
    transfer: str | None  # the method that mapped a field spectrum to a dried one
    model_range_nm: list[int] | None


@final
class SpectrumPrediction(BasePrediction):
    properties: dict[str, PropertyEstimate]  # by property code
    advice: str
    stages: SpectrumStages
    # Always stored: the columns `wavelength_nm` and `raw`, and `standardised` and `corrected` where they exist.
    curves: NotRequired[dict[str, list[float | None]]]


type AnyPrediction = LeafPrediction | ProfilePrediction | SpectrumPrediction
