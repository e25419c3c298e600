from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml.io.cells.coordinates import parse_degrees, parse_position
from ml.io.cells.dates import infer_day_first, parse_time
from ml.io.cells.numbers import NumberParser, Quantity, parse_number_array
from ml.io.cells.units import convert_value, extract_length_unit, extract_unit
from ml.io.errors import CellError

QUICK = settings(max_examples=40, derandomize=True, deadline=None)


def parse_column(cells, **arguments):
    parser = NumberParser(cells, **arguments)
    return [parser.parse(cell) for cell in cells]


@QUICK
@given(
    values=st.lists(st.integers(0, 10**10), min_size=1, max_size=4),
    marks=st.sampled_from([".,", ",.", ", ", ".'", ",\N{NO-BREAK SPACE}"]),
)
def test_numbers_are_invariant_to_their_marks(values, marks):
    cells = [f"{value / 1000:,.3f}".translate(str.maketrans(".,", marks)) for value in [1_250_500, *values]]

    assert parse_column(cells, table_cells=cells) == [1250.5, *(value / 1000 for value in values)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,250", "3.5"], [1250, 3.5]),
        (["1,250", "3,5"], [1.25, 3.5]),
        (["1.250", "3,5"], [1250, 3.5]),
        (["1.250", "3"], [1.25, 3]),
        (["0,125", "12,34,567.5"], [0.125, 1234567.5]),
        (["15%", "17 %", "\N{MINUS SIGN}2", "1.5E-3", ".5"], [15, 17, -2, 0.0015, 0.5]),
        (["-9999", "-999.0", "-9999,00", "-32768", "NA", "#DIV/0!", "-99"], [None] * 6 + [-99]),
    ],
)
def test_column_decides_its_numbers(cells, expected):
    assert parse_column(cells) == expected


def test_bounds_decide_ambiguous_numbers_and_codes():
    assert parse_column(["1,250", "-99", "9999", "99"], bounds=(0, 100)) == [1.25, None, None, 99]


def test_ambiguous_number_names_both_readings():
    with pytest.raises(CellError, match=r"could be 1\.25 or 1250"):
        parse_column(["1,250", "980"])


@pytest.mark.parametrize("text", ["1.2.3", "12 5", "1_000", "inf", "5 apples", "10-20", "<5"])
def test_invalid_number_is_rejected(text):
    with pytest.raises(CellError, match="not a plain decimal number"):
        NumberParser().parse(text)


def test_quantity_has_its_qualifier_and_unit():
    assert NumberParser().parse_quantity("≤ 0,05 mg/kg") == Quantity(0.05, "<", "mg/kg")


def test_number_array_has_nan_for_missing_bands():
    np.testing.assert_array_equal(parse_number_array(["0,5", "", "-9999", "12%"]), [0.5, np.nan, np.nan, 12])


@pytest.mark.parametrize(
    ("heading", "unit"),
    [
        ("EC (µS/cm)", "µS/cm"),
        ("SOC dag kg⁻¹", "dag/kg"),
        ("Mg (g/kg)", "g/kg"),
        ("Mg mg/kg", "mg/kg"),
        ("Mg (kg/ha)", "kg/ha"),
        ("P (mg P/kg)", "mg/kg"),
        ("CEC cmol(+)/kg", "cmol/kg"),
        ("K me%", "cmol/kg"),
        ("BD (Mg m-3)", "g/cm3"),
        ("Clay <2 µm (%)", "%"),
        ("Sand 0.05-2 mm", ""),
    ],
)
def test_unit_is_found_in_heading(heading, unit):
    assert extract_unit(heading)[0] == unit


@pytest.mark.parametrize(
    ("text", "expected_cm"), [("depth_mm", 1), ("Depth in m", 1000), ("Top (in)", 25.4), ("Feet", 304.8)]
)
def test_lengths_are_converted(text, expected_cm):
    assert convert_value(10, extract_length_unit(text)[0], "cm") == expected_cm


@pytest.mark.parametrize(
    "time_format",
    [
        *("%Y-%m-%dT%H:%M", "%Y/%m/%d %H:%M", "%Y:%m:%d %H:%M:%S", "%Y年%m月%d日 %H:%M", "%d/%m/%Y %H:%M"),
        *("%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%m/%d/%y %H:%M", "%d %b %Y %H:%M", "%d-%b-%y %H:%M"),
        *("%H:%M %d/%m/%Y", "%A, %B %d, %Y %H:%M"),
    ],
)
def test_unambiguous_date_determines_the_column_order(time_format):
    times = ["2026-03-02T14:30:00", "2026-07-31T06:05:00"]
    cells = [datetime.fromisoformat(time).strftime(time_format) for time in times]

    assert [parse_time(cell, infer_day_first(cells)).isoformat() for cell in cells] == times


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("46234.25", "2026-07-31T06:00:00"),
        ("2026-07-31 06:00 UTC+8", "2026-07-31T06:00:00+08:00"),
        ("31 de julio de 2026", "2026-07-31T00:00:00"),
        ("20260731", "2026-07-31T00:00:00"),
    ],
)
def test_date_spellings(text, expected):
    assert parse_time(text).isoformat() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/02/2026", "2026-02-01 or 2026-01-02"),
        ("23-07-26", "2026-07-23 or 2023-07-26"),
        *((text, "not a whole date") for text in ("July 2026", "2026", "06:05", "2026-07-31 06:05 XYZ")),
    ],
)
def test_ambiguous_or_partial_date_is_rejected(text, message):
    with pytest.raises(CellError, match=message):
        parse_time(text)


@pytest.mark.parametrize(
    "text",
    ["-15,67", "15.67S", "S 15.67°", "15°40'12''S", '15° 40′ 12" S', "-15 40 12", "15:40.2 s", "-15°40,2'S"],  # noqa: RUF001
)
def test_latitude_spellings(text):
    assert parse_degrees(text.upper(), "latitude") == pytest.approx(-15.67)


@pytest.mark.parametrize("text", ["15.67E", "95", "15°70'", "-15.67N", "north"])
def test_invalid_latitude_is_rejected(text):
    with pytest.raises(CellError):
        parse_degrees(text, "latitude")


@pytest.mark.parametrize(
    "text", ["15.5, -47.75", "15.5,-47.75", "15.5 -47.75 310 4.5", "POINT (-47.75 15.5)", "15°30'N 47°45'W"]
)
def test_position_in_one_cell(text):
    assert parse_position(text) == (-47.75, 15.5)


@QUICK
@given(st.text("0123456789.,-:/ °'NEe%<", max_size=16))
def test_arbitrary_text_is_parsed_or_raises_cell_error(text):
    for parse in (NumberParser().parse_quantity, parse_time, parse_position):
        try:
            result = parse(text)
        except CellError:
            continue
        assert result is None or isinstance(result, tuple | datetime)


def test_workbook_text_with_a_thousands_point_is_not_taken_as_a_stored_number():
    assert parse_column(["1.250", "95,5"], table_cells=["95,5"], has_typed_cells=True) == [1250, 95.5]
    assert parse_column(["1.255", "3.5", "0,5"], table_cells=["0,5"], has_typed_cells=True) == [1.255, 3.5, 0.5]
    with pytest.raises(CellError, match=r"could be 1\.255 or 1255"):
        parse_column(["1.255", "95,5"], table_cells=["95,5"], has_typed_cells=True)
