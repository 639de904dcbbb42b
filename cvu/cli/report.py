"""One self-contained page from executed notebooks: cautions, summary, contents, then the narrative."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
from jinja2 import Environment
from markdown_it import MarkdownIt

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")


@dataclass
class Chapter:
    id: str
    title: str = ""
    blocks: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def build(paths: Sequence[Path]) -> str:
    chapters = [_chapter(path, {other.stem for other in paths}) for path in paths]
    cautions = dict.fromkeys(caution for chapter in chapters for caution in chapter.cautions)
    template = Path(__file__).with_name("report.html").read_text("utf-8")
    has_gamma = any("Γ" in block for chapter in chapters for block in chapter.blocks)
    page = Environment(autoescape=True).from_string(template)
    return page.render(chapters=chapters, cautions=cautions, has_gamma=has_gamma)


def can_show(path: Path) -> bool:
    try:
        _chapter(path, set())
    except Exception:  # a damaged notebook can fail in JSON, in nbformat or here
        return False
    return True


def _chapter(path: Path, in_report: set[str]) -> Chapter:
    def relink(link: re.Match[str]) -> str:
        return f"[{link[1]}](#{link[2]})" if link[2] in in_report else link[1]

    chapter = Chapter(path.stem, path.stem)
    code: list[str] = []
    for number, cell in enumerate(nbformat.read(path, as_version=4).cells):
        if cell.cell_type == "code":
            code.append(cell.source)
        if code and (cell.cell_type != "code" or cell.outputs):
            source = html.escape("\n\n".join(code))
            chapter.blocks.append(f'<details class="code"><summary>code</summary><pre>{source}</pre></details>')
            code = []
        if cell.cell_type == "markdown":
            text = re.sub(r"\[([^\]]*)\]\((?!https?:)([^)]*?)(?:\.ipynb)?\)", relink, cell.source)
            if number == 0 and text.startswith("# "):
                chapter.title, _, text = text[2:].partition("\n")
            chapter.blocks.append(_MARKDOWN.render(re.sub(r"(?m)^#", "##", text)))
        for output in cell.get("outputs", []):
            chapter.blocks.append(_render(output))
            role = output.get("metadata", {}).get("cvu")
            if role:
                (chapter.findings if role == "finding" else chapter.cautions).append(chapter.blocks[-1])
    return chapter


def _render(output: nbformat.NotebookNode) -> str:
    data = output.get("data", {})
    text = html.escape(data.get("text/plain") or output.get("text", ""))
    if "image/png" in data:
        width = output.metadata.get("image/png", {}).get("width", 760)
        return f'<img width="{width}" alt="{text}" src="data:image/png;base64,{data["image/png"]}">'
    return str(data.get("text/html") or f"<pre>{text}</pre>")
