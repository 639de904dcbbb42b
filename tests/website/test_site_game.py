"""The first page's game, as a reader plays it. What it shows is held against notebook 09's own tables."""

import io
import re
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sight import IS_IN_VIEW

from cvu import lattice
from cvu.display.columns import number
from cvu.study.drawing import draw

pytestmark = pytest.mark.slow
CUES = ["color", "shape", "texture"]
EVERY_STATE = """() => [...Array(8).keys()].map((state) => {
  document.getElementById("game-again").click();
  const cues = [...document.querySelectorAll("#game-cues button")];
  cues.forEach((button, cue) => state >> cue & 1 && button.click());
  return {
    percent: [...document.querySelectorAll("#game .percent")].map((each) => each.textContent),
    worth: cues.map((button) => button.querySelector(".worth")?.textContent),
    says: document.getElementById("game-says").textContent,
  };
})"""
SCROLL_TO = """async (element, top) => {
  scrollBy({ top: element.getBoundingClientRect().top - top, behavior: "instant" });
  for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame);
}"""


def cue(page, name):
    return page.locator("#game-cues button", has_text=name)


def scenes_of(page):
    return [int(option.get_attribute("value")) for option in page.locator("#game option").all()]


def test_the_scenes_are_the_first_three_of_each_regime(visit, shipped_run):
    regimes = pd.Series(shipped_run.scenes.regime)
    assert scenes_of(visit("README.html")) == list(regimes.groupby(regimes).head(3).index)


def test_every_number_and_every_swap_is_notebook_09s(visit, cvu, no_kernel, no_drawing):
    page, verdicts = visit("README.html"), Counter()
    for scene in scenes_of(page):
        assert cvu("run", "09", "-p", "scene", scene, "-p", "backbones", "siglip", "--out", scene)[0] == 0
        probabilities, utilities, deltas, leads, counts = (
            pd.read_csv(f"{scene}/tables/scene_{name}.csv")
            for name in ["probabilities", "utilities", "deltas", "reversals", "counts"]
        )
        page.get_by_label("Scene", exact=True).select_option(str(scene))
        for label, observer in {"SigLIP": "siglip, direct", "Perfect counter": "oracle"}.items():
            page.get_by_label(label).check()
            for state, shown in enumerate(page.evaluate(EVERY_STATE)):
                name = lattice.state_name(state, CUES)
                here = f"observer == '{observer}' and state == '{name}'"
                worth = deltas.query(here).set_index("evidence").delta
                assert shown["worth"] == [number(worth[each], 2) if each in worth else None for each in CUES]
                if observer == "oracle" or not state:
                    n = counts[name].item()
                    assert Counter(shown["percent"]) == Counter({f"{number(100 / n, 1)}%": n, "0.0%": 25 - n})
                else:
                    expected = probabilities.query(f"state == '{name}'").probability
                    assert shown["percent"] == [f"{number(each, 1)}%" for each in expected]
                if state:
                    assert f"object {number(100 * np.exp(utilities.query(here).utility.item()), 1)}%." in shown["says"]
                swap = leads.query(f"observer == '{observer}' and history == '{name}'")
                assert ("have swapped places" in shown["says"]) == swap.reverses.any()
                for lead in swap.itertuples():
                    leader = lead.pair.replace("color", "colour").split("-")[lead.after < 0]
                    margin = 1e-9 if observer == "oracle" else 0.05
                    is_level = min(abs(lead.before), abs(lead.after)) <= margin
                    words = "swapped" if lead.reverses else "level" if is_level else f"{leader} was ahead"
                    assert words in shown["says"] and f"Of the {counts[name].item()} objects" in shown["says"]
                    has_leader = abs(lead.after) > margin
                    leading = re.findall(r"(\w+) (?:still )?leads", shown["says"])
                    assert leading == [leader] if has_leader else "neither cue leads now" in shown["says"]
                    assert " to ".join(number(each, 2) for each in worth.sort_values(ascending=False)) in shown["says"]
                    by_counting = leads.query(f"observer == 'oracle' and history == '{name}'").reverses.item()
                    assert ("no such swap" in shown["says"]) == (lead.reverses and not by_counting)
                    verdicts[words.split()[-1], has_leader, by_counting] += 1
    assert set(verdicts) >= {("level", False, False), ("level", True, False), ("ahead", True, False)}
    assert set(verdicts) >= {("swapped", True, False), ("swapped", True, True)}


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_reader_uncovers_cues_and_sees_the_studys_pictures(visit, width, press, scheme, shipped_run):
    page, scene = visit("README.html", width, color_scheme=scheme), shipped_run.scenes[[0]]
    assert page.locator("html").get_attribute("data-theme") == scheme and page.locator("#still").is_hidden()
    assert "the orange wavy circle" in page.locator("#game-query").inner_text()

    target, stimuli = scene.target[0], shipped_run.stimuli
    views = {state: stimuli.picture(stimuli.crop_index(scene, state)[0, target]) for state in range(1, 8)}
    views[0] = draw(stimuli.study.style, {})

    def pixels(picture):
        return np.array(picture.convert("RGB").resize((32, 32)), float)

    def state_in_view():
        seen = pixels(Image.open(io.BytesIO(page.locator("#game .target .picture").screenshot())))
        return min(views, key=lambda state: np.abs(pixels(views[state]) - seen).mean())

    assert state_in_view() == 0
    press(cue(page, "Shape"))
    assert state_in_view() == 0b010
    said = page.get_by_role("status").inner_text()
    assert "Colour and texture have swapped places" in said and "1.60 to 0.53" in said and "2.06 to 0.47" in said
    assert "Of the 8 objects that match in shape, colour would leave 5 and texture 1." in said
    press(page.get_by_label("Perfect counter"))
    assert "2.08" in cue(page, "Texture").inner_text()
    press(cue(page, "Colour"))
    assert state_in_view() == 0b011
    press(cue(page, "Shape"))
    assert state_in_view() == 0b001
    press(page.get_by_role("button", name="Next scene"))
    assert set(page.locator("#game .percent").all_inner_texts()) == {"4.0%"}
    assert page.locator("#game select").input_value() == "1"


