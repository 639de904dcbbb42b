"""Input past a limit is refused before it is expanded, and a mistake is a message."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from cvu import InputError, bootstrap
from cvu._io import tables
from cvu._io.tables import read_table
from cvu.analysis import replanning
from cvu.study import designs
from cvu.study.settings import load_study

RECORD = json.loads((Path(__file__).parents[1] / "fixtures/format1/results/provenance.json").read_text())
DOUBLINGS = "a0: &a0 x\n" + "".join(f"a{k + 1}: &a{k + 1} [*a{k}, *a{k}]\n" for k in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DOUBLINGS, "too large"),
        ("seed: &a [*a]", "too large"),
        ("seed: " + "[" * 2000 + "]" * 2000, "nested too deeply"),
        ("#" * 1_000_001, "limit of 1 MB"),
    ],
    ids=["aliases", "a loop", "brackets", "size"],
)
@pytest.mark.parametrize("option", ["-p study", "-f"])
def test_yaml_past_a_limit_is_never_built(cvu, monkeypatch, paper, text, message, option):
    Path("big.yaml").write_text(text)
    load = yaml.load
    monkeypatch.setattr(
        yaml,
        "load",
        lambda given, *rest, **options: pytest.fail("it was built") if given == text else load(given, *rest, **options),
    )
    status, printed = cvu("score", *option.split(), "big.yaml")
    assert (status, message in printed) == (2, True)


def test_an_ordinary_alias_still_works():
    Path("a.yaml").write_text("seed: &s 7\nbootstrap_seed: *s")
    assert load_study("a.yaml").bootstrap_seed == 7


@pytest.mark.parametrize(("limit", "message"), [("MAX_BYTES", "MB"), ("MAX_ROWS", "1,000 rows")])
def test_a_table_is_measured_unpacked_before_it_is_parsed(monkeypatch, limit, message):
    Path("a.csv.gz").write_bytes(gzip.compress(b"a,b\n" * 2000))
    monkeypatch.setattr(tables, limit, 1000)
    monkeypatch.setattr(pd, "read_csv", lambda *_, **__: pytest.fail("it was parsed"))
    with pytest.raises(InputError, match=f"over the limit of .*{message}"):
        read_table(Path("a.csv.gz"), ["a", "b"])


def test_too_many_scenes_in_all_are_refused(cvu, paper):
    regimes = {f"r{k}": {"oracle": "any"} for k in range(50)}
    status, printed = cvu("run", "-p", "study", json.dumps({"scenes_per_regime": 25_000, "regimes": regimes}))
    assert (status, "300,000 scenes" in printed) == (2, True)
    assert designs.role_balanced(paper.but(scenes_per_regime=25_000, candidates=40))


@pytest.mark.parametrize("analysis", [replanning.table5, replanning.gain_by_sign, replanning.baselines])
def test_wide_tables_are_resampled_in_parts_with_the_same_result(run, monkeypatch, analysis):
    whole, widths, sums = analysis(run), [], bootstrap.Bootstrap.sums
    monkeypatch.setattr(bootstrap, "_DRAWS", 6 * run.parameters.n_boot)
    monkeypatch.setattr(bootstrap.Bootstrap, "sums", lambda self, x: widths.append(np.size(x[0])) or sums(self, x))
    pd.testing.assert_frame_equal(analysis(run), whole)
    assert max(widths) <= 7


@pytest.mark.parametrize("field", sorted(RECORD.keys() - {"cvu", "versions"}))
def test_a_null_in_provenance_is_named(cvu, field):
    Path("results").mkdir()
    Path("results/provenance.json").write_text(json.dumps(RECORD | {field: None}))
    for arguments in ["run", "run --repeat results/provenance.json --out again", "collect all results"]:
        status, printed = cvu(*arguments.split())
        assert (status, f"({field}: " in printed) == (2, True), printed


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("study: ~nobody-here/a.yaml", "Cannot read ~nobody-here"),
        ("study: {crops: ~nobody-here/a.csv}", "~nobody-here"),
        ("study: {crops: loop}", "loop"),
        ("backbones: ~$locked.xlsx", "~$locked.xlsx"),
        ("backbones: hf:~nobody-here/model", "no model folder"),
        ("backbones: 'hf:'", "name or folder after hf:"),
        (r'study: "runs\01.yaml"', "single quotes"),
    ],
)
def test_an_odd_path_is_a_message(cvu, setting, message):
    Path("loop").symlink_to("loop")
    Path("odd.yaml").write_text(setting)
    status, printed = cvu("score", "-f", "odd.yaml")
    assert status == 2
    assert message in printed
