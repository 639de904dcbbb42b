"""One self-contained page from executed notebooks: the task and its main answer, a summary, then the chapters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import nbformat
from bs4 import BeautifulSoup
from jinja2 import Environment
from markupsafe import Markup

from cvu._io.files import NOTEBOOKS
from cvu.runner.results import _markup, narrow

MAIN = "02_confirmation"  # whose first answer is the study's
# The page introduces the search that these chapters share. Any other notebook has to introduce its own task.
ON_THE_SEARCH = _markup.BOOK - {"19_your_evidence", "20_real_objects", "21_token_pruning"}
NOT_THIS_RUN = "For comparison: what the study found with its own models and settings (not this run)"


@dataclass
class Chapter:
    id: str
    title: str = ""
    introduction: str = ""  # its first paragraph
    blocks: list[str] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)  # which models ran, and on what
    cautions: list[str] = field(default_factory=list)  # about the whole run
    findings: list[str] = field(default_factory=list)  # its answers, and whatever else it concludes or warns of
    answers: list[str] = field(default_factory=list)


def build(paths: Sequence[Path], *, folders: Mapping[str, Sequence[Path]] | None = None) -> str:
    """`folders` says, by notebook, where the pictures of its Markdown are sought. By default that is beside it."""
    names = {path.stem for path in paths}
    chapters = [
        _chapter(path, _markup.Renderer(path.stem, names, (folders or {}).get(path.stem, [path.parent])))
        for path in paths
    ]
    on_the_search = [chapter for chapter in chapters if chapter.id in ON_THE_SEARCH]
    alone = len(chapters) == 1 and not on_the_search
    template = Path(__file__).with_name("report.html").read_text("utf-8")
    page = Environment(autoescape=True).from_string(template)
    return page.render(
        chapters=chapters,
        on_the_search=on_the_search,
        alone=alone,
        run=next((chapter.runs[0] for chapter in on_the_search if chapter.runs), ""),
        main_answer=next((chapter.answers[0] for chapter in chapters if chapter.id == MAIN and chapter.answers), ""),
        cautions=dict.fromkeys(caution for chapter in chapters for caution in chapter.cautions),
        has_absent_links=any('href="#elsewhere"' in block for chapter in chapters for block in chapter.blocks),
        narrow_style=Markup(narrow.STYLE.read_text("utf-8")),
    )


def _chapter(path: Path, renderer: _markup.Renderer) -> Chapter:
    chapter, cells = Chapter(path.stem, path.stem), nbformat.read(path, as_version=4).cells
    is_our_run = _is_as_shipped(path.name, cells)
    code: list[str] = []  # cells that show nothing are folded together with the next
    for cell, following in zip_longest(cells, cells[1:]):
        if cell.cell_type == "code":
            code.append(cell.source)
            if cell.outputs or not following or following.cell_type != "code" or _is_open(cell) != _is_open(following):
                source, state = _markup.preformatted("\n\n".join(code)), " open" if _is_open(cell) else ""
                chapter.blocks.append(f'<details class="code"{state}><summary>code</summary>{source}</details>')
                code = []
            for output in cell.outputs:
                _add_output(chapter, output, renderer.output(output))
        elif cell.cell_type == "markdown":
            page = renderer.markdown(cell.source, cell.get("attachments"))
            if cell is cells[0] and (title := page.select_one("div > h2:first-child")):
                for link in title.select("a"):  # the contents put the title in a link of their own
                    link.unwrap()
                chapter.title = Markup(title.extract().decode_contents())
            if cell is cells[0]:
                chapter.introduction = _first_paragraph(page)
            if "ours" in cell.metadata.get("tags", ()) and not is_our_run:
                chapter.blocks.append(f'<details class="ours"><summary>{NOT_THIS_RUN}</summary>{page}</details>')
            else:
                chapter.blocks.append(str(page))
        else:
            chapter.blocks.append(_markup.preformatted(cell.source))
    return chapter


def _is_as_shipped(name: str, cells: Sequence[nbformat.NotebookNode]) -> bool:
    """Whether it shows the very results that the book's prose was written about."""
    shipped = NOTEBOOKS / name
    return shipped.exists() and _results(cells) == _results(nbformat.read(shipped, as_version=4).cells)


def _results(cells: Sequence[nbformat.NotebookNode]) -> list[str]:
    """Its tables and sentences as plain text. A figure may differ in its width alone."""
    shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", ())]
    return [forms.get("text/plain", "") for forms in shown if "text/html" in forms]


def _first_paragraph(page: BeautifulSoup) -> str:
    """A copy for the summary. Its pictures and anchors stay in the chapter."""
    paragraph = _markup.parse(str(page.select_one("div > p") or ""))
    for part in paragraph.select("label, img, a[id]"):
        part.extract()
    return str(paragraph) if paragraph.get_text(strip=True) else ""


def _is_open(cell: nbformat.NotebookNode) -> bool:
    return "method" in cell.metadata.get("tags", ())


def _add_output(chapter: Chapter, output: nbformat.NotebookNode, markup: str) -> None:
    chapter.blocks.append(markup)
    match output.get("metadata", {}).get("cvu"):
        case "run":
            chapter.runs.append(markup)
        case "run-caution":
            chapter.cautions.append(markup)
        case "answer":
            chapter.answers.append(markup)
            chapter.findings.append(markup)
        case "finding":
            chapter.findings.append(markup)
