import numpy as np
import pytest

from backend.curation.imports.importer import import_observations
from backend.kinds.imports.items import ImportSourceError
from backend.labels.models import Label
from backend.learning.inference import predict_pending
from backend.learning.models import SplitAssignment
from backend.learning.scheduling import is_training_due
from backend.observations.models import Observation
from ml.spectra.readers.bands import find_band_ranges
from ml.spectra.synthetic import HANDHELD_NM, SyntheticSoil, scan_litter, write_library
from tests.support.photos import get_real_data_path
from tests.support.spectra import encode_csv, make_scan_csv

SOIL_SPECTRUM = SyntheticSoil.from_seed(0).scan_dried()


@pytest.fixture
def import_library(campaign, tmp_path):
    def import_rows(header, *rows, bands=HANDHELD_NM, spectrum=SOIL_SPECTRUM, **options):
        (tmp_path / "library.csv").write_bytes(encode_csv([[*header, *bands], *([*row, *spectrum] for row in rows)]))
        return import_observations(campaign, "spectrum", tmp_path / "library.csv", options=options)

    return import_rows


def test_rows_become_scans_with_samples_and_lab_values(campaign, import_library):
    header = [
        "Sample ID",
        "profile",
        "lat",
        "lon",
        "top_cm",
        "bottom_cm",
        "state",
        "n_g_per_kg",
        "soc_pct_predicted",
        "split",
    ]
    rows = [["A", "P", 60, 23, 0, 20, state, 1.5, 9, "test"] for state in ("dry_sieved", "field_moist", "dry_sieved")]

    first_report = import_library(header, *rows)
    second_report = import_library(header, *rows)
    predict_pending()

    assert first_report.new_count == 2
    assert first_report.lab_value_counts == {"Total nitrogen (g/kg)": 1}
    assert second_report.new_count == 0
    assert campaign.lab_batches.count() == 1
    dried_scan, field_scan = Observation.objects.order_by("soil_state")
    assert dried_scan.prediction["stages"]["scan"]["replicates"] == 2
    assert dried_scan.position.y == 60
    assert dried_scan.place.code == "P"
    assert dried_scan.sample.bottom_cm == 20
    assert field_scan.soil_state == "field"
    assert field_scan.split_assignment.split == "test"
    assert list(field_scan.label["properties"]) == ["n"]
    assert field_scan.attributes == {"soc_pct_predicted": "9"}


def test_lucas_style_library_requires_explicit_units(import_library):
    table = (["POINT_ID", "OC", "pH_CaCl2", "clay", "silt", "sand"], [17, 21.5, 6, 20, 30, 50])
    spectra = {"bands": [f"spc.{nm:g}" for nm in HANDHELD_NM], "spectrum": -np.log10(SOIL_SPECTRUM)}
    with pytest.raises(ImportSourceError, match="reflectance or absorbance"):
        import_library(*table, **spectra, columns={"OC": "SOC g/kg"})
    with pytest.raises(ImportSourceError, match="No unit is given for OC"):
        import_library(*table, **spectra, quantity="absorbance")

    import_library(*table, **spectra, quantity="absorbance", columns={"OC": "SOC g/kg"}, prefix="LUCAS-")
    predict_pending()

    scan = Observation.objects.get()
    assert {code: result["value"] for code, result in scan.label["properties"].items()} == {
        "soc": 2.15,
        "ph_cacl2": 6,
        "clay": 20,
        "silt": 30,
        "sand": 50,
    }
    assert scan.sample.code == "LUCAS-17"
    assert scan.prediction["curves"]["raw"][0] == round(SOIL_SPECTRUM[0], 4)


