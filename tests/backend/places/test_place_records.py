"""A place's record in the API and the admin, and the report for its farmer."""

import re
from uuid import uuid4

import polib
import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from backend.places import defaults
from backend.places.reports import render_reports
from tests.support.admin import log_in_to_admin, run_admin_action
from tests.support.api import MemberClient
from tests.support.places import add_lab_sample, add_leaf

HORIZONS = [
    {"designation": "Ap", "top_cm": 0, "bottom_cm": 18, "colour": "10YR 3/3"},
    {"designation": "Bt", "top_cm": 18, "bottom_cm": 70, "colour": "5YR 4/6"},
]


@pytest.fixture
def surveyed_place(campaign, place, owner, teammate):
    """A place with leaves, a described profile, a scan and lab values. A teammate sent the iron leaf."""
    add_leaf(place, sender=owner, observed_at="2026-07-01T10:00Z")
    add_leaf(place, "zinc", sender=owner, is_confirmed=False, observed_at="2026-07-20T10:00Z")
    add_leaf(place, "iron", sender=teammate, observed_at="2026-01-01T10:00Z")
    profile = {"id": uuid4(), "kind": "profile", "place": "P1", "soil_class": "Acrisol", "horizons": HORIZONS}
    assert owner.post(f"{owner.root}/observations", profile, format="json").status_code == 201
    values = {"Exchangeable K (cmol/kg)": 1.2, "pH (H2O)": 4.3, "Olsen P (mg/kg)": 20}
    add_lab_sample(place, values, "TOP", top_cm=0, bottom_cm=18, recorded_by=owner.user)
    add_lab_sample(place, {"pH (H2O)": 5.17}, "DEEP", top_cm=40, bottom_cm=70)
    sample = campaign.samples.get(code="TOP")
    add_leaf(place, clay=31, is_confirmed=False, sender=owner, sample=sample, has_model_prediction=True)
    return place


def get_section(report, name):
    """Return the text of the report's section with the CSS class `name`."""
    html = re.search(f'<section class="{name}">(.*?)</section>', report, re.DOTALL)[1]
    return " ".join(re.sub("<[^>]+>", " ", html).split())


def test_curator_gets_the_whole_record(surveyed_place, curator):
    record = curator.get(f"{curator.root}/places/p1").json()

    top_sample, deep_sample = record["samples"]
    assert record["farmer"] == "Synthetic Farmer"
    assert record["latitude"] == 15.41
    assert [visit["date"] for visit in record["visits"]][1:] == ["2026-07-20", "2026-07-01", "2026-01-01"]
    assert len(record["observations"]) == 5
    assert record["profiles"][0]["horizons"][0]["properties"]["ph"]["value"] == 4.3
    assert {code: value["level"] for code, value in top_sample["properties"].items()} == {
        "exchangeable_k": "high",
        "ph": "low",
        "olsen_p": "adequate",
        "clay": None,
    }
    assert deep_sample["code"] == "DEEP"
    assert record["advice"] == []
    assert "enough potassium" in record["advice_notes"][0]


def test_creator_gets_only_their_own_records(surveyed_place, owner):
    response = owner.get(f"{owner.root}/places/P1")
    report = owner.get(f"{owner.root}/places/P1/report").text

    assert len(response.json()["observations"]) == 4
    assert [sample["code"] for sample in response.json()["samples"]] == ["TOP"]
    assert '"value":5.17' not in response.text
    assert "5.17" not in report
    assert "iron" not in report


def test_expert_who_first_named_a_code_gets_nothing_of_others(campaign, surveyed_place):
    expert = MemberClient(campaign, "expert", "expert")
    campaign.places.update(created_by=expert.user)

    record = expert.get(f"{expert.root}/places/P1").json()

    assert record["observations"] == []
    assert record["samples"] == []


def test_member_who_sees_positions_gets_no_names(campaign, surveyed_place, viewer):
    campaign.members.filter(user=viewer.user).update(sees_positions=True)

    for suffix in ("", "/report"):
        text = viewer.get(f"{viewer.root}/places/P1{suffix}").text

        assert "4.3" in text
        assert "Synthetic Farmer" not in text
        assert "DEEP" not in text


def test_hidden_place_looks_like_an_unknown_one(place, teammate, viewer):
    add_leaf(place, sender=teammate)

    for client in (teammate, viewer):
        for suffix in ("", "/report"):
            responses = [client.get(f"{client.root}/places/{code}{suffix}") for code in ("P1", "P2", "P%00")]

            assert {response.status_code for response in responses} == {404}
            assert len({response.content for response in responses}) == 1


