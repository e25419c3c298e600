"""A campaign's own form: XLSForms, the question editor, the XForms for Collect, and amended answers."""

import shutil
from xml.etree import ElementTree

import pytest
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from hypothesis import given
from hypothesis import strategies as st
from pyxform.validators import odk_validate

from backend.campaigns.models import Question
from backend.campaigns.questions.languages import Language
from backend.campaigns.questions.logic import Condition, parse_conditions
from backend.campaigns.questions.services import import_xlsform
from backend.campaigns.questions.xforms import build_form
from backend.curation.seasons import create_next_season
from mobile_api.openrosa.instances import parse_instance
from tests.support.admin import get_admin_url, log_in_to_admin, run_admin_action
from tests.support.collect import XFORMS_NAMESPACES, fill_form
from tests.support.xlsforms import SURVEY_HEADER, make_xlsform


@pytest.fixture
def limitations(campaign):
    return import_xlsform(campaign, "leaf", make_xlsform())


def get_questions(member, **headers):
    return {question["key"]: question for question in member.get(member.root, headers=headers).json()["questions"]}


def get_binds(form):
    binds = ElementTree.fromstring(form.xml).iterfind(".//bind", XFORMS_NAMESPACES)
    return {bind.get("nodeset").rpartition("/")[2]: bind.attrib for bind in binds}


def test_default_questions_are_only_for_leaves(campaign, owner):
    assert get_questions(owner)["variety"]["kinds"] == ["leaf"]
    assert b"Variety" not in build_form(campaign, "profile").xml


def test_upload_names_what_is_not_supported(campaign, curator):
    upload = SimpleUploadedFile("form.xlsx", make_xlsform())
    data = {"campaign": campaign.pk, "kind": "leaf", "file": upload}

    page = log_in_to_admin(curator).post(reverse("admin:upload_xlsform"), data, follow=True).text

    assert "start (start), outline (geoshape), pest (in a repeat), pest_count (in a repeat)" in page
    assert "interview&quot; is left out" in page
    assert "skip logic: sown." in page
    assert "answers are kept: growth_stage, variety." in page


def test_upload_into_another_campaign_is_rejected(campaign, outsider):
    data = {"campaign": campaign.pk, "kind": "leaf", "file": SimpleUploadedFile("form.xlsx", make_xlsform())}

    log_in_to_admin(outsider).post(reverse("admin:upload_xlsform"), data)

    assert campaign.questions.count() == 2


def test_app_gets_supported_questions_in_its_language(limitations, owner):
    questions = get_questions(owner, **{"Accept-Language": "fr-CA,en;q=0.5"})

    assert list(questions) == ["fertilised", "products", "bags", "sown"]
    assert questions["products"]["choices"] == ["urea", "npk"]
    assert questions["products"]["choice_names"] == ["Urée", "Mélange NPK"]
    assert [clause[0]["value"] for clause in questions["bags"]["conditions"]] == ["yes", "urea"]
    assert questions["bags"]["bounds"] == [{"operator": ">", "limit": 0}, {"operator": "<=", "limit": 20}]
    assert questions["sown"]["conditions"] == []


def test_xform_holds_every_language_and_the_logic(limitations, campaign):
    form = build_form(campaign, "leaf")

    translations = ElementTree.fromstring(form.xml).findall(".//itext/translation", XFORMS_NAMESPACES)
    binds = get_binds(form)
    assert {element.get("lang"): element.get("default") for element in translations} == {
        "English (en)": "true()",
        "Français (fr)": None,
    }
    assert b"Quels produits ?" in form.xml
    assert binds["g_inputs"]["relevant"].split() == ["/data/q_fertilised", "=", "'yes'"]
    assert "/data/file_1" in binds["q_sown"]["relevant"]
    assert binds["q_fertilised"]["required"] == "true()"


def test_cascading_choices_keep_their_filter(campaign):
    survey = [
        ["type", "name", "label", "choice_filter"],
        ["text", "region", "R"],
        ["select_one v", "village", "V", "region=${region}"],
    ]
    choices = [["list_name", "name", "label", "region"], ["v", "a", "A", "north"], ["v", "b", "B", "south"]]

    import_xlsform(campaign, "profile", make_xlsform(survey, choices))

    xml = build_form(campaign, "profile").xml
    assert b"<region>south</region>" in xml
    assert b"item[region= /data/q_region ]" in xml


@pytest.mark.skipif(not shutil.which("java"), reason="ODK Validate needs Java")
def test_odk_validate_accepts_uploaded_form(limitations, campaign, tmp_path):
    path = tmp_path / "leaf.xml"
    path.write_bytes(build_form(campaign, "leaf").xml)

    assert odk_validate.check_xform(path) == []


def test_repeat_keeps_an_entry_for_each_instance(campaign):
    xml = f"""<data id="{campaign.slug}-leaf"><instanceID>1</instanceID>
        <r_pests><q_pest>borer</q_pest><q_pest_count/></r_pests>
        <r_pests><q_pest>hopper</q_pest><q_pest_count>4</q_pest_count></r_pests></data>"""

    instance = parse_instance(campaign, xml.encode())

    assert instance.attributes == {"pest": ["borer", "hopper"], "pest_count": [None, "4"]}


