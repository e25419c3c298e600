"""The words of a result, and the accessibility of every screen."""

import re
from uuid import uuid4

from playwright.sync_api import expect

from tests.support import photos
from tests.support.spectra import make_scan_csv

LEAF_PREDICTION = {
    "model": "leaf-1",
    "flags": [],
    "confidence": 0.87,
    "top": [
        {"label": "potassium", "probability": 0.87},
        {"label": "healthy", "probability": 0.126},
        {"label": "iron", "probability": 0.004},
    ],
}
SCAN_PREDICTION = {
    "model": "spectrum-1",
    "flags": [],
    "confidence": 0.8,
    "not_learned": [],
    "properties": {
        "soc": {"value": 4, "low": 3, "high": 5, "unit": "g/kg"},
        "ph": {"value": 5.8, "low": 5.2, "high": 6.4, "unit": ""},
    },
}


def test_results_are_in_plain_words(field_app):
    page = field_app.join().page
    field_app.start_observation("leaf", photos.make_leaf_jpeg())
    leaf_id = field_app.save_observation()
    field_app.start_observation("spectrum", make_scan_csv())
    scan_id = field_app.save_observation()
    field_app.wait_until_sent()

    field_app.set_result(leaf_id, prediction=LEAF_PREDICTION)
    field_app.set_result(scan_id, prediction=SCAN_PREDICTION)
    expect(page.locator(".history strong")).to_have_text(["Organic carbon: low", "Lacks potassium"])
    expect(page.locator(".history .badge")).to_have_text(["New", "New"])

    field_app.open_route(f"answer/{scan_id}")
    field_app.expect_text("probably adequate")
    expect(page.get_by_text("SOC", exact=True)).to_be_hidden()
    page.get_by_text("Details").click()
    field_app.expect_text(re.compile("^SOC$"))

    field_app.open_route(f"answer/{leaf_id}")
    expect(page.locator(".line")).to_have_text(["Lacks potassium87%", "Healthy13%"])
    field_app.expect_text("Wait for an expert before you buy fertiliser.")
    field_app.set_result(leaf_id, label={"label": "zinc", "note": "<b>Look at the midrib", "source": "expert"})
    for text in ("✓ Lacks zinc", "<b>Look at the midrib", "apply zinc sulphate"):
        field_app.expect_text(text)

    field_app.tap("Back")
    expect(page.locator(".history strong")).to_have_text(["Organic carbon: low", "✓ Lacks zinc"])
    expect(page.locator(".history .badge")).to_have_count(0)


def test_flagged_prediction_shows_no_result(field_app):
    leaf = {"top": [{"label": "iron", "probability": 0.99}]}
    scan = {"properties": {"pH": {"value": 14, "low": 13, "high": 14, "unit": ""}}}
    lab_label = {"source": "lab", "note": "", "properties": {"SOC": {"value": 0.1, "qualifier": "<", "unit": "g/kg"}}}
    cases = [
        ("leaf", leaf | {"flags": ["disease_or_pest"]}, None, ["May be a disease or pest", "not a lack of nutrients"]),
        ("leaf", leaf | {"flags": ["not_a_leaf"]}, None, ["Not a leaf", "does not look like a leaf"]),
        ("leaf", {"top": [], "flags": ["dark"], "model": "untrained"}, None, ["Take the photo again", "too dark"]),
        ("leaf", leaf | {"flags": ["not_sure", "unfamiliar", "blurred"]}, None, ["Take the photo again", "blurred"]),
        ("spectrum", scan | {"flags": ["outside_range"]}, None, ["Not sure", "this instrument's range"]),
        ("spectrum", scan | {"flags": ["unfamiliar"]}, lab_label, ["<0.1 g/kg", "unlike what the model has learned"]),
    ]
    page = field_app.join().page
    field_app.set_offline(is_offline=True)
    for kind, prediction, label, expected_texts in cases:
        status = "awaiting_expert" if prediction.get("model") == "untrained" else "answered"
        observation = {"id": str(uuid4()), "kind": kind, "status": status, "advice": "", "flags": []}
        observation |= {"prediction": prediction, "label": label, "files": []}
        page.evaluate("observation => putRecord(observation)", observation)
        field_app.open_route(f"answer/{observation['id']}")

        for text in expected_texts:
            field_app.expect_text(text)
        expect(page.locator(".line, .reading").filter(has_text=re.compile("iron|pH"))).to_have_count(0)
        expect(page.locator(".notice.warning")).to_have_count(1)


def test_rerender_keeps_an_open_dialog(field_app):
    page = field_app.join().page
    field_app.expect_text("Your work")
    field_app.set_offline(is_offline=True)
    # The dialog opens after the router's check for one, while the new screen is being read from IndexedDB.
    page.evaluate("""async () => {
        const { confirmAction } = await import("./components.js");
        const { abort } = AbortController.prototype;
        AbortController.prototype.abort = function () {
            abort.call(this);
            if (!new Error().stack.includes("replaceScreen")) return;
            AbortController.prototype.abort = abort;
            confirmAction("Question", "Yes").then((isConfirmed) => { window.isConfirmed = isConfirmed; });
        };
        (await import("./router.js")).scheduleRerender();
    }""")
    field_app.expect_text("Question")
    page.wait_for_timeout(500)

    field_app.tap("Yes")

    page.wait_for_function("() => window.isConfirmed")


def test_every_screen_is_accessible(field_app, site):
    page = field_app.join().page
    field_app.open_place_picker()
    field_app.expect_text("Find by code")
    site.check_accessibility()
    field_app.add_place("P1")
    field_app.start_observation("leaf", photos.make_leaf_jpeg())
    leaf_id = field_app.save_observation()
    field_app.start_observation("spectrum", make_scan_csv())
    scan_id = field_app.save_observation()
    field_app.start_observation("profile", photos.make_leaf_jpeg(seed=1))
    site.check_accessibility()
    field_app.tap("Save")
    field_app.tap("Save without depths")
    field_app.expect_text("Next one")
    profile_id = page.url.rpartition("/")[2]
    field_app.wait_until_sent()
    field_app.set_result(leaf_id, prediction=LEAF_PREDICTION)
    field_app.set_result(scan_id, prediction=SCAN_PREDICTION)
    field_app.expect_text("Organic carbon")

    texts_by_route = {
        "places": "Find by code",
        "place/P1": "Field report",
        "report/P1": "Share or save",
        "": "Your work",
        "new-place": "Place code",
        "bag": "Bag code",
        "capture/leaf": "Take photo",
        "capture/spectrum": "Choose file",
        f"answer/{leaf_id}": "What it may be",
        f"amend/{leaf_id}": "Tap to change the place",
        f"answer/{scan_id}": "Details",
        f"pit/{profile_id}": "Save",
        "key": "This is not a diagnosis",
        "around": "New place",
        "settings": "Other apps",
        "join": "Your name",
    }
    for index, (route, text) in enumerate(texts_by_route.items()):
        page.emulate_media(color_scheme="dark" if index % 2 else "light")
        field_app.open_route(route)
        field_app.expect_text(text)
        site.check_accessibility()
