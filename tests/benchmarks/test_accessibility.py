"""Every page of the console, in both colour schemes at both widths. It saves a screenshot of each."""

import pytest

from tests.support.console_pages import ConsoleCrawler, add_row_to_every_table
from tests.support.keyboard import find_keyboard_problems
from tests.support.pages import find_accessibility_violations, find_overflow

pytestmark = pytest.mark.benchmark


@pytest.mark.usefixtures("soil_map", "plan", "model")
@pytest.mark.parametrize("width", [1280, 390])
def test_every_page(site, campaign, owner, curator, width, tmp_path, check, report):
    add_row_to_every_table(campaign, owner, curator)
    crawler = ConsoleCrawler(campaign, owner)
    console_pages = crawler.crawl()
    site.log_in(crawler.operator)
    site.page.unroute_all()
    site.page.set_viewport_size({"width": width, "height": 800})
    problem_count = 0
    for console_page in console_pages:
        site.page.emulate_media(color_scheme="light")  # a map takes its colours when it loads
        page = site.open_response(console_page.response)
        problems = find_overflow(page)
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=tmp_path / f"{console_page.name} {scheme} {width}.jpg", full_page=True)
            problems += find_accessibility_violations(page)
        if width == 1280:
            problems += find_keyboard_problems(page)
        for problem in dict.fromkeys(problems):
            report(f"{console_page.name}: {problem}")
        problem_count += len(problems)

    report(f"Screenshots: {tmp_path}")
    check(f"Problems on {len(console_pages)} pages at {width} pixels", problem_count, at_most=0)
