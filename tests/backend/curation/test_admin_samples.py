"""The admin's pages for samples, bag labels and lab results."""

import pytest
from django.urls import reverse

from backend.core.bulk import build_row, insert_rows
from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.labels.models import LabResult
from backend.learning.inference import predict_pending
from backend.observations.models import Sample
from backend.spectra import lab
from tests.support.admin import get_admin_url, log_in_to_admin, run_admin_action
from tests.support.spectra import make_scan_csv

ESCAPED_CODE = "&lt;b&gt;1"


@pytest.fixture
def sample(owner):
    return owner.send(make_scan_csv(), kind="spectrum", sample="<b>1").sample


def test_correcting_a_results_code_labels_the_spectrum(campaign, owner, curator):
    spectrum = owner.send(make_scan_csv(), kind="spectrum", sample="B-10")
    lab.record_batch(campaign, None, "March", read_sheet(b"sample,clay %,soc %\n8-1O,20,1", {}).measurements)
    result = LabResult.objects.first()
    browser = log_in_to_admin(curator)
    unmatched_url = get_admin_url(result, "changelist") + "?matched=no"
    assert "8-1O" in browser.get(unmatched_url).text

    browser.post(get_admin_url(result), {"code": "b-10"})
    predict_pending()

    assert set(owner.get_observation(spectrum)["label"]["properties"]) == {"clay", "soc"}
    assert "0 lab results" in browser.get(unmatched_url).text


def test_recommended_sample_is_listed_as_out_once_marked_as_sent(sample, curator):
    browser = log_in_to_admin(curator)
    list_url = get_admin_url(sample, "changelist")
    assert ESCAPED_CODE in browser.get(list_url, {"lab": "worth_sending"}).text

    run_admin_action(curator, "mark_sent", sample)

    assert ESCAPED_CODE in browser.get(list_url, {"lab": "out"}).text


def test_bag_label_has_qr_code_and_escaped_sample_code(sample, curator):
    response = run_admin_action(curator, "print_labels", sample)

    assert response.text.count("<svg") == 1
    assert ESCAPED_CODE in response.text
    assert "<b>" not in response.text


def test_only_the_campaigns_curator_can_print_new_bag_labels(campaign, curator, outsider):
    url = reverse("admin:sample_labels")
    fields = {"campaign": campaign.pk, "count": 3}

    assert log_in_to_admin(curator).post(url, fields).text.count('"label"') == 3
    assert log_in_to_admin(outsider).post(url, fields).text.count('"label"') == 0


@pytest.mark.parametrize(("action", "limit"), [("print_labels", 2400), ("delete_selected", 1000)])
def test_action_that_renders_each_row_refuses_a_large_selection(campaign, curator, action, limit):
    samples = [build_row(Sample, campaign_id=campaign.pk, code=f"S{index}") for index in range(limit + 1)]
    insert_rows(samples)
    fields = {"action": action, "_selected_action": samples[0].pk, "select_across": 1, "post": "yes"}

    response = log_in_to_admin(curator).post(get_admin_url(samples[0], "changelist"), fields, follow=True)

    assert f"Choose at most {limit:,}, not {limit + 1:,}." in response.text
    assert campaign.samples.count() == limit + 1
