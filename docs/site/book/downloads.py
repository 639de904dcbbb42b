"""What a reader can take away: each notebook with its source, and all of the code."""

import json
import shutil
from functools import cache
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from book.origin import Origin

MARK = "<!-- site: the code -->"
origin_of = cache(Origin.of)


def built_from(origin: Origin) -> str:
    if not origin.commit:
        return "This site was built from a copy whose commit git could not tell."
    edits = ", with edits that were not committed" * origin.is_edited
    return f"This site was built from commit <code>{origin.commit[:12]}</code>{edits}."


def how_to_get(origin: Origin, site: Path, page: str) -> str:
    if origin.repository:
        where = f"Its repository is <{origin.repository}>." if origin.repository.startswith("http") else ""
        commands = f"git clone {origin.repository} cvu\ncd cvu\ngit checkout {origin.commit[:12]}"
    else:
        name = f"{origin.folder}.zip"
        link = f'<a href="{"../" * page.count("/")}{name}" download>{name}</a>'
        where = f"Download {link} ({(site / name).stat().st_size / 1e6:.0f} MB), which serves as a clone."
        commands = f"unzip {name}\ncd {origin.folder}"
    return f"**Get the code.** {built_from(origin)} {where}\n\n```text\n{commands}\n```"


def write_archive(app: Sphinx) -> None:
    origin = origin_of(Path(app.srcdir))
    if not origin.repository:
        origin.write_archive(Path(app.outdir, f"{origin.folder}.zip"))


def write_sources(app: Sphinx, error: Exception | None) -> None:
    """Each .py joins its .ipynb. A page opened as a file can only show another file, so `study.js` loads a script."""
    if error is None:
        sources = Path(app.outdir, "_sources")
        for path in Path(app.srcdir).glob("notebooks/[0-9]*.py"):
            shutil.copy(path, sources / "notebooks")
        for path in [path for path in sources.rglob("*.*") if path.suffix != ".js"]:
            arguments = json.dumps([path.name, path.read_text("utf-8")])
            Path(f"{path}.js").write_text(f"saveFile(...{arguments});\n", "utf-8")


def complete(app: Sphinx, page: str, source: list[str]) -> None:
    source[0] = source[0].replace(MARK, how_to_get(origin_of(Path(app.srcdir)), Path(app.outdir), page))


def add_to_theme(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: nodes.document | None
) -> None:
    context["theme_extra_footer"] = built_from(origin_of(Path(app.srcdir)))
    for menu in (each["buttons"] for each in context["header_buttons"] if each["label"] == "download-buttons"):
        if page.startswith("notebooks/"):
            source = context["pathto"](f"_sources/{page}.py", 1)
            menu.insert(1, menu[0] | {"url": source, "text": ".py", "tooltip": "Download its jupytext source"})
            menu[0]["tooltip"] = "Download the notebook"
        code = context["pathto"]("docs/reference").rstrip("#") + "#installing"
        menu.append({"type": "link", "url": code, "text": "Get the code", "icon": "fas fa-box"})


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_archive)
    app.connect("build-finished", write_sources)
    app.connect("source-read", complete)
    app.connect("html-page-context", add_to_theme, priority=600)  # after the theme has made the menu
