import csv
import gzip
import io
import json
import zipfile

import numpy as np
import openpyxl
import pyogrio.raw
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from ml.io import roles
from ml.io.account import SourceAccount, format_account
from ml.io.columns import Schema, open_mapped_tables
from ml.io.errors import CellError, ColumnQuestionError, InputError
from ml.io.positions import PositionReader

QUICK = settings(max_examples=30, derandomize=True, deadline=None)
SAMPLES = Schema([roles.SAMPLE, roles.OBSERVED_AT, roles.TIME_OF_DAY, roles.TOP, roles.BOTTOM, roles.DEPTH], ["sample"])
POINTS = Schema(roles.POSITION_ROLES, needs_position=True)
CELLS = st.text('ab1,;\t|"', min_size=1, max_size=8).map(str.strip).filter(bool)


def read_samples(source, **arguments):
    with open_mapped_tables(source, SAMPLES, **arguments) as tables:
        return [
            (table.get_text(row, "sample"), table.get_attributes(row)) for table in tables for row in table.iter_rows()
        ]


def read_points(source, crs="", **arguments):
    with open_mapped_tables(source, POINTS, **arguments) as (table,):
        reader = PositionReader(table, crs)
        return [(reader.read(row), table.get_attributes(row)) for row in table.iter_rows()], reader.crs.to_epsg()


def build_workbook(sheets, number_format="General"):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
        sheet["B2"].number_format = number_format
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


@QUICK
@given(
    rows=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    heading=st.sampled_from(["sample", " Sample ID "]),
    title=st.sampled_from([[], [["Survey, 2026"], []]]),
    footer=st.sampled_from([[], [[], ["Checked by the lab"]], [["Total", "5"], ["Analyst: A", "Approved: B"]]]),
    pack=st.sampled_from([bytes, gzip.compress, io.BytesIO]),
)
def test_rows_are_invariant_to_table_format(rows, separator, line_end, encoding, heading, title, footer, pack):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end)
    writer.writerows([*title, [heading, "note"], ["", ""], *rows, *footer])

    assert read_samples(pack(text.getvalue().encode(encoding))) == [(code, {"note": note}) for code, note in rows]


@QUICK
@given(st.binary(max_size=60))
def test_arbitrary_bytes_are_parsed_or_raise_input_error(tail):
    try:
        rows = read_samples(b"sample,note\n" + tail)
    except InputError:
        return
    assert all(isinstance(code, str) for code, _ in rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no table"),
        (b"sample,note\na,b,c", "Line 2 has more cells"),
        (b'sample,note\n"a,b\nc,d', "quotation mark"),
        (gzip.compress(b"sample,note\na,b")[:-9], "cut short"),
        (gzip.compress(bytes(2**21)), "limit of 1 MB"),
    ],
    ids=["empty", "wide row", "open quote", "truncated", "too large"],
)
def test_invalid_table_raises_specific_error(content, message):
    with pytest.raises(InputError, match=message):
        read_samples(content, max_bytes=2**20)


def test_encoding_is_detected_from_late_lines_and_can_be_overridden():
    content = b"sample\n" + b"%s\n" % (b"a" * 999) * 300 + "Háplico Húmico".encode()

    assert read_samples(content)[-1][0] == "Háplico Húmico"
    assert read_samples(content, encoding="cp1252")[-1][0] == "HÃ¡plico HÃºmico"
    with pytest.raises(InputError, match="not a text encoding"):
        read_samples(content, encoding="zip")


