"""The language switch, plurals and a right-to-left layout."""

import polib
from playwright.sync_api import expect

ARABIC_PLURAL_FORMS = (
    "nplurals=6; plural=n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5;"
)
FORMAT_COUNTS = """async (counts) => {
    const { ngettext } = await import("./i18n.js");
    return counts.map((count) => ngettext("%(count)s horizon", "%(count)s horizons", count));
}"""


def test_chosen_language_lasts_offline_and_reaches_the_server(field_app):
    page = field_app.page
    field_app.launch(field_app.create_invitation())
    page.get_by_label("Language").select_option("es")
    field_app.expect_text("Traducido por una máquina")
    page.get_by_label("Su nombre").fill("Ana")
    field_app.tap("Unirse")
    expect(page.get_by_role("link", name="Ajustes")).to_be_visible()

    field_app.set_offline(is_offline=True)
    page.route("**/catalogues/*", lambda route: route.abort())
    field_app.open_route("key")
    page.reload()
    field_app.expect_text("nitrógeno")
    assert page.evaluate(FORMAT_COUNTS, [12345])[0].startswith("12.345 ")

    field_app.open_route("settings")
    switch = page.get_by_label("Idioma")
    switch.select_option("fr")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(switch).to_have_value("es")
    switch.select_option("en")
    expect(page.locator("h1")).to_have_text("Settings")
    field_app.set_offline(is_offline=False)
    field_app.open_route("key")
    field_app.expect_text("nitrogen")


def test_operator_catalogue_gives_a_right_to_left_layout(field_app, settings, tmp_path):
    catalogue = polib.POFile()
    catalogue.metadata = {"Content-Type": "text/plain; charset=UTF-8", "Plural-Forms": ARABIC_PLURAL_FORMS}
    catalogue.append(polib.POEntry(msgid="Settings", msgstr="الإعدادات"))
    forms = {index: f"form {index}" for index in range(6)}
    catalogue.append(polib.POEntry(msgid="%(count)s horizon", msgid_plural="%(count)s horizons", msgstr_plural=forms))
    (tmp_path / "ar/LC_MESSAGES").mkdir(parents=True)
    catalogue.save_as_mofile(tmp_path / "ar/LC_MESSAGES/django.mo")
    settings.LOCALE_PATHS = [tmp_path]
    page = field_app.join().page
    field_app.open_route("settings")

    page.get_by_label("Language").select_option("ar")

    expect(page.locator("h1")).to_have_text("الإعدادات")
    expect(page.get_by_text("Translated by a machine")).to_have_count(0)
    assert page.evaluate(FORMAT_COUNTS, [1, 2, 7, 11, 1002, 1003]) == [f"form {index}" for index in (1, 2, 3, 4, 5, 3)]
    tab_offsets = [tab.bounding_box()["x"] for tab in page.locator("nav a").all()]
    assert tab_offsets == sorted(tab_offsets, reverse=True)
    field_app.open_route("key")
    assert page.get_by_role("link", name="Back").bounding_box()["x"] > 180
    assert page.evaluate("document.querySelector('main').scrollWidth") <= 360
