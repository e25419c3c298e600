"""The XLSForm rows that every campaign's form has: the files, position and place of each kind."""

from django.utils.translation import gettext as _

from backend.campaigns.questions.question_rows import Row

FORM_KINDS = ("leaf", "profile", "spectrum")
MAX_FILE_COUNT = 3


def build_built_in_sheets(kind: str) -> tuple[str, list[Row], list[Row]]:
    """Return the form's title, survey rows and choice rows, in the active language."""
    sections = {
        "leaf": (_("Leaf"), _build_leaf_rows),
        "profile": (_("Soil pit"), _build_profile_rows),
        "spectrum": (_("Soil scan"), _build_spectrum_rows),
    }
    title, build_kind_rows = sections[kind]
    survey_rows = [{"type": "start", "name": "observed_at"}, *build_kind_rows(), *_build_place_rows()]
    choice_rows = [
        {"list_name": "soil_state", "name": "field", "label": _("As found")},
        {"list_name": "soil_state", "name": "dried", "label": _("Dried")},
    ]
    return title, survey_rows, choice_rows


def list_built_in_names(kind: str) -> list[str]:
    _title, survey_rows, _choice_rows = build_built_in_sheets(kind)
    return [row["name"] for row in survey_rows]


def _build_leaf_rows() -> list[Row]:
    photo_row = _build_photo_row(_("Photo of the leaf"), _("Fill the picture with one leaf, in even light."))
    return _build_file_rows(photo_row, MAX_FILE_COUNT)


def _build_profile_rows() -> list[Row]:
    photo_row = _build_photo_row(_("Photo of the pit"), _("Face the cleaned wall, from the surface to the floor."))
    return [*_build_file_rows(photo_row, 1), _build_depth_row("depth_cm", _("Depth in view (cm)"), ". > 0")]


def _build_spectrum_rows() -> list[Row]:
    file_row = {"type": "file", "label": _("Spectrometer file"), "hint": _("Clear the spot and scan the bare soil.")}
    return [
        *_build_file_rows(file_row, MAX_FILE_COUNT),
        {"type": "select_one soil_state", "name": "soil_state", "label": _("The soil was"), "default": "field"},
        _build_code_row("instrument", _("Instrument")) | {"default": "${last-saved#instrument}"},
        _build_code_row("sample_scanned", _("Scan the bag's code"), "barcode"),
        _build_code_row("sample", _("Bag code")) | {"relevant": "${sample_scanned} = ''"},
        _build_depth_row("top_cm", _("From (cm)"), ". >= 0"),
        _build_depth_row("bottom_cm", _("To (cm)"), ". >= coalesce(${top_cm}, 0)"),
        {"type": "image", "name": "file_9", "label": _("Photo of the spot")},  # not resized, to keep its EXIF
    ]


def _build_photo_row(label: str, hint: str) -> Row:
    return {"type": "image", "parameters": "max-pixels=2048", "label": label, "hint": hint}


def _build_depth_row(name: str, label: str, lower_bound_constraint: str) -> Row:
    return {"type": "decimal", "name": name, "label": label, "constraint": f"{lower_bound_constraint} and . <= 5000"}


def _build_code_row(name: str, label: str, field_type: str = "text") -> Row:
    return {"type": field_type, "name": name, "label": label, "constraint": "string-length(.) <= 64"}


def _build_file_rows(template_row: Row, file_count: int) -> list[Row]:
    """Return the rows `file_1` to `file_N`. The first is required, and each other appears after the previous one."""
    rows = [template_row | {"name": "file_1", "required": "yes"}]
    for number in range(2, file_count + 1):
        optional_cells = {
            "name": f"file_{number}",
            "relevant": f"${{file_{number - 1}}} != ''",
            "hint": _("Optional: one more of the same."),
        }
        rows.append(template_row | optional_cells)
    return rows


def _build_place_rows() -> list[Row]:
    return [
        {"type": "geopoint", "name": "position", "label": _("Position")},
        _build_code_row("place", _("Place code")),
        {
            "type": "acknowledge",
            "name": "consent",
            "label": _("The farmer agrees to be recorded"),
            "relevant": "${place} != ''",
        },
        {
            "type": "text",
            "name": "farmer",
            "label": _("Farmer's name"),
            "relevant": "${consent} = 'OK'",
            "constraint": "string-length(.) <= 200",
        },
    ]
