"""The pages of an observation, the gallery, a model and the rule editor, in Chromium."""

import numpy as np
import pytest
from django.urls import reverse
from playwright.sync_api import expect

from backend.campaigns import services, sign_in_links
from backend.curation.admin import gallery
from backend.curation.imports.importer import import_observations
from backend.labels.models import Vote
from backend.labels.votes import cast_vote, record_feedback
from backend.learning.external_models import copy_version
from backend.learning.inference import predict_pending
from backend.learning.models import ModelVersion
from backend.observations.answers import amend_answers
from backend.observations.services import amend_observation
from backend.soilmaps.models import SoilMap
from backend.soilmaps.results import get_shown_maps
from ml.horizons.metrics import evaluate_layouts
from ml.horizons.synthetic import make_simple_horizons, render_profile
from ml.spectra.synthetic import SyntheticSoil, write_library
from tests.support.admin import get_admin_url, log_in_to_admin, run_jobs
from tests.support.keyboard import find_keyboard_problems
from tests.support.people import PASSWORD, find_link
from tests.support.profiles import make_profile_photo
from tests.support.spectra import make_scan_csv


def open_observation(site, observation):
    page = site.open(get_admin_url(observation))
    site.check_accessibility()
    assert "{" not in page.locator("#content").inner_text()
    return page


def post_edit(curator, observation, **fields):
    response = log_in_to_admin(curator).post(reverse("admin:observation_edit", args=[observation.pk]), fields)
    observation.refresh_from_db()
    return response.json()


def test_leaf_and_its_model(site, campaign, model, owner, curator):
    campaign.questions.create(
        key="crop", text="Last crop", type="choice", choices=["mz"], choice_labels={"mz": "Maize"}
    )
    leaf = owner.send(latitude=15.5, longitude=120.9, place="P1")
    record_feedback(leaf, owner.user, agrees=False, suggestion="iron", note="<b>Young leaves</b>")
    amend_answers(leaf, curator.user, {"crop": "mz"})
    amend_observation(leaf, curator.user, {"latitude": 15.6, "longitude": 120.9}, "Measured again")
    site.log_in(curator.user)

    page = open_observation(site, leaf)
    probabilities = page.locator("meter").evaluate_all("meters => meters.map((meter) => meter.value)")
    assert probabilities == pytest.approx([entry["probability"] for entry in leaf.prediction["top"]], abs=0.001)
    for text in ("Disagrees with the prediction, and suggests Iron", "<b>Young leaves</b>", "Last crop: Maize"):
        expect(page.locator(".events")).to_contain_text(text)

    page = site.open(get_admin_url(model))
    site.check_accessibility()
    expect(page.locator(".lead")).to_contain_text("This model names the right class for")
    expect(page.locator(".suggestions")).to_contain_text("Silicon")
    assert model.training_count == model.dataset.items.filter(split="train").count()
    metrics = model.metrics["train"]
    assert page.locator(".confusion-matrix img").count() == np.count_nonzero(metrics["confusion"])
    for cell in model.confusion_examples["train"]:
        labels = {campaign.observations.get(pk=pk).label["label"] for pk in cell["observation_ids"]}
        assert labels == {metrics["classes"][cell["row"]]["label"]}

    wheat = services.create_campaign("wheat")
    services.add_member(wheat, "curator", "curator")
    html = log_in_to_admin(curator).get(get_admin_url(copy_version(model, wheat))).text
    assert "rice reports that this model names the right class" in html
    assert "/thumbnail" not in html


def test_scan_and_its_model(site, campaign, train, owner, curator, tmp_path):
    write_library(tmp_path / "library.csv", 20)
    import_observations(campaign, "spectrum", tmp_path / "library.csv")
    version = train("spectrum")
    scan = owner.send(make_scan_csv(SyntheticSoil.from_seed(99).scan_dried()), kind="spectrum", sample="BAG-1")
    clay = scan.prediction["properties"]["clay"]
    site.log_in(curator.user)

    page = open_observation(site, scan)
    expect(page.get_by_role("row", name="Clay")).to_contain_text(f"{clay['low']:.3g} to {clay['high']:.3g}")

    page = site.open(get_admin_url(version))
    site.check_accessibility()
    expect(page.locator(".lead")).to_contain_text("the best and worst of its 5 properties")
    expect(page.locator(".suggestions")).to_contain_text("BAG-1")


