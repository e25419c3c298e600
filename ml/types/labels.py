"""The label of each kind. The value of a vote, other than a contributor's feedback, has the same type."""

from typing import NotRequired, TypedDict, final

from ml.types.horizons import Horizon, LayoutGrid


class BaseLabel(TypedDict):
    """The keys that only the copy in `Observation.label` has."""

    note: NotRequired[str]  # the experts' note to the sender
    source: NotRequired[str]  # a value of `Vote.Source`


@final
class LeafLabel(BaseLabel):
    """The label of a leaf, and of a site."""

    label: str  # a vocabulary class or a rejection label
    second: NotRequired[str | None]  # a second deficiency


@final
class ProfileLabel(BaseLabel, total=False):
    """Either a rejection `label`, or `horizons` with `grid`, `width` and `height`."""

    label: str
    horizons: list[Horizon]  # from the top
    grid: LayoutGrid
    width: int  # of the upright photo, in pixels
    height: int
    agreement: float  # between the masks of several experts, from 0 to 1


class LabValue(TypedDict):
    value: float
    unit: str
    # The backend always stores these three. Training needs none of them.
    qualifier: NotRequired[str]  # "<" or ">" if `value` is a limit, and otherwise empty
    method: NotRequired[str]
    batch: NotRequired[str]


@final
class SpectrumLabel(BaseLabel, total=False):
    """The lab results of the spectrum's sample, a `label`, or both. A training example may have neither."""

    label: str  # soil or not_soil
    properties: dict[str, LabValue]  # by property code
    is_library: bool  # True if all values come from a historical library


type AnyLabel = LeafLabel | ProfileLabel | SpectrumLabel
