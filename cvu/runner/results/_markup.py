"""What a notebook holds, as HTML that needs no other file."""

import base64
import html
import json
import mimetypes
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import click
import nh3
from bs4 import BeautifulSoup, ParserRejectedMarkup, Tag
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from cvu._io.errors import InputError
from cvu._io.files import NOTEBOOKS, read_bytes
from cvu.display._maths import to_mathml
from cvu.runner.results import narrow

Bundle = Mapping[str, Any]  # one output in several forms, by MIME type
MAX_IMAGE_BYTES = 20_000_000
IMAGES = ("image/svg+xml", "image/png", "image/jpeg", "image/gif", "image/webp")
_TAGS = nh3.ALLOWED_TAGS | {"font"}
_ATTRIBUTES = nh3.ALLOWED_ATTRIBUTES | {
    "*": {"class", "style", "title"},
    "a": {"href", "id", "name"},
    "details": {"open"},
    "font": {"color", "size"},
}
BOOK = {path.stem for path in NOTEBOOKS.glob("[0-9]*.py")}
_SCHEMES = nh3.ALLOWED_URL_SCHEMES | {"attachment", "data"}


def parse(markup: str) -> BeautifulSoup:
    try:
        return BeautifulSoup(f"<div>{markup}</div>", "html.parser")
    except ParserRejectedMarkup:
        return parse(preformatted(markup))


def _one_tag(_: Any, tokens: Sequence[Token], position: int, *__: Any) -> str:
    """The tags of prose work as in Jupyter. Anything else in angle brackets is text, as in "a<b and c>d"."""
    content = tokens[position].content
    is_prose = all(
        tag.name in _TAGS and all(value or key in _ATTRIBUTES.get(tag.name, ()) for key, value in tag.attrs.items())
        for tag in parse(content.replace("</", "<")).find_all()
    )
    return content if is_prose else html.escape(content)


_TAG_BY_TAG = MarkdownIt("zero", {"html": True}).enable(["html_inline", "entity"])
_TAG_BY_TAG.add_render_rule("html_inline", _one_tag)
_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"]).use(amsmath_plugin)
# As in pandoc, a formula has no space inside its dollars, so that prices stay text.
_MARKDOWN.use(dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False, double_inline=True)
_MARKDOWN.add_render_rule("html_inline", _one_tag)
_MARKDOWN.add_render_rule("html_block", lambda _, tokens, at, *__: _TAG_BY_TAG.renderInline(tokens[at].content))


def preformatted(text: str) -> str:
    return f"<pre>{html.escape(click.unstyle(text))}</pre>"


def description(bundle: Bundle) -> str:
    """The first line of the plain form, unless that is only an object's repr."""
    text = bundle.get("text/plain", "").partition("\n")[0]
    return "" if text.startswith("<") and text.endswith(">") else text


def image_kind(bundle: Bundle) -> str:
    """The MIME type of its best picture, or nothing."""
    return next((kind for kind in IMAGES if kind in bundle), "")


def _data_url(bundle: Bundle) -> str:
    kind = image_kind(bundle)
    is_text = kind == "image/svg+xml" and bundle[kind].lstrip().startswith("<")
    content = base64.b64encode(bundle[kind].encode()).decode() if is_text else bundle.get(kind, "")
    return f"data:{kind};base64,{''.join(content.split())}" if kind else ""


def _place(notebook: str, section: str) -> str:
    """An id. Jupyter links to a heading as "Why-so?", and GitHub as "why-so", so both have to lead here."""
    slug = re.sub(r"[^\w-]", "", section.replace(" ", "-")).lower()
    return f"{notebook}/{slug}"