def test_account_covers_every_sheet_column_and_row():
    results = [["Report"], ["sample", "clay", "old"], ["P1", -9999, 1], ["Mean", 3]]
    sheets = {"A": results, "Notes": [["Read me"]], "Hidden": results, "B": [["sample"], ["P2"]]}
    account = SourceAccount()

    rows = read_samples(build_workbook(sheets), overrides={"OLD": "ignore"}, account=account)

    assert rows == [("P1", {}), ("P2", {})]
    assert format_account(json.loads(json.dumps(account.to_json()))) == [
        'Sheet "A": 1 of 3 rows read',
        '  Column "sample": read as Sample code',
        '  Column "clay": kept as an attribute',
        '  Column "old": skipped (ignored as requested)',
        "  Rows skipped: 1, above the header (line 1)",
        "  Rows skipped: 1, a summary of other rows (line 4)",
        '  Cells left out: 1, -9999 in "clay" is a missing-value code (line 3)',
        'Sheet "Notes": skipped (it has no column for sample code)',
        'Sheet "Hidden": skipped (it is hidden)',
        'Sheet "B": 1 of 1 rows read',
        '  Column "sample": read as Sample code',
    ]


@pytest.mark.parametrize(
    ("number_format", "value", "expected"),
    [(r"0.0\ %", 0.2, "20%"), ("0%;[Red]-0%", 0.2, "20%"), ('0"%"', 20, "20%"), (r"0\%", 20, "20%"), ("000", 7, "007")],
)
def test_workbook_cell_is_read_as_displayed(number_format, value, expected):
    content = build_workbook({"A": [["sample", "value"], ["P1", value]]}, number_format)

    assert read_samples(content) == [("P1", {"value": expected})]


@pytest.mark.parametrize(
    ("header", "candidates", "overrides"),
    [
        ("Sample ID,Sample code", ["Sample ID", "Sample code"], {"sample code": "sample"}),
        ("sample,sample", ["sample (column 1)", "sample (column 2)"], {"sample (column 1)": "attribute"}),
        ("Tube,Tin", ["Tube", "Tin"], lambda header: {"Tin": "sample"}),
    ],
)
def test_question_is_accounted_and_an_override_resolves_it(header, candidates, overrides):
    content = f"Survey\n{header}\na,b\n".encode()
    account = SourceAccount()

    with pytest.raises(ColumnQuestionError) as error:
        read_samples(content, account=account)

    assert error.value.candidates == candidates
    assert account.to_json()["question"]["role"] == "sample"
    assert account.to_json()["sheets"][0]["first_rows"] == [{"line": 3, "cells": ["a", "b"]}]
    assert read_samples(content, overrides=overrides)[0][0] == "b"


@pytest.mark.parametrize(
    ("headings", "cells"),
    [("Depth (cm)", "5-20"), ("depth", "0.05 - 0.2 m"), ("Top (mm),Bottom (mm)", "50,200"), ("from,to", "5,20")],
)
def test_depths_are_in_centimetres(headings, cells):
    with open_mapped_tables(f"sample,{headings}\nP1,{cells}".encode(), SAMPLES) as (table,):
        assert [table.get_depths(row) for row in table.iter_rows()] == [(5, 20)]


def test_later_row_decides_the_order_of_dates():
    with open_mapped_tables(b"sample,date,time\na,01/02/2026,2:15 PM\nb,13/02/2026,", SAMPLES) as (table,):
        times = [table.get_time(row).isoformat() for row in table.iter_rows()]

    assert times == ["2026-02-01T14:15:00", "2026-02-13T00:00:00"]


def test_ambiguous_cell_is_named():
    with open_mapped_tables(b'sample,Ca\na,"1,250"', SAMPLES) as (table,):
        (row,) = table.iter_rows()
        with pytest.raises(CellError, match=r'Line 2: the Ca "1,250" could be 1\.25 or 1250'):
            table.get_quantity(row, 1)


@pytest.mark.parametrize(
    ("content", "attributes"),
    [
        (b"X,x,y\n1,500000,1699900", {"X": "1"}),
        (b'Easting (m),Northing (m)\n"500,000","1,699,900"', {}),
        (b"x;y;lat;lon\n500.000;1.699.900;15,4;123", {"lat": "15,4", "lon": "123"}),
    ],
)
def test_projected_coordinates(content, attributes):
    assert read_points(content, "EPSG:32651") == ([((500_000, 1_699_900), attributes)], 32651)