@pytest.mark.parametrize("button", ["Next scene", "Start again"])
def test_on_a_phone_a_new_search_begins_with_its_query_in_view(visit, button):
    page = visit("README.html", 375)
    page.get_by_role("button", name=button).evaluate("it => it.scrollIntoView({block: 'center', behavior: 'instant'})")
    assert not page.evaluate(IS_IN_VIEW, "#game-query")
    page.get_by_role("button", name=button).tap()
    page.wait_for_function(IS_IN_VIEW, arg="#game-query")


def test_on_a_phone_nothing_floats_over_the_cues(visit):
    """A theme's button may appear only as the reader scrolls up, so the cues come down the screen from its top."""
    page = visit("README.html", 375)
    for top in range(100, 640, 20):
        page.locator("#game-cues").evaluate(SCROLL_TO, top)
        assert all(page.evaluate(IS_IN_VIEW, f"#game-cues button:nth-child({k})") for k in (1, 2, 3)), top


@pytest.mark.parametrize("word", ["reversal", "SigLIP"])
def test_a_word_is_explained_before_the_game_or_a_finding_uses_it(visit, word):
    page = visit("README.html")
    first = page.locator("article p:visible", has_text=word).first
    assert word in first.locator("strong").all_inner_texts()  # the book puts a word in bold where it defines it
    assert first.bounding_box()["y"] < page.locator("#game").bounding_box()["y"]


def test_the_keyboard_plays_it_without_turning_the_page(visit):
    page = visit("README.html")
    cue(page, "Colour").focus()
    for key in ["Enter", "Space", "Tab", "Space"]:  # uncover colour, hide it, and uncover shape
        page.keyboard.press(key)
    assert [each.get_attribute("aria-pressed") for each in cue(page, "").all()] == ["false", "true", "false"]
    for key in ["Tab", "Tab", "ArrowRight"]:  # elsewhere, that arrow leads to the next page
        page.keyboard.press(key)
    assert page.get_by_role("status").inner_text().endswith("The counter gives the boxed object 12.5%.")
    for key in ["Tab", "Enter", "ArrowRight", "Tab", "Enter", "Tab", "ArrowDown"]:
        page.keyboard.press(key)
    assert page.locator("#game select").input_value() == "2" and page.url.endswith("README.html")


def test_without_scripts_figure_1_stands_in(visit, width):
    page = visit("README.html", width, java_script_enabled=False)
    assert page.locator("#game").is_hidden()
    assert page.locator("#still img[src$='figure1.png']").is_visible()
    assert "reversal" in page.locator("#still").inner_text()


def test_it_is_under_a_megabyte(visit):
    page, files = visit("notebooks/00_introduction.html"), set()
    page.on("request", lambda request: files.add(Path(url2pathname(urlsplit(request.url).path))))
    page.goto(page.url.replace("notebooks/00_introduction", "README"), wait_until="networkidle")
    sizes = [file.stat().st_size for file in files if file.name.startswith("game")]
    assert len(sizes) == 4 and sum(sizes) < 1_000_000
