"""The passages that `search.js` ranks and quotes. Sphinx would fetch them, which a page opened as a file cannot."""

import json
import posixpath
from collections import defaultdict
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag
from docutils import nodes
from sphinx.application import Sphinx

GLOSSARY = "docs/glossary"
HEADINGS = ["h1", "h2", "h3", "dt"]
BLOCKS = f":is({', '.join(HEADINGS)}, p, tr, pre, summary):not(tr *, .toctree-wrapper *, #game *, #still *)"
FOLDED_CODE = "details.hide"  # mostly settings and calls, which every notebook has and none explains there

Passages = dict[str, list[dict[str, Any]]]  # by page
found: dict[str, Any] = {"glossary": GLOSSARY, "terms": [], "passages": {}}


def text_of(block: Tag) -> str:
    text = " · ".join(cell.get_text() for cell in block.select("th, td")) or block.get_text()
    return " ".join(text.split()).removesuffix("#")


def passages(body: BeautifulSoup) -> list[dict[str, Any]]:
    """Each block gets an id, so that a result opens at its own words, and unfolds a table around them."""
    blocks = body.select(f"{BLOCKS}:not({FOLDED_CODE} *)")
    listed = []
    for place, block in enumerate(blocks):
        text, stressed = text_of(block), [text_of(each) for each in block.select("strong, em")]
        if block.name in HEADINGS:
            text, stressed = " — ".join(map(text_of, blocks[place : place + 2])), [text]
        listed.append({"id": block.attrs.setdefault("id", f"passage-{place}"), "text": text, "stressed": stressed})
    return listed


def terms(glossary: BeautifulSoup) -> list[dict[str, Any]]:
    """Each term in bold, and the page that its entry links to. An "or" between two makes them names of one thing."""
    listed: list[dict[str, Any]] = []
    for entry in glossary.select("li"):
        link = posixpath.join(posixpath.dirname(GLOSSARY), str(entry.select("a")[-1]["href"]))
        page = posixpath.normpath(link).partition(".html")[0]
        for name in entry.select("strong"):
            if str(name.previous_sibling).strip(" (,") == "or":
                listed[-1]["names"].append(text_of(name))
            else:
                listed.append({"names": [text_of(name)], "page": page})
    return listed


def collect(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: nodes.document | None) -> None:
    if page == "search":
        app.add_js_file("passages.js", loading_method="defer")
        app.add_js_file("search.js", loading_method="defer")
    elif doctree is not None:
        body = BeautifulSoup(context["body"], "html.parser")
        found["passages"][page] = passages(body)
        context["body"] = str(body)
        if page == GLOSSARY:
            found["terms"] = terms(body)


def without_refrains(pages: Passages) -> Passages:
    """What many pages repeat, such as a notebook's "This run", is found on the first of them alone."""
    holders = defaultdict(set)
    for page, listed in pages.items():
        for passage in listed:
            holders[passage["text"]].add(page)
    first = {text: min(each) for text, each in holders.items() if len(each) > 3}
    return {page: [each for each in listed if first.get(each["text"], page) == page] for page, listed in pages.items()}


def write(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        book = found | {"passages": without_refrains(found["passages"])}
        Path(app.outdir, "_static/passages.js").write_text(f"const BOOK = {json.dumps(book)};\n", "utf-8")


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", collect, priority=600)
    app.connect("build-finished", write)
