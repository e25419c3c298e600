"""Real spectra through `import_data`, `train` and the API. Test scans are sent as a phone would send them."""

import csv
import io
from uuid import uuid4

import numpy as np
import pytest

from tests.benchmarks.timing import measure_wall_time
from tests.support.installation import wait_until
from tests.support.photos import get_real_data_path
from tests.support.spectra import load_real_table

pytestmark = pytest.mark.benchmark

NIRONE_RANGE_NM = (1750, 2150)
# The test RMSE of the best of PLSR, a random forest, SVR and Cubist, chosen on training data: whole and cropped.
BASELINE_RMSES = {
    "icraf_isric": {
        ("clay", "clay_pct"): (12.58, 15.93),
        ("ph", "ph_h2o"): (0.82, 1.08),
        ("soc", "soc_pct"): (1.52, 1.91),
    },
    "geeves_au": {("clay", "clay_pct"): (4.34, 4.79), ("total_c", "total_c_pct"): (0.44, 0.55)},
    "nirsoil_be": {("soc", "soc_pct"): (0.50, 0.51)},
}


def create_campaign(installation, *tables):
    slug = f"scans-{uuid4().hex[:6]}"
    installation.run("create_campaign", slug)
    for table in tables:
        installation.run("import_data", slug, "spectrum", get_real_data_path(f"spectra/{table}.csv.gz"))
    return slug, installation.add_contributor(slug)


def wait_for_workers(installation):
    wait_until(
        lambda: not installation.execute_sql("SELECT 1 FROM observations_observation WHERE priority >= 0 LIMIT 1"), 900
    )


def submit_scan(contributor, nm, reflectance, span=(0, 9999), **fields):
    in_span = (span[0] <= nm) & (nm <= span[1])
    values = np.where(np.isfinite(reflectance), reflectance, None)[..., in_span].tolist()
    body = {
        "id": str(uuid4()),
        "kind": "spectrum",
        "scan": {"wavelengths_nm": nm[in_span].tolist(), "reflectance": values},
    }
    return (
        contributor.post("/observations", json=body | fields, headers={"Prefer": "wait=10"}).raise_for_status().json()
    )


def load_test_split(table, keep=lambda row: True):
    rows, nm, values = load_real_table(table)
    return [(row, nm, scan) for row, scan in zip(rows, values, strict=True) if row["split"] == "test" and keep(row)]


def test_properties(installation, report, check):
    ratios = []
    for name, baseline_rmses in BASELINE_RMSES.items():
        (slug, contributor), import_seconds = measure_wall_time(create_campaign, installation, f"{name}/library")
        for cropped, span in enumerate([(0, 9999), NIRONE_RANGE_NM]):
            if cropped:
                installation.run("add_instrument", slug, "nirone", "--range", *NIRONE_RANGE_NM)
            _, training_seconds = measure_wall_time(installation.run, "train", slug, "spectrum")
            wait_for_workers(installation)
            scans = load_test_split(f"{name}/library")
            responses, seconds = zip(
                *(measure_wall_time(submit_scan, contributor, nm, scan, span) for _, nm, scan in scans), strict=True
            )
            report(
                f"{name} {span}: import {import_seconds:.0f} s, train {training_seconds:.0f} s, upload to prediction "
                f"{1000 * np.median(seconds):.0f} ms (95th percentile {1000 * np.quantile(seconds, 0.95):.0f})"
            )
            for (code, column), baseline in baseline_rmses.items():
                pairs = [
                    (row, response["prediction"]["properties"][code])
                    for (row, _, _), response in zip(scans, responses, strict=True)
                    if row[column]
                ]
                truth, value, low, high = np.array(
                    [
                        [float(row[column]), estimate["value"], estimate["low"], estimate["high"]]
                        for row, estimate in pairs
                    ]
                ).T
                rmse = np.sqrt(np.mean((truth - value) ** 2))
                coverage = np.mean((low <= truth) & (truth <= high))
                ratios.append(rmse / baseline[cropped])
                report(f"  {code}, {len(truth)}: RMSE {rmse:.3f}, ratio {ratios[-1]:.3f}, {coverage:.1%} covered")
                assert name != "icraf_isric" or 0.86 <= coverage <= 0.95
    check("Mean ratio to the baseline", np.mean(ratios), at_most=0.89, goal=0.88)
    check("Highest ratio", max(ratios), at_most=1.0)


