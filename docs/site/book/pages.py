"""The README and the notebooks as pages: contents, folded code, equations, and tables that fit."""

import json
import re
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag
from docutils import nodes
from sphinx.application import Sphinx

from cvu.display._maths import to_mathml
from cvu.runner.results import narrow

CROWDED = 9  # from this many columns on, a table also takes the margin, and has smaller type


def prepared(notebook: dict[str, Any]) -> dict[str, Any]:
    """With its code folded unless that is the method, and each figure's caption as its description."""
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell["metadata"] = {"tags": [] if "method" in cell["metadata"].get("tags", ()) else ["hide-input"]}
            figures = [each["data"] for each in cell["outputs"] if "image/png" in each.get("data", ())]
            if captions := ["".join(figure["text/plain"]).partition("\n")[0] for figure in figures]:
                cell["metadata"]["mystnb"] = {"image": {"alt": " ".join(captions)}}
    return notebook


def complete(app: Sphinx, page: str, source: list[str]) -> None:
    if page == app.config.root_doc:
        source[0] += "\n" + Path(app.confdir, "contents.md").read_text("utf-8")
    elif page.startswith("notebooks/"):
        source[0] = json.dumps(prepared(json.loads(source[0])))


def typeset(writer: Any, node: nodes.Element) -> None:
    writer.body.append(to_mathml(node.astext(), is_block=isinstance(node, nodes.math_block)))
    raise nodes.SkipNode


def loosen(cell: Tag, body: BeautifulSoup) -> None:
    """Where room is short, an interval may go under its estimate, and a state may break after a plus."""
    text = cell.get_text().replace("\xa0", " ")
    if estimate := re.fullmatch(r"([−\d.,]+ )(\[.*\])", text):
        cell.string = estimate[1]
        cell.append(body.new_tag("span", attrs={"class": "interval"}, string=estimate[2]))
    elif not cell.find_all():
        cell.string, *others = re.split(r"(?<=\w\+)", text)
        for part in others:
            cell.extend([body.new_tag("wbr"), part])


def fit(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: nodes.document | None) -> None:
    if doctree is None:
        return
    body = narrow.fit(BeautifulSoup(context["body"], "html.parser"))
    for cell in body.select(".cell_output :is(th, td), td > p"):
        loosen(cell, body)
    for box in body.select(f".cell_output .sideways:has(th:nth-child({CROWDED}))"):
        # The theme hides a page's contents while a full-width box is in view, and fails if the page has none.
        box["class"] = "sideways crowded full-width" if body.h2 else "sideways crowded"
    context["body"] = str(body)


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (typeset, None), (typeset, None))
    app.connect("source-read", complete)
    app.connect("html-page-context", fit)
