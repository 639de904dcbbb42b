"""report.html shows whatever a notebook holds, and needs no other file."""

import base64
import io
from pathlib import Path
from urllib.parse import unquote

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output, new_raw_cell
from PIL import Image

from cvu._io.files import NOTEBOOKS
from cvu.runner.results import report

SVG = '<svg xmlns="http://www.w3.org/2000/svg"><text>é</text></svg>'


def picture(kind="PNG"):
    Image.new("RGB", (2, 2), "red").save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def page_of(*cells):
    cells = [new_markdown_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    nbformat.write(new_notebook(cells=cells), "mine.ipynb")
    return BeautifulSoup(report.build([Path("mine.ipynb")]), "html.parser")


def showing(kind, content):
    forms = {"text/plain": "<IPython.core.display.Thing object>", kind: content}
    return new_code_cell("thing", outputs=[new_output("display_data", forms)])


def embedded(image):
    header, _, content = image["src"].partition(";base64,")
    return header.removeprefix("data:"), base64.b64decode(content)


@pytest.mark.parametrize(
    ("kind", "content", "selector", "text"),
    [
        ("text/markdown", "A **bold** claim", "strong", "bold"),
        ("text/markdown", "| a |\n| - |\n| 1 |", "td", "1"),
        ("text/latex", r"$\displaystyle \frac{\Gamma}{2}$", "mfrac", "Γ2"),
        ("text/latex", r"\begin{align}a &= b\end{align}", "mtable mi", "a"),
        ("text/latex", "$\\displaystyle \na\n- b\n $", "math", "a−b"),
        ("text/latex", r"$$\begin{aligned}a &= b\end{aligned}$$", "mtable", "a=b"),
        ("text/latex", "Mean is 3", "section > pre", "Mean is 3"),
        ("text/markdown", "From $5 to $6, or $x^2$", "math", "x2"),
        ("text/markdown", '<div><font color="red">a</font> <model> &amp;</div>', "div:has(> font)", "a <model> &"),
        ("text/html", "<kbd>x</kbd>", "kbd", "x"),
        ("application/json", {"a": "<b>"}, "section > pre", '{\n "a": "<b>"\n}'),
    ],
)
def test_an_output_is_shown_in_its_rich_form(kind, content, selector, text):
    page = page_of(showing(kind, content))
    assert page.section.select_one(selector).text == text
    assert "IPython" not in str(page)


@pytest.mark.parametrize(
    ("kind", "content"), [("image/svg+xml", SVG.encode()), ("image/png", picture()), ("image/jpeg", picture("JPEG"))]
)
def test_a_picture_is_embedded(kind, content):
    page = page_of(showing(kind, SVG if "svg" in kind else base64.b64encode(content).decode()))
    assert embedded(page.section.img) == (kind, content)
    assert "IPython" not in str(page)


def test_a_markdown_image_is_embedded_from_a_file_or_an_attachment():
    Path("my plot.png").write_bytes(picture())
    attached = new_markdown_cell("![pasted](attachment:a.png)")
    attached.attachments = {"a.png": {"image/png": base64.b64encode(picture()).decode()}}
    page = page_of("![my plot](my%20plot.png)", '<img alt="tag" src="my plot.png" width="9">', attached)
    assert [image["alt"] for image in page.select("img")] == ["my plot", "tag", "pasted"]
    assert {embedded(image) for image in page.select("img")} == {("image/png", picture())}


def test_an_image_that_cannot_be_embedded_is_named_and_never_fetched():
    Path("notes.txt").write_text("private")
    page = page_of("![a](gone.png) ![b](https://example.invalid/b.png) ![c](notes.txt)")
    assert not page.select("[src]")
    assert "a: gone.png was not read" in page.text and "c: notes.txt was not read" in page.text
    assert page.section.a["href"] == "https://example.invalid/b.png"


def test_code_in_markdown_stays_as_written():
    code = "# comment\nx = a[0](b.ipynb) * $y$\n"
    page = page_of(f"# Title\n\n## Part\n\n```python\n{code}```")
    assert (page.section.h2.text, page.section.h3.text, page.section.code.text) == ("Title", "Part", code)


@pytest.mark.parametrize(
    "text", ["<script>alert(1)</script>", "a <model> b", "from $5 to $6", "x < y & z", "a<b and c>d"]
)
def test_a_users_text_stays_text(text):
    for cell in (text, f"# {text}", showing("text/markdown", text), new_raw_cell(text), new_code_cell(text)):
        page = page_of(cell)
        assert text in page.section.text
        assert not page.select("script, model, math")


def test_no_markup_gets_in_by_an_attribute_or_a_formula():
    page = page_of('<b onclick="x()">b</b> <a href="javascript:x()">a</a>', r"$\text{<script>x</script>}$ $\frac{$")
    assert not page.select("script, [onclick], [href^=javascript]")
    assert page.math.text == "<script>x</script>"


@pytest.mark.parametrize("markup", ["<details><div>", "</div></section>", "<table><tr><td>", "<![0] x"])
def test_an_output_with_loose_tags_does_not_swallow_what_follows(markup):
    assert page_of(showing("text/html", markup), "next").select_one("section > div > p").text == "next"


def test_an_output_that_cannot_be_shown_says_so_and_costs_no_other():
    pdf = showing("application/pdf", "")
    del pdf.outputs[0].data["text/plain"]
    unsized = showing("image/png", base64.b64encode(picture()).decode())
    unsized.outputs[0].metadata["image/png"] = None
    page = page_of(pdf, unsized)
    assert "see this output: application/pdf" in page.text and page.section.img


def test_a_title_keeps_its_formula_in_the_contents():
    page = page_of(r"# Gain $\frac{1}{2}$ of [it](https://example.invalid)")
    assert page.section.h2.mfrac and page.nav.mfrac and len(page.nav("a")) == 1


def test_an_anchor_of_ones_own_can_be_linked_to():
    page = page_of('<a name="here"></a>text <a id="there"></a> [a](#here) [b](#there)')
    assert [a["href"] for a in page.section.select("a[href]")] == ["#" + a["id"] for a in page.select("a[id]")]


def test_links_lead_to_this_page_or_the_web():
    page = page_of("# T\n## My part\n[a](#My-part) [b](mine.ipynb) [c](other.ipynb) [d](https://example.invalid)")
    assert {a.text: a["href"] for a in page.section("a")} == {
        "a": "#mine/my-part",
        "b": "#mine",
        "d": "https://example.invalid",
    }
    assert page.find(id="mine/my-part").text == "My part"


def test_printed_text_and_an_expected_error_lose_their_colour_codes():
    error = new_output("error", ename="E", evalue="", traceback=["\x1b[31mValueError\x1b[0m: <no>"])
    page = page_of(new_code_cell("f()", outputs=[new_output("stream", text="\x1b[1mhi\x1b[0m"), error]))
    assert [pre.text for pre in page("pre")] == ["f()", "hi", "ValueError: <no>"]


def book(*numbers):
    paths = [path for number in numbers for path in sorted(NOTEBOOKS.glob(f"{number}_*.ipynb"))]
    return BeautifulSoup(report.build(paths), "html.parser")


def text_before_the_contents(page):
    return " ".join(f"{page.header.text} {page.find(id='summary').text}".split())


def test_the_studys_report_opens_with_the_task_the_models_and_the_main_answer():
    page = book("0[0-7]")
    opening, main = " ".join(page.header.text.split()), page.find(id="02_confirmation").select_one(".answer")
    places = [opening.index(text) for text in ["The task.", "google/siglip-base", "google/siglip2-base", main.text]]
    assert places == sorted(places) and not page.nav.find_all_previous("img")
    in_chapters = [each.text for each in page.select("section .answer")]
    in_summary = [each.text for each in page.select("#summary .answer")]
    assert in_summary == [text for text in in_chapters if text != main.text] and len(in_summary) > 8


def test_without_notebook_02_no_answer_stands_for_the_whole():
    page = book("05")
    assert "The task." in page.header.text and not page.header.select(".answer")
    assert len(page.select("#summary .answer")) == 2


@pytest.mark.parametrize(("number", "run"), [("19", "digits"), ("20", "198 photographs"), ("21", "405 photographs")])
def test_a_notebook_with_a_task_of_its_own_opens_with_that(number, run):
    page = book(number)
    said = text_before_the_contents(page)
    assert page.h1.text == page.title.text == page.section.h2.text
    assert said.index(" ".join(page.section.p.text.split())) < said.index(run) < said.index("How to read an answer")
    assert "Γ" not in said and "Fang" not in said


def test_a_users_notebook_opens_with_its_own_words():
    finding = new_output("display_data", {"text/html": "<p>It pays.</p>"}, metadata={"cvu": "finding"})
    page = page_of("# Mine & *yours*\n\nWhat I ask.\n\nDetails.", new_code_cell("f()", outputs=[finding]))
    assert text_before_the_contents(page) == "Mine & yours What I ask. It pays."
    assert page.title.text == "Mine & yours" and not page.find(id="elsewhere")


@pytest.mark.parametrize(("old", "new", "is_folded"), [("", "", False), ("96.0", "95.0", True), ("siglip2", "a", True)])
def test_the_prose_about_our_run_is_folded_away_from_any_other_results(old, new, is_folded):
    path = Path("02_confirmation.ipynb")
    path.write_text((NOTEBOOKS / path).read_text("utf-8").replace(old, new), "utf-8")
    ours = BeautifulSoup(report.build([path]), "html.parser")("strong", string="What we found with the SigLIPs.")
    assert ours and {bool(each.find_parent("details")) for each in ours} == {is_folded}


def test_the_studys_report_needs_nothing_else():
    page = book("0[0-2]")
    assert all(each["src"].startswith("data:") for each in page.select("[src]"))
    assert page.select("math") and not page.select("script") and "$$" not in page.text


def test_the_report_links_the_paper_and_says_where_the_rest_of_the_book_is():
    for page in (book("*"), book("0[0-7]")):
        ids = {each["id"] for each in page.select("[id]")}
        assert {unquote(link["href"][1:]) for link in page.select("a[href^='#']")} <= ids
    assert page.find("a", href="https://arxiv.org/abs/2608.28316")
    absent = page.find("a", string="99")
    assert absent["title"] == "Not in this report: 99_conclusions.ipynb"
    assert "notebooks/99_conclusions.ipynb" in page.select_one(absent["href"]).text

    assert "99_conclusions" not in book("99").find(id="elsewhere").text


def test_a_markdown_image_among_the_results_is_that_of_this_run(cvu, no_kernel):
    Path("figures").mkdir()
    Path("figures/mine.png").write_bytes(picture())
    Path("mine.py").write_text(
        "# %% [markdown]\n# ![again](figures/mine.png)\n\n# %%\n"
        "import cvu, matplotlib.figure\ncvu.show_figure(matplotlib.figure.Figure((1, 1)), 'mine', 'Mine.')"
    )
    assert cvu("run", "mine.py")[0] == 0
    page = BeautifulSoup(Path("results/report.html").read_text("utf-8"), "html.parser")
    assert embedded(page.find(alt="again"))[1] == Path("results/figures/mine.png").read_bytes()
