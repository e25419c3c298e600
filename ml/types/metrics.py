"""The metrics of each kind's model on one split, as a model version stores them."""

from typing import NotRequired, TypedDict, final


class Metric(TypedDict):
    value: float
    low: float  # of the 95% interval
    high: float
    baseline: float  # the same metric for the trivial predictor


class BaseMetrics(TypedDict):
    examples: int
    groups: int


OverallClassificationMetrics = TypedDict(
    "OverallClassificationMetrics",
    {
        "top_1": Metric,
        "top_3": Metric,
        "kappa": Metric,
        "macro_f1": Metric,
        "calibration_error": Metric,
        "in_90%_set": NotRequired[Metric],  # the coverage of the prediction sets
    },
)


class ClassMetrics(TypedDict):
    label: str
    examples: int
    answered: int  # the number of predictions of this class
    recall: Metric | None  # None if `examples` is 0
    precision: Metric | None  # None if `answered` is 0


@final
class ClassificationMetrics(BaseMetrics):
    """The metrics of a leaf model."""

    overall: OverallClassificationMetrics
    classes: list[ClassMetrics]
    confusion: list[list[int]]  # example counts; rows are labels and columns are predictions


class OverallProfileMetrics(TypedDict):
    mean_iou: Metric
    pixel_accuracy: Metric
    boundary_error: Metric


class HorizonClassMetrics(TypedDict):
    label: str
    examples: int
    iou: Metric | None  # None if `examples` is 0
    pixel_accuracy: Metric | None


@final
class ProfileMetrics(BaseMetrics):
    overall: OverallProfileMetrics
    classes: list[HorizonClassMetrics]  # the background first
    confusion: list[list[int]]  # pixel counts; rows are labels and columns are predictions


class RegressionMetrics(TypedDict):
    r2: Metric
    rmse: Metric
    rpiq: Metric
    bias: Metric
    coverage: Metric  # of the 90% intervals


class PropertyMetrics(RegressionMetrics):
    range_nm: list[int]
    property: str
    unit: str
    scans: str  # the subset, such as "dried" or "field, paired"
    examples: int
    methods: list[tuple[str, float]]  # the base learners with the largest weights
    points: list[list[float]]  # (lab value, estimate) pairs for a scatter plot


class TransferMetrics(TypedDict):
    """Mean absolute errors against the dried spectra, in percent reflectance."""

    range_nm: list[int]
    method: str
    examples: int
    error: Metric
    uncorrected: float
    rivals: list[tuple[str, float]]  # the error of each candidate method


class CountedMetric(Metric):
    examples: int


class ScreeningMetrics(TypedDict):
    """The metrics of a soil classifier. A rate is absent if it has no examples."""

    range_nm: list[int]
    is_wary: bool
    soils_kept: NotRequired[CountedMetric]
    field_soils_kept: NotRequired[CountedMetric]
    others_rejected: NotRequired[CountedMetric]


@final
class SpectrumMetrics(BaseMetrics):
    properties: list[PropertyMetrics]
    transfers: list[TransferMetrics]
    gates: list[ScreeningMetrics]


type AnyMetrics = ClassificationMetrics | ProfileMetrics | SpectrumMetrics
