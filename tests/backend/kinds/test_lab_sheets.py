import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backend.kinds.spectrum.catalogue import STANDARD_PROPERTIES
from backend.kinds.spectrum.headings import parse_heading
from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.kinds.spectrum.properties import express_as_standard
from backend.kinds.vocabulary import Property
from ml.io.errors import InputError
from tests.support.spectra import encode_csv, encode_xlsx


def read_values(content, **columns):
    """Return the sheet's values as text with their qualifiers, by sample and property code."""
    if isinstance(content, str):
        content = content.encode()
    results = read_sheet(content, {}, columns).measurements
    return {(result.sample, result.property.code): f"{result.qualifier}{result.value:g}" for result in results}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("clay_pct", ("clay", "%", "")),
        ("Clay content, %", ("clay", "%", "")),
        ("Organic carbon (Walkley-Black) [g kg⁻¹]", ("soc", "g/kg", "Walkley-Black")),
        ("oc_usda.c729_w.pct", ("soc", "%", "usda.c729")),
        ("ph.h2o_usda.a268_index", ("ph", "", "usda.a268")),
        ("ph.cacl2_usda.a481_index", ("ph_cacl2", "", "usda.a481")),
        ("pH (CaCl₂)", ("ph_cacl2", "", "CaCl2")),
        ("pH_KCl", ("ph_kcl", "", "")),
        ("caco3_pct_assumed", ("caco3", "%", "")),
        ("cec_meq_per_100g", ("cec", "cmol/kg", "")),
        ("Olsen P (mg/kg)", ("olsen_p", "mg/kg", "")),
        ("Sand (fine) %", ("sand_fine", "%", "fine")),
        ("Clay <2 µm (%)", ("clay", "%", "<2 μm")),
        ("Org. Carbon (dag/kg)", ("soc", "dag/kg", "")),
        ("EC 1:5 (µS/cm)", ("ec", "µS/cm", "1:5")),
        ("15%", None),
        ("layer.texture_usda_txt", None),
        ("soc_pct_predicted", None),
        ("ph_predicted", None),
        ("Phosphorus", None),
        ("photo", None),
    ],
)
def test_heading_is_parsed_to_property_unit_and_method(text, expected):
    heading = parse_heading(text, {})

    actual = (heading.property.code, heading.unit, heading.method) if heading else None
    assert actual == expected


@pytest.mark.parametrize(
    ("expected_code", "texts"),
    {
        "olsen_p": ["P (Olsen) mg/kg", "Available phosphorus, Olsen [ppm]", "p.ext_usda.a274_mg.kg"],
        "total_p": ["P (total) mg/kg", "Total P %"],
        "bray_p": ["Bray-1 P ppm", "p.ext_usda.a270_mg.kg"],
        "bray2_p": ["Available P (Bray II) mg/kg"],
        "mehlich3_p": ["M3-P mg/kg", "p.ext_usda.a1070_mg.kg"],
        "mehlich3_colorimetric_p": ["p.ext_usda.a652_mg.kg"],
        "available_p2o5_kg_ha": ["Available P (as P2O5) kg/ha"],
        "nitrate_n": ["N (NO3) mg/kg", "NO₃-N ppm", "Nitrate (mg N/kg)"],
        "nitrate": ["Nitrate mg/kg"],
        "n": ["Total N (Kjeldahl, as ammonia) %", "n.tot_usda.a623_w.pct"],
        "exchangeable_ca": ["Ca²⁺ (cmolc/kg)", "Exch. Ca mg/kg", "Calcium (NH4OAc) meq/100g"],
        "exchangeable_na_pct": ["Exchangeable Na (%)"],
        "dtpa_zn": ["Zn DTPA ppm", "Extractable zinc (DTPA) mg/kg"],
        "ece": ["ECe dS/m", "EC (saturated paste) mS/cm"],
        "bulk_density": ["BD (Mg/m3)", "bd_usda.a4_g.cm3"],
        "coarse_fragments": ["Coarse fragments (vol %)"],
        "coarse_fragments_mass": ["Gravel >2 mm (wt%)", "cf_usda.c236_w.pct"],
        "silt": ["Silt 2-50 µm %", "Silt (0.002-0.063 mm) %"],
        "silt_2_20um": ["Silt (0.002-0.02 mm) %"],
        "sand_coarse": ["Coarse sand %"],
        "labile_c": ["SOC (labile) mg/kg"],
    }.items(),
)
def test_spellings_of_one_analyte_and_fraction_give_one_property(expected_code, texts):
    assert {parse_heading(text, {}).property.code for text in texts} == {expected_code}


