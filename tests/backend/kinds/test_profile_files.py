import base64
import csv
import io
import json
import shutil

import numpy as np
import pytest
from django.core.management import CommandError, call_command
from PIL import Image

from backend.campaigns.services import create_campaign
from backend.kinds.profile.depths import ESTIMATED, REPORTED, present_profile
from backend.learning.inference import predict_pending
from backend.observations.models import Observation
from ml.horizons.annotations import write_labelme
from ml.horizons.layout import HorizonLayout
from tests.support.photos import get_real_data_path
from tests.support.profiles import make_profile_photo, write_masked_profiles

HEADER = "file,top_row,bottom_row,designation,top_cm,bottom_cm\n"


def run_command(*arguments):
    output = io.StringIO()
    call_command(*map(str, arguments), stdout=output, stderr=output)
    return output.getvalue()


def get_horizon_codes(observation):
    return [horizon["label"] for horizon in observation.label["horizons"]]


@pytest.fixture
def write_table(tmp_path, campaign):
    def write_rows(rows):
        (tmp_path / "pit.jpg").write_bytes(make_profile_photo()[0])
        (tmp_path / "boundaries.csv").write_text(HEADER + rows)
        return tmp_path / "boundaries.csv"

    return write_rows


def test_presets_and_custom_terms_define_the_vocabulary(db):
    choices = {"default": None, "master": ["Master"], "wrb": ["wrb"], "custom": ["top", "sub"]}
    vocabularies = [
        create_campaign(slug, {"profile": terms}).get_vocabulary("profile") for slug, terms in choices.items()
    ]

    assert [len(terms) for terms in vocabularies] == [8, 6, 41, 2]
    assert list(vocabularies[1].values()) == list("OAEBCR")


def test_boundary_table_gives_horizons_and_scale(write_table, curator):
    run_command(
        "import_data",
        "rice",
        "profile",
        write_table("pit.jpg,192,384,2Cr,50,\npit.jpg,0,96,rAp,0,25\npit.jpg,96,192,Bedded sand,,\n"),
    )

    horizons = curator.get_observation(Observation.objects.get())["label"]["horizons"]
    assert [
        (horizon["label"], horizon["designation"], horizon["bottom"], horizon["bottom_cm"]) for horizon in horizons
    ] == [
        ("a", "rAp", 0.25, 25),
        (None, "Bedded sand", 0.5, 50),
        ("c", "2Cr", 1, 100),
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("pit.jpg,50,10,A,,", "line 2: a horizon needs"),
        ("pit.jpg,0,50,A,,\npit.jpg,80,99,B,,", "line 3: its top_row"),
        ("pit.jpg,0,50,A,40,10", "line 2: bottom_cm is 10, expected at least 40"),
        ("pit.jpg,0,50,A,0,60\npit.jpg,50,99,B,,40\npit.jpg,99,200,C,,90", "line 3: bottom_cm is 40"),
    ],
)
def test_invalid_table_error_names_its_line(write_table, rows, message):
    with pytest.raises(CommandError, match=message):
        run_command("import_data", "rice", "profile", write_table(rows))


def test_mismatched_or_empty_annotation_gives_no_label(write_table, tmp_path):
    assert "go beyond" in run_command("import_data", "rice", "profile", write_table("pit.jpg,0,3000,A,,"))

    directory = write_masked_profiles(tmp_path / "masked", map(make_profile_photo, (1, 2, 3)))
    Image.new("L", (384, 200), 1).save(directory / "masks/0.png")
    Image.new("L", (384, 384)).save(directory / "masks/1.png")
    Image.new("RGB", (384, 384), "red").save(directory / "masks/2.png")
    output = run_command("import_data", "rice", "profile", directory)
    assert all(message in output for message in ("drawn on 384 x 200", "no horizons", "holds colours"))
    assert list(Observation.objects.values_list("label", flat=True)) == [None] * 4


