"""The types that profile predictions and profile labels share. A position is a fraction of the photo's height."""

from typing import NotRequired, TypedDict


class MunsellColour(TypedDict):
    colour: str | None  # None if the horizon has no visible pixels
    source: str  # "stated" or "estimated from the photo"


class Boundary(TypedDict):
    shape: str  # smooth, wavy or irregular
    transition: float  # the height of the colour change
    distinctness: NotRequired[str]  # abrupt, clear, gradual or diffuse; added for clients if there is a depth scale


class Horizon(TypedDict):
    label: str | None  # None if the horizon has no class
    top: float
    bottom: float
    probability: NotRequired[float]  # in predictions
    boundary: NotRequired[Boundary | None]  # in predictions: the lower boundary, or None for the last horizon
    munsell: NotRequired[MunsellColour]  # in predictions and imported labels
    munsell_dry: NotRequired[MunsellColour]  # in imported labels
    designation: NotRequired[str]  # in imported labels
    top_cm: NotRequired[float]  # in imported labels; otherwise added for clients if there is a depth scale
    bottom_cm: NotRequired[float]
    top_source: NotRequired[str]  # added for clients with the depths: "stated" or "estimated from the photo"
    bottom_source: NotRequired[str]


class LayoutGrid(TypedDict):
    """The arrays of a horizon layout, as Base64 PNG images."""

    mask: str
    lines: str