def test_every_standard_property_is_parsed_from_its_name():
    codes = {
        code: parse_heading(f"{soil_property.name} [{soil_property.unit}]", {}).property.code
        for code, soil_property in STANDARD_PROPERTIES.items()
    }

    assert {code: actual for code, actual in codes.items() if code != actual} == {}


def test_campaign_property_with_an_older_code_stays_in_use():
    potassium = Property("k_exch", "K exch", "mg/kg")

    heading = parse_heading("Exchangeable K (cmol/kg)", {"k_exch": potassium})

    assert heading.property == potassium
    assert express_as_standard(potassium, 390.98) == ("exchangeable_k", 1)


@given(
    layout=st.sampled_from(["wide", "units below", "long"]),
    separator=st.sampled_from([",", ";", "\t", "xlsx"]),
    has_decimal_commas=st.booleans(),
    title=st.sampled_from([[], [["Report 7", "Clay (%)"], []]]),
    convert_case=st.sampled_from([str, str.upper, str.lower]),
    soc=st.integers(1, 500),
)
def test_values_are_invariant_to_sheet_layout_and_format(
    layout, separator, has_decimal_commas, title, convert_case, soc
):
    columns = [("SOC", "g/kg"), ("pH H2O", ""), ("pH CaCl2", ""), ("CaCO3", "%")]
    cells = [cell.replace(".", "," if has_decimal_commas else ".") for cell in (f"{soc}.0", "6.5", "5.9", "<0.1")]
    rows = {
        "wide": [["Sample ID", *(f"{name} ({unit})" for name, unit in columns)], ["7", *cells]],
        "units below": [
            ["Sample", *(name for name, _ in columns)],
            ["", *(unit for _, unit in columns)],
            ["7", *cells],
        ],
        "long": [
            ["Sample", "Analyte", "Unit", "Result"],
            *(["7", *column, cell] for column, cell in zip(columns, cells, strict=True)),
        ],
    }[layout]
    rows = [*title, *([convert_case(cell) for cell in row] for row in rows), []]

    values = read_values(encode_xlsx(rows) if separator == "xlsx" else encode_csv(rows, delimiter=separator))

    assert values == {
        ("7", "soc"): f"{soc / 10:g}",
        ("7", "ph"): "6.5",
        ("7", "ph_cacl2"): "5.9",
        ("7", "caco3"): "<0.1",
    }


def test_method_selects_the_ph_property():
    sheet = "sample,property,value,method\nA,pH,6,1:5 water\nB,pH,5,0.01 M CaCl2"

    assert read_values(sheet) == {("A", "ph"): "6", ("B", "ph_cacl2"): "5"}


def test_texture_unit_is_inferred_from_the_sum():
    assert read_values("sample,clay,silt,sand\nA,200,300,500")["A", "clay"] == "20"


def test_excel_percentage_cell_is_scaled():
    workbook = openpyxl.load_workbook(io.BytesIO(encode_xlsx([["Sample", "Clay %"], ["A", 0.23]])))
    workbook.active["B2"].number_format = "0.0%"
    file = io.BytesIO()
    workbook.save(file)

    assert read_values(file.getvalue()) == {("A", "clay"): "23"}


def test_columns_can_be_renamed():
    assert read_values("Tüte,C,pH\nA,12,7", **{"Tüte": "sample", "c": "SOC g/kg", "pH": "ignore"}) == {
        ("A", "soc"): "1.2"
    }


def test_every_column_row_and_cell_is_accounted_for():
    text = "Lab no,Client ID,clay %,SOC %,CEC cmol/kg,colour\n,LOD,,0.05,,\n1,A,n.d.,<LOD,-99,red\n2,B,,,,\n"

    sheet = read_sheet(text.encode(), {})

    assert read_values(text) == {("A", "soc"): "<0.05"}
    assert sheet.remarks[1:] == [
        "Table: 1 of 3 rows read",
        'Column "Lab no": skipped (it names no soil property with a unit)',
        'Column "Client ID": read as Sample code',
        'Column "clay %": read as Clay [clay], in %',
        'Column "SOC %": read as SOC [soc], in %',
        'Column "CEC cmol/kg": read as CEC [cec], in cmol/kg',
        'Column "colour": skipped (it names no soil property with a unit)',
        "Rows skipped: 1, it gives detection limits (line 2)",
        "Rows skipped: 1, it holds no result (line 4)",
        'Cells left out: 1, the clay % "n.d." is no number (line 3)',
        'Cells left out: 1, -99 in "CEC cmol/kg" is a missing-value code (line 3)',
    ]