def test_photos_with_equal_names_get_the_nearest_mask(campaign, tmp_path):
    write_masked_profiles(tmp_path / "train", [make_profile_photo(1)])
    write_masked_profiles(tmp_path / "test", [make_profile_photo(2)])

    run_command("import_data", "rice", "profile", tmp_path)
    codes_by_split = {
        profile.split_assignment.split: get_horizon_codes(profile) for profile in Observation.objects.all()
    }
    assert codes_by_split == {"train": list("aebc"), "test": list("abc")}

    shutil.copytree(tmp_path / "train/masks", tmp_path / "masks")
    with pytest.raises(CommandError, match="could belong to"):
        run_command("import_data", "rice", "profile", tmp_path)


def test_labelme_file_can_embed_its_photo(campaign, tmp_path):
    photo, layout = make_profile_photo(1)
    document = write_labelme(layout, "..\\gone.jpg", (384, 384))
    (tmp_path / "pit.json").write_text(json.dumps(document))
    with pytest.raises(CommandError, match=r'no photo "gone\.jpg"'):
        run_command("import_data", "rice", "profile", tmp_path / "pit.json")

    (tmp_path / "pit.json").write_text(json.dumps(document | {"imageData": base64.b64encode(photo).decode()}))
    run_command("import_data", "rice", "profile", tmp_path / "pit.json")
    assert get_horizon_codes(Observation.objects.get()) == list("aebc")


@pytest.mark.parametrize("format_name", ["masks", "labelme", "label-studio"])
def test_labels_survive_export_and_import(campaign, tmp_path, format_name):
    run_command(
        "import_data", "rice", "profile", write_masked_profiles(tmp_path / "in", map(make_profile_photo, (1, 2)))
    )
    predict_pending()
    run_command("export_data", "rice", "--format", format_name, "--out", tmp_path / "out")
    copy = create_campaign("copy", {"profile": ["master"]})

    assert "2 new" in run_command(
        "import_data", "copy", "profile", shutil.make_archive(tmp_path / "pits", "zip", tmp_path / "out")
    )
    for original in campaign.observations.all():
        imported = copy.observations.get(files__name=f"{original.uuid}.jpg")
        assert get_horizon_codes(imported) == get_horizon_codes(original)
        assert (
            np.mean(HorizonLayout.from_json(imported.label).mask == HorizonLayout.from_json(original.label).mask) > 0.99
        )
    with pytest.raises(CommandError, match="exists already"):
        run_command("export_data", "rice", "--format", format_name, "--out", tmp_path / "out")


def test_aqp_export_lists_horizons_with_depths(write_table, owner, tmp_path):
    run_command("import_data", "rice", "profile", write_table("pit.jpg,96,192,A,0,30\npit.jpg,192,384,Bw,30,90"))
    owner.send(make_profile_photo(2)[0], kind="profile", depth_cm=80, place="=cmd()", latitude=-1, longitude=2)
    owner.send(make_profile_photo(3)[0], kind="profile")

    assert "2 pits. Omitted, having no depth or tape marks: 1" in run_command(
        "export_data", "rice", "--format", "aqp", "--out", tmp_path / "a.csv"
    )
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [(row["top"], row["bottom"], row["name"]) for row in rows[:2]] == [("0", "30", "A"), ("30", "90", "B")]
    assert rows[0]["colour"] == "{hue} {value}/{chroma}".format(**rows[0])
    assert [rows[-1][column] for column in ("bottom", "source", "place", "latitude")] == [
        "80",
        "prediction",
        "'=cmd()",
        "-1.0",
    ]
    Observation.objects.filter(place__isnull=False).update(
        prediction=Observation.objects.get(place__isnull=False).prediction | {"flags": ["not_sure"]}
    )
    flagged_rows = export_aqp_rows("rice", tmp_path / "flagged.csv")
    assert {(row["source"], row["flags"]) for row in flagged_rows} == {("label", ""), ("prediction", "not_sure")}


DESCRIBED_TABLE = """file,top_row,bottom_row,designation,top_cm,bottom_cm,Munsell moist,munsell_dry
pit.jpg,0,92,Ap,0,20,10YR 3/2,10YR 5/3
pit.jpg,92,170,E,,40.5,7.5YR4/4,
pit.jpg,170,240,Bt,,,dark brown,
pit.jpg,240,310,BC,,82,,
pit.jpg,310,384,C,,,,
"""


