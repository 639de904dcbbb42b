"""Parameter files, patterns, notebooks of one's own, and `cvu collect`."""

import json
import shutil
from pathlib import Path

import definitions
import pandas as pd
import pytest

from cvu import InputError
from cvu._io.files import NOTEBOOKS
from cvu.backbones.opening import parse_all
from cvu.parameters import Parameters
from cvu.runner.cli import arguments
from cvu.runner.cli.notebooks import select
from cvu.runner.cli.scoring import further_stimuli
from cvu.runner.results.journal import describe
from cvu.study import designs


def make(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch() if path.suffix in (".csv", ".log") else path.mkdir()


def source(parameters="", code=""):
    Path("mine.py").write_text(f'# %% tags=["parameters"]\n{parameters}\n\n# %%\n{code}\n')
    return "mine.py"


@pytest.mark.parametrize(
    ("paths", "pattern", "names"),
    [
        (["c/step-1000", "c/step-500", "c/train.log"], "hf:./c/*", ["step-500", "step-1000"]),
        (["c/10", "c/9"], "ft=open_clip:c/*", ["ft 9", "ft 10"]),
        (["c/b/final", "c/a/final"], "hf:./c/*/final", ["a", "b"]),
        (["c/lr=1e-3", "c/lr=3e-4"], "hf:./c/*", ["lr=3e-4", "lr=1e-3"]),
        (["c/lr=0.5/last", "c/lr=0.25/last"], "hf:./c/lr=*/last", ["lr 0.25", "lr 0.5"]),
        (["s/t=10.csv", "s/t=2.csv"], "s/t=*.csv@log", ["t=2", "t=10"]),
        (["c/[1]", "c/1"], "hf:./c/[1]", ["[1]"]),
    ],
)
def test_each_match_of_a_pattern_is_a_backbone_in_natural_order(paths, pattern, names):
    make(*paths)
    backbones = parse_all([pattern, "siglip"])
    assert [backbone.name for backbone in backbones] == [*names, "siglip"]
    assert all(Path(backbone.source).exists() for backbone in backbones[:-1])
    assert (backbones[0].option or backbones[0].suffix) == pattern.partition("@")[2]


def test_a_pattern_is_matched_once_and_within_the_limit():
    make("c/1", "c/2")
    assert arguments.checked({"backbones": "hf:./c/*"}, [])["backbones"] == ["hf:c/1", "hf:c/2"]
    make(*(f"c/{k}" for k in range(3, 34)))
    with pytest.raises(InputError, match="33, and the limit is 32"):
        parse_all(["hf:./c/*"])


@pytest.mark.parametrize(
    ("names", "series"),
    [
        (["1000", "500", "siglip2"], {"#": [500, 1000]}),
        (["-1", "0.5", "1e3"], {"#": [-1, 0.5, 1000]}),
        (["ViT-B-32 step-1", "ViT-B-32 step-20"], {"ViT-B-32 step-#": [1, 20]}),
        (["noisy 0.5 (synthetic)", "noisy 2 (synthetic)"], {"noisy # (synthetic)": [0.5, 2]}),
        (["r1/1", "r1/2", "r2/1", "r2/2"], {"r1/#": [1, 2], "r2/#": [1, 2]}),
        (["ViT-B-16", "ViT-B-32", "500", "1000", "1500"], {"#": [500, 1000, 1500]}),
        (["siglip", "siglip2"], {}),
        (["500"], {}),
        (["mine"], {}),
    ],
)
def test_names_that_differ_in_one_number_are_a_series(names, series):
    found = definitions.of("08").numbered(names)
    assert {form: list(rows.number) for form, rows in found.groupby("series")} == series
    assert found.backbone.is_unique


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [([1e-5, 3e-5, 1e-4, 1e-3], True), (range(100, 10_001, 100), False), ([0, 10, 1000], False), ([1, 2, 4], False)],
)
def test_only_numbers_that_grow_by_factors_get_a_logarithmic_axis(numbers, expected):
    assert definitions.of("08").grows_by_factors(pd.Series(numbers)) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_parameter_file_is_read_as_written_and_p_wins(encoding):
    text = "epsilon: 1e-3\nseed: 010\nn_boot: 20\ndevice:\nmine: [1, 2.5]\nstudy:\n  words: {color: {red: no}}\n"
    Path("a.yaml").write_text(text + "backbones: {500: siglip}", encoding, newline="\r\n")
    Path("b.yaml").write_text("n_boot: 30\ntemplate: T2")
    given = arguments.gather([Path("a.yaml"), Path("b.yaml")], [("template", "T3")])
    parameters = Parameters.among(arguments.checked(given, select([source("mine = None")])))
    assert (parameters.epsilon, parameters.seed, parameters.n_boot, parameters.template) == (0.001, 10, 30, "T3")
    assert (parameters.device, parameters.backbones, given["mine"]) == ("auto", ("500=siglip",), [1, 2.5])
    assert parameters.load_study().words == {"color": {"red": "no"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sede: 1", "Did you mean 'seed'"),
        ("seed: 1\nseed: 2", "line 2"),
        ("- 1", "hold settings"),
        ("seed: no", "seed"),
    ],
)
def test_a_bad_parameter_file_names_its_cause(cvu, text, message):
    Path("bad.yaml").write_text(text)
    status, printed = cvu("run", "-f", "bad.yaml")
    assert (status, message in printed) == (2, True)


