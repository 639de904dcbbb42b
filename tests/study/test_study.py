from pathlib import Path

import numpy as np
import pytest

from cvu import InputError
from cvu.backbones.opening import parse, parse_all
from cvu.experiment import Experiment
from cvu.parameters import Parameters
from cvu.study.scenes import generate
from cvu.study.settings import load_study
from cvu.study.stimuli import Stimuli

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format1"
NEGATIVE = "  easy: {oracle: negative, counts: {color: 6, shape: 6, texture: 6}}\n"


def study_from(text, encoding="utf-8"):
    Path("study.yaml").write_bytes(text.encode(encoding))
    return load_study("study.yaml")


def test_a_study_file_of_format_1_still_opens():
    study = load_study(FIXTURES / "study.yaml")
    assert (study.seed, study.candidates, study.n_values, study.style.object_size) == (7, 16, (2, 2, 2), 0.7)
    assert Stimuli(study).queries["query"][0] == "le cercle rouge rayé"
    assert generate(study).counts[0].tolist() == [16, 3, 6, 3, 8, 1, 2, 1]


def test_a_subset_of_the_vocabulary_runs_on_the_shipped_scores(shipped_run):
    study_from(
        "seed: 7\ncandidates: 36\n"
        "attributes:\n  shape: [star, circle]\n  color: [blue, red]\n  texture: [wavy, dotted]\n"
    )
    subset = Experiment.load(Parameters.of(study="study.yaml")).scores["siglip"].to_frame()
    merged = subset.merge(shipped_run.scores["siglip"].to_frame(), on=["crop", "query"])
    assert len(merged) == len(subset)
    assert np.array_equal(merged.logit_x, merged.logit_y)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_encodings_and_values_that_yaml_would_convert(encoding):
    study = study_from("seed: 3\r\nwords:\r\n  color: {red: no, green: 010, blue: é}\r\n", encoding)
    assert study.words == {"color": {"red": "no", "green": "010", "blue": "é"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sede: 7", "Did you mean 'seed'"),
        ("style: {backgrond: black}", "Did you mean 'background'"),
        ("style:\n  background: #000", "not a colour"),
        ("seed: 1\nseed: 2", "line 2: the key 'seed' appears twice"),
        ("seed: -1", "seed: "),
        ("format: 2\nnew_key: 1", "Upgrade cvu"),
        ("- 1", "should hold settings"),
        ("templates:\n  - {color} {shape} {texture}", "line 2"),
        ("templates: ['the {color} {shape}']", "does not mention {texture}"),
        ("templates: ['{colour} {shape} {texture}']", "Did you mean 'color'"),
        ("templates: ['{color.__class__} {color} {shape} {texture}']", "Unknown placeholder"),
        ("words: {color: {red: x, blue: x}}", "'x' appears 2 times"),
        ("words: {color: {rde: x}}", "Did you mean 'red'"),
        ("attributes: {color: [red, blue], shape: [star, circle]}", "at least 3"),
        ("attributes: {color: [red], shape: [star, circle], texture: [wavy, dotted]}", "attributes.color"),
        ("attributes: {color: [red, blu], shape: [star, circle], texture: [wavy, dotted]}", "Did you mean 'blue'"),
        ("attributes: {material: [a, b], shape: [star, circle], texture: [wavy, dotted]}", "need `crops`"),
        ("scenes_per_regime: 99999999", "less than or equal to 25000"),
        ("scenes_per_regime: 25000\ncandidates: 400", "over the limit"),
        ("candidates: 4", "impossible"),
        ("regimes: {a: {oracle: any, counts: {color: [9, 3]}}}", "'color' is at least 9 and at most 3"),
        (
            "regimes: {a: {oracle: any, counts: {color: 2, color & shape: 5}}}",
            "'color & shape' is at least 5 and at most 2",
        ),
        ("regimes: {a: {oracle: any, counts: {color: 20, shape: 20, color & shape: 2}}}", "fit into the scene"),
        ("regimes: {a: {oracle: positive, counts: {color: 6, shape: 6, texture: 6}}}", "some pair reverses"),
        ("regimes: {a: {oracle: late}}", "only after two"),
        ("regimes: {a: {oracle: any, counts: {color: shape + 1, shape: color + 1}}}", "impossible"),
        ("regimes: {a: {oracle: any, counts: {colr: 3}}}", "Did you mean 'color'"),
    ],
)
def test_a_bad_study_names_its_cause(text, message):
    with pytest.raises(InputError) as refused:
        study_from(text)
    assert message in str(refused.value)


def test_a_no_break_space_and_a_section_with_everything_commented_out(paper):
    assert study_from("seed:\xa07\nstyle:\n#  ink: black\n") == paper.but(seed=7)


def test_regimes_of_one_sign_are_refused():
    study_from("regimes:\n" + NEGATIVE)
    with pytest.raises(InputError, match="both oracle-positive and oracle-negative"):
        Experiment.load(Parameters.of(study="study.yaml"))


@pytest.mark.parametrize(
    "given", ["siglip, siglip2", '["siglip", "siglip2"]', "[siglip,siglip2]", ["siglip", "siglip2"]]
)
def test_backbones_as_a_list_or_a_string(given):
    assert Parameters.of(backbones=given).backbones == ("siglip", "siglip2")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SigLIP", ("siglip", "hf", "google/siglip-base-patch16-224")),
        ("big=hf:org/name@v2", ("big", "hf", "org/name")),
        ("hf:./lr=0.1", ("lr=0.1", "hf", "./lr=0.1")),
        (
            "open_clip:ViT-L-14/laion2b_s32b_b82k",
            ("ViT-L-14/laion2b_s32b_b82k", "open_clip", "ViT-L-14/laion2b_s32b_b82k"),
        ),
        ("out/mine.csv@scale=100", ("mine", "file", "out/mine.csv")),
        ("a b=mine.parquet@log", ("a b", "file", "mine.parquet")),
        ("siglip=synthetic:noisy@2", ("siglip (synthetic)", "synthetic", "noisy")),
    ],
)
def test_forms_of_backbone(text, expected):
    Path("lr=0.1").mkdir()
    backbone = parse(text)
    assert (backbone.name, backbone.kind, backbone.source) == expected
    assert parse(f"x={backbone.description}").source == backbone.source


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["sglip"], "Did you mean 'siglip'"),
        (["hf:./nowhere"], "no model folder"),
        (["openclip=siglip2"], "another model"),
        (["a/x.csv", "b/X.csv"], "two are called"),
    ],
)
def test_bad_backbones(texts, message):
    with pytest.raises(InputError, match=message):
        parse_all(texts)
