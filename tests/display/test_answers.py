"""A chapter's answer: its verdict, and the numbers behind it."""

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from cvu import show
from cvu.display.answers import NO_VERDICT, Answer, counted, range_of, reliable, verdict

TABLE = pd.DataFrame({"backbone": list("aabb"), "gamma": [70.0, 80, 1, -2]})


def with_marks(*marks):
    return TABLE.assign(valid=pd.array(marks, "boolean"))


@pytest.mark.parametrize(
    ("holds", "said"),
    [
        ("1111", "Yes, in 4 of 4 tests."),
        ("0000", "No, in 4 of 4 tests."),
        ("0111", "Mixed: yes in 3 of 4 tests. For b alone, it is yes."),
        ("0100", "Mixed: yes in 1 of 4 tests."),
    ],
)
def test_a_verdict_is_as_wide_as_its_evidence(holds, said):
    assert str(verdict(TABLE, map(int, holds))) == said


def test_an_invalid_backbone_is_in_neither_the_verdict_nor_its_numbers():
    table = with_marks(True, True, False, False)
    found = verdict(table, table.gamma > 10)
    assert str(found) == "Yes, in 2 of 2 tests. Tests left out because the validity check fails: 2."
    assert (found.backbones, range_of(table, "gamma")) == (("a",), "70–80 points")


def test_if_all_are_invalid_there_are_numbers_and_no_verdict():
    table = with_marks(False, False, False, False)
    assert str(verdict(table, [True] * 4)) == "No verdict. The validity check fails."
    assert range_of(table, "gamma") == "−2 to 80 points"


def test_a_test_that_its_interval_has_not_decided_does_not_count():
    assert str(verdict(TABLE, [1, 1, 0, 0], decided=[False] * 4)) == "No verdict. The intervals are too wide to decide."
    partly = verdict(TABLE, [1, 1, 0, 0], decided=[True, True, False, False])
    assert str(partly) == "Yes, in 2 of 2 tests. Tests left out because their intervals are too wide: 2."


def test_a_control_is_not_passed_where_there_is_no_effect():
    assert reliable(TABLE, [True, False, True, True]) == ["b"]
    assert verdict(TABLE, [True] * 4, given=reliable(TABLE, TABLE.gamma > 75)).word == NO_VERDICT


@pytest.mark.parametrize(
    ("marks", "said"),
    [([1, 1, 0, 0], "Our validity check fails for b."), ([1, 0, 0, 0], "Some rows fail our validity check.")],
)
def test_a_caption_names_a_backbone_only_if_it_fails_in_all_of_its_rows(marks, said, capsys):
    show(with_marks(*map(bool, marks)), "t", "Γ.")
    assert capsys.readouterr().out.startswith(f"Γ. {said}\n")


def test_no_tests_are_no_yes():
    assert counted([]).word == verdict(TABLE[:0], []).word == NO_VERDICT


def test_a_users_names_stay_text():
    name = "<i>$x$&"
    answer = Answer(f"Is {name} good?", counted([True, False], [name, "b"]), {f"Gain for {name}": name})
    page = BeautifulSoup(answer.to_html(), "html.parser")
    assert not page.select("i") and page.text.count(name) == answer.to_text().count(name) == 5
