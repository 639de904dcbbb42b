"""One self-contained page from executed notebooks: cautions, a figure, summary, contents, then the narrative."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import nbformat
from jinja2 import Environment
from markupsafe import Markup

from cvu.runner.results import _markup, narrow


@dataclass
class Chapter:
    id: str
    title: str = ""
    blocks: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    figures: list[tuple[str, str]] = field(default_factory=list)  # each one's markup and caption


def build(paths: Sequence[Path], *, folders: Mapping[str, Sequence[Path]] | None = None) -> str:
    """`folders` says, by notebook, where the pictures of its Markdown are sought. By default that is beside it."""
    names = {path.stem for path in paths}
    chapters = [
        _chapter(path, _markup.Renderer(path.stem, names, (folders or {}).get(path.stem, [path.parent])))
        for path in paths
    ]
    figures = [figure for chapter in chapters for figure in chapter.figures]
    numbered = [(markup, caption) for markup, caption in figures if caption.startswith("Figure ")]
    template = Path(__file__).with_name("report.html").read_text("utf-8")
    page = Environment(autoescape=True).from_string(template)
    return page.render(
        chapters=chapters,
        narrow_style=Markup(narrow.STYLE.read_text("utf-8")),
        cautions=dict.fromkeys(caution for chapter in chapters for caution in chapter.cautions),
        opening=(numbered or figures)[:1],
        has_gamma=any("Γ" in block for chapter in chapters for block in chapter.blocks),
    )


def _chapter(path: Path, renderer: _markup.Renderer) -> Chapter:
    chapter, cells = Chapter(path.stem, path.stem), nbformat.read(path, as_version=4).cells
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
            chapter.blocks.append(str(page))
        else:
            chapter.blocks.append(_markup.preformatted(cell.source))
    return chapter


def _is_open(cell: nbformat.NotebookNode) -> bool:
    return "method" in cell.metadata.get("tags", ())


def _add_output(chapter: Chapter, output: nbformat.NotebookNode, markup: str) -> None:
    chapter.blocks.append(markup)
    if role := output.get("metadata", {}).get("cvu"):
        (chapter.findings if role == "finding" else chapter.cautions).append(markup)
    if _markup.image_kind(output.get("data", {})):
        chapter.figures.append((markup, _markup.description(output.data)))
