"""The built site as files. The tests beside these open it in a browser."""

import re
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit
from zipfile import ZipFile

import nbformat
import pytest
from book.origin import Origin
from bs4 import BeautifulSoup

from cvu.runner.cli.notebooks import select

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pages(site):
    files = [path for path in site.rglob("*.html") if "_static" not in path.parts]
    return {path: BeautifulSoup(path.read_text("utf-8"), "html.parser") for path in files}


def test_a_page_needs_only_files_of_the_site_and_its_links_lead_somewhere(pages):
    ids = {path: {each["id"] for each in page.select("[id]")} for path, page in pages.items()}
    for path, page in pages.items():
        for needed in page.select("[src], link[rel=stylesheet], link[rel=preload]"):
            assert (path.parent / unquote(needed.get("src") or needed["href"]).partition("?")[0]).is_file(), path
        for link in (urlsplit(unquote(each["href"])) for each in page.select("main a[href]:not([href^=http])")):
            target = (path.parent / link.path).resolve() if link.path else path
            assert target.is_file() and (not link.fragment or link.fragment in ids[target]), (path, link)


def test_the_chapters_are_in_reading_order_with_only_their_method_in_view(site, pages):
    listed = [Path(link["href"]).stem for link in pages[site / "README.html"].select(".bd-sidenav a[href$=html]")]
    study = [each.name for each in select(["all"])]
    tools = [name for name in study if name[:2] in ("08", "09", "19")]
    assert listed[: len(study)] == [*(name for name in study if name not in tools), *tools]
    counting = pages[site / "notebooks/10_reference_observers.html"]
    assert counting.select("math mfrac")
    in_view = "".join(cell.get_text() for cell in counting.select(".cell_input") if not cell.find_parent("details"))
    assert "logaddexp" in in_view and "conclude(" not in in_view
    assert len(counting.select("details:not([open]) .cell_input")) > 5
    assert all("|" not in picture["alt"] for picture in counting.select(".cell_output img"))


def test_the_next_button_goes_where_the_chapters_text_says(site, pages):
    compared = []
    for each in select(["all"]):
        page = pages[site / f"notebooks/{each.name}.html"]
        if says := page.article.find(string=re.compile(r"Next:\s*$")):
            assert says.find_next("a")["href"] == page.select_one("a.right-next")["href"], each.name
            compared.append(each.name[:2])
    assert len(compared) == 19 and "21" in compared


def test_a_findings_link_opens_a_section_and_not_the_top_of_a_notebook(site, pages):
    first_page = pages[site / "README.html"]
    assert all(finding.select("a[href^='notebooks/']") for finding in first_page.select("#findings > ol > li"))
    links = [urlsplit(link["href"]) for link in first_page.select(":is(#findings, #limits) a[href^='notebooks/']")]
    assert len(links) > 10
    for link in links:
        section = pages[site / link.path].find("section", id=link.fragment)
        assert section and not section.h1, link
        assert "What we found with" in section.text and section.select(".cell_output :is(table, img)"), link


def test_tables_keep_every_character_when_they_are_made_to_fit(site, pages):
    compared = 0
    for each in select(["all"]):
        outputs = [
            output
            for cell in nbformat.read(each.path.with_suffix(".ipynb"), 4).cells
            for output in cell.get("outputs", ())
        ]
        saved = BeautifulSoup("".join(output.get("data", {}).get("text/html", "") for output in outputs), "html.parser")
        shown = pages[site / f"notebooks/{each.name}.html"].select(".text_html :is(th, td)")
        assert [cell.text.split() for cell in shown] == [cell.text.split() for cell in saved.select("th, td")]
        compared += len(shown)
    assert compared > 1000


def test_the_reference_links_each_python_name_to_a_plain_signature(site, pages):
    signatures = {each["id"]: each.text for each in pages[site / "docs/site/python.html"].select("dt.sig")}
    links = pages[site / "docs/reference.html"].select("#python td:first-child a")
    assert [link["href"].partition("#")[2] for link in links] == list(signatures)
    assert "cues=CUES" in signatures["cvu.search_photos"]
    assert not any(re.search("mappingproxy|<", text) for text in signatures.values())


@pytest.mark.parametrize("name", ["README.html", "docs/reference.html"])
def test_the_first_page_and_installing_give_the_commit_and_the_code(site, pages, name):
    origin, page = Origin.of(ROOT), pages[site / name]
    said = page.find("strong", string="Get the code.").parent
    if origin.commit:
        assert said.code.text == subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True)[:12]
        assert said.code.text in page.select_one(".extra_footer").text
    if origin.repository:
        assert said.find_next("pre").text.startswith(f"git clone {origin.repository}")
    else:
        with ZipFile((site / name).parent / said.a["href"]) as archive:
            folder = said.find_next("pre").text.split()[-1]
            for file in ["Makefile", "cvu/lattice.py", "data/scores/siglip/paper.parquet"]:
                assert archive.read(f"{folder}/{file}") == (ROOT / file).read_bytes()
