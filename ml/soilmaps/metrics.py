"""The format of figures.json, which holds everything that a map's report shows. The keys must not change."""

from typing import NotRequired, TypedDict

from ml.soilmaps.settings import StoredSettings
from ml.types.metrics import Metric

METRICS_FILE_NAME = "figures.json"
FORMAT_VERSION = 1


class ClassMetrics(TypedDict):
    """A rate is None if its denominator is 0."""

    name: str
    points: int
    precision: float | None
    tpr: float | None
    fpr: float | None
    auc: float | None


class ValidationMetrics(TypedDict):
    points: int
    blocks: int
    overall: dict[str, Metric]  # accuracy and kappa; or rmse, r2 and coverage. The first is the main metric
    classes: NotRequired[list[ClassMetrics]]
    confusion: NotRequired[list[list[int]]]  # (true classes, predicted classes)


class MethodMetrics(TypedDict):
    spatial: ValidationMetrics
    random: ValidationMetrics


class LearningCurvePoint(TypedDict):
    share: float  # the fraction of the training points that was kept
    overall: dict[str, Metric]


class LegendClass(TypedDict):
    name: str
    colour: str


class LegendStop(TypedDict):
    value: float
    colour: str


class Legend(TypedDict, total=False):
    """Has `classes`, whose raster codes start at 1, or the `stops` of a colour ramp."""

    classes: list[LegendClass]
    stops: list[LegendStop]


class StoredCovariate(TypedDict):
    name: str
    unit: str
    categories: list[str]


class StoredCalibration(TypedDict):
    slope: float
    shift: float
    floor: float
    low: float
    high: float
    least: float | None


class RuleChain(TypedDict):
    """A rule as the report shows it."""

    soil: str
    niche: str
    conditions: list[str]
    right: int  # correctly classified training points
    points: int  # training points that the rule decides
    line: int  # in the edited text; 0 for a rule from a tree


class GridSummary(TypedDict):
    crs: str
    shape: list[int]
    cell_m: float


class EditEffect(TypedDict):
    """The independent points that an edit corrected or made incorrect, and the two-sided p-value of the difference."""

    fixed: int
    broken: int
    p_value: float | None


class MappedAreas(TypedDict):
    mapped_km2: float
    outside_range_km2: float
    class_km2: list[float]


ClassChange = TypedDict("ClassChange", {"from": str, "to": str, "km2": float})
CovariateScores = TypedDict("CovariateScores", {"information-gain": float, "chi-square": float})


class MapMetrics(TypedDict, total=False):
    """The content of figures.json. The stages of a run add their keys in turn."""

    # Every finished map:
    format: int
    unit: str
    left_out: dict[str, int]  # counts of excluded points, by reason
    block_km: float
    covariates: list[StoredCovariate]
    grid: GridSummary
    bounds: list[float]  # west, south, east and north in WGS 84
    notes: list[str]
    settings: StoredSettings
    method: str
    legend: Legend
    mapped_km2: float
    outside_range_km2: float
    class_km2: list[float]
    in_use: list[str]  # the names of the covariates that the model uses
    calibration: StoredCalibration
    trained_on: int  # the number of labelled training points
    hints: int  # the number of pseudo-labelled training points
    # A fitted map, as opposed to a revision:
    methods: dict[str, MethodMetrics]
    spatial: ValidationMetrics
    random: ValidationMetrics
    thinning: list[LearningCurvePoint]
    ranking: dict[str, CovariateScores]
    # A map with test points:
    independent: ValidationMetrics
    holds_out: bool  # whether the test points are those of every fifth block
    # A map with rules:
    rules: str
    chains: list[RuleChain]
    # A revision:
    before: ValidationMetrics
    edit: EditEffect
    changes: list[ClassChange]
    earlier_rules: str