@pytest.mark.parametrize(
    ("table", "states", "span", "ridge_error", "max_error"),
    [
        ("handheld_pairs_fi/scans", ("field_moist", "dry_sieved"), (1350, 2550), 5.31, 6.6),
        ("moisture_pairs_au/pairs", ("wet", "air_dry"), (400, 2450), 4.92, 5.9),
        ("moisture_pairs_au/pairs", ("wet_dried_1_day", "air_dry"), (400, 2450), 4.25, 4.6),
    ],
)
def test_moist_to_dry(installation, check, table, states, span, ridge_error, max_error):
    slug, contributor = create_campaign(installation, table)
    installation.run("train", slug, "spectrum")
    scans = {}
    errors = []
    carbon = []
    for row, nm, scan in load_test_split(table, lambda row: not row.get("flag") and row.get("paired", "1") == "1"):
        scans.setdefault((row["sample_id"], row["state"]), (row, nm, []))[2].append(scan)

    for (sample, state), (row, nm, replicates) in scans.items():
        if state == states[0]:
            prediction = submit_scan(contributor, nm, np.array(replicates), soil_state="field")["prediction"]
            curves = [
                point
                for point in csv.DictReader(io.StringIO(contributor.get(prediction["curves_url"]).text))
                if point["corrected"]
            ]
            curve_nm, corrected = np.array([[point["wavelength_nm"], point["corrected"]] for point in curves], float).T
            dry = np.interp(curve_nm, nm, np.median(scans[sample, states[1]][2], axis=0))
            errors.append(100 * np.abs(corrected - dry)[(span[0] <= curve_nm) & (curve_nm <= span[1])].mean())
            if "total_c_pct" in row:
                carbon.append(prediction["properties"]["total_c"]["value"] - float(row["total_c_pct"]))

    description = f"{table} {states[0]}, {len(errors)} pairs: error in % reflectance"
    check(description, np.mean(errors), at_most=max_error, goal=ridge_error)
    if carbon:
        check("Carbon RMSE", np.sqrt(np.mean(np.square(carbon))), at_most=0.57, goal=0.65)


@pytest.mark.parametrize("has_field_scans", [True, False])
def test_soil_classifier(installation, report, has_field_scans):
    lab = ["icraf_isric/library", "geeves_au/library", "nirsoil_be/library"]
    field = ["handheld_et/scans", "moisture_pairs_au/pairs", "handheld_pairs_fi/scans"]
    slug, contributor = create_campaign(
        installation, *lab, *field[: 3 * has_field_scans], "non_soil/usgs", "non_soil/earthlib"
    )
    installation.run("train", slug, "spectrum")
    wait_for_workers(installation)
    finnish, nm, values = load_real_table(field[2])
    parts = {
        "soils": [scan for table in lab + field for scan in load_test_split(table, lambda row: not row.get("flag"))],
        "moist handheld scans": load_test_split(
            field[2], lambda row: row["state"] == "field_moist" and not row["flag"]
        ),
        "white references": [(row, nm, scan) for row, scan in zip(finnish, values, strict=True) if row["flag"]],
        "others": load_test_split("non_soil/earthlib")
        + load_test_split(
            "non_soil/usgs", lambda row: (row["may_contain_soil"], row["complete_1750_2150"]) == ("0", "1")
        ),
    }
    is_kept = {}
    for name, scans in parts.items():
        responses = [submit_scan(contributor, nm, scan, NIRONE_RANGE_NM) for _, nm, scan in scans]
        is_kept[name] = np.array([response["status"] != "rejected" for response in responses])
        decisions = [response["prediction"]["stages"]["gate"] for response in responses]
        assert all(decision["by"] == "model" or decision["cause"] for decision in decisions)  # each was classified
        flagged_count = sum("may_not_be_soil" in response["prediction"]["flags"] for response in responses)
        report(f"Keeps {is_kept[name].sum()} of {len(scans)} {name}, flagging {flagged_count}")

    assert is_kept["soils"].mean() >= 0.97
    assert is_kept["moist handheld scans"].sum() >= 46
    assert not is_kept["white references"].any()
    assert not has_field_scans or is_kept["others"].mean() <= 0.05
