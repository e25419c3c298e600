"""Lab sheets through the import pipeline: methods, layers, located samples, and results of earlier releases."""

import io
from importlib import import_module

import openpyxl
import pytest
from django.apps import apps
from django.contrib.gis.geos import Point
from django.core.management import CommandError, call_command

from backend.jobs.models import Job
from backend.labels.models import LabResult
from backend.spectra import lab
from backend.spectra.lab_methods import separate_stored_methods
from tests.support.photos import get_real_data_path
from tests.support.spectra import make_scan_csv


def run_import_lab(path, *arguments):
    output = io.StringIO()
    call_command("import_lab", "rice", path, *arguments, stdout=output)
    return output.getvalue()


@pytest.fixture
def import_sheet(campaign, tmp_path):
    def import_text(text, *arguments, encoding="utf-8"):
        (tmp_path / "results.csv").write_text(text, encoding)
        return run_import_lab(tmp_path / "results.csv", *arguments)

    return import_text


def get_values(campaign):
    """Return each value, with its qualifier if it has one, by upper-case sample code and property code."""
    return {
        key: {
            code: f"{value['qualifier']}{value['value']:g}" if value["qualifier"] else value["value"]
            for code, value in properties.items()
        }
        for key, properties in campaign.sample_analyses.values_list("key", "properties")
    }


def get_locations(campaign):
    return {
        sample.code: (sample.place and sample.place.code, sample.top_cm, sample.position and sample.position.coords)
        for sample in campaign.samples.all()
    }


@pytest.mark.parametrize(
    ("name", "expected_values", "expected_text"),
    [
        ("two-methods.csv", {"P1": {"olsen_p": 12, "total_p": 640}}, "Olsen P"),
        ("nitrate.csv", {"P1": {"nitrate_n": 12}}, "Nitrate N"),
        ("depths.csv", {"P1_0-20": {"clay": 20}, "P1_20-50": {"clay": 34}, "P1_50-90": {"clay": 48}}, "depth (cm)"),
        ("percent-format.xlsx", {"P1": {"clay": 20}, "P2": {"clay": 31}}, "2 results"),
        ("missing-code.csv", {"P2": {"cec": 14}}, "-9999"),
        ("gbk.csv", {f"{letter}1": {"clay": 20 + 5 * index} for index, letter in enumerate("东南西北")}, "GB"),
        ("utf8-subscripts.csv", {"P1": {"ph_cacl2": 5.1, "ph": 5.9}}, "pH (CaCl₂)"),
        ("two-sheets.xlsx", {"P1": {"clay": 20, "soc": 1.2}}, 'Sheet "Carbon": 1 of 1'),
        ("long-headings.csv", {"P1": {"clay": 20, "soc": 1.2}}, "2 results"),
        ("report.csv", {"P1": {"soc": 1.2}, "P2": {"soc": "<0.05"}}, "2 of 4 rows read"),
        ("dag-per-kg.csv", {"P1": {"soc": 1.2}, "P2": {"soc": 2.2}}, "dag/kg"),
        ("thousands.csv", {"P1": {"ca": 1250.5}}, "1 results"),
    ],
)
def test_real_sheet_that_was_misread_gives_its_expected_result(campaign, name, expected_values, expected_text):
    output = run_import_lab(get_real_data_path(f"misread/lab-{name}"))

    assert get_values(campaign) == expected_values
    assert expected_text in output


def test_preview_stores_nothing_and_a_mapping_is_remembered(campaign, import_sheet):
    arguments = ("--column", "Tüte=sample", "--column", "C=SOC g/kg", "--encoding", "cp850")
    with pytest.raises(CommandError, match='--column "HEADING=sample"'):
        import_sheet("Tüte,lat,lon,C\nA,15,120,12")

    assert "New samples: 1 (A)" in import_sheet(
        "Tüte,lat,lon,C\nA,15,120,12", *arguments, "--preview", encoding="cp850"
    )
    assert not campaign.samples.exists()

    import_sheet("Tüte,lat,lon,C\nA,15,120,12", *arguments, encoding="cp850")
    import_sheet("Tüte,lat,lon,C\nB,15,120,30")
    assert get_values(campaign) == {"A": {"soc": 1.2}, "B": {"soc": 3}}


def test_only_repeats_of_one_method_are_averaged(campaign, import_sheet):
    rows = ["A,SOC,1,%,Walkley-Black", "A,SOC,2,%,walkley black", "A,SOC,4,%,LOI", "B,K,90,ppm,CAL", "C,K,900,ppm,HF"]
    import_sheet("\n".join(["sample,analyte,result,unit,method", *rows]))
    import_sheet("sample,SOC (LOI) %,Clay (pipette) %\nB,5,20")
    import_sheet("sample,Clay (hydrometer) %\nC,30")

    assert get_values(campaign) == {
        "A": {"soc": 1.5, "soc_loi": 4},
        "B": {"k": 90, "soc_loi": 5, "clay": 20},
        "C": {"k_hf": 900, "clay": 30},
    }


