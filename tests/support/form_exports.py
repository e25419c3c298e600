"""Synthetic exports in the layouts of KoboToolbox and ODK Central."""

import csv
import io
import zipfile

import openpyxl

from tests.support.photos import make_leaf_jpeg

KOBO_SYSTEM_HEADINGS = [
    "_id",
    "_uuid",
    "_submission_time",
    "_validation_status",
    "_submitted_by",
    "meta/rootUuid",
    "_index",
]
CENTRAL_SYSTEM_HEADINGS = ["meta-instanceID", "KEY", "SubmitterID", "SubmitterName", "Status", "ReviewState"]


def list_kobo_geopoint_headings(name, prefix=""):
    return [prefix + name, *(f"{prefix}_{name}_{part}" for part in ("latitude", "longitude", "altitude", "precision"))]


def list_kobo_geopoint_cells(latitude, longitude):
    return [f"{latitude} {longitude} 40 4.5", latitude, longitude, 40, 4.5]


def list_kobo_system_cells(index, status="", uuid=""):
    return [100 + index, uuid or f"u{index}", "2026-08-02T01:00:00", status, "ana", f"uuid:u{index}", index]


def list_central_geopoint_headings(name):
    return [f"{name}-{part}" for part in ("Latitude", "Longitude", "Altitude", "Accuracy")]


def list_central_system_cells(index, review_state=""):
    return [f"uuid:u{index}", f"uuid:u{index}", 7, "Ben", "", review_state]


def make_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode()


def make_workbook(sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def make_photos(*paths):
    return {path: make_leaf_jpeg("zinc", seed) for seed, path in enumerate(paths)}


def make_zip(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()
