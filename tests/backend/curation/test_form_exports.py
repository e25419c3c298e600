"""Importing the exports of KoboToolbox and ODK Central as they are downloaded."""

import pytest

from backend.campaigns.questions.services import import_xlsform
from backend.curation.imports.pipeline import run_import
from backend.curation.imports.requests import ImportRequest, format_result
from ml.io.errors import ColumnQuestionError, InputError
from tests.support.form_exports import (
    CENTRAL_SYSTEM_HEADINGS,
    KOBO_SYSTEM_HEADINGS,
    list_central_geopoint_headings,
    list_central_system_cells,
    list_kobo_geopoint_cells,
    list_kobo_geopoint_headings,
    list_kobo_system_cells,
    make_csv,
    make_photos,
    make_workbook,
    make_zip,
)
from tests.support.xlsforms import make_xlsform

KOBO_ROWS = [
    [
        *("start", "plot/place", *list_kobo_geopoint_headings("gps", "plot/"), "leaf/photo", "leaf/class"),
        *("pests", "pests/none", "pests/rats", "pests/borer", "Yield (t/ha)", "weeds", *KOBO_SYSTEM_HEADINGS),
    ],
    [
        *("2026-07-31T14:05:00.000+08:00", "P1", *list_kobo_geopoint_cells(15.5, 121.25), "my leaf.jpg", "zinc"),
        *("rats borer", 0, 1, 1, 4.5, "None", *list_kobo_system_cells(1)),
    ],
    ["", "P2", *list_kobo_geopoint_cells(15.6, 121.3), "my leaf.jpg", "iron", *[""] * 6, *list_kobo_system_cells(2)],
    ["", "P3", *[""] * 5, "a.jpg", *[""] * 7, *list_kobo_system_cells(3, "Not Approved")],
    ["", "P4", *[""] * 5, "lost.jpg", *[""] * 7, *list_kobo_system_cells(4)],
]
KOBO_PHOTOS = [f"ana/attachments/form/{path}" for path in ("u1/my_leaf.jpg", "u2/my_leaf.jpg", "u3/a.jpg")]
CENTRAL_ROWS = [
    ["SubmissionDate", "field-place", *list_central_geopoint_headings("field-gps"), *CENTRAL_SYSTEM_HEADINGS],
    ["2026-08-02T01:00:00.000Z", "P1", 15.5, 121.25, 40, 4.5, *list_central_system_cells(1)],
    ["2026-08-02T02:00:00.000Z", "P2", 15.6, 121.3, 40, 4.5, *list_central_system_cells(2)],
]


@pytest.fixture
def import_files(campaign, tmp_path):
    """Write files to a directory, import `name` or the directory, and return the report."""

    def write_and_import(kind, files, name="", **options):
        for path, content in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_bytes(content)
        request = ImportRequest(campaign, kind, tmp_path / name, options, add_classes=True)
        return format_result(run_import(request), request.source)

    return write_and_import


@pytest.mark.parametrize("name", ["export.csv", "export.xlsx"])
def test_kobo_export_keeps_every_answer(campaign, import_files, name):
    table = make_csv(KOBO_ROWS, ";") if name.endswith("csv") else make_workbook({"Survey": KOBO_ROWS})

    report = import_files("leaf", {name: table, "media.zip": make_zip(make_photos(*KOBO_PHOTOS))})

    first, second = campaign.observations.order_by("place__code")
    assert first.position.coords == (121.25, 15.5)
    assert first.accuracy_m == 4.5
    assert first.local_time.isoformat() == "2026-07-31T14:05:00+08:00"
    assert first.current_class == "zinc"
    expected = {"pests": ["rats", "borer"], "Yield (t/ha)": "4.5", "weeds": "None", "submitter": "ana"}
    assert first.attributes.items() >= expected.items()
    assert first.files.get().sha256 != second.files.get().sha256
    assert "rejected in KoboToolbox (line 4)" in report
    assert "its photo is not among the files (line 5)" in report


def test_edited_kobo_submission_amends_its_site(campaign, import_files):
    header = [*list_kobo_geopoint_headings("Where"), "Soil", *KOBO_SYSTEM_HEADINGS]
    row = [*list_kobo_geopoint_cells(15.5, 121), "Gleysol", *list_kobo_system_cells(1)]
    edited_row = [*list_kobo_geopoint_cells(16.5, 122), "Luvisol", *list_kobo_system_cells(1, uuid="edited")]
    import_files("site", {"sites.csv": make_csv([header, row])}, "sites.csv")

    import_files("site", {"sites.csv": make_csv([header, edited_row])}, "sites.csv", replaces="sites.csv")

    site = campaign.observations.get()
    assert site.position.coords == (122, 16.5)
    assert site.current_class == "luvisol"
    assert site.observed_at.isoformat() == "2026-08-02T01:00:00+00:00"
    assert "time_zone_assumed" not in site.flags


def test_kobo_labels_and_repeats_become_answers_to_questions(campaign, import_files):
    import_xlsform(campaign, "leaf", make_xlsform())
    submissions = [["Photo", "Fertilisé ?", *KOBO_SYSTEM_HEADINGS], ["1.jpg", "Oui", *list_kobo_system_cells(1)]]
    title = "Rice survey: the long wet season of 2026"
    pests = [
        ["Ravageur", "Nombre", "date", "_index", "_parent_table_name", "_parent_index", "_submission__uuid"],
        ["borer", "", "2026-01-01", 1, title, 1, "u1"],
        ["rats", 3, "2026-01-02", 2, title, 1, "u1"],
    ]
    workbook = make_workbook({"Rice survey_ the long wet se...": submissions, "pests": pests})

    import_files("leaf", {"export.xlsx": workbook, **make_photos("media/1.jpg")}, "export.xlsx")

    expected = {"fertilised": "yes", "pest": ["borer", "rats"], "pest_count": [None, 3]}
    assert campaign.observations.get().attributes.items() >= expected.items()


