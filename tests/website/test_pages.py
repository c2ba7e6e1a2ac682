"""The website that `python start.py site` has just built, opened in Chromium with no server."""

import pytest

import relpos_lib
from course import NOTEBOOKS, ROOT, chapters, reason_to_skip, solutions

SITE = ROOT / "build" / "site"
MANUAL = sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("docs/*.rst")])


def address(source):
    return (SITE / source.relative_to(ROOT)).with_suffix(".html").as_uri()


@pytest.fixture
def page(page):
    """A page that must raise no script error, miss no file and ask nothing of the network."""
    problems = []
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("requestfailed", lambda r: "ABORTED" in r.failure or problems.append(r.url))
    page.route("http*://**", lambda route: route.abort())
    yield page
    assert not problems


def test_every_page_is_in_the_navigation_with_its_pictures_and_mathematics(page):
    page.goto((SITE / "index.html").as_uri())
    linked = page.locator(".bd-docs-nav a").evaluate_all("links => links.map(link => link.href)")
    formulas = 0
    for source in [*chapters(), *solutions(), *MANUAL]:
        assert address(source) in linked
        page.goto(address(source))
        page.evaluate("window.MathJax?.startup?.promise")
        assert not page.locator(".math:not(:has(mjx-container)), mjx-merror").all_inner_texts()
        formulas += page.locator("mjx-container").count()
        for image in page.locator("article img").all():
            assert image.evaluate("image => image.naturalWidth") > 0, source.name
            assert " " in image.get_attribute("alt"), source.name  # words, and not a file name
    assert formulas > 0


@pytest.mark.parametrize("chapter", chapters(), ids=lambda path: path.stem)
def test_the_main_slider_changes_picture_and_caption(page, chapter):
    if reason := reason_to_skip(chapter):
        pytest.skip(reason)
    page.goto(address(chapter))
    figure = page.locator(".relpos-slider")
    seen = []
    for key in ("Home", "End"):
        figure.get_by_role("slider").press(key)
        image = figure.locator("img")
        image.evaluate("image => image.decode()")
        seen.append((image.get_attribute("src"), figure.locator("figcaption").inner_text()))
    (low_image, low_caption), (high_image, high_caption) = seen
    assert low_image != high_image
    assert low_caption != high_caption


def test_search_finds_a_chapter(page):
    page.goto(f"{(SITE / 'search.html').as_uri()}?q=clipping")
    page.locator(f"#search-results a[href*='{NOTEBOOKS.name}/03-clipping']").first.wait_for()


def test_the_api_reference_has_every_public_name(page):
    page.goto(address(ROOT / "docs" / "api.rst"))
    described = page.locator("dt.sig").evaluate_all("terms => terms.map(term => term.id)")
    assert {f"relpos_lib.{name}" for name in relpos_lib.__all__} <= set(described)