def test_several_choices_with_spaces_survive_collect(campaign):
    choices = ["stem borer", "rats"]
    campaign.questions.create(key="pests", text="Pests", type="multiple_choice", choices=choices)
    form = build_form(campaign, "spectrum")
    names = ElementTree.fromstring(form.xml).iterfind(".//instance[@id='list_0']//name", XFORMS_NAMESPACES)

    instance = parse_instance(campaign, fill_form(form.xml, q_pests=" ".join(name.text for name in names)))

    assert instance.attributes == {"pests": choices}


def test_answers_are_parsed_by_type(limitations, owner):
    answers = {"fertilised": "Oui", "products": "urea npk", "bags": "3", "sown": "2026-07-01", "pest_count": ["", "4"]}

    observation = owner.send(attributes=answers)

    expected = {"fertilised": "yes", "products": ["urea", "npk"], "bags": 3, "pest_count": [None, 4]}
    assert observation.attributes == answers | expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"not a workbook", "Expected an XLSForm"),
        (make_xlsform([SURVEY_HEADER, ["select_one absent", "a", "A", "A"]]), "absent"),
        (
            make_xlsform([SURVEY_HEADER, ["audio", "a", "A", "A"], ["text", "b", "B", "B", "${a} != ''"]]),
            'refers to "a"',
        ),
    ],
    ids=["text", "list", "reference"],
)
def test_invalid_xlsform_changes_nothing(campaign, content, message):
    with pytest.raises(ValidationError, match=message):
        import_xlsform(campaign, "leaf", content)

    assert campaign.questions.count() == 2


def test_question_that_others_depend_on_is_protected(limitations, campaign, curator):
    question = campaign.questions.get(key="fertilised")

    log_in_to_admin(curator).post(reverse("admin:campaigns_question_delete", args=[question.pk]), {"post": "yes"})

    assert campaign.questions.filter(key="fertilised").exists()


def test_editor_stores_choices_and_translations(campaign, curator, owner):
    data = {"campaign": campaign.pk, "kind": "profile", "key": "use", "text": "Land use", "type": "multiple_choice"}
    data |= {"choice_labels": "Fallow\r\ncrop => Crops, rain-fed", "translations-TOTAL_FORMS": 1}
    data |= {"translations-INITIAL_FORMS": 0, "translations-0-language": "French"}
    data |= {"translations-0-text": "Usage", "translations-0-choice_labels": "crop => Cultures"}
    browser = log_in_to_admin(curator)

    browser.post(reverse("admin:campaigns_question_add"), data)

    assert get_questions(owner)["use"]["choice_names"] == ["Fallow", "Crops, rain-fed"]
    assert get_questions(owner, **{"Accept-Language": "fr"})["use"]["choice_names"] == ["Fallow", "Cultures"]
    assert "crop =&gt; Crops, rain-fed" in browser.get(get_admin_url(campaign.questions.get(key="use"))).text


def test_next_season_keeps_translations(limitations, campaign):
    next_season = create_next_season(campaign, "next")

    assert next_season.questions.get(key="sown").translations.get().text == "Semé le"
    assert campaign.questions.get(key="sown").translations.count() == 1


def test_sender_amends_answers(limitations, owner):
    observation = owner.send(attributes={"fertilised": "no", "sown": "2026-07-01"})
    url = f"{owner.root}/observations/{observation.uuid}/amendments"

    invalid = owner.post(url, {"attributes": {"bags": 1.5}}, content_type="application/json")
    body = owner.post(url, {"attributes": {"fertilised": "yes", "sown": None}}, content_type="application/json").json()

    assert invalid.status_code == 400
    assert body["attributes"] == {"fertilised": "yes"}
    assert body["amendments"][0]["changes"]["previous_attributes"] == {"fertilised": "no", "sown": "2026-07-01"}


def test_curator_amends_answers(limitations, owner, curator):
    observation = owner.send(attributes={"fertilised": "yes", "bags": 2, "other": "kept"})
    fields = {"answer_fertilised": "yes", "answer_products": ["npk"], "answer_pest_count": "1; 2", "reason": "Typo"}

    run_admin_action(curator, "amend_observation_answers", observation, **fields)

    observation.refresh_from_db()
    assert observation.attributes == {"fertilised": "yes", "products": ["npk"], "pest_count": [1, 2], "other": "kept"}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("${a} != ''", [[Condition("a", "", is_negated=True)]]),
        (
            "not(selected(${a}, 'x')) or ${b}=1",
            [[Condition("a", "x", is_negated=True), Condition("b", "1", is_negated=False)]],
        ),
        ("${a} > 1", None),
        ("${a} = ${b}", None),
        ("${a} = 1 + 2", None),
        ("${a} = 1 and ${b} = 2 or ${c} = 3", None),
    ],
)
def test_only_simple_conditions_are_parsed(expression, expected):
    assert parse_conditions(Question(xlsform_cells={"relevant": expression})) == expected


@given(st.text(st.characters(categories=["L"]), min_size=1, max_size=12))
def test_language_survives_its_own_spelling(text):
    language = Language.parse(text)

    assert Language.parse(str(language)) == language
