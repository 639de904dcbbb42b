"""The answer to a chapter's question, in one form that is true for any model: a verdict, and the numbers behind it.

Each row of a table is one *test* of the question. What the results mean is left to a notebook's Markdown.
"""

import html
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvu.display import marks
from cvu.display.columns import heading
from cvu.display.prose import extent, listed, tally

YES, NO, MIXED, NO_VERDICT = "Yes", "No", "Mixed", "No verdict"
DISTINCT_LABELS = (
    "Some run has failed the validity check under the same label, and this table's own run cannot be told. "
    "Use distinct labels, or name the run with run.marked(table)."
)
# By the unit in a column's heading: the decimals of an answer, which is rounder than a table, and what follows them.
_ROUNDING = {"%": (0, "%"), "pp": (0, " points"), "nats": (2, " nats")}


@dataclass(frozen=True)
class Verdict:
    word: str
    grounds: str
    backbones: tuple[str, ...] = ()  # whose verdict it is

    def __str__(self) -> str:
        return self.word + self.after_the_word

    @property
    def after_the_word(self) -> str:
        return {MIXED: ": ", NO_VERDICT: ". "}.get(self.word, ", ") + self.grounds


class Answer(NamedTuple):
    question: str
    verdict: Verdict
    numbers: Mapping[str, str]  # each under a label that needs no table beside it

    def to_text(self) -> str:
        numbers = [f"- {label}: {value}" for label, value in self.numbers.items()]
        return "\n".join([self.question, f"{self._whose()} {self.verdict}", *numbers])

    def to_html(self) -> str:
        question, whose, grounds = map(html.escape, [self.question, self._whose(), self.verdict.after_the_word])
        numbers = "".join(f"<li>{html.escape(f'{label}: {value}')}</li>" for label, value in self.numbers.items())
        return (
            '<div class="answer" style="border-left:4px solid #0072b2;padding-left:.7em">'
            f"<p><b>{question}</b><br>{whose} <b>{self.verdict.word}</b>{grounds}</p><ul>{numbers}</ul></div>"
        )

    def _whose(self) -> str:
        return f"This run, with {listed(self.verdict.backbones)}:" if self.verdict.backbones else "This run:"


def verdict(table: pd.DataFrame, holds: Iterable[bool], *, given: object = True, decided: ArrayLike = True) -> Verdict:
    """Whether a claim `holds` in the rows of a table of backbones.

    Rows that fail the validity check do not count, nor do those whose intervals have not `decided` the matter. A
    control or an explanation presumes an effect. If that is not `given`, it is neither passed nor failed.

    >>> table = pd.DataFrame({"backbone": ["a", "a", "b"], "low": [1.0, 2.0, -1.0]})
    >>> print(verdict(table, table.low > 0))
    Mixed: yes in 2 of 3 tests. For a alone, it is yes.
    """
    names, is_valid = _backbones(table), ~marks.fails(table).to_numpy()
    counts = is_valid & np.asarray(decided)
    if marks.is_ambiguous(table).any():
        return no_verdict(DISTINCT_LABELS, names)
    if len(table) and not is_valid.any():
        return no_verdict("The validity check fails.", names)
    if not given:
        return no_verdict("The question presumes an effect that these scores do not show.", names[is_valid])
    if len(table) and not counts.any():
        return no_verdict("The intervals are too wide to decide.", names[is_valid])

    found = counted(np.array(list(holds), bool)[counts], names[counts])
    left_out = {"the validity check fails": ~is_valid, "their intervals are too wide": is_valid & ~counts}
    notes = [f"Tests left out because {reason}: {rows.sum()}." for reason, rows in left_out.items() if rows.any()]
    return replace(found, grounds=" ".join([found.grounds, *notes]))


def counted(holds: Iterable[bool], backbones: Iterable[str] = ()) -> Verdict:
    """The verdict of tests that all count. `backbones` has a name for each test, if they are tests of backbones."""
    flags, names = pd.Series(list(holds), dtype=bool), list(backbones)
    if flags.empty:
        return no_verdict("There is nothing to test.")
    whose = tuple(dict.fromkeys(names))
    if flags.all():
        return Verdict(YES, f"in {tally(flags)} tests.", whose)
    if not flags.any():
        return Verdict(NO, f"in {tally(~flags)} tests.", whose)
    if always := [name for name in whose if flags[np.array(names) == name].all()]:
        return Verdict(MIXED, f"yes in {tally(flags)} tests. For {listed(always)} alone, it is yes.", whose)
    return Verdict(MIXED, f"yes in {tally(flags)} tests.", whose)


def no_verdict(reason: str, backbones: Iterable[str] = ()) -> Verdict:
    return Verdict(NO_VERDICT, reason, tuple(dict.fromkeys(backbones)))


def reliable(table: pd.DataFrame, holds: Iterable[bool]) -> list[str]:
    """The valid backbones for which something `holds` in all of their rows."""
    counts = ~(marks.fails(table) | marks.is_ambiguous(table)).to_numpy()
    whole = pd.Series(list(holds), dtype=bool)[counts].groupby(_backbones(table)[counts], sort=False).all()
    return list(whole.index[whole])


def counting(table: pd.DataFrame) -> pd.DataFrame:
    """The rows behind a verdict, which are the valid ones. If none is valid, there is no verdict, and all are kept."""
    is_valid = ~marks.fails(table)
    return table[is_valid] if is_valid.any() else table


def range_of(table: pd.DataFrame, column: str) -> str:
    """A column's extent over the rows that are `counting`, in the unit of its heading.

    >>> range_of(pd.DataFrame({"gamma": [75.8, 79.5]}), "gamma")
    '76–80 points'
    """
    unit = re.search(r"\((.*)\)$", heading(column))
    return extent(counting(table)[column], *_ROUNDING.get(unit[1] if unit else "", (2, "")))


def _backbones(table: pd.DataFrame) -> np.ndarray:
    return table["backbone" if "backbone" in table else "source_backbone"].to_numpy()
