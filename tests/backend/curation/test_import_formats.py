"""Manifests, boundaries and sites in the formats and with the headings that people have."""

import json
import shutil

import pytest
from django.core.management import CommandError

from tests.support.imports import run_import_data
from tests.support.photos import get_real_data_path, make_leaf_jpeg
from tests.support.profiles import make_profile_photo
from tests.support.spectra import encode_xlsx

SITE_OPTIONS = ("--crs", "EPSG:32651", "--add-classes")
IN_UTM = (pytest.approx(121.1376, abs=1e-3), pytest.approx(15.3685, abs=1e-3))
IN_DEGREES = (pytest.approx(120.89), pytest.approx(15.67))


@pytest.mark.parametrize(
    ("file_name", "expected_classes", "expected_position"),
    [
        ("leaves-xlsx-manifest.zip", ["zinc", "iron"], None),
        ("leaves-other-headings.zip", ["zinc"], IN_DEGREES),
        ("sites-row-numbers.csv", ["gleysol", "vertisol"], IN_UTM),
        ("sites-units-in-headings.csv", ["gleysol"], IN_UTM),
        ("sites-dms.csv", ["gleysol"], IN_DEGREES),
        ("sites.geojson", ["gleysol"], IN_DEGREES),
    ],
)
def test_real_misread_inputs(campaign, file_name, expected_classes, expected_position):
    path = get_real_data_path("misread") / file_name

    run_import_data(*(["leaf", path] if file_name.startswith("leaves") else ["site", path, *SITE_OPTIONS]))

    observations = list(campaign.observations.order_by("id"))
    first = observations[0]
    assert [observation.current_class for observation in observations] == expected_classes
    assert (first.position and first.position.coords) == expected_position
    if file_name == "leaves-other-headings.zip":
        assert first.observed_at.date().isoformat() == "2026-07-23"
        assert first.attributes == {"variety": "early"}


def test_xlsx_manifest_is_mapped_and_other_files_are_named(campaign, tmp_path):
    for seed, name in enumerate(["a.jpg", "unlisted.jpg"]):
        (tmp_path / name).write_bytes(make_leaf_jpeg(seed=seed))
    (tmp_path / "notes.csv").write_text("a,b\n")
    rows = [
        ["Bild", "Label", "GPS Lat", "GPS Lon", "Time", "Plot"],
        ["a.jpg", "Zinc", "15.5 S", "47.75 W", "noon", "P1"],
    ]
    (tmp_path / "Manifest.xlsx").write_bytes(encode_xlsx(rows))

    with pytest.raises(CommandError, match='--column "HEADING=file"'):
        run_import_data("leaf", tmp_path)
    output = run_import_data("leaf", tmp_path, "--column", "Bild=file")

    leaf = campaign.observations.get()
    assert leaf.current_class == "zinc"
    assert leaf.place.position.coords == (-47.75, -15.5)
    assert leaf.attributes == {"Time": "noon"}
    assert "not listed in the table (unlisted.jpg)" in output
    assert "(notes.csv)" in output


def test_xlsx_boundaries_keep_other_columns(campaign, tmp_path):
    (tmp_path / "pit.jpg").write_bytes(make_profile_photo()[0])
    rows = [
        ["Photo", "Top row", "Bottom row", "Top (m)", "Bottom (m)", "Designation", "Roots", "Surveyor"],
        ["pit.jpg", 0, 96, 0, 0.2, "Ap", "many", "AB"],
        ["pit.jpg", 96, 384, 0.2, 0.8, "Bt", "few", "AB"],
    ]
    (tmp_path / "boundaries.xlsx").write_bytes(encode_xlsx(rows))

    run_import_data("profile", tmp_path)

    profile = campaign.observations.get()
    assert [horizon["bottom_cm"] for horizon in profile.label["horizons"]] == [20, 80]
    assert profile.attributes == {"Roots": ["many", "few"], "Surveyor": "AB"}


def test_zipped_point_file_and_table_give_the_same_site(campaign, tmp_path):
    geometry = {"type": "Point", "coordinates": [120.89, 15.67]}
    feature = {"type": "Feature", "geometry": geometry, "properties": {"WRB": "Gleysol"}}
    (tmp_path / "survey").mkdir()
    (tmp_path / "survey/points.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    (tmp_path / "points.csv").write_bytes("Latitude;Longitude;土壤\n15°40'12\"N;120,89;Gleysol\n".encode("gbk"))

    run_import_data("site", shutil.make_archive(tmp_path / "survey", "zip", tmp_path / "survey"), "--target", "wrb")
    output = run_import_data("site", tmp_path / "points.csv", "--encoding", "gbk", "--target", "土壤")

    assert "0 new, 1 already here" in output
    assert campaign.observations.get().current_class == "gleysol"


def test_manifest_finds_photos_in_any_letter_case_and_by_unique_name(campaign, tmp_path):
    for seed, name in enumerate(["Day1/A.JPG", "Day1/b.jpg", "Day1/c.jpg", "Day2/c.jpg"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(make_leaf_jpeg(seed=seed))
    manifest = tmp_path / "manifest.csv"
    for name, message in [("c.jpg", "could be Day1/c.jpg or Day2/c.jpg"), ("Day2/b.jpg", "there is no file")]:
        manifest.write_text(f"file,class\n{name},zinc\n")
        with pytest.raises(CommandError, match=message):
            run_import_data("leaf", tmp_path)
    manifest.write_text("file,class\nday1\\a.jpg,zinc\nb.jpg,iron\n")

    output = run_import_data("leaf", tmp_path)

    assert set(campaign.observations.values_list("files__name", "current_class")) == {
        ("A.JPG", "zinc"),
        ("b.jpg", "iron"),
    }
    assert "Files not read: 2" in output


def test_placeholders_for_soil_and_position_are_reported(campaign, tmp_path):
    path = tmp_path / "sites.csv"
    path.write_text("lat,lon,soil\n0,0,?\n")

    output = run_import_data("site", path, "--add-classes")

    site = campaign.observations.get()
    assert site.position is None
    assert not site.current_class
    assert '"?" is not the name of a soil (line 2)' in output
    assert "0, 0 counts as unknown (line 2)" in output


def test_site_without_position_is_not_doubled_by_a_corrected_mapping(campaign, tmp_path):
    path = tmp_path / "sites.csv"
    path.write_text("Ponto,lat,lon,Data,soil,Obs\n1,,,2025-04-13,Gleysol,sem GPS\n2,15.5,121,,Vertisol,\n")
    run_import_data("site", path, "--add-classes")

    run_import_data("site", path, "--column", "Data=observed_at", "--column", "Ponto=id")

    assert campaign.observations.count() == 2
