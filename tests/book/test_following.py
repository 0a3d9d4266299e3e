"""A newcomer reads the first screen, and follows a claim and a term."""

import pytest

from support.browsing import ALL_DRAWN, DESKTOP, PHONE, served, watched_page

ON_SCREEN = (
    "e => { const box = e.getBoundingClientRect(); return box.top >= 0 && box.top < innerHeight - 60 }"
)


@pytest.fixture(scope="module")
def base(book):
    with served(book) as address:
        yield address


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_first_screen_says_what_was_found_and_leads_to_the_evidence(chromium, base, viewport):
    with watched_page(chromium, base, viewport=viewport) as (page, faults):
        page.goto(base + "book/index.html")
        large_models, audit = page.locator(".cx-lead").all()
        assert "Chinese" in large_models.inner_text() and "caught" in audit.inner_text()
        assert large_models.evaluate(ON_SCREEN) and audit.evaluate(ON_SCREEN)

        verdict = large_models.locator(".cx-badge").inner_text()
        large_models.locator(".cx-claim > a").click()
        page.wait_for_url("**/02_chinese_sensitivity.html#evidence-published_origin_gap")
        page.wait_for_function(ALL_DRAWN)
        card = page.locator(".cx-evidence:visible")
        page.wait_for_function(ON_SCREEN, arg=card.element_handle(), timeout=10_000)
        assert card.locator(".cx-badge").inner_text() == verdict and "evidence for this" in card.inner_text()

        page.locator("a.cx-term", has_text="interval").first.click()
        page.wait_for_url("**/glossary.html#term-Interval")
    assert not faults