@pytest.mark.parametrize(
    ("text", "expected_codes"),
    [
        ("site,top_cm,bottom_cm,clay %\nP1,0,20,20\nP1,20,50,34", ["P1_0-20", "P1_20-50"]),
        ("sample,depth (m),clay %\nP1,0-0.2,20\np1,0.2-0.5,34", ["P1_0-20", "P1_20-50"]),
        ("sample,Clay 0-20 cm (%),Clay 20-50 cm (%)\nP1,20,34", ["P1_0-20", "P1_20-50"]),
        ("sample,horizon,clay %\nP1,A,20\nP1,B,34", ["P1_A", "P1_B"]),
        ("sample,depth,clay %\nP1,top,20\nP1,sub,34", ["P1_top", "P1_sub"]),
        ("plot,year,clay %\nP1,2025,20\nP1,2026,34", ["P1_2025", "P1_2026"]),
    ],
)
def test_layers_of_a_site_become_samples_of_one_place(campaign, import_sheet, text, expected_codes):
    import_sheet(text)

    samples = campaign.places.get(code="P1").samples.all()
    clay_by_code = {sample.code: sample.analysis.properties["clay"]["value"] for sample in samples}
    assert clay_by_code == dict(zip(expected_codes, [20, 34], strict=True))
    assert "recorded already" in import_sheet(text)


def test_later_sheet_of_another_depth_does_not_override_the_first(campaign, import_sheet):
    for depth, clay in [("0-20", 20), ("20-50", 34), ("20-50", 35)]:
        import_sheet(f"sample,depth,clay %\nP1,{depth},{clay}")

    assert get_values(campaign) == {"P1": {"clay": 20}, "P1_20-50": {"clay": 35}}


def test_corrected_sheet_moves_its_sample_and_place(campaign, import_sheet):
    import_sheet("sample,place,lat,lon,depth,clay %\nA,F1,15.5,12.5,0-20,20")

    output = import_sheet("sample,place,lat,lon,depth,clay %\nA,F1,15.5,120.5,0-20,20")

    assert "another place, depth or position: 1 (A)" in output
    assert get_locations(campaign) == {"A": ("F1", 0, (120.5, 15.5))}
    assert campaign.places.get().position.coords == (120.5, 15.5)


def test_sheet_completes_but_does_not_overwrite_what_a_member_recorded(campaign, owner, import_sheet):
    scan = owner.send(make_scan_csv(), kind="spectrum", sample="A", place="F1", top_cm=5, bottom_cm=15)

    output = import_sheet("sample,lat,lon,depth,clay %\nA,15.5,120.5,0-20,20")

    scan.refresh_from_db()
    assert "recorded by a member: 1 (A)" in output
    assert get_locations(campaign) == {"A": ("F1", 5, (120.5, 15.5))}
    assert scan.position == Point(120.5, 15.5, srid=4326)
    assert scan.has_third_party_position
    assert campaign.places.get().position is None


def test_one_sheet_of_a_workbook_locates_the_samples_of_another(campaign, tmp_path):
    workbook = openpyxl.Workbook()
    sheets = {
        "Bags": [["sample", "place", "x", "y"], ["A", "F1", 500_000, 0.0]],
        "Results": [["sample", "clay %"], ["A", 20]],
        "Notes": [["Analysed in May"]],
    }
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(tmp_path / "results.xlsx")

    output = run_import_lab(tmp_path / "results.xlsx", "--crs", "EPSG:32651")

    assert get_locations(campaign) == {"A": ("F1", None, (123, 0))}
    assert 'Sheet "Notes": skipped' in output


def test_one_code_at_two_places_is_refused(import_sheet):
    with pytest.raises(CommandError, match='Line 3: an earlier row gives the sample "1" another place'):
        import_sheet("sample,site,clay %\n1,F1,20\n1,F2,34")


def test_upgrade_separates_stored_methods_and_derives_labels_again(
    campaign, curator, import_sheet, django_capture_on_commit_callbacks
):
    scan = curator.send(make_scan_csv(), kind="spectrum", sample="A")
    batch = campaign.lab_batches.create(name="March")
    for code, unit, results in [
        ("p", "mg/kg", [(12, 12, "mg/kg", "Olsen"), (640, 640, "mg/kg", "total")]),
        ("n", "g/kg", [(0.012, 12, "mg/kg", "NO3")]),
        ("p_ext", "mg/kg", [(7, 7, "mg/kg", "usda.a270")]),
        ("clay", "%", [(20, 20, "%", "rep 1"), (22, 22, "%", "rep 2"), (30, 30, "%", "laser")]),
    ]:
        term, _ = campaign.terms.get_or_create(kind="spectrum", code=code, defaults={"name": code, "unit": unit})
        for value, stated_value, stated_unit, method in results:
            fields = {"value": value, "stated_value": stated_value, "stated_unit": stated_unit, "method": method}
            LabResult.objects.create(batch=batch, code="A", property=term, **fields)
    lab.schedule_relabelling(campaign.pk, ["A"])

    import_module("backend.spectra.migrations.0003_separate_lab_methods").queue_jobs(apps, None)
    job = Job.objects.get(name="spectra.separate_lab_methods")
    with django_capture_on_commit_callbacks(execute=True):
        report = separate_stored_methods(job, **job.arguments)

    expected = {"olsen_p": 12, "total_p": 640, "nitrate_n": 12, "bray_p": 7, "clay": 21, "clay_laser": 30}
    label = curator.get_observation(scan)["label"]
    assert {code: value["value"] for code, value in label["properties"].items()} == expected
    assert get_values(campaign) == {"A": expected}
    assert 'from "p" to olsen_p (1), total_p (1). Samples whose label had merged different methods: 1.' in report
    assert separate_stored_methods(job, **job.arguments).startswith("No lab results")
