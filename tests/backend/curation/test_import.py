"""Importing leaf photos with `import_data`."""

import io
import shutil

import pytest
from django.core.management import CommandError, call_command

from backend.observations.models import Observation
from tests.support.photos import make_leaf_jpeg


@pytest.fixture
def write_photos(tmp_path):
    """A function that writes a different photo at each relative path, and returns their directory."""

    def write_files(*names):
        for seed, name in enumerate(names):
            path = tmp_path / "photos" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(make_leaf_jpeg(seed=seed))
        return tmp_path / "photos"

    return write_files


@pytest.fixture
def run_import(campaign):
    def import_data(path, *options):
        output = io.StringIO()
        call_command("import_data", "rice", "leaf", path, *options, stdout=output, stderr=output)
        return output.getvalue()

    return import_data


def list_imported(*extra_fields):
    """Return each observation's file name, class and `extra_fields`, ordered by file name."""
    observations = Observation.objects.order_by("files__name")
    return list(observations.values_list("files__name", "current_class", *extra_fields))


def test_directory_names_are_classes(run_import, write_photos):
    run_import(
        write_photos("Iron/a.JPG", "zinc/day 2/b.png", "Not a leaf/c.jpg", "d.jpg", "zinc/.e.jpg", "zinc/Thumbs.db")
    )

    assert list_imported() == [("a.JPG", "iron"), ("b.png", "zinc"), ("c.jpg", "not_a_leaf"), ("d.jpg", "")]


@pytest.mark.parametrize("has_root_directory", [True, False])
def test_zip_and_directory_give_the_same_observations(run_import, write_photos, tmp_path, has_root_directory):
    directory = write_photos("train/iron/a.jpg", "val/iron/b.jpg", "test/zinc/c.jpg", "__MACOSX/iron/a.jpg")
    if has_root_directory:
        archive_path = shutil.make_archive(tmp_path / "archive", "zip", tmp_path, "photos")
    else:
        archive_path = shutil.make_archive(tmp_path / "archive", "zip", directory)

    run_import(archive_path)

    assert list_imported("split_assignment__split") == [
        ("a.jpg", "iron", "train"),
        ("b.jpg", "iron", "held_out"),
        ("c.jpg", "zinc", "test"),
    ]
    assert "0 new, 3 already here" in run_import(directory)


def test_single_class_directory_is_not_treated_as_the_root(run_import, write_photos):
    run_import(write_photos("iron/day 1/a.jpg", "iron/day 2/b.jpg"))

    assert list_imported() == [("a.jpg", "iron"), ("b.jpg", "iron")]


def test_manifest_overrides_directory_names(run_import, write_photos):
    directory = write_photos("iron/a 100%.jpg", "iron/b.jpg", "iron/unlisted.jpg")
    (directory / "manifest.csv").write_text(
        "File;Class;Group;Split;Lat;Lon;Observed at\n"
        "iron\\a 100%.jpg;Zinc;g1;Test;15,5;121,25;2026-07-31 06:00+08:00\n"
        "./iron/b.jpg;;;;NA;NA;\n"
    )

    run_import(directory)
    assert list_imported("split_assignment__imported_group", "split_assignment__split", "utc_offset_minutes") == [
        ("a 100%.jpg", "zinc", "g1", "test", 480),
        ("b.jpg", "", None, None, 0),
    ]
    assert Observation.objects.exclude(position=None).get().position.coords == (121.25, 15.5)


@pytest.mark.parametrize(
    ("row", "expected_error"),
    [
        ("c.jpg,iron", 'line 3: there is no file "c.jpg"'),
        ("b.jpg,irn", "no class 'irn'"),
        ("b.jpg,iron,g,test", 'line 3: the group "g" is in two splits'),
        ("b.jpg,iron,,dev", 'line 3: the split "dev"'),
        ("b.jpg,iron,,,121,15", 'line 3: the latitude "121"'),
        ("b.jpg,iron,,,north,121", 'line 3: the latitude "north"'),
        ("b.jpg,iron,,,,,01/02/2026", "line 3: .*01/02/2026"),
    ],
)
def test_invalid_manifest_row_aborts_the_import(run_import, write_photos, row, expected_error):
    manifest = write_photos("a.jpg", "b.jpg") / "labels.csv"
    manifest.write_text(f"file,class,group,split,latitude,longitude,observed_at\na.jpg,iron,g,train\n{row}\n")

    with pytest.raises(CommandError, match=f"(?i){expected_error}"):
        run_import(manifest)
    assert not list_imported()


def test_add_classes_option_extends_the_vocabulary(run_import, write_photos, campaign):
    run_import(write_photos("Brown Spot/a.jpg", "जस्ता/b.jpg"), "--add-classes")

    assert list_imported() == [("a.jpg", "brown_spot"), ("b.jpg", "जस्ता")]
    assert campaign.get_vocabulary("leaf")["brown_spot"] == "Brown Spot"


def test_unreadable_file_is_skipped_and_reported(run_import, write_photos):
    directory = write_photos("iron/a.jpg", "zinc/b.jpg")
    (directory / "zinc/b.jpg").write_text("not a photo")

    assert "Skipped zinc/b.jpg" in run_import(directory)
    assert list_imported() == [("a.jpg", "iron")]


def test_moving_a_photo_corrects_its_label(run_import, write_photos):
    directory = write_photos("iron/a.jpg", "zinc/b.jpg")
    run_import(directory)
    (directory / "iron/a.jpg").rename(directory / "zinc/a.jpg")

    assert "Changed labels: iron to zinc 1." in run_import(directory)
    assert list_imported() == [("a.jpg", "zinc"), ("b.jpg", "zinc")]
    assert "Changed labels" not in run_import(directory)


def test_photo_in_two_class_directories_has_no_label_until_corrected(run_import, write_photos):
    directory = write_photos("iron/a.jpg", "zinc/b.jpg")
    shutil.copy(directory / "iron/a.jpg", directory / "zinc")

    assert "also listed with another label" in run_import(directory)
    assert list_imported()[0] == ("a.jpg", "")
    assert "Changed labels" not in run_import(directory)

    (directory / "zinc/a.jpg").unlink()
    assert "Changed labels: iron and zinc to iron 1." in run_import(directory)
    assert list_imported()[0] == ("a.jpg", "iron")
