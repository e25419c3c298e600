"""Colour space conversions, and the chips of a Munsell soil colour chart."""

import contextlib
import warnings
from functools import cache
from itertools import product

import numpy as np

with warnings.catch_warnings(action="ignore"):  # the import warns about missing optional packages
    import colour
    from colour.notation.munsell import munsell_colour_to_xyY

GLEY_HUES = ("10Y", "5GY", "5G", "5BG", "5B", "5PB")  # their pages have only greyish chips
HUES = ("5R", "7.5R", "10R", "2.5YR", "5YR", "7.5YR", "10YR", "2.5Y", "5Y", *GLEY_HUES)
VALUES = (2, 2.5, 3, 4, 5, 6, 7, 8)
CHROMAS = (1, 2, 3, 4, 6, 8)
_ILLUMINANT_C = colour.CCS_ILLUMINANTS["CIE 1931 2 Degree Standard Observer"]["C"]


def convert_rgb_to_lab(pixels: np.ndarray) -> np.ndarray:
    """Convert sRGB `(..., 3)`, from 0 to 255, to CIELAB."""
    return colour.XYZ_to_Lab(colour.sRGB_to_XYZ(pixels / 255)).astype(np.float32)


def convert_munsell_to_rgb(notation: str) -> np.ndarray:
    """Return sRGB from 0 to 255. Raise ValueError if there is no such colour."""
    try:
        with warnings.catch_warnings(action="ignore"):
            xyz = colour.xyY_to_XYZ(munsell_colour_to_xyY(notation))
    except AssertionError as error:
        raise ValueError(f"notation: expected a Munsell colour such as '10YR 3/2', got {notation!r}") from error
    return 255 * np.clip(colour.XYZ_to_sRGB(xyz, _ILLUMINANT_C), 0, 1)


def find_nearest_chip(rgb: np.ndarray) -> str:
    """Return the Munsell notation of the chip that is nearest to `rgb` in CIELAB."""
    notations, lab_colours = compute_chips()
    return notations[np.linalg.norm(lab_colours - convert_rgb_to_lab(rgb), axis=1).argmin()]


@cache
def compute_chips() -> tuple[list[str], np.ndarray]:
    """Return the notations of all chips, and their CIELAB colours `(chips, 3)`."""
    rgb_by_notation = {f"N {value}/": convert_munsell_to_rgb(f"N{value}") for value in VALUES}
    for hue, value, chroma in product(HUES, VALUES, CHROMAS):
        max_chroma = 2 if hue in GLEY_HUES else 2 * value
        if chroma <= max_chroma:
            notation = f"{hue} {value}/{chroma}"
            with contextlib.suppress(ValueError):
                rgb_by_notation[notation] = convert_munsell_to_rgb(notation)
    return list(rgb_by_notation), convert_rgb_to_lab(np.array(list(rgb_by_notation.values())))