def test_report_keeps_confirmed_and_predicted_apart(surveyed_place, curator):
    report = curator.get(f"{curator.root}/places/P1/report").text

    confirmed = get_section(report, "confirmed")
    predicted = get_section(report, "predicted")
    assert re.search(r"4\.3 low .* 20 mg/kg adequate .* 1\.2 cmol/kg high", confirmed)
    assert "Acrisol" in confirmed
    assert "Lacks zinc" in predicted
    assert "zinc" not in confirmed
    assert "between 26 and 36 31 %" in predicted
    assert "Apply potash" not in report


def test_range_for_a_method_takes_precedence(campaign, place, curator):
    campaign.soil_ranges.create(property="soc", method="walkley", name="Carbon", unit="g/kg", low_below=5)
    add_lab_sample(place, {"SOC (Walkley-Black) %": 0.55})
    add_lab_sample(place, {"SOC %": 0.55})

    samples = curator.get(f"{curator.root}/places/P1").json()["samples"]

    assert [sample["properties"]["soc"]["level"] for sample in samples] == ["low", "adequate"]


def test_report_escapes_text_and_accepts_a_slash_in_the_code(campaign, curator):
    campaign.places.create(code="A/<b>", farmer="<script>")

    report = curator.get(f"{curator.root}/places/A/%3Cb%3E/report").text

    assert "A/&lt;b&gt;" in report
    assert "<script>" not in report


def test_report_is_translated(settings, tmp_path, surveyed_place, curator):
    settings.LOCALE_PATHS = [tmp_path]
    call_command("translate", "fil")
    catalogue = polib.pofile(tmp_path / "fil/LC_MESSAGES/django.po")
    for entry in catalogue:
        entry.msgstr = re.sub(r"%\(\w+\)s|[A-Za-z]", lambda match: match[0] if "%" in match[0] else "ñ", entry.msgid)
    catalogue.save_as_mofile(tmp_path / "fil/LC_MESSAGES/django.mo")
    settings.LANGUAGES = [*settings.LANGUAGES, ("fil", "fil")]

    report = curator.get(f"{curator.root}/places/P1/report", {"language": "fil"}).text

    text = " ".join(get_section(report, name) for name in ("advice", "confirmed", "predicted"))
    assert set(re.findall("[A-Za-z]{4,}", text)) == {"Acrisol", "cmol"}


def test_admin_page_shows_the_record(surveyed_place, curator):
    text = log_in_to_admin(curator).get(reverse("admin:place_record", args=[surveyed_place.pk])).text

    for expected in (
        "20 July 2026",
        "Leaf: Lacks iron",
        "Predicted, 60%",
        "Acrisol",
        "<svg",
        "DEEP",
        "5.17",
        "Withheld",
    ):
        assert expected in text


def test_reports_of_a_zone(campaign, place, curator):
    campaign.places.create(code="Far", position="POINT(10 10)")
    layer = campaign.zone_layers.create(name="Villages")
    zone = layer.zones.create(name="Near", shape="POLYGON((121 15, 122 15, 122 16, 121 16, 121 15))")

    text = run_admin_action(curator, "print_reports", layer, zone=zone.pk, language="en").text

    assert re.findall("<h1>Field report: (.*)</h1>", text) == ["P1"]


def test_report_query_count_does_not_grow(campaign, surveyed_place, curator):
    other_place = campaign.places.create(code="P2")
    add_leaf(other_place)
    add_lab_sample(other_place, {"pH (H2O)": 6})
    query_counts = []
    for places in ([surveyed_place], [surveyed_place, other_place]):
        with CaptureQueriesContext(connection) as queries:
            render_reports(curator.member, places)
        query_counts.append(len(queries))

    assert query_counts[1] == query_counts[0]


def test_each_selected_place_prints_on_one_page(campaign, surveyed_place, curator, request):
    crowded_place = campaign.places.create(code="Crowded")
    campaign.advice_rules.all().delete()
    campaign.terms.filter(code="zinc").update(advice="Long advice. " * 150)
    for code in campaign.get_vocabulary("leaf"):
        add_leaf(crowded_place, code)
        add_leaf(crowded_place, code, is_confirmed=False)
    add_lab_sample(crowded_place, {f"{row.property} ({row.unit})": 5 for row in defaults.RANGES if row.unit})
    empty_place = campaign.places.create(code="Empty")

    response = run_admin_action(curator, "print_reports", surveyed_place, crowded_place, empty_place, language="en")
    page = request.getfixturevalue("page")  # its event loop must start after the last query
    page.set_content(response.text)

    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 3


def test_later_contributor_does_not_replace_the_reports_profile(surveyed_place, curator, teammate):
    url = f"{curator.root}/places/P1/report"
    expected = get_section(curator.get(url).text, "confirmed")
    horizons = [{"top_cm": 0, "bottom_cm": 77, "designation": "Cg"}]
    profile = {"id": uuid4(), "kind": "profile", "place": "P1", "horizons": horizons}

    assert teammate.post(f"{teammate.root}/observations", profile, format="json").status_code == 201

    assert get_section(curator.get(url).text, "confirmed") == expected
