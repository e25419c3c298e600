"""The console for screen readers and keyboards. tests/benchmarks/test_accessibility.py checks every page."""

import re
from pathlib import Path

import pytest
from django.apps import apps
from django.urls import reverse
from playwright.sync_api import expect

from tests.support.console_pages import ConsoleCrawler, add_row_to_every_table
from tests.support.keyboard import find_keyboard_problems, tab_to
from tests.support.pages import find_accessibility_violations, find_overflow

SCRIPT_ELEMENT = re.compile(r"<script.*?</script>", re.DOTALL)


def list_page_templates():
    directories = [Path(apps.get_app_config(label).path, "templates") for label in ("curation", "labeling")]
    return {
        str(path.relative_to(directory))
        for directory in directories
        for path in directory.rglob("*.html")
        if path.read_text().startswith("{% extends")
    }


@pytest.mark.usefixtures("soil_map", "plan", "model")
def test_one_page_of_each_template_is_accessible_and_fits(site, campaign, owner, curator):
    add_row_to_every_table(campaign, owner, curator)
    crawler = ConsoleCrawler(campaign, owner)
    console_pages = crawler.crawl()
    assert list_page_templates() <= {name for page in console_pages for name in page.template_names}
    smallest_last = sorted(console_pages, key=lambda page: -len(page.response.content))
    pages_by_template = {page.main_template_name: page for page in smallest_last}
    site.log_in(crawler.operator)
    site.page.unroute_all()  # routing disables the browser's cache; the content security policy keeps pages local
    site.page.set_viewport_size({"width": 390, "height": 800})
    page = site.open(reverse("admin:index"))

    problems = []
    for console_page in pages_by_template.values():
        page.set_content(SCRIPT_ELEMENT.sub("", console_page.response.text))  # a navigation would unload axe-core
        page_problems = find_overflow(page) + find_accessibility_violations(page)
        problems += [f"{console_page.name}: {problem}" for problem in page_problems]

    assert not problems, "\n".join(problems)


def test_list_menu_and_confirmation_work_by_keyboard(site, owner, curator):
    observation = owner.send()
    site.log_in(curator.user)
    page = site.open(reverse("admin:observations_observation_changelist"))
    assert find_keyboard_problems(page) == []
    page.reload()
    menu = page.locator("#content .menu")

    tab_to(menu.locator("summary"))
    page.keyboard.type("\n")
    page.keyboard.press("Tab")
    expect(menu.get_by_role("button").first).to_be_focused()
    page.keyboard.press("Escape")
    expect(menu.locator("div")).to_be_hidden()
    expect(menu.locator("summary")).to_be_focused()
    page.keyboard.press("Enter")
    tab_to(page.locator(".action-select"))
    expect(menu.locator("div")).to_be_hidden()

    page.keyboard.press("Space")
    page.get_by_role("button", name="Relabel").press("Enter")
    expect(page.get_by_role("heading", name="Relabel: 1 selected")).to_be_visible()
    assert find_keyboard_problems(page) == []
    page.get_by_role("link", name="Cancel").press("Enter")
    expect(page.locator(".action-select")).to_have_value(str(observation.pk))


def test_calendar_dialog_takes_and_returns_the_focus(site, curator):
    site.log_in(curator.user)
    page = site.open(reverse("admin:campaigns_invitation_add"))
    calendar = page.locator("#calendarbox0")

    page.locator("#calendarlink0").press("Enter")
    expect(calendar.locator(":focus")).to_be_visible()
    site.check_accessibility()
    page.keyboard.press("Escape")

    expect(calendar).to_be_hidden()
    expect(page.locator("#calendarlink0")).to_be_focused()