def test_rows_that_describe_the_columns_are_not_samples():
    text = b"sample,depth,P,P\nMethod,,Olsen,Bray\nUnits,m,ppm,lb/ac\nA,0-0.2,12,40\nLOD,,1,1\nUncertainty,,2,2"

    results = read_sheet(text, {}).measurements

    assert [(result.sample, result.property.code, result.location.bottom_cm) for result in results] == [
        ("A", "olsen_p", 20),
        ("A", "bray_p_lb_ac", 20),
    ]


def test_units_may_be_in_the_cells():
    assert read_values("sample,K,SOC,cover\nA,120 ppm,12 g/kg,40%") == {("A", "k"): "120", ("A", "soc"): "1.2"}


def test_lucas_headings_imply_their_units_and_methods():
    text = "POINTID,pH_H2O,EC,OC,CaCO3,P,N,K\n7,6.1,25,21.5,< LOD,35,1.8,195.49"

    assert read_values(text) == {
        ("7", "ph"): "6.1",
        ("7", "ec"): "0.25",
        ("7", "soc"): "2.15",
        ("7", "olsen_p"): "35",
        ("7", "n"): "1.8",
        ("7", "exchangeable_k"): "0.5",
    }


def test_sheets_that_disagree_about_a_result_are_refused():
    workbook = openpyxl.load_workbook(io.BytesIO(encode_xlsx([["sample", "clay %"], ["A", 20]])))
    workbook.copy_worksheet(workbook.active)["B2"] = 35
    file = io.BytesIO()
    workbook.save(file)

    with pytest.raises(InputError, match='gives "A" another Clay'):
        read_values(file.getvalue())


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("sample,SOC\nA,12", "No unit is given for SOC"),
        ("sample,pH\nA,6", "water, CaCl2 or KCl"),
        ("sample,clay %\nA,230", "Line 2: clay % cannot be 230"),
        ("sample,clay %\nA,12-15", "not a plain decimal"),
        ("sample,clay %\nA,12,5", "more cells"),
        ("sample;K mg/kg\nA;1,250", "decimals or thousands"),
        ("sample;K mg/kg;clay %\nA;1.250;12,5", "decimals or thousands"),
        ("sample,clay %\n,12", "no sample code"),
        ("sample,SOC %,OC g/kg\nA,1,10", "Keep one"),
        ("sample,CEC (%)\nA,12", "cmol/kg"),
        ("clay %,silt %\n1,2", '"sample" column'),
        ("sample,clay %\n", "no results"),
        ("sample,CEC cmol/kg\nA,-5", "cannot be -5"),
        ("sample,P (Olsen)\nA,12", "No unit is given"),
        ("sample,top,bottom,clay %\nA,20,0,12", "lies below the bottom"),
    ],
)
def test_invalid_sheet_raises_specific_error(sheet, message):
    with pytest.raises(InputError, match=message):
        read_values(sheet)


def test_long_layout_takes_the_limit_of_each_row():
    sheet = (
        "Your ref,Analyte,Result,Unit,LOD,LOQ\n"
        "A,Olsen P,<LOD,mg/kg,1,3\n"
        "B,Olsen P,<LOQ,mg/kg,1,3\n"
        "C,Olsen P,<LOQ,mg/kg,1,\n"
        "D,Olsen P,I.S.,mg/kg,1,3\n"
    )

    assert read_values(sheet) == {("A", "olsen_p"): "<1", ("B", "olsen_p"): "<3"}


@pytest.mark.parametrize(
    ("text", "expected_value"),
    [
        *(("2.1*", 2.1), ("2,1 **", 2.1), ("2.1 (*)", 2.1), ("21 g/kg*", 2.1), ("21* g/kg", 2.1), ("<2.1†", 2.1)),
        *(("0.5 ± 0.1", 0.5), ("0.5+/-0.1", 0.5), ("0.5 (±0.1)*", 0.5), ("12 ± 10%", 12), ("5 ± 1 g/kg", 0.5)),
    ],
)
def test_annotated_result_is_read_and_keeps_its_text(text, expected_value):
    plain, annotated = read_sheet(f"sample;SOC (%)\nA;3\nB;{text}\n".encode(), {}).measurements

    assert annotated.value == pytest.approx(expected_value)
    assert annotated.stated_text == text
    assert plain.stated_text == ""


@pytest.mark.parametrize("text", ["2.1*10", "2 * 3", "0.5 ±", "± 0.1", "0.5 ± 0.1 ± 0.2", "1 ± 1 000"])
def test_arithmetic_in_a_result_is_refused(text):
    with pytest.raises(InputError, match="is not a plain decimal number"):
        read_values(f"sample;SOC (g/kg)\nA;{text}\n")
