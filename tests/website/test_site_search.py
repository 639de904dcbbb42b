import posixpath
import re
from pathlib import Path
from urllib.parse import quote

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow
SEARCH_IN_PLACE = """(query) => {
  Search.performSearch(query);
  return [...Search.output.querySelectorAll("a")].map((link) => link.getAttribute("href"));
}"""


def search(page, query):
    page.goto(f"{page.url.partition('?')[0]}?q={quote(query)}")
    page.locator(".search-summary:not(:empty)").wait_for()
    return page.locator("ul.search li")


def pages_of(results):
    return [link.get_attribute("href").partition(".html")[0] for link in results.locator("a").all()]


@pytest.mark.parametrize(
    ("query", "chapter", "words", "mark"),
    [
        ("epsilon", "notebooks/00_introduction", "larger than a small margin ε", "ε"),
        ("gamma", "notebooks/02_confirmation", "the reversal contrast Γ (gamma)", "gamma"),
        ("Γ", "notebooks/02_confirmation", "the reversal contrast Γ (gamma)", "Γ"),
        ("planner", "docs/your-evidence", "get that policy as a planner", "planner"),
    ],
)
def test_the_definition_comes_first_is_quoted_and_opens_marked(visit, width, press, query, chapter, words, mark):
    page = visit("README.html", width)
    press(page.locator("button.search-button__button:visible"))
    page.keyboard.type(query)
    page.keyboard.press("Enter")
    first = page.locator("ul.search li").first
    assert words in first.locator(".context").inner_text()
    assert mark in first.locator(".highlighted").all_inner_texts()

    press(first.locator("a"))
    page.wait_for_url(f"**/site/{chapter}.html#*")
    page.locator(":target .highlighted", has_text=mark).first.wait_for()
    assert words in " ".join(page.locator(":target").inner_text().split())
    page.wait_for_function(
        "(({ top }) => top > 0 && top < 300)(document.querySelector(':target').getBoundingClientRect())"
    )


def test_every_word_of_the_glossary_leads_to_its_page_and_then_to_the_glossary(visit):
    page = visit("search.html")
    entries = (ROOT / "docs/glossary.md").read_text("utf-8").split("\n- ")[1:]
    assert len(entries) > 20
    for entry in entries:
        explained = posixpath.normpath("docs/" + re.findall(r"\]\((.*?)\.(?:ipynb|md)", entry)[-1])
        for name in re.findall(r"\*\*(.*?)\*\*", " ".join(entry.split())):
            found = page.evaluate(SEARCH_IN_PLACE, name)
            assert [link.partition(".html")[0] for link in found[:2]] == [explained, "docs/glossary"], name


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("what are reversals?", "notebooks/00_introduction"),
        ("Shapley values", "notebooks/19_your_evidence"),  # in bold there, and not in the glossary
        ("installing", "docs/reference"),
        ("license", "README"),  # which spells it the British way
        ("licenses", "README"),
        ("fit_plan", "docs/site/python"),
    ],
)
def test_other_words_are_found_with_an_excerpt(visit, query, first):
    results = search(visit("search.html"), query)
    assert pages_of(results)[0] == first
    assert all(result.locator(".context .highlighted").count() for result in results.all())


def test_the_settings_that_every_notebook_has_are_no_result(visit):
    found = pages_of(search(visit("search.html"), "batch_size"))
    assert "docs/reference" in found and not [page for page in found if page.startswith("notebooks/")]


def test_a_result_in_a_folded_table_opens_it(visit):
    page = visit("search.html")
    search(page, "recur when shuffled").get_by_text("20. Does it matter").click()
    page.locator("details :target .highlighted").first.wait_for()


@pytest.mark.parametrize("query", ["zzzz", "the", "0.05", "?", "__proto__", "<img src=x onerror=zzzz()>"])
def test_a_query_that_matches_nothing_says_so(visit, query):
    page = visit("search.html")
    assert search(page, query).count() == 0
    assert "No page has" in page.locator(".search-summary").inner_text()
