"""Synthetic soil profiles: simple ones, and hard ones with the sequences, depths and colours of real descriptions."""

import csv
import random
import re
from collections import defaultdict
from functools import cache

import numpy as np
from PIL import Image

from ml.horizons.colours import convert_munsell_to_rgb
from ml.horizons.synthetic import SyntheticHorizon, make_simple_horizons, render_profile
from tests.support.photos import encode_image, get_real_data_path

MASTER_HORIZONS = list("OAEBCR")
TRANSITION_CM = {"abrupt": 1.5, "clear": 4, "gradual": 9, "diffuse": 18}
WAVINESS_CM = {"smooth": 0.8, "wavy": 2.5, "irregular": 4}
MIN_DEPTH_CM = 60
MAX_DEPTH_CM = 160
DEFAULT_ROCK_RGB = np.array([128, 124, 116])  # descriptions seldom give the colour of rock


@cache
def make_profile_photo(seed=0):
    """Return a simple profile's JPEG and its true layout."""
    photo, layout = render_profile(make_simple_horizons(seed), seed)
    return encode_image(photo), layout


def write_masked_profiles(directory, profiles):
    """Write `(JPEG, layout)` pairs as photos with indexed masks of master horizons, as `import_data` reads them."""
    (directory / "masks").mkdir(parents=True)
    (directory / "class_names.txt").write_text("\n".join(["_background_", *MASTER_HORIZONS]))
    for index, (photo, layout) in enumerate(profiles):
        (directory / f"{index}.jpg").write_bytes(photo)
        Image.fromarray(layout.to_class_map(MASTER_HORIZONS)).save(directory / f"masks/{index}.png")
    return directory


def load_described_soils(count):
    """Return the horizons of `count` of USDA's Official Series Descriptions, in a fixed random order."""
    path = get_real_data_path("profiles/descriptions") / "osd_horizons.csv"
    rows_by_profile = defaultdict(list)
    for row in csv.DictReader(path.read_text().splitlines()):
        if float(row["top_cm"]) < MAX_DEPTH_CM:
            rows_by_profile[row["profile_id"]].append(row)
    soils = []
    for rows in random.Random(0).sample(list(rows_by_profile.values()), len(rows_by_profile)):
        try:
            horizons = [_parse_horizon(row) for row in rows]
        except TypeError, ValueError:  # a designation or a colour is missing
            continue
        if horizons[-1].bottom_cm >= MIN_DEPTH_CM:
            soils.append(horizons)
        if len(soils) == count:
            break
    return soils


def _parse_horizon(row):
    """A transitional horizon, such as BC, gets the class of its first letter."""
    label = re.search("[OAEBCR]", row["designation"])[0]
    notation = row["munsell_moist"]
    return SyntheticHorizon(
        label=label,
        bottom_cm=min(float(row["bottom_cm"]), MAX_DEPTH_CM),
        rgb=DEFAULT_ROCK_RGB if label == "R" and not notation else convert_munsell_to_rgb(notation),
        transition_cm=TRANSITION_CM.get(row["distinctness"], 4),
        waviness_cm=WAVINESS_CM.get(row["topography"], 1.5),
    )
