import io
import shutil
import subprocess
from itertools import permutations
from pathlib import Path

import pandas as pd
import pytest

from cvu import InputError
from cvu._io.cells import normalise, to_csv
from cvu._io.files import safe_name
from cvu.display import tables
from cvu.display.columns import number
from cvu.display.latex import to_latex

NAMES = ["<script>alert(1)</script>", r"50%_$x$ & #1 \input{x} ~^", "[a]*", "=1+1", "naïve 模型"]
TABLE = pd.DataFrame({"backbone": NAMES, "gamma": 76.04, "low": -0.01, "high": 80.25})


def test_an_estimate_is_joined_to_its_interval():
    assert tables.readable(TABLE).iloc[0].to_dict() == {"backbone": NAMES[0], "Γ (pp)": "76.0 [0.0, 80.2]"}


def test_the_last_bits_of_a_float_do_not_tip_a_half():
    assert number(80.25 + 1e-13, 1) == number(80.25 - 1e-13, 1)


def test_spreading_keeps_the_order_and_every_cell():
    tidy = pd.DataFrame({"backbone": ["z", "z", "a", "a"], "template": ["T2", "T10"] * 2, "gamma": [1.0, 2, 3, 4]})
    text = tables.readable(tidy, across="template", values="gamma")
    assert tables.all_rows(text) == [["backbone", "T2", "T10"], ["z", "1.0", "2.0"], ["a", "3.0", "4.0"]]


SWEEP = pd.DataFrame({"backbone": list("aabb"), "sigma": [0.001, 0.002] * 2, "gamma": [1.0, 2, 3, 4], "kappa": 0.5})


@pytest.mark.parametrize("order", list(permutations(SWEEP.columns[1:])))
def test_a_label_of_any_name_stays_wherever_it_stands(order):
    table = SWEEP[["backbone", *order]]
    assert list(tables.readable(table, values="gamma")) == ["backbone", "sigma", "Γ (pp)"]
    assert tables.all_rows(tables.readable(table[:1], values="gamma"))[1] == ["a", "0.001", "1.0"]
    by_backbone = tables.readable(table, across="backbone", values="gamma")
    assert tables.all_rows(by_backbone) == [["sigma", "a", "b"], ["0.001", "1.0", "3.0"], ["0.002", "2.0", "4.0"]]
    assert list(tables.readable(table, across="sigma", values="gamma")) == ["backbone", "0.001", "0.002"]


def test_a_cell_can_hold_anything():
    assert list(tables.readable(SWEEP[:1].assign(order=[[0, 1]])).order) == ["[0, 1]"]


def test_a_measure_of_ones_own_is_rounded():
    table = pd.DataFrame({"backbone": ["a", "b"], "mine": [1 / 3, 0.3301234]})
    assert list(tables.readable(table).mine) == ["0.33", "0.33"]


def test_a_label_with_the_name_of_a_measure_stays():
    assert len(tables.readable(SWEEP.rename(columns={"sigma": "rate"}), values="gamma").columns) == 3


def test_spreading_keeps_an_unknown_measure_and_every_chosen_one():
    table = SWEEP[:2].assign(mine=[7.0, 8.0]).assign(sigma=["x", "y"])
    assert tables.all_rows(tables.readable(table, across="sigma", values=["gamma", "kappa"])) == [
        ["backbone", "mine, x", "mine, y", "Γ (pp), x", "Γ (pp), y", "Cohen's κ, x", "Cohen's κ, y"],
        ["a", "7.00", "8.00", "1.0", "2.0", "0.50", "0.50"],
    ]


def test_an_index_that_names_the_rows_is_shown():
    means = SWEEP.groupby("backbone").gamma.mean()
    assert tables.all_rows(tables.readable(means)) == [["backbone", "Γ (pp)"], ["a", "1.5"], ["b", "3.5"]]


def test_a_table_that_cannot_be_spread_says_why():
    with pytest.raises(InputError, match="Did you mean 'gamma'"):
        tables.readable(SWEEP, values="gama")
    with pytest.raises(InputError, match="each cell needs one row"):
        tables.readable(pd.concat([SWEEP, SWEEP]), across="backbone", values="gamma")


def test_plain_text_hides_no_cell_of_a_large_table():
    large = pd.DataFrame([[row * 100 + column for column in range(40)] for row in range(9)] * 20).rename(columns=str)
    assert tables.to_text(tables.readable(large), "").count("|") == 39 * 181


def test_names_stay_text_in_html_spreadsheets_and_file_names():
    assert "<script>" not in tables.to_html(tables.readable(TABLE), NAMES[0])
    saved = pd.read_csv(io.BytesIO(to_csv(TABLE)))
    assert list(saved.backbone) == [*NAMES[:3], "'=1+1", NAMES[4]]
    assert saved.low[0] == -0.01
    assert normalise(saved.backbone[3]) == "=1+1"
    assert [safe_name(name) for name in ["../../x", "a/b\\c:d"]] == ["x", "a_b_c_d"]


def test_latex_escapes_names():
    assert r"50\%\_\$x\$ \& \#1 \textbackslash{}input\{x\}" in to_latex(tables.readable(TABLE), "")


def test_latex_makes_no_ligature_of_a_name():
    assert r"a-\kern0pt-\kern0pt-b !\`{} c-d \\" in to_latex(pd.DataFrame({"name": ["a---b !` c-d"]}), "")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("document", ["table.tex", "paper.tex"])
def test_latex_compiles_alone_and_as_input(document):
    Path("table.tex").write_text(to_latex(tables.readable(TABLE), "A\ncaption"), "utf-8")
    Path("paper.tex").write_text(r"\documentclass{article}\begin{document}\input{table}\typeout{REACHED}\end{document}")
    compiled = subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", document], capture_output=True)
    assert compiled.returncode == 0, compiled.stdout
    assert (b"REACHED" in compiled.stdout) == (document == "paper.tex")
