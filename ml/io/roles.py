"""The roles that a table's columns can have, and the spellings of their headings."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from unicodedata import normalize

from ml.io.text import normalise_heading

_BRACKETS = re.compile(r"[(\[{][^)\]}]*[)\]}]")
_UNIT_SUFFIX = re.compile(
    r"(_(in_)?(mm|cm|m|ft|feet|inch(es)?|met(er|re)s?|dd|dms|deg|degrees?|decimal|wgs_?(19)?84|utm))+$"
)


@dataclass(frozen=True)
class Role:
    """What a column can be read as.

    Attributes:
        name: Identifies the role in overrides and accounts. A heading that spells it out has the role, if it is not
            among `spellings`, with the lowest precedence.
        spellings: Groups of space-separated headings, in order of precedence. Two matches in the first group that has
            any are a question. Case, accents, punctuation and units are ignored.
        unit: The unit to which numbers are converted, and which a heading without one implies.
    """

    name: str
    label: str
    spellings: tuple[str, ...] = ()
    unit: str = ""

    def get_rank(self, heading: str) -> int | None:
        """Return the index of the group of spellings that has `heading`, or None."""
        return next((self._ranks[form] for form in _get_forms(heading) if form in self._ranks), None)

    @cached_property
    def _ranks(self) -> dict[str, int]:
        groups = reversed(list(enumerate([*self.spellings, self.name])))
        return {_compact(spelling): rank for rank, group in groups for spelling in group.split()}


@lru_cache(maxsize=16_384)
def _get_forms(heading: str) -> tuple[str, ...]:
    """Return `heading` without punctuation: whole, and then without its unit or remark."""
    heading = normalize("NFKC", heading[:200]).replace("#", " no ")
    without_unit = _UNIT_SUFFIX.sub("", normalise_heading(_BRACKETS.sub(" ", heading)))
    return _compact(heading), _compact(without_unit)


def _compact(text: str) -> str:
    return re.sub(r"[\W_]+", "", normalize("NFKD", text).lower())


X = Role(
    "x",
    "Easting (x)",
    ("geometry_x", "x easting eastings coord_x x_coord x_coordinate point_x utm_x x_utm utm_e utm_easting", "east"),
)
Y = Role(
    "y",
    "Northing (y)",
    ("geometry_y", "y northing northings coord_y y_coord y_coordinate point_y utm_y y_utm utm_n utm_northing", "north"),
)
LONGITUDE = Role(
    "longitude",
    "Longitude",
    (
        "longitude lon long lng longitud gps_longitude gps_lon gps_long gps_lng decimal_longitude longitude_point",
        "th_long",
    ),
)
LATITUDE = Role(
    "latitude", "Latitude", ("latitude lat latitud gps_latitude gps_lat decimal_latitude latitude_point", "th_lat")
)
POSITION = Role(
    "position",
    "Latitude and longitude in one cell",
    ("geopoint lat_lon lat_long lat_lng latitude_longitude gps_coordinates gps_position", "position"),
)
POSITION_ROLES = (X, Y, LONGITUDE, LATITUDE, POSITION)
ACCURACY = Role(
    "accuracy_m", "Position accuracy", ("accuracy_m gps_accuracy horizontal_accuracy position_accuracy",), "m"
)
OBSERVED_AT = Role(
    "observed_at",
    "Date or time",
    (
        "observed_at",
        "date datetime date_time timestamp observation_date date_observed survey_date sampling_date sample_date "
        "date_sampled collection_date date_collected date_taken photo_date scan_date event_date fecha datum",
    ),
)
TIME_OF_DAY = Role("time_of_day", "Time of day", ("time_of_day time hora",))
PLACE = Role(
    "place",
    "Place",
    ("place place_id place_code", "profile profile_id pit pit_id", "plot plot_id point", "site site_id site_code"),
)
SAMPLE = Role(
    "sample",
    "Sample code",
    (
        "client_sample_id client_sample client_id customer_sample_id field_sample_id your_sample_id your_reference "
        "your_ref client_reference client_ref",
        "sample sample_id sample_code muestra amostra echantillon",
        "sample_name",
        "sample_no sample_number sample_nr",
        "id_layer_uuid_txt bag bag_code",
        "code",
        "point_id",
        "id",
        "name",
    ),
)
TOP = Role(
    "top_cm",
    "Top depth",
    ("top_cm top top_depth depth_top upper_depth depth_from from_depth layer_upper_depth_usda hzdept", "from upper"),
    "cm",
)
BOTTOM = Role(
    "bottom_cm",
    "Bottom depth",
    (
        "bottom_cm bottom bottom_depth depth_bottom lower_depth depth_to to_depth layer_lower_depth_usda hzdepb",
        "to lower",
    ),
    "cm",
)
DEPTH = Role(
    "depth_cm",
    "Depth or depth range",
    (
        "depth_cm depth depth_range depth_interval sample_depth sampling_depth "
        "profundidad profundidade profondeur tiefe",
    ),
    "cm",
)
GROUP = Role("group", "Group", ("group",))
SPLIT = Role("split", "Split", ("split",))
FILE = Role(
    "file",
    "File name",
    ("file filename", "file_path image_file photo_file image_path image_name photo_name", "image photo picture path"),
)
FILE_ROLES = (FILE, Role("file_2", "Second photo"), Role("file_3", "Third photo"))
