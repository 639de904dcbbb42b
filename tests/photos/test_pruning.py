"""Notebook 21: planted scores, the shipped ones, and a user's folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from cvu._io.files import DATA, file_sha256
from cvu.backbones import shipped
from cvu.bootstrap import Bootstrap
from cvu.photos.passes import PASS, RULES, Passes
from cvu.photos.pruning import prune_photos
from cvu.photos.verdicts import on_ranking_again, on_time

COLUMNS = ["backbone", "rule", "ranking", "layer", "kept", "utility", "accuracy", "low", "high", "time"]
QUESTIONS = [on_ranking_again, on_time]
FROZEN = DATA / "protocol/groceries.csv"


def planted(accuracy=0.6, attention=0.0, coverage=3.0, n_captions=40, seed=0, unpruned=0.9, late=0.0, smaller=0.3):
    """Every ranked pass takes 0.6 of the time, at which a smaller picture is right in 60%. The gains are in nats.

    Attention gains `late` more after layer 9. The unpruned pass has one nat more than a static ranking.
    """
    rng, n = np.random.RandomState(seed), 10 * n_captions
    ways = [("all", "static", 0, 196, 1, unpruned, 1), ("resolution", "static", 0, 49, 0.2, smaller, 0)]
    for rule, gain in zip(RULES, (attention, coverage)):
        ways += [(rule, "static", 6, 48, 0.6, accuracy, 0), (rule, "conditional", 6, 48, 0.6, accuracy, gain)]
    ways += [
        ("attention", "static", 9, 48, 0.6, accuracy, 0),
        ("attention", "conditional", 9, 48, 0.6, accuracy, attention + late),
    ]
    hard, tables = rng.normal(0, 5, n), []  # only pairing takes this out
    for *name, time, right, gain in ways:
        rows = {"photo": range(n), "caption": np.arange(n) // 10, "time": time, "correct": rng.rand(n) < right}
        utility = hard + gain + rng.normal(0, 0.3, n_captions).repeat(10)  # its noise belongs to a caption
        tables.append(pd.DataFrame(dict(zip(PASS, ["planted", *name])) | rows | {"utility": utility}))
    example = np.array((6, range(48)), [("layer", int), ("coverage, static", int, 48)])
    return Passes(pd.concat(tables), {"planted": example}, Bootstrap(1000, 0))


@pytest.mark.parametrize(
    ("world", "question", "said"),
    [
        ({"attention": 0.4}, on_ranking_again, "Yes,"),
        ({"attention": -0.4}, on_ranking_again, "No,"),
        ({"attention": -0.4, "coverage": -1}, on_ranking_again, "No verdict. The positive control does not gain"),
        ({"accuracy": 0.8}, on_time, "Yes, in 6 of 6"),
        ({"accuracy": 0.6}, on_time, "No,"),
        ({"accuracy": 0.6, "unpruned": 0.62, "smaller": 0.58}, on_time, "No verdict. Pruning never clearly wins."),
        ({"accuracy": 0.4}, on_time, "No,"),
        *(({"accuracy": 0.9, "attention": 3, "n_captions": 9}, each, "No verdict. Intervals") for each in QUESTIONS),
        *(({"unpruned": 1 / 40, "attention": 3}, each, "No verdict. A verdict takes") for each in QUESTIONS),
    ],
)
def test_each_verdict_has_a_world_that_gives_it(world, question, said):
    assert str(question(planted(**world)).verdict).startswith(said)


def test_a_gain_that_grows_with_depth_is_told_from_one_that_does_not():
    assert [planted(**world).depth_effect().low[0] > 0 for world in ({"late": 0.5}, {"attention": 0.5})] == [1, 0]


def test_the_room_for_a_gain_is_what_the_unpruned_pass_has():
    passes = planted(attention=-0.4)
    assert list(passes.gains().possible) == pytest.approx([1] * 3, abs=0.15)
    assert list(passes.over_smaller(passes.accuracy).possible_lead) == pytest.approx([30] * 6, abs=3)
    is_unpruned = passes.scores.rule == "all"
    no_room = passes.scores.assign(utility=passes.scores.utility - 1.2 * is_unpruned)
    assert "too little to show" in on_ranking_again(Passes(no_room, passes.examples, passes.boot)).verdict.grounds


def test_a_model_at_chance_gets_no_verdict_and_leaves_the_others_theirs():
    sound, guessing = planted(attention=-0.4), planted(attention=3, unpruned=1 / 40)
    scores = pd.concat([sound.scores, guessing.scores.assign(backbone="guessing")])
    both = Passes(scores, sound.examples | {"guessing": guessing.examples["planted"]}, sound.boot)
    assert [question(both) for question in QUESTIONS] == [question(sound) for question in QUESTIONS]
    assert (both.at_chance(), guessing.testable(), list(both.testable().examples)) == (["guessing"], None, ["planted"])


def test_without_intervals_no_number_says_what_is_clear():
    assert "clearly" not in str(on_time(planted(n_captions=3)).numbers)
    assert "clearly" in str(on_time(planted()).numbers)


def test_chance_is_seldom_taken_for_a_gain_or_a_lead():
    worlds = [planted(seed=seed, n_captions=20) for seed in range(60)]
    assert sum(each.gains().gain_low[0] > 0 for each in worlds) <= 4  # 1.5 are expected of each
    assert sum(each.over_smaller(each.accuracy).ahead.any() for each in worlds) <= 4


def test_a_smaller_pictures_accuracy_is_read_off_its_line():
    passes = planted()
    accuracy = 100 * passes.scores.groupby(["rule", "ranking", "layer"], sort=False).correct.mean().to_numpy()
    assert list(passes.over_smaller(passes.accuracy).lead) == pytest.approx(accuracy[2:] - accuracy[:2].mean())
    passes.time.iloc[2:] = 1.5  # slower than no pruning at all
    assert list(passes.over_smaller(passes.accuracy).lead) == pytest.approx(accuracy[2:] - accuracy[0])


def test_the_shipped_scores_are_of_the_frozen_sample():
    passes, frozen = prune_photos(n_boot=50), pd.read_csv(FROZEN)
    assert list(frozen.caption.value_counts().unique()) == [5] and len(frozen) == 405
    for _, rows in passes.scores.groupby(PASS):
        assert sorted(zip(rows.photo, rows.caption)) == sorted(zip(frozen.file_name, frozen.caption))
    table = passes.table()
    assert list(table) == COLUMNS
    assert set(table.rule) == {"all", "random", "grid", "resolution", *RULES}
    assert passes.primary(table)[["layer", "kept"]].to_numpy().tolist() == [[6, 48]] * 12
    (shown,) = DATA.glob("groceries/*.jpg")
    assert file_sha256(shown) in set(frozen.sha256)


@pytest.mark.slow
@pytest.mark.models
@pytest.mark.parametrize("preset", ["siglip", "siglip2"])
def test_the_shipped_photograph_scores_as_it_was_shipped(preset, monkeypatch):
    from scipy.special import log_softmax

    from cvu.backbones.opening import parse
    from cvu.parameters import Parameters
    from cvu.photos.pruned_encoder import PrunedEncoder

    (file,) = DATA.glob("groceries/*.jpg")
    scores, encoder = prune_photos(backbones=preset, n_boot=10), PrunedEncoder(parse(preset), Parameters(device="cpu"))
    rows, captions = scores.scores[scores.scores.photo.str.endswith(file.name)], list(scores.scores.caption.unique())
    passes = encoder.tower.passes([Image.open(file)], [0])
    monkeypatch.setattr(encoder.tower, "passes", lambda *_: passes)  # it would run them twice, to time them when warm
    _, logit, example = encoder.prune(["key"], [0], lambda _: Image.open(file), captions, 0)
    gaps = np.abs(log_softmax(logit[0], -1)[:, captions.index(rows.caption.iloc[0])] - rows.utility)
    assert (gaps[rows.rule.isin(["all", "grid", "resolution"])] < 1e-3).all()
    assert (gaps[rows.rule.isin(RULES)] < 1e-3).mean() > 0.8  # another CPU's rounding can tip a close choice
    assert np.abs(example["similarity"] - scores.examples[preset]["similarity"]).max() < 1e-3
    assert (
        shipped.records(preset)[DATA / f"scores/{preset}/pruning.parquet"]["model"]["weights"]
        in encoder.about().values()
    )


@pytest.fixture
def photos():
    for k, pixels in enumerate(np.random.RandomState(0).randint(256, size=(12, 40, 60, 3), dtype="u1")):
        (path := Path("photos", ["fig", "plum", "red apple"][k % 3])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path / f"{k}.png")
    return Path("photos")


@pytest.mark.slow
def test_a_folder_gives_the_report_and_says_what_cannot_be_pruned(cvu, no_kernel, photos, tiny_towers, tiny_open_clip):
    backbones = f"mine=hf:{tiny_towers['clip']},open_clip:{tiny_open_clip},synthetic:ideal"
    arguments = ["21", "-p", "photos", photos, "-p", "backbones", backbones, "-p", "n_boot", 50]
    shutil.copy(photos / "fig/0.png", photos / "fig/copy.png")
    status, printed = cvu("score", *arguments)
    assert status == 0 and "1 (fig/copy.png)" in printed, printed
    assert "mine will take under two minutes" in printed and "mine: photographs: 100%" in printed
    status, printed = cvu("run", *arguments)
    assert (status, "will take" in printed) == (0, False)
    table = pd.read_csv("results/tables/token_pruning.csv")
    assert list(table) == COLUMNS and set(table.backbone) == {"mine"} and table.low.isna().all()
    report = Path("results/report.html").read_text("utf-8")
    for expected in ["tiny-open-clip cannot be pruned", "ideal (synthetic) cannot be pruned", "No verdict"]:
        assert expected in report

    Image.linear_gradient("L").save(photos / "fig/0.png")
    status, printed = cvu("run", "--repeat", "results/provenance.json")
    assert (status, "photos changed since" in printed) == (2, True)


@pytest.mark.slow
def test_scoring_is_resumed_and_then_needs_no_model(photos, tiny_towers, monkeypatch):
    from cvu.models.adapters.tower import Tower

    def score():
        return prune_photos(photos, backbones=f"hf:{tiny_towers['siglip']}", batch_size=5, n_boot=10).scores

    def counted(tower, pictures, seeds):
        sizes.append(len(pictures))
        if len(sizes) == 3:
            raise KeyboardInterrupt
        return passes(tower, pictures, seeds)

    sizes, passes = [], Tower.passes
    monkeypatch.setattr(Tower, "passes", counted)
    with pytest.raises(KeyboardInterrupt):
        score()
    resumed = score()
    assert sizes == [5, 5, 5, 5, 5, 2, 2]  # each start warms up each shape
    with monkeypatch.context() as patch:
        patch.delattr("cvu.models.adapters.load")
        pd.testing.assert_frame_equal(score(), resumed)
    shutil.rmtree("store")
    pd.testing.assert_frame_equal(score().drop(columns="time"), resumed.drop(columns="time"))


@pytest.mark.slow
def test_times_are_stored_by_the_number_of_threads_and_old_ones_serve_for_any(photos, tiny_towers, monkeypatch):
    import torch

    from cvu.photos.pruned_encoder import PrunedEncoder

    def threads(number):
        torch.set_num_threads(number)
        scores = prune_photos(photos, backbones=f"hf:{tiny_towers['siglip']}", device="cpu", n_boot=10).scores
        return int(scores.machine.str.extract(r"(\d+) threads")[0].unique().item())

    usual = torch.get_num_threads()
    try:
        assert [threads(1), threads(2)] == [1, 2]
        with monkeypatch.context() as patch:
            patch.delattr("cvu.models.adapters.load")
            assert threads(1) == 1
            patch.setattr("cvu.photos.pruned_encoder.find_spec", lambda name: None)
            assert threads(3) == 1
        shutil.rmtree("store")
        with monkeypatch.context() as patch:
            patch.setattr(PrunedEncoder, "_with_threads", lambda _, keys: keys)  # as commit 0871dba stored them
            threads(2)
        assert threads(1) == 2
    finally:
        torch.set_num_threads(usual)


@pytest.mark.slow
def test_the_unpruned_pass_is_the_models_own_choice_among_the_captions(photos, tiny_towers):
    import transformers

    folder = tiny_towers["clip"]
    rows = prune_photos(photos, backbones=f"hf:{folder}", n_boot=10).scores.query("rule == 'all'")
    captions, processor = (
        list(rows.caption.unique()),
        transformers.AutoImageProcessor.from_pretrained(folder, backend="pil"),
    )
    pixels = processor(images=[Image.open(photos / name) for name in rows.photo], return_tensors="pt")
    texts = transformers.AutoTokenizer.from_pretrained(folder)(captions, padding=True, return_tensors="pt")
    own = transformers.AutoModel.from_pretrained(folder)(**pixels, **texts).logits_per_image.detach().log_softmax(-1)
    right = rows.caption.map(captions.index).to_numpy()
    assert list(rows.utility) == pytest.approx(own.numpy()[range(12), right], abs=1e-4)
    assert list(rows.correct) == list(own.argmax(-1).numpy() == right)


@pytest.mark.slow
def test_another_architecture_or_precision_is_not_run(photos, tiny_towers, capsys):
    shutil.copytree(tiny_towers["clip"], "other")
    config = json.loads(Path("other/config.json").read_text())
    Path("other/config.json").write_text(json.dumps(config | {"model_type": "metaclip_2"}))
    assert prune_photos(photos, backbones="hf:./other") is None
    assert prune_photos(backbones="hf:./other") is prune_photos(backbones="siglip", precision="bfloat16") is None
    said = capsys.readouterr().out
    assert "its model type is metaclip_2" in said and said.count("has no shipped scores") == 2