@pytest.fixture
def described_profile(write_table):
    path = write_table("")
    path.write_text(DESCRIBED_TABLE)
    run_command("import_data", "rice", "profile", path)
    predict_pending()
    return Observation.objects.get()


def export_aqp_rows(slug, path):
    run_command("export_data", slug, "--format", "aqp", "--out", path)
    return [row | {"pit": ""} for row in csv.DictReader(path.read_text().splitlines())]


def test_reported_depths_and_colours_are_exact_and_estimates_are_marked(described_profile, curator, tmp_path):
    horizons = curator.get_observation(described_profile)["label"]["horizons"]
    rows = export_aqp_rows("rice", tmp_path / "horizons.csv")

    assert [horizon["top_cm"] for horizon in horizons] == [0, 20, 40.5, pytest.approx(61.25, abs=0.1), 82]
    assert [horizon["bottom_source"] for horizon in horizons] == [REPORTED, REPORTED, ESTIMATED, REPORTED, ESTIMATED]
    assert horizons[0]["munsell"] == {"colour": "10YR 3/2", "source": REPORTED}
    assert [row["top"] for row in rows] == ["0", "20", "40.5", "61", "82"]
    assert [row["top_source"] for row in rows] == [REPORTED, REPORTED, REPORTED, ESTIMATED, REPORTED]
    assert [row["colour_source"] for row in rows] == [REPORTED, REPORTED, REPORTED, ESTIMATED, ESTIMATED]
    assert [(row["colour"], row["hue"], row["value"], row["colour_dry"]) for row in rows[:3]] == [
        ("10YR 3/2", "10YR", "3", "10YR 5/3"),
        ("7.5YR4/4", "7.5YR", "4", ""),
        ("dark brown", "", "", ""),
    ]


@pytest.mark.parametrize("format_name", ["masks", "labelme", "label-studio", "dataset"])
def test_reported_values_and_sources_survive_export_and_import(described_profile, tmp_path, format_name):
    create_campaign("copy", {"profile": ["master"]})
    run_command("export_data", "rice", "--format", format_name, "--out", tmp_path / "out")

    run_command("import_data", "copy", "profile", tmp_path / "out")
    predict_pending()

    columns = ("top_source", "bottom_source", "designation", "colour_source", "colour_dry")
    original_rows = export_aqp_rows("rice", tmp_path / "original.csv")
    for original, copy in zip(original_rows, export_aqp_rows("copy", tmp_path / "copy.csv"), strict=True):
        assert [copy[column] for column in columns] == [original[column] for column in columns]
        for end in ("top", "bottom"):
            tolerance_cm = 0 if original[f"{end}_source"] == REPORTED else 1  # redrawing moves a boundary by a pixel
            assert float(copy[end]) == pytest.approx(float(original[end]), abs=tolerance_cm)
        assert copy["colour"] == original["colour"] or original["colour_source"] == ESTIMATED


def test_single_reported_depth_gives_a_scale():
    horizons = [{"top": 0.1, "bottom": 0.3, "bottom_cm": 25}, {"top": 0.3, "bottom": 0.9, "top_cm": 25}]

    presented = present_profile({"horizons": horizons}, {})["horizons"]

    assert [(horizon["top_cm"], horizon["bottom_cm"]) for horizon in presented] == [(0, 25), (25, 100)]


def test_real_profiles_are_imported_with_their_boundaries(campaign):
    directory = get_real_data_path("profiles/annotated")
    assert "16 new" in run_command("import_data", "rice", "profile", directory)

    for row in csv.DictReader((directory / "boundaries.csv").read_text().splitlines()):
        label = Observation.objects.get(files__name=row["file"].removeprefix("images/")).label
        horizon = label["horizons"][int(row["order"]) - 1]
        tolerance = 0.1 if row["file"].startswith(("images/acse", "images/dsfm")) else 0.001  # these have wavy masks
        assert horizon["bottom"] == pytest.approx(float(row["bottom_row"]) / label["height"], abs=tolerance), row
    assert get_horizon_codes(Observation.objects.get(files__name="bro_haarpodzolgrond.jpg")) == list("aebbbc")
