"""The field app's questions in Chromium, as the API presents an uploaded XLSForm."""

from pathlib import Path

from playwright.sync_api import expect, sync_playwright

import mobile_api.app
from backend.campaigns.questions.services import import_xlsform
from tests.support.installation import CHROMIUM
from tests.support.xlsforms import make_xlsform

APP_DIRECTORY = Path(mobile_api.app.__file__).parent / "files"
RENDER_SCRIPT = """async (questions) => {
    const { renderQuestions } = await import("/questions.js");
    window.validateInputs = (await import("/dom.js")).validateInputs;
    window.answers = {};
    document.querySelector("main").append(...renderQuestions(questions, "leaf", answers, () => {}));
}"""


def test_app_applies_skip_logic_and_bounds(campaign, owner):
    import_xlsform(campaign, "leaf", make_xlsform())
    questions = owner.get(owner.root).json()["questions"]

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(viewport={"width": 360, "height": 640})
        page.route("**/*.*s", lambda route: route.fulfill(path=APP_DIRECTORY / route.request.url.rpartition("/")[2]))
        page.route("**/", lambda route: route.fulfill(body="<!doctype html><link rel=stylesheet href=app.css><main>"))
        page.goto("http://localhost/")
        page.evaluate(RENDER_SCRIPT, questions)
        assert not page.evaluate("validateInputs()")  # the first question is required
        expect(page.get_by_text("Which products?")).to_be_hidden()

        page.get_by_label("Fertilised?").select_option("Yes")
        page.get_by_label("Urea, 46%").check()
        page.get_by_label("How many bags?").fill("21")
        assert not page.evaluate("validateInputs()")
        page.get_by_label("How many bags?").fill("2")
        assert page.evaluate("validateInputs()")
        assert page.evaluate("answers") == {"fertilised": "yes", "products": ["urea"], "bags": "2"}

        page.get_by_label("Fertilised?").select_option("No")
        assert page.evaluate("answers") == {"fertilised": "no"}
