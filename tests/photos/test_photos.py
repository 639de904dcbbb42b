"""Folders of photographs: reading them, hiding cues, drawing scenes, and the shipped objects."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps
from scipy.special import log_softmax

from cvu import InputError, analyse_utilities, plots, search_photos
from cvu._io.files import DATA
from cvu.backbones import shipped
from cvu.evidence.summary import summarise
from cvu.photos import CUES, folder
from cvu.photos.folder import read_album
from cvu.photos.views import Views

CLASSES = ["crème brûlée", "plum", "red apple"]


def photograph(seed, size=(48, 48)):
    return Image.fromarray(np.random.RandomState(seed).randint(256, size=(*size, 3), dtype=np.uint8))


@pytest.fixture
def photos():
    for k in range(12):
        (path := Path("photos", CLASSES[k % 3])).mkdir(parents=True, exist_ok=True)
        photograph(k).save(path / f"{k}.png")
    return Path("photos")


def brightness(pictures, texts):
    """It depends on where the pixels are, and so on every cue."""
    corners = np.array([np.asarray(picture, float)[:9, :9, 0].mean() for picture in pictures])
    return np.sin(np.outer(corners, [len(text) for text in texts])) * 5


def contents(album):
    return [(photo.caption, photo.pixels) for photo in album.photos]


@pytest.mark.parametrize(
    ("column", "name", "options"),
    [
        ("caption", "metadata.csv", {}),
        ("Text", "Metadata.CSV", {"sep": ";", "encoding": "utf-8-sig"}),
        ("label", "metadata.tsv", {"sep": "\t", "encoding": "utf-16"}),
    ],
)
def test_a_list_of_captions_is_the_same_as_class_folders(photos, column, name, options):
    Path("flat/all").mkdir(parents=True)
    for k in range(12):
        photograph(k).save(f"flat/all/{99 - k}.BMP")
    rows = {"file_name": [f".\\all\\{99 - k}.BMP" for k in range(12)], column: [f" {each}" for each in CLASSES] * 4}
    pd.DataFrame(rows).to_csv(Path("flat", name), **options)
    assert contents(read_album("flat", 32)) == contents(read_album(photos, 32))


def test_stray_files_are_passed_over_and_unused_pictures_are_counted(photos):
    clean = read_album(photos, 32)
    for name in ["README.md", ".DS_Store", "plum/Thumbs.db", "plum/._1.png", "__MACOSX/plum/1.png", ".git/a/b.png"]:
        (photos / name).parent.mkdir(parents=True, exist_ok=True)
        (photos / name).write_text("stray")
    (photos / "empty").mkdir()
    (photos / "plum/again").symlink_to(photos.resolve())
    photograph(50).save(photos / "preview.png")
    shutil.copy(photos / "plum/1.png", photos / "plum/copy of 1.png")
    album = read_album(photos, 32)
    assert album.photos == clean.photos
    assert [note.partition(": ")[2] for note in album.passed_over] == ["1 (preview.png).", "1 (plum/copy of 1.png)."]


def listing(*rows):
    return lambda path: (path / "metadata.csv").write_text("\n".join(["file_name,caption", *rows]))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: (p / "plum/1.png").write_bytes((p / "plum/1.png").read_bytes()[:900]), "1.png is not a readable"),
        (lambda p: [(p / f"plum/{n}.HEIC").write_text("x") for n in "ab"], r"a.HEIC is not .* 1 more .*plum/b.HEIC"),
        (lambda p: shutil.copy(p / "plum/1.png", p / "red apple"), "1 photographs a second time under another"),
        (lambda p: shutil.copytree(p / "plum", p / "train/plum"), r"folders within folders \(train/plum/1.png"),
        (lambda p: [shutil.rmtree(p / name) for name in CLASSES[:2]], "only one caption, 'red apple'"),
        (lambda p: [shutil.rmtree(p / name) for name in CLASSES], "has no photographs"),
        (lambda p: shutil.rmtree(p), "there is no folder 'photos'"),
        (listing("plum/1.png,A plum.", "plum/4.png,a plum"), "only one caption"),
        (listing("plum/1.png,a", "plum/2.png,b"), r"1 files do not exist \(line 3: 'plum/2.png'\)"),
        (listing("plum/1.png,a", "plum/4.png,"), "1 files have no caption"),
        (listing("plum/1.png,['a']"), "1 files have a list or a record in place of one caption"),
        (listing("plum/1.png,{'en': 'a plum'}"), "1 files have a list or a record"),
        (listing("plum/1.png,NA", "plum/4.png,#N/A", "plum/7.png,nan", "plum/10.png,a"), "3 files have no caption"),
        (listing("plum/1.png,0", "plum/4.png,1.0"), r"codes for captions \(0; 1.0\)"),
        (lambda p: (p / "plum/metadata.csv").touch(), r"lists of captions in its subfolders \(plum\)"),
        (listing(), "a header but no photographs"),
        (lambda p: (p / "metadata.csv").write_text("file_name,title\na,b"), "has no column caption"),
        (lambda p: [(p / f"plum/x{k}.jpg").touch() for k in range(2000)], "over 2,000 photographs"),
    ],
)
def test_a_faulty_folder_is_refused_with_its_cause(photos, spoil, message):
    spoil(photos)
    with pytest.raises(InputError, match=message):
        read_album(photos, 32)


def test_each_view_hides_exactly_the_other_cues(photos, paper):
    views = Views(read_album(photos, 48), paper)
    states = ["c", "s", "cs", "t", "ct", "st", "cst"]
    view = {state: np.asarray(views.picture(7 + k), int) for k, state in enumerate(states)}

    def patches(pixels):
        return [pixels[y : y + 6, x : x + 6].tobytes() for y in range(0, 48, 6) for x in range(0, 48, 6)]

    assert np.array_equal(view["cst"], Image.open(photos / views.album.photos[1].name))
    assert [np.ptp(view[state], axis=-1).any() for state in states] == ["c" in state for state in states]
    assert [view[state].std() > 35 for state in states] == ["t" in state for state in states]
    moved = [
        [patches(view[whole]).index(each) for each in patches(view[whole.replace("s", "")])]
        for whole in ("cs", "st", "cst")
    ]
    assert moved[0] == moved[1] == moved[2] != sorted(moved[0]) == list(range(64))


@pytest.mark.parametrize(("is_small", "shape"), [(True, (120, 9)), (False, (990, 25))])
def test_a_scene_has_one_object_with_its_caption_and_the_control_asks_for_another(photos, paper, is_small, shape):
    views = Views(read_album(photos if is_small else None, 224), paper)
    scenes, wrong = views.scenes, views.wrongly_asked
    assert scenes.variant.shape == shape
    assert all(len(set(scene)) == shape[1] for scene in scenes.variant)
    assert len(set(np.bincount(views.sought))) == 1
    is_asked = views.caption[scenes.variant] == scenes.query[:, :1]
    assert np.array_equal(is_asked, np.eye(shape[1], dtype=bool)[scenes.target])
    assert (wrong.query != scenes.query).all()
    assert (views.caption[wrong.variant] == wrong.query[:, :1]).any() == is_small


def test_utilities_are_those_of_scoring_each_scene_literally_and_each_view_is_scored_once(photos, capsys):
    photograph(50).convert("L").save(photos / "plum/grey.png")
    calls = []

    def score(pictures, texts):
        calls.append((capsys.readouterr().out, [picture.tobytes() for picture in pictures]))
        return brightness(pictures, texts)

    search = search_photos(photos, backbones=score, n_boot=50)
    ((said_before, scored),) = calls
    assert "13 photographs with 3 captions. They make 91 views" in said_before
    assert len(scored) == len(set(scored)) == 88  # the grey one has no colour to hide
    views, table = search.views, search.utilities(["direct", "additive"]).set_index(["mode", "example", "state"])
    for scene in (0, 77):
        objects, target = views.scenes.variant[scene], views.scenes.target[scene]
        caption = views.album.photos[objects[target]].caption
        color, texture, both = (
            brightness([views.picture(7 * k + s - 1) for k in objects], [caption])[:, 0] for s in (1, 4, 5)
        )
        for mode, logits in {"direct": both, "additive": color + texture}.items():
            row = table.loc[mode, f"scene {scene:04}", "color+texture"]
            assert [row.utility, np.log(row.confidence)] == pytest.approx(
                log_softmax(logits)[[target, logits.argmax()]]
            )
    with pytest.warns(UserWarning):
        handed_on = analyse_utilities(search.utilities(), n_boot=50)
    for name, expected in search.tables().items():
        primary = expected.query("query == 'right' and mode == 'direct'").drop(columns=["query", "mode"])
        pd.testing.assert_frame_equal(handed_on[name], primary)


def test_an_ideal_observer_finds_every_target_but_not_under_a_wrong_query(photos):
    search = search_photos(photos, backbones="synthetic:ideal,centred:synthetic:ideal", n_boot=50)
    accuracy = search.accuracy().groupby("state").accuracy.mean()
    assert (accuracy["none"], accuracy.drop("none").min()) == pytest.approx((100 / 9, 100))
    assert search.accuracy(wrong=True).query("state != 'none'").accuracy.max() == 0


@pytest.mark.parametrize(
    "names", ["0 1 2", "n01234567 n07654321 n00000001", "train test other", "Images masks depth", "train2017 val2017 x"]
)
def test_folders_that_name_no_class_are_refused_with_how_to_give_captions(photos, names):
    for old, new in zip(CLASSES, names.split()):
        (photos / old).rename(photos / new)
    with pytest.raises(InputError, match=r"add a metadata\.csv"):
        read_album(photos, 32)


def test_a_class_may_be_a_train_masks_or_one_number(photos):
    for old, new in zip(CLASSES, ["747", "masks", "train"]):
        (photos / old).rename(photos / new)
    assert {photo.caption for photo in read_album(photos, 32).photos} == {"747", "masks", "train"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_in_latin_1_works_or_is_named(photos):
    name = os.fsdecode("prüne".encode("latin-1"))
    photos = photos.rename(name)
    assert search_photos(photos, backbones="synthetic:ideal")
    with pytest.raises(InputError, match="not valid UTF-8"):
        search_photos(photos, backbones=f"hf:./{name}")
    (photos / "plum").rename(photos / name)
    with pytest.raises(InputError, match="not valid UTF-8"):
        search_photos(photos, backbones="synthetic:ideal")


def test_a_record_in_json_lines_is_no_caption(photos):
    (photos / "metadata.jsonl").write_text(json.dumps({"file_name": "plum/1.png", "caption": {"de": "Pflaume"}}))
    with pytest.raises(InputError, match="a list or a record"):
        read_album(photos, 32)


def test_absolute_paths_are_not_reported_as_passed_over(photos):
    listing(*(f"{path.resolve()},{path.parent.name}" for path in photos.glob("*/*.png")))(photos)
    album = read_album(photos, 32)
    assert (len(album.photos), album.passed_over) == (12, ())


def test_long_captions_are_cut_by_characters_and_keep_their_rows(photos):
    for old, ending in zip(CLASSES, "abc"):
        (photos / old).rename(photos / ("x" * 70 + ending))
    figure = plots.gallery(search_photos(photos, backbones="synthetic:ideal").examples(3))
    assert ["".join(ax.get_ylabel().split()) for ax in figure.axes if ax.get_ylabel()] == ["x" * 59 + "…"] * 3


def test_photographs_of_one_caption_are_one_cluster_and_too_few_give_means_alone(photos):
    search = search_photos(photos, backbones=brightness, n_boot=50)
    assert set(search.utilities().cluster) == set(CLASSES)
    assert search.accuracy().low.isna().all() and search.accuracy().accuracy.notna().all()


def test_a_backbone_and_its_centred_form_are_twins_under_any_labels(capsys):
    search = search_photos(backbones="a=siglip,b=centred:siglip,c=siglip2", n_boot=50)
    assert "twins, which share their noise and confirm nothing (a and b)" in capsys.readouterr().out
    replication = summarise(search.evidence(), search.parameters)["utility_replication"]
    assert sorted(replication.source + replication.target) == ["ac", "bc", "ca", "cb"]


def test_a_users_cue_is_applied_where_it_is_hidden_and_knows_its_file(photos, paper):
    files = []

    def hide_text(picture):
        files.append(picture.info["file"])
        picture.paste("white", (0, 0, 9, 9))
        return picture

    views = Views(read_album(photos, 48), paper, {**CUES, "text": hide_text})
    is_masked = [views.picture(crop).getpixel((4, 4)) == (255, 255, 255) for crop in range(15)]
    assert is_masked == ["text" not in name[name.index("(") + 1 : -1].split("+") for name in views.crops.crop[:15]]
    assert set(files) == {photos / views.album.photos[0].name}


@pytest.mark.parametrize(
    ("cues", "message"),
    [
        ({"a": ImageOps.invert}, "1 cues were found"),
        ({**CUES, "a+b": ImageOps.invert}, "cannot name a cue"),
        ({**CUES, "a": "blur"}, "a should be a function that takes one picture"),
        ({**CUES, "a": lambda picture: None}, "the function for a should return a PIL image"),
        ({**CUES, "a": lambda picture: Image.effect_noise(picture.size, 50)}, "another picture each time"),
    ],
)
def test_a_faulty_cue_is_refused(photos, cues, message):
    with pytest.raises(InputError, match=message):
        search_photos(photos, cues=cues, backbones=brightness, study={"style": {"resolution": 32}})


def test_a_slow_backbone_scores_a_users_folder_but_waits_to_be_asked_for_ours(photos, capsys):
    Path("s.py").write_text(
        "def f(pictures, texts):\n    return [[p.getpixel((0, 0))[0] / 9] * len(texts) for p in pictures]"
    )
    assert search_photos(photos, backbones="py:s.py:f")
    Path("mine.csv").write_text("crop,query,logit\na,b,1")
    assert list(search_photos(backbones="py:s.py:f,smolvlm,siglip,mine.csv,synthetic:confused@siglip").scores) == [
        "siglip"
    ]
    said = capsys.readouterr().out
    assert said.count("Not run:") == 4
    assert "smolvlm has 255,024 pairs to score. That is slow" in said
    assert "To start: cvu score 20 -p backbones smolvlm" in said


def test_scoring_passes_over_a_backbone_that_cannot_score_photographs(cvu):
    status, printed = cvu("score", "20", "-p", "backbones", "synthetic:confused@siglip,siglip")
    assert (status, printed.count("Not run:"), "siglip: its scores are ready" in printed) == (0, 1, True)


def test_the_shipped_objects_are_the_frozen_ones_and_their_views_those_that_were_scored(paper, monkeypatch):
    views = Views(read_album(None, 224), paper)
    for preset in ("siglip", "siglip2"):
        scored = shipped.records(preset)[DATA / f"scores/{preset}/objects.parquet"]["crops"]
        assert [scored[crop]["pixels"] for crop in views.crops.crop] == views.pixel_hashes
    other = Views(views.album, paper, {**CUES, "color": ImageOps.invert})
    assert shipped.find("siglip", other, ["T1"]) is None

    monkeypatch.setattr(folder, "SHIPPED", Path("absent"))
    installed = search_photos(backbones={"siglip": "siglip", "mine": brightness})
    assert installed.views.album.photos == views.album.photos and len(views.album.photos) >= 120
    assert list(installed.scores) == ["siglip"]


@pytest.mark.slow
def test_captions_that_a_model_cannot_read_are_an_error_only_if_they_are_the_users(photos, tiny_clip, capsys):
    with pytest.raises(InputError, match=r"tokenizer does not know \(crème brûlée\)"):
        search_photos(photos, backbones=f"hf:{tiny_clip}")
    assert not search_photos(backbones=f"hf:{tiny_clip}")
    assert "Not run: tiny-clip: 1" in capsys.readouterr().out


@pytest.mark.slow
def test_a_folder_gives_the_report_and_nothing_else_is_scored(cvu, no_kernel, photos, tiny_open_clip, monkeypatch):
    monkeypatch.setattr("cvu.photos.search.is_unattended", lambda: True)
    arguments = ["-p", "photos", photos, "-p", "backbones", f"open_clip:{tiny_open_clip}", "-p", "n_boot", 50]
    status, printed = cvu("run", "20", *arguments)
    assert status == 0, printed
    assert printed.index("make 84 views") < printed.index("crops")
    assert sum(len(np.load(file)["keys"]) for file in Path("store/embeddings").rglob("*.npz")) == 84 + 3
    assert list(pd.read_csv("results/tables/object_accuracy.csv")) == [
        "backbone",
        "mode",
        "state",
        "accuracy",
        "low",
        "high",
    ]
    with pytest.warns(UserWarning):
        assert len(analyse_utilities("results/tables/object_utilities.csv", n_boot=10)["utility_replanning"]) == 4
    assert "takes two unrelated sets of scores" in Path("results/report.html").read_text("utf-8")
    assert json.loads(Path("results/provenance.json").read_text())["backbones"][0]["name"] == "tiny-open-clip"

    photograph(70).save(photos / "plum/1.png")
    status, printed = cvu("run", "--repeat", "results/provenance.json")
    assert (status, "photos changed since" in printed) == (2, True)