def test_pit_and_its_model(site, campaign, owner, curator):
    pit = owner.send(make_profile_photo()[0], kind="profile", depth_cm=120)
    label = {key: pit.prediction[key] for key in ("horizons", "grid", "width", "height")}
    cast_vote(Vote(observation=pit, source="expert", voter=curator.user, reference="task", value=label))
    site.log_in(curator.user)

    page = open_observation(site, pit)
    rows = page.get_by_role("group", name="Prediction").locator("tbody tr")
    expect(rows).to_have_count(len(pit.prediction["horizons"]))
    expect(rows.last).to_contain_text("to 120 cm")

    layouts = [render_profile(make_simple_horizons(seed), seed)[1] for seed in range(2)]
    evaluation = evaluate_layouts(layouts, layouts[::-1], layouts, np.arange(2))
    assert all(cells and all(row == column for row, column in cells) for cells in evaluation.confusion_cells)
    dataset = campaign.datasets.create(kind="profile", omitted_count=0)
    version = ModelVersion.objects.create(
        campaign=campaign,
        kind="profile",
        number=1,
        dataset=dataset,
        file_names=[],
        metrics={"train": evaluation.metrics},
        training_count=2,
    )
    html = log_in_to_admin(curator).get(get_admin_url(version)).text
    assert "gives the right horizon to 100%" in html
    assert "Pixel accuracy, %" in html


def test_gallery_by_keyboard(site, campaign, labelled, curator, monkeypatch):
    monkeypatch.setattr(gallery, "PAGE_SIZE", 12)
    predict_pending()
    photos = campaign.observations.order_by("-pk")
    original_class = photos[0].current_class
    site.log_in(curator.user)
    page = site.open(reverse("admin:observation_gallery"))
    status = page.locator("#gallery-status")

    page.keyboard.type("nYellow tips\n8")
    expect(status).to_contain_text("Saved: Iron")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("x")
    expect(status).to_contain_text("Excluded")
    site.check_accessibility()
    assert photos[0].label == {"label": "iron", "second": None, "note": "Yellow tips", "source": "curator"}
    assert list(photos.filter_excluded()) == [photos[2]]

    with page.expect_navigation():
        page.keyboard.press(".")
    assert f"/{photos[12].pk}/" in page.locator("[aria-selected=true]").get_attribute("data-edit-url")
    page.keyboard.type("uuu")
    expect(status).to_have_text("There is nothing to undo.")
    assert photos[0].current_class == original_class
    assert photos[0].label["source"] == "import"
    assert not photos.filter_excluded().exists()
    assert find_keyboard_problems(page) == []


def test_undo_restores_previous_vote_unless_label_has_changed_again(owner, curator):
    leaf = owner.send()
    first_inverse = post_edit(curator, leaf, action="relabel", label="iron", note="Pale")["inverse"]
    second_inverse = post_edit(curator, leaf, action="relabel", label="zinc")["inverse"]

    assert "changed again" in post_edit(curator, leaf, **first_inverse)["error"]
    post_edit(curator, leaf, **second_inverse)
    assert leaf.label["note"] == "Pale"
    post_edit(curator, leaf, **first_inverse)
    assert leaf.label is None
    assert "expected one of" in post_edit(curator, leaf, action="relabel", label="boron")["error"]


def test_rules_are_previewed_before_they_are_published(site, campaign, soil_map, curator):
    site.log_in(curator.user)
    page = site.open(reverse("admin:soilmap_rules", args=[soil_map.pk]))
    editor = page.get_by_label("Rules")
    new_rule = "Gleysol if elevation < 150" + " and slope < 90" * 12

    editor.fill(f"{new_rule}\n{soil_map.rules}")
    assert editor.evaluate(
        "(field) => field.scrollWidth <= field.clientWidth && field.scrollHeight <= field.clientHeight"
    )
    page.get_by_role("button", name="Preview").press("Enter")
    expect(page.locator("ins")).to_have_text(new_rule)
    with site.lock:
        run_jobs()
        assert list(get_shown_maps(campaign)) == [soil_map]
    page.reload()

    expect(page.locator(".lead")).to_contain_text("independent points and broke")
    expect(page.get_by_role("group", name="Changed area")).to_contain_text("Gleysol")
    page.get_by_role("button", name="Publish").press("Enter")
    expect(page.locator(".messagelist")).to_contain_text("Members now see")
    assert list(get_shown_maps(campaign)) == [SoilMap.objects.get(version=2)]


def test_member_is_added_and_accepts_a_link_by_keyboard(site, campaign, curator):
    member = services.add_member(campaign, "ana@example.org", "curator")
    site.log_in(curator.user)
    page = site.open(reverse("admin:campaigns_member_add"))
    page.get_by_label("Name or e-mail").fill("ben")
    page.get_by_label("Role").select_option("expert")
    page.get_by_label("Name or e-mail").press("Enter")
    expect(page.get_by_role("textbox", name="Sign-in link")).to_be_visible()
    page.context.clear_cookies()

    site.open(find_link(sign_in_links.create_link(member, curator.user)[1]))
    page.get_by_label("New password:").fill(PASSWORD)
    page.get_by_label("New password confirmation").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Open the campaign")).to_be_visible()
