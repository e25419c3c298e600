"""A profile's horizons as a person describes them in the field. The keys are stored as JSON."""

from typing import NotRequired, TypedDict


class DescribedHorizon(TypedDict):
    top_cm: float
    bottom_cm: NotRequired[float]  # absent if the last horizon continues below the pit
    designation: NotRequired[str]  # such as Bt2
    label: NotRequired[str]  # the code or name of one of the campaign's horizon classes
    colour: NotRequired[str]  # moist, in Munsell notation
    colour_dry: NotRequired[str]
    texture: NotRequired[str]
    structure: NotRequired[str]
    coarse_fragments_pct: NotRequired[float]  # by volume
    boundary_distinctness: NotRequired[str]  # of the lower boundary: abrupt, clear, gradual or diffuse
    boundary_topography: NotRequired[str]  # smooth, wavy, irregular or broken
    attributes: NotRequired[dict[str, str]]  # anything else, such as roots or mottles