def test_ossl_library_gives_both_ranges_and_groups_by_site(campaign, tmp_path):
    wavenumbers = range(600, 4001, 20)
    header = [
        *("dataset.code_ascii_txt", "id.layer_uuid_txt", "id.dataset.site_ascii_txt", "layer.upper.depth_usda_cm"),
        *("layer.texture_usda_txt", "p.ext_usda.a274_mg.kg", "p.ext_usda.a270_mg.kg"),
        *(f"scan_visnir.{nm:g}_ref" for nm in HANDHELD_NM),
        *(f"scan_mir.{wavenumber}_abs" for wavenumber in wavenumbers),
    ]
    mid_infrared = [1 + wavenumber / 8000 for wavenumber in wavenumbers]
    rows = [
        ["KSSL", "a", 203, 0, "sand", 12, 30, *SOIL_SPECTRUM, *mid_infrared],
        ["KSSL", "b", 203, 20, "clay", 5, "NA", *["NA"] * len(HANDHELD_NM), *mid_infrared],
        ["AFSIS", "c", 203, 0, "loam", "NA", 7, *SOIL_SPECTRUM, *["NA"] * len(wavenumbers)],
    ]
    (tmp_path / "ossl.csv").write_bytes(encode_csv([header, *rows]))

    report = import_observations(campaign, "spectrum", tmp_path / "ossl.csv")

    scans = list(Observation.objects.order_by("id"))
    assert report.skipped == []
    assert [(scan.sample.code, scan.files.get().metadata["axis_unit"]) for scan in scans] == [
        ("a", "nm"),
        ("a", "cm-1"),
        ("b", "cm-1"),
        ("c", "nm"),
    ]
    assert [scan.split_assignment.imported_group for scan in scans] == [*["KSSL-203"] * 3, "AFSIS-203"]
    assert campaign.places.get(code="KSSL-203").samples.count() == 2
    assert {code: value["value"] for code, value in scans[1].label["properties"].items()} == {
        "olsen_p": 12,
        "bray_p": 30,
    }


def test_ranges_with_plain_headings_are_separated():
    header = tuple(map(str, ["sample", *range(350, 2501, 10), *range(4000, 599, -20)]))

    ranges = find_band_ranges(header)

    assert [(bands.axis_values[0], bands.axis_values[-1]) for bands in ranges] == [(350, 2500), (4000, 600)]


def test_layers_under_one_code_become_samples_of_one_place(campaign, import_library):
    import_library(["id", "depth (cm)", "clay %"], ["P1", "0-20", 20], ["P1", "20-50", 34])

    samples = campaign.places.get(code="P1").samples.order_by("top_cm")
    assert [(sample.code, sample.analysis.properties["clay"]["value"]) for sample in samples] == [
        ("P1_0-20", 20),
        ("P1_20-50", 34),
    ]


def test_corrected_library_supersedes_its_lab_values(campaign, import_library):
    import_library(["id", "clay %"], ["A", 20])

    import_library(["id", "clay %"], ["A", 45], replaces="library.csv")

    assert campaign.samples.get().analysis.properties["clay"]["value"] == 45
    assert list(campaign.lab_batches.order_by("id").values_list("state", flat=True)) == ["superseded", "in_force"]


def test_table_with_a_column_for_each_scan_is_imported(campaign, tmp_path):
    rows = zip(HANDHELD_NM, SOIL_SPECTRUM, SOIL_SPECTRUM * 0.9, strict=True)
    (tmp_path / "scans.csv").write_bytes(encode_csv([["nm", "A", "B"], *rows]))

    import_observations(campaign, "spectrum", tmp_path / "scans.csv")

    assert sorted(Observation.objects.values_list("sample__code", flat=True)) == ["A", "B"]


def test_colliding_sample_codes_are_rejected(import_library):
    import_library(["id", "clay_pct", "ph_h2o"], [1, 20, 6])

    with pytest.raises(ImportSourceError, match="a prefix"):
        import_library(["id", "clay_pct"], [1, 45])
    with pytest.raises(ImportSourceError, match="another place"):
        import_library(["id", "site"], [3, "P"], [3, "Q"])
    assert Observation.objects.count() == 1


