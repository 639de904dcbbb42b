"""A readable table as LaTeX, with users' text kept as text."""

import pandas as pd

from cvu.display.tables import all_rows, numeric_columns

_COMMANDS = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": "$<$", ">": "$>$",
    "|": "$|$", "[": "{[}", "]": "{]}", "*": "{*}", '"': "''", "−": "$-$", "×": r"$\times$", "→": r"$\to$",
    "∅": r"$\emptyset$", "Γ": r"$\Gamma$", "Δ": r"$\Delta$", "ε": r"$\varepsilon$", "κ": r"$\kappa$", "§": r"\S{}",
    "–": "--", "’": "'", "…": r"\dots{}", "\n": " ",
}  # fmt: skip
_ACCENTED = set("ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿČčŁłŃńŘřŚśŠšŽžŒœ")


def _escape(char: str) -> str:
    if char in _COMMANDS:
        return _COMMANDS[char]
    if " " <= char <= "~" or char in _ACCENTED:
        return char
    # XeLaTeX and LuaLaTeX set any script. pdfLaTeX would stop, so it gets the code point.
    return rf"\ifdefined\Umathchar {char if char.isprintable() else ''}\else(U+{ord(char):04X})\fi{{}}"


def _line(row: list[str]) -> str:
    return " & ".join("".join(map(_escape, cell)) for cell in row) + r" \\"


def to_latex(text: pd.DataFrame, caption: str) -> str:
    """A tabular that needs no package. It compiles alone, and can be \\input into a document."""
    header, *rows = cells = all_rows(text)
    width = 100 + sum(12 + 7 * max(map(len, column)) for column in zip(*cells))
    paper = f"{min(width, 16000)}pt,{min(120 + 13 * len(rows), 16000)}pt"  # TeX's largest length is 16383pt
    columns = "".join("r" if numeric else "l" for numeric in numeric_columns(text))
    return "\n".join(
        [
            f"% {' '.join(caption.split())}",
            r"\expandafter\ifx\csname @nodocument\endcsname\relax \def\cvuend{}\else",
            rf"  \documentclass{{article}}\usepackage[papersize={{{paper}}},margin=20pt]{{geometry}}",
            r"  \pagestyle{empty}\begin{document}\def\cvuend{\end{document}}\fi",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\hline",
            _line(header),
            r"\hline",
            *map(_line, rows),
            r"\hline",
            r"\end{tabular}",
            r"\cvuend",
            "",
        ]
    )