def test_central_repeat_gives_a_leaf_for_each_instance(campaign, import_files):
    leaves = [
        ["photo_1", "photo_2", "class", "PARENT_KEY", "KEY"],
        ["1.jpg", "2.jpg", "zinc", "uuid:u1", "uuid:u1/leaves[1]"],
        ["3.jpg", "", "iron", "uuid:u1", "uuid:u1/leaves[2]"],
    ]
    spots = [["colour", "PARENT_KEY", "KEY"], ["brown", "uuid:u1/leaves[2]", "uuid:u1/leaves[2]/spots[1]"]]
    tables = {"rice.csv": CENTRAL_ROWS, "rice-leaves.csv": leaves, "rice-spots.csv": spots}
    files = {name: make_csv(rows) for name, rows in tables.items()} | make_photos(
        "media/1.jpg", "media/2.jpg", "media/3.jpg"
    )

    report = import_files("leaf", {"rice.zip": make_zip(files)}, "rice.zip")
    import_files("leaf", {}, "rice.zip")

    first, second = campaign.observations.order_by("id")
    assert first.files.count() == 2
    assert "colour" not in first.attributes
    assert second.attributes["colour"] == ["brown"]
    assert second.attributes["submitter"] == "Ben"
    assert second.place.code == "P1"
    assert second.position.coords == (121.25, 15.5)
    assert 'no "leaves" (lines 3)' in report
    assert "Files not read" not in report


def test_two_geopoints_are_a_question(campaign, import_files):
    geopoints = [*list_central_geopoint_headings("house"), *list_central_geopoint_headings("pit")]
    rows = [
        ["SubmissionDate", *geopoints, "soil", *CENTRAL_SYSTEM_HEADINGS],
        ["2026-08-02T01:00:00.000Z", 1, 2, 0, 0, 3, 4, 0, 0, "Gleysol", *list_central_system_cells(1)],
    ]
    with pytest.raises(ColumnQuestionError, match='"house-Latitude", "pit-Latitude"'):
        import_files("site", {"pits.csv": make_csv(rows)}, "pits.csv")

    import_files("site", {}, "pits.csv", columns={"pit-Latitude": "latitude"})

    site = campaign.observations.get()
    assert site.position.coords == (4, 3)
    assert site.attributes["house-Latitude"] == "1"


def test_two_unrelated_photos_are_a_question(campaign, import_files):
    rows = [["wall", "landscape", *KOBO_SYSTEM_HEADINGS], ["1.jpg", "2.jpg", *list_kobo_system_cells(1)]]
    with pytest.raises(ColumnQuestionError, match='"wall", "landscape"'):
        import_files("profile", {"pits.csv": make_csv(rows), **make_photos("1.jpg", "2.jpg")})

    import_files("profile", {}, columns={"wall": "file"})

    assert campaign.observations.get().files.get().name == "1.jpg"


def test_export_without_its_media_is_rejected(import_files):
    with pytest.raises(InputError, match="Download its media too"):
        import_files("leaf", {"export.csv": make_csv(KOBO_ROWS)})


@pytest.mark.parametrize("has_horizons", [False, True])
def test_pit_keeps_its_scale_and_multiple_choices(campaign, import_files, has_horizons):
    header = ["SubmissionDate", "photo", "depth_cm", "crops", "crops/rice", "crops/maize", *CENTRAL_SYSTEM_HEADINGS]
    cells = ["2026-08-02T01:00:00.000Z", "pit.jpg", 100, "rice maize", 1, 1, *list_central_system_cells(1)]
    files = {"pits.csv": make_csv([header, cells]), **make_photos("media/pit.jpg")}
    if has_horizons:
        key = cells[header.index("KEY")]
        horizons = [[top_cm, top_cm + 50, key, f"{key}/horizons[{top_cm}]"] for top_cm in (0, 50)]
        files["pits-horizons.csv"] = make_csv([["top_cm", "bottom_cm", "PARENT_KEY", "KEY"], *horizons])

    import_files("profile", files)

    pit = campaign.observations.get()
    assert pit.metadata["depth_cm"] == 100
    assert pit.attributes["crops"] == ["rice", "maize"]


def test_pit_with_no_horizons_keeps_its_photo(campaign, import_files):
    header = ["SubmissionDate", "photo", "land_use", *CENTRAL_SYSTEM_HEADINGS]
    pits = [["2026-08-02T01:00:00.000Z", f"{index}.jpg", "rice", *list_central_system_cells(index)] for index in (1, 2)]
    horizons = [["top_cm", "bottom_cm", "PARENT_KEY", "KEY"], [0, 50, "uuid:u1", "uuid:u1/horizons[1]"]]
    files = {"pits.csv": make_csv([header, *pits]), "pits-horizons.csv": make_csv(horizons)}

    import_files("profile", files | make_photos("media/1.jpg", "media/2.jpg"))

    described_pit, other_pit = campaign.observations.order_by("place__code")
    assert len(described_pit.described_horizons) == 1
    assert other_pit.described_horizons == []
    assert other_pit.files.get().name == "2.jpg"
    assert other_pit.attributes["land_use"] == "rice"
