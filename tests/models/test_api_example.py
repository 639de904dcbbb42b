"""The manual's scorer, against a mock with the habits of real servers."""

import re
import runpy
import threading
from math import log
from pathlib import Path

import pytest
from mock_server import serving
from PIL import Image

from cvu import InputError, start

PAGE = Path(__file__).parents[2] / "docs/your-generative-model.md"
LIKELY = {"Yes": log(0.6), " yes": log(0.15), "No": log(0.25)}


@pytest.fixture(autouse=True)
def scorer(empty_store_and_folder, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    Path("scorer.py").write_text(re.search(r"(?s)cat > scorer.py <<'EOF'\n(.*?)EOF", PAGE.read_text("utf-8"))[1])


def score(texts=("a",)):
    return runpy.run_path("scorer.py")["score"]([Image.new("RGB", (8, 8))], list(texts))[0]


@pytest.mark.parametrize("path", ["/v1", "/v1/", "/v1/chat/completions"])
def test_the_address_may_be_the_base_or_the_whole(monkeypatch, path):
    with serving(lambda *_: LIKELY, monkeypatch, path):
        assert score() == pytest.approx([log(3)])


@pytest.mark.parametrize(
    ("top", "logit"),
    [({"yes": 0, "no": -9999}, 30), ({"no": 0, "x": -9999}, -30), ({"yes": log(0.9), "x": log(0.01)}, log(90))],
)
def test_a_word_with_no_probability_or_no_place_in_the_list_gives_a_bounded_logit(monkeypatch, top, logit):
    with serving(lambda *_: top, monkeypatch):
        assert score() == pytest.approx([logit])


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_asked_again(monkeypatch, status):
    replies = iter([(status, "busy"), LIKELY])
    with serving(lambda *_: next(replies), monkeypatch):
        assert score() == pytest.approx([log(3)])


def test_the_key_comes_from_the_environment_even_with_the_newline_of_its_file(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key\n")
    with serving(
        lambda *asked: LIKELY if asked[2]["Authorization"] == "Bearer made-up-key" else (401, ""), monkeypatch
    ):
        assert score() == pytest.approx([log(3)])


def test_several_questions_are_asked_at_once_and_keep_their_order(monkeypatch):
    together = threading.Barrier(4, timeout=30)

    def reply(_, question, __):
        together.wait()
        return {"yes": -0.01, "no": -5.01 - int(question[-2])}

    with serving(reply, monkeypatch):
        assert score("3102") == pytest.approx([8, 6, 5, 7])


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((400, "the picture is too large for made-up-key"), "the picture is too large for …"),
        ({"Sorry": log(0.999), "yes": -8, "no": -9}, "the model answers 'Sorry'"),
    ],
)
def test_the_run_stops_with_the_servers_reason(monkeypatch, small, reply, message):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    with serving(lambda *_: reply, monkeypatch), pytest.raises(InputError, match=message):
        start("py:scorer.py:score", small)


def test_another_server_is_asked_and_does_not_get_the_first_ones_scores(monkeypatch, small):
    with serving(lambda *_: LIKELY, monkeypatch):
        start("py:scorer.py:score", small)
    with serving(lambda *_: {"yes": -3, "no": -0.1}, monkeypatch) as other, pytest.raises(InputError, match="@v2"):
        start("py:scorer.py:score", small)
    assert 0 < other.asked < 20
