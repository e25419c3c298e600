"""The whole loop on real parts: web server, workers, PostGIS, Redis, Label Studio and Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from ml.spectra.synthetic import SyntheticSoil
from tests.support.installation import sign_in, wait_until
from tests.support.photos import make_leaf_jpeg
from tests.support.profiles import make_profile_photo, write_masked_profiles
from tests.support.spectra import encode_xlsx, make_scan_csv

expect.set_options(timeout=30_000)


def get_top_labels(observation):
    return [ranked["label"] for ranked in observation["prediction"]["top"]]


def sign_up(page, installation, slug, name):
    invitation = installation.run("add_member", slug, name, "--role", "expert")
    page.goto(re.search(r"sign up as \S+ at (\S+)", invitation)[1])
    page.fill("#password", "a long password")
    page.get_by_role("button", name="Start reviewing").click()
    page.wait_for_url(lambda url: "signup" not in url)


def test_expert_corrections_train_the_next_model(installation, page, leaf_directory):
    installation.run("create_campaign", "loop", "--share-label-studio")
    installation.execute_sql("UPDATE campaigns_campaign SET blind_fraction = 0 WHERE slug = 'loop'")
    contributor = installation.add_contributor("loop")

    # With no model, a photo waits. The first model predicts for it.
    first = contributor.submit(
        make_leaf_jpeg("zinc", 0), latitude=15.5, longitude=121, attributes=json.dumps({"variety": "<i>IR64"})
    )
    assert first.status_code == 201
    assert first.json()["status"] == "awaiting_expert"
    installation.run("import_data", "loop", "leaf", leaf_directory)
    assert "leaf-1: promoted" in installation.run("train", "loop", "leaf")
    wait_until(lambda: contributor.get_observation(first.json()["id"])["status"] == "answered")

    # The model was not trained on zinc deficiency, and reports that.
    sent = [
        contributor.get_observation(first.json()["id"]),
        *(contributor.submit(make_leaf_jpeg("zinc", seed)).json() for seed in range(1, 6)),
    ]
    assert all("zinc" in observation["prediction"]["not_learned"] for observation in sent)
    assert not any("zinc" in get_top_labels(observation) for observation in sent)
    sent.append(contributor.submit(make_leaf_jpeg("iron", 50)).json())

    # The curator asks for a retraining after every seven labels.
    sign_in(page, installation, "campaigns/campaign/")
    page.get_by_role("link", name="loop").click()
    page.get_by_text("Training and advice").click()
    page.fill("#id_retrain_after", "7")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".messagelist .success")).to_be_visible()

    # The expert signs up and works through the queue.
    sign_up(page, installation, "loop", "expert")
    with page.expect_response(re.compile("/review/pictures/")) as image_response:
        page.goto(installation.wait_for_review_project("loop", "leaf", len(sent)) + "?labeling=1")
    assert image_response.value.ok
    task_ids = installation.execute_sql(
        "SELECT uuid::text FROM observations_observation o JOIN labeling_reviewtask t ON o.id = observation_id "
        "WHERE state = 'open' ORDER BY t.remote_id"
    )
    observations_in_task_order = sorted(sent, key=lambda observation: task_ids.index((observation["id"],)))

    for number, observation in enumerate(observations_in_task_order, start=1):
        expect(page.get_by_text(f"{number} of {number}", exact=True).last).to_be_visible()
        if set(observation["prediction"]["flags"]) - {"not_sure"}:
            expect(page.get_by_text("It is unlike the model's training photos.")).to_be_visible()
        else:
            expect(page.locator(f"input[name={get_top_labels(observation)[0]}]")).to_be_checked()
        if observation is not sent[-1]:
            page.keyboard.press(re.search(r"Zinc\s*\[(\w)\]", page.locator(".leaf-form").inner_text())[1])
            expect(page.locator("input[name=zinc]")).to_be_checked()
        with page.expect_response(re.compile(r"/annotations\b")):
            if observation is sent[0]:
                expect(page.get_by_text("Variety: <i>IR64")).to_be_visible()
                page.keyboard.press(
                    "Shift+Digit" + re.search(r"Iron[\s\d%]*\[(\d)\]", page.locator(".leaf-form").inner_text())[1]
                )
                page.fill("textarea[name=note]", "Apply zinc sulphate.")
                page.get_by_role("button", name="Submit").first.click()
            else:
                page.keyboard.press("Control+Enter")

    # The contributor sees what the expert said.
    assert wait_until(lambda: contributor.get_observation(sent[-1]["id"])["label"])["label"] == "iron"
    assert wait_until(lambda: contributor.get_observation(sent[0]["id"])["label"]) == {
        "label": "zinc",
        "second": "iron",
        "note": "Apply zinc sulphate.",
        "source": "expert",
    }

    # Retraining starts by itself, and the running worker predicts with the new version.
    wait_until(
        lambda: installation.execute_sql(
            "SELECT 1 FROM learning_modelversion v JOIN campaigns_campaign c "
            "ON c.id = v.campaign_id WHERE c.slug = 'loop' AND number = 2"
        )
    )
    after = contributor.submit(make_leaf_jpeg("zinc", 99)).json()
    assert after["prediction"]["model"] == "leaf-2"
    assert get_top_labels(after)[0] == "zinc"

    # One click rolls back.
    page.goto(f"{installation.url}/admin/learning/modelversion/")
    page.get_by_role("row").filter(has_text="loop").get_by_role("link", name="leaf-1").click()
    page.get_by_role("button", name="Roll back to this version").click()
    expect(page.get_by_text("leaf-1 is now the current model, and is pinned.")).to_be_visible()
    assert contributor.submit(make_leaf_jpeg("zinc", 98)).json()["prediction"]["model"] == "leaf-1"


def test_expert_moves_a_boundary(installation, page, tmp_path):
    installation.run("create_campaign", "pits", "--profile-classes", "master", "--share-label-studio")
    installation.execute_sql("UPDATE campaigns_campaign SET blind_fraction = 0 WHERE slug = 'pits'")
    contributor = installation.add_contributor("pits")
    sent = contributor.submit(make_profile_photo(2)[0], kind="profile", depth_cm=120).json()
    proposed = wait_until(lambda: contributor.get_observation(sent["id"])["prediction"])["horizons"]
    assert [horizon["label"] for horizon in proposed] == [None] * len(proposed)

    sign_up(page, installation, "pits", "pedologist")
    with page.expect_response(re.compile("/review/pictures/")):
        page.goto(installation.wait_for_review_project("pits", "profile", 1) + "?labeling=1")
    regions = "window.Htx?.annotationStore.selected?.serializeAnnotation()"
    page.wait_for_function(f"{regions}?.length >= {len(proposed)}")
    page.wait_for_function("document.querySelector('.pit-photo canvas')?.clientHeight > 300")
    frame = page.locator(".pit-photo canvas").first.bounding_box()

    def to_page_coordinates(x, y):
        return frame["x"] + frame["width"] * x, frame["y"] + frame["height"] * y

    # Select the first horizon, name it A, and drag its lower points down. Its neighbour is left as it is.
    page.mouse.click(*to_page_coordinates(0.5, (proposed[0]["top"] + proposed[0]["bottom"]) / 2))
    page.keyboard.press("2")
    points = [(x / 100, y / 100) for x, y in page.evaluate(regions)[0]["value"]["points"]]
    for x, y in points[points.index(max(points, key=lambda point: point[0])) + 1 :]:
        page.mouse.move(*to_page_coordinates(x, y))
        page.mouse.down()
        page.mouse.move(*to_page_coordinates(x, y + 0.06), steps=4)
        page.mouse.up()
    page.keyboard.press("Escape")
    page.mouse.click(*to_page_coordinates(0.5, (proposed[1]["top"] + 3 * proposed[1]["bottom"]) / 4))
    page.keyboard.press("4")
    page.screenshot(path=tmp_path / "corrected.png")
    with page.expect_response(re.compile(r"/annotations\b")):
        page.keyboard.press("Control+Enter")

    first, second, *rest = wait_until(lambda: contributor.get_observation(sent["id"])["label"])["horizons"]
    assert first["label"] == "a"
    assert second["label"] == "b"
    assert len(rest) == len(proposed) - 2
    assert first["bottom"] == second["top"] == pytest.approx(proposed[0]["bottom"] + 0.06, abs=0.01)
    assert second["bottom"] == pytest.approx(proposed[1]["bottom"], abs=0.01)


@pytest.mark.benchmark
def test_ten_labelled_profiles_train_a_model(installation, tmp_path):
    installation.run("create_campaign", "ten", "--profile-classes", "master")
    installation.run(
        "import_data",
        "ten",
        "profile",
        write_masked_profiles(tmp_path / "pits", map(make_profile_photo, range(10, 20))),
    )
    assert "profile-1: promoted" in installation.run("train", "ten", "profile")
    after = installation.add_contributor("ten").submit(make_profile_photo(41)[0], kind="profile").json()["prediction"]
    assert after["model"] == "profile-1"
    assert [horizon["label"] for horizon in after["horizons"]] == list("aebc")
    assert [horizon["top"] for horizon in after["horizons"]] == pytest.approx(
        make_profile_photo(41)[1].levels[:-1], abs=0.04
    )


def test_lab_sheet_trains_the_first_spectrum_model(installation, page, tmp_path):
    installation.run("create_campaign", "scans")
    contributor = installation.add_contributor("scans")
    soils = [SyntheticSoil.from_seed(seed) for seed in range(25)]
    for soil in soils:
        waiting = contributor.submit(
            make_scan_csv(soil.scan_dried()), kind="spectrum", sample=f"bag {soil.seed}"
        ).json()
    assert waiting["status"] == "awaiting_expert"
    rows = [[f"BAG {soil.seed}", 10 * soil.properties["clay"]] for soil in soils[:-1]]
    (tmp_path / "March.xlsx").write_bytes(encode_xlsx([["Soil lab, March"], ["Sample", "Clay (g/kg)"], *rows]))

    sign_in(page, installation, "labels/labbatch/add/")
    page.select_option("#id_campaign", label="scans")
    page.set_input_files("#id_file", tmp_path / "March.xlsx")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_text("24 results: Clay (%) 24.")).to_be_visible()
    page.get_by_role("button", name="Confirm and import").click()

    properties = wait_until(lambda: contributor.get_observation(waiting["id"])["prediction"]["properties"])
    assert properties["clay"]["value"] == pytest.approx(soils[-1].properties["clay"], abs=8)
    page.goto(f"{installation.url}/admin/learning/modelversion/")
    page.get_by_role("row").filter(has_text="scans").get_by_role("link", name="spectrum-1").click()
    expect(page.get_by_role("img", name="clay (%), 1350-2550 nm").first).to_be_visible()
