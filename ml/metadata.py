"""The metadata that a request, an amendment, an import or a file reports about an observation.

It is defined here, without Django, because the file readers in `ml` produce it too. Its keys are stored as JSON.
"""

from typing import TypedDict

from ml.types.descriptions import DescribedHorizon

MIN_SAMPLE_DEPTH_CM = -100  # organic horizons lie above the mineral surface
MAX_DEPTH_CM = 5000


class ProfileScale(TypedDict, total=False):
    """Relates rows of a profile photo to depths. `tape_marks` takes precedence over `depth_cm`."""

    depth_cm: float | None  # from the surface to the lowest visible soil
    tape_marks: list[list[float]] | None  # two pairs of (fraction of the image height, depth in cm)


class ObservationMetadata(ProfileScale, total=False):
    """An absent key was not reported. In an amendment, None resets the value to unknown."""

    latitude: float | None  # WGS 84 degrees; (0, 0) means no fix
    longitude: float | None
    accuracy_m: float | None  # 0 means unknown
    observed_at: str | None  # ISO 8601, with or without a UTC offset

    place: str | None  # a code
    place_id: str | None  # the place's client-generated UUID
    sample: str | None  # a code
    top_cm: float | None  # of the sample
    bottom_cm: float | None

    soil_class: str | None  # of a profile, in any classification
    horizons: list[DescribedHorizon] | None  # of a profile, from the top

    instrument: str | None  # a code
    soil_state: str | None  # "field" or "dried"
    axis_unit: str
    quantity: str

    # Only imports set these.
    is_description: bool  # a table describes the profile, if only by its position
    sampled_layers: list[DescribedHorizon] | None  # a lab table's depths, which stand in for missing `horizons`

    # Only file readers set these.
    source: str  # "file" for a spectrum file's header; absent for EXIF
    is_witness: bool  # the file is a context photo that accompanies a spectrum
    clock_is_doubtful: bool  # the camera's clock and the GPS time differ by more than any UTC offset