@pytest.mark.parametrize("order", [1, -1])
def test_ph_without_medium_is_separate_from_ph_in_water(import_library, order):
    for heading, code in [("ph", "plain"), ("ph_h2o", "water")][::order]:
        import_library(["id", heading], [code, 5])
        predict_pending()

    properties_by_sample = {scan.sample.code: list(scan.label["properties"]) for scan in Observation.objects.all()}
    assert properties_by_sample == {"plain": ["ph_unstated"], "water": ["ph"]}


def test_table_of_materials_gives_not_soil_labels(campaign, import_library):
    report = import_library(
        ["name", "material", "may_contain_soil"], ["Oak", "vegetation", 0], ["Range", "vegetation", 1]
    )

    assert report.class_counts == {"not_soil": 1, "unlabelled": 1}
    assert not campaign.samples.exists()


def test_directory_of_instrument_files_is_imported(campaign, tmp_path):
    (tmp_path / "B1.csv").write_bytes(make_scan_csv(scan_litter(0)))
    (tmp_path / "B2.asd").write_bytes(b"as7\0cut")

    report = import_observations(campaign, "spectrum", tmp_path, options={"instrument": "N1"})

    assert campaign.samples.get().code == "B1"
    assert campaign.instruments.get().code == "N1"
    assert "cut short" in report.skipped[0]


@pytest.mark.parametrize("method", ["kennard-stone", "grouped"])
def test_generated_split_keeps_scans_of_a_sample_together(campaign, tmp_path, method):
    write_library(tmp_path / "library.csv", 10, field_scan_count=10)

    report = import_observations(campaign, "spectrum", tmp_path / "library.csv", options={"split": method})

    assert report.split_counts == {"train": 14, "test": 6}
    assert len(set(SplitAssignment.objects.values_list("observation__sample", "split"))) == 10


def test_scan_outside_the_model_range_triggers_retraining(campaign, owner, train, tmp_path):
    write_library(tmp_path / "library.csv", 30)
    import_observations(campaign, "spectrum", tmp_path / "library.csv")
    train("spectrum")
    narrow_bands = np.arange(1750, 2151, 10.0)

    scan = owner.send(
        make_scan_csv(SyntheticSoil.from_seed(99).scan_dried(narrow_bands), narrow_bands), kind="spectrum"
    )
    assert scan.prediction["properties"] == {}
    assert scan.prediction["flags"][-1] == "outside_range"
    Label.objects.update(changed_at="2001-01-01T00:00Z")  # so that the import does not count as in progress
    assert is_training_due(campaign, "spectrum")
    version = train("spectrum", only_if_changed=True)
    predict_pending()

    assert version.promotion_status == "promoted"
    assert owner.get_observation(scan)["prediction"]["properties"]["clay"]["value"] == pytest.approx(
        SyntheticSoil.from_seed(99).properties["clay"], abs=10
    )
    assert train("spectrum", only_if_changed=True) is None


@pytest.mark.parametrize(
    ("name", "scan_count", "first_reflectance"),
    [
        ("instrument_files/neospectra/neospectra_ossl_50samples_slice.csv", 5, 0.37305),
        ("instrument_files/neospectra/sample_neospectra_data.csv", 10, 0.30461),
        ("instrument_files/nirone/nirone_forensic_T_avg.xlsx", 71, 10**-0.4187897),
        ("soil_standards/standards.csv.gz", 8, 0.57286),
    ],
)
def test_real_table_is_imported(campaign, curator, name, scan_count, first_reflectance):
    report = import_observations(campaign, "spectrum", get_real_data_path(f"spectra/{name}"))

    readings = curator.get(curator.get_url(Observation.objects.order_by("id").first(), "/files/1/readings")).json()
    assert report.new_count == scan_count
    assert report.skipped == []
    assert readings["reflectance"][0][0] == pytest.approx(first_reflectance, abs=1e-5)
