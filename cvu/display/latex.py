"""A readable table as LaTeX, with users' text kept as text."""

import textwrap
from collections.abc import Sequence
from itertools import pairwise

import pandas as pd

from cvu.display.tables import all_rows, numeric_columns

_COMMANDS = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": "$<$", ">": "$>$",
    "|": "$|$", "[": "{[}", "]": "{]}", "*": "{*}", '"': "''", "−": "$-$", "×": r"$\times$", "→": r"$\to$",
    "∅": r"$\emptyset$", "Γ": r"$\Gamma$", "Δ": r"$\Delta$", "ε": r"$\varepsilon$", "κ": r"$\kappa$", "§": r"\S{}",
    "±": r"$\pm$", "≤": r"$\le$", "≥": r"$\ge$", "–": "{--}", "’": "'", "`": r"\`{}", "…": r"\dots{}", "\n": " ",
}  # fmt: skip
_ACCENTED = set("ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿČčŁłŃńŘřŚśŠšŽžŒœ")


def _pdflatex_sets(char: str) -> bool:
    return " " <= char <= "~" or char in _COMMANDS or char in _ACCENTED


def _escape(char: str) -> str:
    if _pdflatex_sets(char):
        return _COMMANDS.get(char, char)
    # XeLaTeX and LuaLaTeX set any script. pdfLaTeX would stop, so it gets the code point.
    return rf"\ifdefined\Umathchar {char if char.isprintable() else ''}\else(U+{ord(char):04X})\fi{{}}"


def _cell(text: str) -> str:
    """A hyphen after another is kept apart, or TeX would join them into a dash."""
    return "".join(r"\kern0pt-" if pair == ("-", "-") else _escape(pair[1]) for pair in pairwise(f" {text}"))


def _line(row: Sequence[str]) -> str:
    return " & ".join(map(_cell, row)) + r" \\"


def _length(text: str) -> int:
    """At most, in characters. What pdfLaTeX cannot set prints as a code point."""
    return sum(1 if _pdflatex_sets(char) else len("(U+1F600)") for char in text)


def _wrapped(heading: str, cells: Sequence[str]) -> list[str]:
    """Its cells decide how wide a column is, unless that would make the heading taller than three lines."""
    width = max(len(heading) // 3 + 1, *map(len, [*cells, *heading.split(" ")]))
    return textwrap.wrap(heading, width, break_long_words=False, break_on_hyphens=False) or [""]


def to_latex(text: pd.DataFrame, caption: str) -> str:
    """A booktabs tabular in 8 pt type. It compiles alone, or is \\input, with plain rules if booktabs is not loaded."""
    _, *rows = cells = all_rows(text)
    headings = [_wrapped(heading, column) for heading, *column in zip(*cells)]
    height = max(map(len, headings), default=1)
    header = list(zip(*([""] * (height - len(lines)) + lines for lines in headings)))
    width = 60 + sum(6 + 5.5 * max(map(_length, column)) for column in zip(*header, *rows))
    paper = f"{min(width, 16000):.0f}pt,{min(80 + 10 * (height + len(rows)), 16000)}pt"  # TeX's largest is 16383pt
    columns = "".join("r" if numeric else "l" for numeric in numeric_columns(text))
    return "\n".join(
        [
            f"% {' '.join(caption.split())}",
            r"\expandafter\ifx\csname @nodocument\endcsname\relax \def\cvuend{}\else",
            r"  \documentclass{article}\usepackage{booktabs}",
            rf"  \usepackage[papersize={{{paper}}},margin=20pt]{{geometry}}",
            r"  \pagestyle{empty}\begin{document}\def\cvuend{\end{document}}\fi",
            r"{\providecommand\toprule{\hline}\providecommand\midrule{\hline}\providecommand\bottomrule{\hline}%",
            r"\fontsize{8}{10}\selectfont\setlength\tabcolsep{3pt}%",
            rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
            r"\toprule",
            *map(_line, header),
            r"\midrule",
            *map(_line, rows),
            r"\bottomrule",
            r"\end{tabular}}%",
            r"\cvuend",
            "",
        ]
    )