@dataclass(frozen=True)
class Renderer:
    """For the notebook called `name`, on a page that also has the `others`. Its pictures are sought in `folders`."""

    name: str
    others: Collection[str]
    folders: Sequence[Path]

    def markdown(self, text: str, attachments: Mapping[str, Bundle] | None = None) -> BeautifulSoup:
        markup = _MARKDOWN.render(text)
        page = parse(nh3.clean(markup, tags=_TAGS, attributes=_ATTRIBUTES, url_schemes=_SCHEMES, link_rel=None))
        for anchor in page.select("a[id], a[name]"):
            anchor["id"] = _place(self.name, str(anchor.attrs.pop("name", anchor.get("id"))))
        for heading in page.select("h1, h2, h3, h4, h5, h6"):  # the page has a title of its own
            heading.name = f"h{min(int(heading.name[1]) + 1, 6)}"
            heading["id"] = _place(self.name, heading.get_text())
        for formula in page.select(".math"):
            with suppress(Exception):  # the converter's errors have no common class, and the TeX then stays
                typeset = parse(to_mathml(formula.get_text(), is_block=formula.name == "div"))
                formula.clear()
                formula.extend(typeset.select("math"))
        for link in page.select("a[href]"):
            self._relink(link)
        return narrow.fit(self._with_pictures(page, attachments or {}))

    def output(self, output: Mapping[str, Any]) -> str:
        bundle = output.get("data", {})
        if kind := image_kind(bundle):
            width = (output.get("metadata", {}).get(kind) or {}).get("width")
            size = f' width="{html.escape(str(width))}"' if width else ""
            picture = f'<img{size} alt="{html.escape(description(bundle))}" src="{html.escape(_data_url(bundle))}">'
            return str(narrow.fit(parse(picture)))
        if "text/html" in bundle:  # parsing closes what was left open, which would swallow the rest of the page
            page = narrow.fit(self._with_pictures(parse(bundle["text/html"]), {}))
            page.select("div")[0].unwrap()
            return str(page)
        if "text/markdown" in bundle:
            return str(self.markdown(bundle["text/markdown"]))
        if "text/latex" in bundle:
            tex = " ".join(bundle["text/latex"].split())
            formula = self.markdown(f"{tex[:-2]}$" if tex.endswith(" $") else tex)  # from Math("x ")
            return str(formula) if formula.math else preformatted(bundle["text/latex"])
        if "application/json" in bundle:
            return preformatted(json.dumps(bundle["application/json"], indent=1, ensure_ascii=False))
        if bundle and "text/plain" not in bundle:
            return f"<p><i>[Open the notebook to see this output: {html.escape(', '.join(bundle))}]</i></p>"
        return preformatted(bundle.get("text/plain") or output.get("text") or "\n".join(output.get("traceback", ())))

    def _relink(self, link: Tag) -> None:
        """A link to another file would lead nowhere. One to a file of the project leads to the note on those."""
        file, _, section = unquote(str(link["href"])).partition("#")
        name = Path(file).name.removesuffix(".ipynb").removesuffix(".py") if file else self.name
        if file.startswith(("http:", "https:", "mailto:")):
            return
        if name in self.others:
            link["href"] = "#" + quote(_place(name, section) if section else name)
        elif self.name in BOOK or name in BOOK:
            link.attrs.update(href="#elsewhere", title=f"Not in this report: {file}")
        else:
            link.unwrap()

    def _with_pictures(self, page: BeautifulSoup, attachments: Mapping[str, Bundle]) -> BeautifulSoup:
        for picture in page.select('img[src]:not([src^="data:"])'):
            source = unquote(str(picture["src"]))
            if url := _data_url(attachments.get(source.removeprefix("attachment:")) or self._file(source)):
                picture["src"] = url
                continue
            is_remote = source.startswith(("http:", "https:"))
            note = page.new_tag("a", href=str(picture["src"])) if is_remote else page.new_tag("i")
            note.string = f"[{picture.get('alt') or 'A picture'}: {source}{'' if is_remote else ' was not read'}]"
            picture.replace_with(note)
        return page

    def _file(self, source: str) -> Bundle:
        kind = mimetypes.guess_type(Path(source).name)[0]
        for folder in self.folders if kind in IMAGES else ():
            with suppress(InputError, ValueError):
                return {str(kind): base64.b64encode(read_bytes(folder / source, MAX_IMAGE_BYTES)).decode()}
        return {}