def test_degrees_keep_wgs84_beside_a_projected_crs():
    assert read_points("GPS Latitude,GPS Longitude\n15°30'N,120°45'E".encode(), "32651") == (
        [((120.75, 15.5), {})],
        4326,
    )


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.shp", "a.zip"])
def test_point_file_is_a_table(tmp_path, name):
    path = tmp_path / name
    points = shapely.to_wkb(shapely.points([[300_100.125, 1_699_900]]))
    columns = [np.array(["Gleissolo Háplico"], object), np.array([7.0])]
    layer_path = path.with_suffix(".shp") if name == "a.zip" else path
    pyogrio.raw.write(layer_path, points, columns, ["soil", "x"], geometry_type="Point", crs="EPSG:32651")
    if name == "a.zip":
        with zipfile.ZipFile(path, "w") as archive:
            for suffix in (".shp", ".shx", ".dbf", ".prj"):  # no .cpg
                archive.write(path.with_suffix(suffix), f"a{suffix}")

    assert read_points(path) == ([((300_100.125, 1_699_900), {"soil": "Gleissolo Háplico", "x": "7"})], 32651)


def test_row_of_units_applies_to_its_columns():
    with open_mapped_tables(b"sample,top,bottom\n,(mm),(mm)\nP1,50,200\n----,----,----", SAMPLES) as (table,):
        assert [table.get_depths(row) for row in table.iter_rows()] == [(5, 20)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Latitude (S),Longitude (W)\n15.5,47.5", (-47.5, -15.5)),
        ("Lat (°S),Lon (degrees East)\n15°30',47.5", (47.5, -15.5)),
        ("Lat (S),Lon (W)\n15.5 N,-47.5", (-47.5, 15.5)),
        ("Lat,Lon\n°S,°W\n15.5,47.5", (-47.5, -15.5)),
        ("Lat,N/S,Lon,E/W\n15.5,S,47.5,west", (-47.5, -15.5)),
        ("GPSLatitude,GPSLatitudeRef,GPSLongitude,GPSLongitudeRef\n15.5,South,47.5,East", (47.5, -15.5)),
        ("Lat (°N),Lon (°E)\n-15.5,-47.5", (-47.5, -15.5)),
        ("Lat (d m s),Lon (negative = W),aspect\n15 30 0,47.5,S", (47.5, 15.5)),
    ],
)
def test_hemisphere_is_read_from_heading_or_column(text, expected):
    [(position, _)], _ = read_points(text.encode())

    assert position == expected


def test_spread_rows_are_skipped_only_below_a_summary():
    assert read_samples(b"sample,a\nP1,1\nMean,1\nSD,0\nCV (%),0\nn,1\n") == [("P1", {"a": "1"})]
    assert read_samples(b"sample,a\nP1,1\nSD,2\n")[-1] == ("SD", {"a": "2"})


def test_geojson_list_is_kept_as_json(tmp_path):
    geometry = {"type": "Point", "coordinates": [121, 15]}
    path = tmp_path / "points.geojson"
    path.write_text(json.dumps({"type": "Feature", "geometry": geometry, "properties": {"crops": ["rice", "maize"]}}))

    [(_, attributes)], _ = read_points(path)

    assert attributes == {"crops": '["rice", "maize"]'}


def test_geojson_booleans_are_read_as_text(tmp_path):
    geometry = {"type": "Point", "coordinates": [121, 15]}
    records = [{"tilled": True, "wet": True}, {"tilled": False, "wet": None}]
    features = [{"type": "Feature", "geometry": geometry, "properties": record} for record in records]
    path = tmp_path / "points.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))

    rows, _ = read_points(path)

    assert [attributes for _, attributes in rows] == [{"tilled": "true", "wet": "true"}, {"tilled": "false"}]
