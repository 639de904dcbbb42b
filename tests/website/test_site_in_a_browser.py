"""Reading the site, and taking things from it, at a desktop's width and a phone's."""

import re
from pathlib import Path

import pytest
from sight import IS_IN_VIEW

from cvu.runner.results import report

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow

# With every fold open: each box that holds more than it shows, and whether it says so.
OVERFLOWING = """async () => {
  for (const fold of document.querySelectorAll("details")) fold.open = true;
  for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame);
  const hints = (box) => getComputedStyle(box, "::before").display !== "none";
  const boxes = [document.documentElement, ...document.querySelectorAll("article *, body > section *")];
  return boxes
    .filter((box) => box === boxes[0] || getComputedStyle(box).overflowX !== "visible")
    .filter((box) => box.scrollWidth > box.clientWidth + 1 && box.clientWidth > 1)
    .map((box) => [box.innerText.slice(0, 60), box.matches(".sideways") && hints(box)]);
}"""
HINTS = "all => all.filter((box) => getComputedStyle(box, '::before').display !== 'none').length"


@pytest.fixture(scope="module")
def report_page(tmp_path_factory):
    path = tmp_path_factory.mktemp("results") / "report.html"
    path.write_text(report.build(sorted(ROOT.glob("notebooks/*.ipynb"))), "utf-8")
    return path


def test_nothing_is_cut_on_a_desktop_and_what_scrolls_on_a_phone_says_so(visit, site, width):
    page, scrolling = visit("README.html", width), 0
    for path in (path for path in site.rglob("*.html") if "_static" not in path.parts):
        page.goto(path.as_uri())
        boxes = page.evaluate(OVERFLOWING)
        assert [text for text, says_so in boxes if width == 1280 or not says_so] == [], path.name
        assert page.evaluate("innerWidth") == width  # a phone would zoom out of a page that is too wide
        assert width == 375 or page.locator(".sideways").evaluate_all(HINTS) == 0
        scrolling += len(boxes)
    assert bool(scrolling) == (width == 375)


@pytest.mark.parametrize("tablet", [1024, 1199])
def test_on_a_tablet_a_wide_table_scrolls_in_its_own_box_and_the_page_does_not(visit, site, tablet):
    page = visit("README.html", tablet)
    crowded = [path for path in site.rglob("*.html") if "sideways crowded" in path.read_text("utf-8")]
    assert crowded
    for path in crowded:
        page.goto(path.as_uri())
        assert [text for text, says_so in page.evaluate(OVERFLOWING) if not says_so] == [], path.name


def test_the_sidebar_shows_the_present_page(visit, site, width, press):
    page = visit("README.html", width)
    for name in ["README", "docs/architecture", "notebooks/01_setup_validity", "notebooks/21_token_pruning"]:
        page.goto((site / f"{name}.html").as_uri())
        if width == 375:
            press(page.locator(".primary-toggle"))
        page.wait_for_function(IS_IN_VIEW, arg=".bd-docs-nav li.current > a")
        assert page.locator(".bd-docs-nav li.current > a").inner_text() in page.locator("article h1").text_content()


def test_the_reports_first_screen_has_the_main_answer(visit, report_page):
    box = visit(report_page, 1280).locator(".answer").first.bounding_box()
    assert box["y"] + box["height"] < 720


def test_the_report_cuts_nothing_on_a_desktop_and_what_scrolls_on_a_phone_says_so(visit, report_page, width):
    page = visit(report_page, width)
    assert [text for text, says_so in page.evaluate(OVERFLOWING) if width == 1280 or not says_so] == []
    assert page.locator("table").evaluate_all("all => all.every((table) => table.getBoundingClientRect().left >= 0)")
    equations = [each.bounding_box() for each in page.locator("math[display=block]").all()]
    assert equations and all(box["x"] >= 0 and box["x"] + box["width"] <= width for box in equations)


def test_an_equation_that_cannot_fit_says_so(visit, report_page):
    page = visit(report_page, 375)
    page.locator("math[display=block] > mrow").first.evaluate("row => row.innerHTML = row.innerHTML.repeat(4)")
    page.evaluate(OVERFLOWING)
    assert page.locator(".sideways:has(math)").evaluate_all(HINTS) == 1


def test_a_tap_enlarges_a_figure_and_another_shrinks_it(visit, report_page):
    for name in ["notebooks/00_introduction.html", report_page]:
        figure = visit(name, 375, java_script_enabled=False).locator("img[alt^='Figure 1.']").first
        widths = []
        for _ in range(2):
            figure.locator("..").tap()
            widths.append(figure.bounding_box()["width"])
        assert widths[0] >= 750 and widths[1] <= 375


def test_a_notebook_and_its_source_can_be_downloaded(visit, width, press):
    page = visit("notebooks/02_confirmation.html", width)
    for suffix in [".ipynb", ".py"]:
        menu = page.get_by_label("Download this page")
        menu.tap() if width == 375 else menu.hover()
        with page.expect_download() as download:
            press(page.locator(".dropdown-download-buttons a", has_text=suffix))
        assert download.value.suggested_filename == f"02_confirmation{suffix}"
        assert download.value.path().read_bytes() == (ROOT / f"notebooks/02_confirmation{suffix}").read_bytes()


@pytest.fixture
def copy_all(visit):
    """What each of a page's buttons copies."""

    def copy_all(name, width=1280):
        page, copied = visit(name, width, permissions=["clipboard-read", "clipboard-write"]), []
        for button in page.locator("button.copybtn").all():
            button.evaluate("it => it.scrollIntoView({block: 'center', behavior: 'instant'})")
            button.tap() if width == 375 else button.click()
            copied.append(page.evaluate("navigator.clipboard.readText()").strip())
        return copied

    return copy_all


def test_every_command_and_bibtex_entry_is_copied_whole(copy_all, width):
    written = re.findall(r"(?ms)^```\w+\n(.*?)\n```", (ROOT / "README.md").read_text("utf-8"))
    assert copy_all("README.html", width)[1:] == written  # the site adds the first, which gets the code
    assert written[:2] == ["make study", "make test"] and "@misc" in written[-1]


def test_the_first_button_of_your_model_copies_one_command(copy_all):
    assert copy_all("docs/your-model.html")[0] == "cvu run -p backbones hf:./my-model"


@pytest.mark.filterwarnings("ignore:.*(validity check|one condition|Only fixed sets)")
def test_each_example_of_the_python_page_runs_as_it_is_copied(copy_all, site):
    examples = copy_all("docs/site/python.html")
    assert len(examples) > (site / "docs/site/python.html").read_text("utf-8").count('class="sig sig-object')
    for example in examples:
        exec(example, {"__name__": "__main__"})


def test_the_phones_contents_close_on_the_section_that_was_chosen(visit):
    page = visit("notebooks/02_confirmation.html", 375)
    page.locator(".secondary-toggle").tap()
    page.locator("dialog[open]").get_by_text("The result").tap()
    page.locator("#pst-secondary-sidebar-modal").wait_for(state="hidden")
    page.wait_for_function("Math.abs(document.getElementById('the-result').getBoundingClientRect().top - 100) < 60")
