"""The Python page has an entry for each name that the manual lists as public, and the manual links to it."""

import re
from pathlib import Path

from sphinx.application import Sphinx

MANUAL, PYTHON, HEADING = "docs/reference", "docs/site/python", "\n## Python\n"
FIRST_CELL = re.compile(r"(?m)^\| `.*? \|")
NAME = re.compile(r"`([\w.]+)[^`]*`")


def entry(name: str) -> str:
    owner, _, last = f".{name}".rpartition(".")
    kind = "class" if last[0].isupper() else "function" if owner == owner.lower() else "method"
    return f"\n.. auto{kind}:: cvu.{name}\n"


def complete(app: Sphinx, page: str, source: list[str]) -> None:
    if page == PYTHON:
        section = Path(app.srcdir, f"{MANUAL}.md").read_text("utf-8").partition(HEADING)[2]
        source[0] += "".join(entry(name) for cell in FIRST_CELL.findall(section) for name in NAME.findall(cell))
    elif page == MANUAL:
        before, _, section = source[0].partition(HEADING)
        section = FIRST_CELL.sub(lambda cell: NAME.sub(r"[\g<0>](#cvu.\1)", cell[0]), section)
        source[0] = before + HEADING + section.replace("the site's Python reference", f"the {{doc}}`/{PYTHON}`")


def setup(app: Sphinx) -> None:
    app.connect("source-read", complete)
