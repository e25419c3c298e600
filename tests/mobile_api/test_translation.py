"""The `translate` command, and responses in the phone's language."""

import re
from uuid import uuid4

import polib
import pytest
from django.core.files.base import ContentFile
from django.core.management import CommandError, call_command
from django.test import Client

from backend.campaigns.services import create_campaign
from backend.core import languages
from backend.kinds.leaf import rice
from backend.places.advice import HIDDEN_TEST_NOTE
from backend.places.defaults import RULES
from mobile_api.app import assets
from mobile_api.translation import messages, po_files
from tests.support.places import add_leaf

FILIPINO_HEADERS = {"Accept-Language": "fil-PH,fil;q=0.9,en;q=0.8", "Host": "localhost"}


@pytest.fixture
def translate(settings, tmp_path, campaign):
    settings.LOCALE_PATHS = [tmp_path]

    def add_translations(translations, code="fil"):
        call_command("translate", code)
        catalogue = polib.pofile(tmp_path / f"{code}/LC_MESSAGES/django.po")
        for text, translated in translations.items():
            catalogue.find(text).msgstr = translated
        catalogue.save()
        call_command("translate", code)
        settings.LANGUAGES = [*settings.LANGUAGES, (code, code)]  # as a restart does

    return add_translations


def test_app_classes_and_forms_follow_accept_language(translate, campaign, owner):
    campaign.terms.create(kind="leaf", code="boron", name="Boron")
    translate({"Take photo": "Kumuha ng litrato", "Boron": "Boro", "Variety": "Uri", "Cannot tell": "Hindi masabi"})
    filipino_client = Client(headers=FILIPINO_HEADERS)
    english_client = Client(headers={"Host": "localhost"})

    body = owner.get(owner.root, headers=FILIPINO_HEADERS).json()

    assert body["classes"][-1]["name"] == "Boro"
    assert body["classes"][-1]["symptoms"] == ""
    assert body["questions"][0]["text"] == "Uri"
    assert body["verdicts"]["cannot_tell"] == "Hindi masabi"
    assert all(part in filipino_client.get("/app/").text for part in ("Kumuha ng litrato", 'lang="fil"'))
    assert filipino_client.get("/app/worker.js").text != english_client.get("/app/worker.js").text
    assert ">Uri<" in filipino_client.get(f"/openrosa/{owner.token}/forms/leaf.xml").text


@pytest.mark.parametrize(
    ("accepted_languages", "expected_code", "expected_text"),
    [("de-DE,de", "en", None), ("de,fr-CA;q=0.8", "fr", "Enregistrer"), ("en-GB,es;q=0.5", "en", None)],
)
def test_app_uses_only_its_own_catalogues(accepted_languages, expected_code, expected_text):
    response = Client(headers={"Host": "localhost", "Accept-Language": accepted_languages}).get("/app/")

    catalogue = response.context["catalogue"]
    assert catalogue["code"] == expected_code
    assert catalogue["messages"].get("Save") == expected_text
    assert catalogue["is_machine_translated"] == bool(expected_text)


def test_operator_catalogue_overrides_the_shipped_one(translate, owner):
    advice = rice.TERM_TEXTS["zinc"]["advice"]
    translate({"Save": "Weka", "Zinc": "Madini ya zinki", advice: "Weka zinki."}, "sw")

    catalogue = owner.get("/app/catalogues/sw.json").json()
    classes = owner.get(owner.root, headers={"Accept-Language": "sw-KE"}).json()["classes"]

    assert catalogue["messages"]["Save"] == "Weka"
    assert catalogue["messages"]["Take photo"] == "Piga picha"
    assert {"Naitrojeni", "Madini ya zinki"} <= {term["name"] for term in classes}
    assert "Madini ya zinki" in {term["finding"] for term in classes}
    with languages.override_language("sw"):
        assert languages.translate_advice(advice) == "Weka zinki."
        assert languages.translate_advice("Take photo") == "Take photo"


def test_error_of_a_file_reader_is_translated(translate, owner):
    translate({"This is not a JPEG, PNG, WebP or HEIC picture.": "Hindi ito larawan."})
    fields = {"id": uuid4(), "kind": "leaf", "file": ContentFile(b"text", "a.jpg")}

    response = owner.post(f"{owner.root}/observations", fields, headers=FILIPINO_HEADERS)

    assert response.json() == {"file": ["a.jpg: Hindi ito larawan."]}


def test_error_of_a_file_reader_is_translated_with_its_values(owner):
    fields = {"id": uuid4(), "kind": "spectrum", "file": ContentFile(b"nm,reflectance\n400,0.1\n410,0.2\n", "a.csv")}

    response = owner.post(f"{owner.root}/observations", fields, headers={"Accept-Language": "es"})

    assert re.fullmatch(r"a.csv: Un escaneo tiene de \d+ a [\d,]+ bandas, y este tiene 2.", response.json()["file"][0])


def test_shipped_report_is_marked_and_keeps_its_advice(campaign, curator):
    add_leaf(campaign.places.create(code="P1"), "nitrogen")

    report = curator.get(f"{curator.root}/places/P1/report", headers={"Accept-Language": "es"}).text

    assert "nitrógeno" in report
    assert "Traducido por una máquina" in report
    assert rice.TERM_TEXTS["nitrogen"]["advice"] in report


def test_shipped_catalogues_are_complete_and_have_no_advice():
    """`python -m mobile_api.translation --write` updates the entries."""
    shipped_messages = set(messages.list_shipped_messages())
    advice_texts = {HIDDEN_TEST_NOTE, *(rule.text for rule in RULES)}
    advice_texts.update(texts["advice"] for texts in rice.TERM_TEXTS.values())
    assert advice_texts.isdisjoint(message.text for message in shipped_messages)

    for code in languages.SHIPPED_LANGUAGES:
        catalogue = po_files.read_catalogue(languages.SHIPPED_DIRECTORY / f"{code}.po")

        assert {(entry.msgid, entry.msgid_plural) for entry in catalogue} == shipped_messages, code
        assert [entry.msgid for entry in catalogue if not entry.translated()] == [], code
        assert po_files.check_placeholders(catalogue) == [], code


def test_translation_must_keep_placeholders(translate):
    with pytest.raises(CommandError, match="must keep"):
        translate({"Map: %(name)s": "Mapa: %(pangalan)s"})


def test_every_app_message_is_extracted():
    for name, source in assets.read_app_files().items():
        call_count = len(re.findall(r"(?<!function )\b(_|ngettext)\(", source))

        assert len(assets.extract_messages(source)) == call_count, name


def test_other_crop_gets_no_rice_advice(campaign):
    bananas = create_campaign("bananas", {"leaf": ["healthy", "potassium"]})

    assert campaign.terms.exclude(advice="").exclude(symptoms="").count() == 11
    assert not bananas.terms.exclude(advice="").exists()