@pytest.mark.slow
def test_a_parameter_wins_over_an_edited_cell_even_at_its_default(cvu):
    path = source("epsilon = 0.5", "open('epsilon.txt', 'w').write(str(epsilon))")
    assert cvu("run", path, "-p", "epsilon", 0.05)[0] == 0
    assert Path("epsilon.txt").read_text() == "0.05"


def test_a_pattern_that_the_shell_expanded_is_recognised(cvu):
    make("s/1.csv", "s/2.csv")
    assert "put it in quotes" in cvu("run", "08", "-p", "backbones", "s/1.csv", "s/2.csv")[1]


def test_text_takes_the_type_of_a_notebooks_own_default():
    path = source("# %matplotlib inline\nk = 3\nx: float = -0.5\nflag = True\nname = 'a'\ncosts = 0.5")
    given = {"k": "5", "x": "1e-3", "flag": "false", "name": "007", "costs": "1,2,3", "other": "1"}
    assert select([path])[0].taking(given) == {"k": 5, "x": 0.001, "flag": False, "name": "007", "costs": "1,2,3"}


@pytest.mark.parametrize(
    ("number", "needed"),
    [("02", []), ("12", list(designs.STYLES)), ("15", ["more attributes"]), ("16", ["photographs"])],
)
@pytest.mark.parametrize("suffix", [".ipynb", ".py", ".PY"])
def test_a_renamed_copy_needs_the_designs_of_the_original(paper, number, needed, suffix):
    copy = shutil.copy(select([number])[0].path.with_suffix(suffix.lower()), f"mine{suffix}")
    assert list(further_stimuli(paper, select([copy]))) == needed


def test_a_notebook_that_names_one_style_needs_only_that(paper):
    path = source(code="run.vary(designs.restyled, 'dark background')\n# run.vary(designs.photographs)")
    assert list(further_stimuli(paper, select([path]))) == ["dark background"]


def test_an_edited_copy_is_chosen_over_the_original_of_its_name():
    shutil.copy(NOTEBOOKS / "02_confirmation.py", ".")
    assert select(["02_confirmation.py"])[0].path == Path("02_confirmation.py")


@pytest.fixture
def results(shipped_run):
    """Write a results folder with these tables, as the first release would."""
    run = describe(shipped_run.parameters, shipped_run.stimuli, shipped_run.scorers).model_dump()

    def write(folder, tables, **changes):
        record = run | {"format": 1, "notebooks": ["a"], "notebook_parameters": {}}
        record |= {key: record[key] | change for key, change in changes.items()}
        Path(folder, "tables").mkdir(parents=True)
        for name, text in tables.items():
            Path(folder, "tables", f"{name}.csv").write_text(text)
        Path(folder, "provenance.json").write_text(json.dumps(record | {"files": [f"tables/{n}.csv" for n in tables]}))

    return write


def test_collect_adds_what_differs_and_copies_the_rest_as_it_stands(cvu, results):
    table = "backbone,gamma\n0500,-0.1000000000000000055\nNA,\n"
    results("sweep/=a", {"table1": table, "sweep": "epsilon,gamma\n0.5,1\n"}, study={"seed": 1})
    changes = {"study": {"seed": 2, "candidates": 36}, "parameters": {"epsilon": 0.1}, "notebook_parameters": {"k": -3}}
    results("sweep/b", {"table1": "backbone,gamma,more\nx,2,3\n"}, **changes)
    Path("sweep/b/tables/stray.csv").write_text("not of this run")
    assert cvu("collect", "all", "sweep/=a", "sweep/b/")[0] == 0
    assert Path("all/tables/table1.csv").read_text().splitlines() == [
        "run,seed,study.candidates,epsilon,k,backbone,gamma,more",
        "'=a,1,25,0.05,,0500,-0.1000000000000000055,",
        "'=a,1,25,0.05,,NA,,",
        "b,2,36,0.1,-3,x,2,3",
    ]
    assert pd.read_csv("all/tables/sweep.csv").loc[0, ["run_epsilon", "epsilon"]].tolist() == [0.05, 0.5]
    assert not Path("all/tables/stray.csv").exists()


def test_collect_replaces_only_what_it_wrote(cvu, results):
    results("x/out", {"one": "v\n1\n", "two": "v\n2\n"})
    results("y/out", {"one": "v\n3\n"})
    assert "Write x/* for the runs" in cvu("collect", "all", "x")[1]
    assert "holds a run" in cvu("collect", "x/out", "y/out")[1]
    assert cvu("collect", "all", "x/out", "y/out")[0] == 0
    assert list(pd.read_csv("all/tables/one.csv").run) == ["x/out", "y/out"]
    assert cvu("collect", "all", "all", "y/out")[0] == 0
    assert [path.name for path in Path("all/tables").iterdir()] == ["one.csv"]
    Path("all/tables/one.csv").write_text("edited")
    assert cvu("collect", "all", "x/out")[0] == 0
    assert Path("all/earlier/1/tables/one.csv").read_text() == "edited"
