from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageCms

from cvu import InputError
from cvu._io.images import load_picture
from cvu.analysis import validity
from cvu.backbones import observers
from cvu.experiment import Experiment
from cvu.parameters import Parameters
from cvu.scores import Scores
from cvu.study import designs
from cvu.study.scenes import generate
from cvu.study.settings import load_study
from cvu.study.stimuli import Stimuli

ATTRIBUTES = {"material": ["wood", "steel"], "object": ["cup", "key"], "size": ["small", "big"]}


@pytest.fixture
def listing():
    Image.new("RGB", (8, 8)).save("a.png")
    Path("study.yaml").write_text(f"crops: crops.csv\nscenes_per_regime: 20\nattributes: {ATTRIBUTES}")
    table = pd.DataFrame(
        list(product(*(["", *values] for values in ATTRIBUTES.values())))[1:], columns=list(ATTRIBUTES)
    )
    return table.assign(crop=[f"c{k:02}" for k in table.index], file="a.png")


def stimuli_of(table, encoding="utf-8", **options):
    table.to_csv("crops.csv", index=False, encoding=encoding, **options)
    return Stimuli(load_study("study.yaml"))


def test_every_drawn_crop_is_distinct_and_neutrals_are_outside_the_vocabulary(paper):
    stimuli = Stimuli(paper)
    assert (len(set(stimuli.pixel_hashes)), len(stimuli.queries)) == (244, 1456)


def test_a_crops_id_differs_between_styles_and_not_between_studies(paper):
    ids = [
        set(Stimuli(study).crops["crop"])
        for study in (paper, *(designs.restyled(paper, name) for name in designs.STYLES))
    ]
    assert len(set().union(*ids)) == sum(map(len, ids))
    assert ids[0] < set(Stimuli(designs.more_attributes(paper)).crops["crop"])


def test_a_style_that_the_study_already_has_is_not_counted_again(paper):
    own = paper.but(style={"variants": 4, "background": "#181818", "ink": "#181818"})
    assert set(designs.STYLES) - set(designs.to_score(own)) == {"dark background", "varied poses"}


def test_an_object_keeps_its_pose_in_every_view(paper):
    study = designs.restyled(paper, "varied poses")
    stimuli, scenes = Stimuli(study), generate(study)
    poses = [stimuli.crops["variant"].to_numpy()[stimuli.crop_index(scenes, state)] for state in range(1, 8)]
    assert all(np.array_equal(pose, poses[0]) for pose in poses)
    assert len(np.unique(poses[0])) == 8


def test_a_picture_is_made_upright_and_square_without_being_cut():
    picture = Image.new("RGB", (40, 20), "blue")
    picture.paste("red", (0, 0, 10, 20))
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned a quarter clockwise
    picture.save("turned.jpg", exif=exif, quality=100)
    pixels = np.asarray(load_picture(Path("turned.jpg"), "white"))
    assert pixels.shape == (40, 40, 3)
    assert np.allclose(pixels[[2, 37, 20], [20, 20, 2]], [(255, 0, 0), (0, 0, 255), (255, 255, 255)], atol=5)


@pytest.mark.parametrize(
    ("mode", "value", "expected"),
    [
        ("L", 100, (100, 100, 100)),
        ("I;16", 100 * 256, (100, 100, 100)),
        ("RGBA", (9, 9, 9, 0), (0, 128, 0)),
        ("LA", (9, 0), (0, 128, 0)),
    ],
)
def test_grey_deep_and_transparent_pictures(mode, value, expected):
    Image.new(mode, (4, 4), value).save("a.png")
    assert load_picture(Path("a.png"), "green").getpixel((0, 0)) == expected


def test_an_unreadable_picture_is_named():
    Path("bad.png").write_text("not a picture")
    with pytest.raises(InputError, match=r"bad\.png is not a readable picture"):
        load_picture(Path("bad.png"), "white")


def test_a_messy_list_gives_the_same_stimuli(listing):
    clean = stimuli_of(listing).crop_table()
    messy = (
        listing.sample(frac=1, random_state=0)
        .assign(material=lambda t: t.material.str.upper() + " ")
        .rename(columns=str.title)
    )
    assert stimuli_of(messy, "utf-16", sep=";").crop_table().equals(clean)


def test_without_ids_a_crop_is_known_by_its_file(listing):
    for crop in listing.crop:
        Image.new("RGB", (8, 8)).save(f"{crop}.png")
    listing = listing.assign(file=listing.crop + ".png")
    with_ids = stimuli_of(listing).crop_table()
    assert stimuli_of(listing.drop(columns="crop")).crop_table().equals(with_ids.assign(crop=with_ids.crop + ".png"))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t[1:], "lacks a picture for 1 combinations.*'size': 'small'"),
        (lambda t: t[:0], "lacks a picture for 26 .*`cvu run 20 -p photos DIR`"),
        (lambda t: t.replace("c03", "c04"), "repeated"),
        (lambda t: t.replace("a.png", "gone.png"), "26 files do not exist"),
        (lambda t: t.replace("wood", "oak"), "values of material"),
        (lambda t: t.drop(columns="size"), "no column size"),
    ],
)
def test_a_wrong_list_is_refused(listing, spoil, message):
    with pytest.raises(InputError, match=message):
        stimuli_of(spoil(listing))


def test_the_leakage_flag_rises_for_pictures_that_betray_a_hidden_attribute(listing):
    only_material = (listing.material != "") & (listing.object + listing["size"] == "")
    made_from = [
        listing[only_material].assign(actual_object=thing, crop=lambda t, k=thing: t.crop + k)
        for thing in ["cup", "key"]
    ]
    stimuli = stimuli_of(pd.concat([listing[~only_material], *made_from]))
    sees_through = ((stimuli.made_from[:, None] == stimuli.asked) & (stimuli.asked >= 0)).sum(-1) * 5.0
    scores = {"honest": observers.ideal(stimuli), "leaky": Scores(stimuli, sees_through)}
    table = validity.selectivity(Experiment(Parameters(n_boot=200), stimuli.study, scores, "T1"))
    assert table[~table.passes][["backbone", "view", "probe"]].to_numpy().tolist() == [["leaky", "material", "object"]]


def test_a_turned_picture_with_a_malformed_field_is_upright():
    picture, exif = Image.new("RGB", (40, 20), "blue"), Image.Exif()
    picture.paste("red", (0, 0, 10, 20))
    exif[0x0112], exif[0x0131] = 6, "some program"
    saved = exif.tobytes()
    for name, field in {"sound.jpg": b"\x01\x31", "odd.jpg": b"\x01\x1a"}.items():  # text, where a resolution belongs
        picture.save(name, exif=saved.replace(b"\x01\x31", field))
    assert Image.open("odd.jpg").getexif()[0x011A] == "some program"
    assert load_picture(Path("odd.jpg"), "white") == load_picture(Path("sound.jpg"), "white")


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_a_ramp_of_fewer_bits_than_its_file_has_is_named(bits):
    Image.fromarray(np.linspace(0, 2**bits - 1, 256).astype(np.uint16).reshape(16, 16)).save("ramp.png")
    with pytest.raises(InputError, match=r"ramp\.png has values from 0"):
        load_picture(Path("ramp.png"), "white")


def test_floats_up_to_one_are_not_black():
    Image.new("F", (4, 4), 0.4).save("a.tiff")
    assert load_picture(Path("a.tiff"), "white").getpixel((0, 0)) == (102, 102, 102)


@pytest.mark.parametrize(("mode", "suffix"), [("RGB", "png"), ("RGBA", "png"), ("P", "png"), ("RGB", "tiff")])
def test_a_colour_profile_is_applied(mode, suffix):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    for profile, expected in [(srgb, (255, 0, 0)), (swapped, (0, 0, 255))]:
        Image.new(mode, (4, 4), "red").save(f"a.{suffix}", icc_profile=profile)
        assert np.allclose(load_picture(Path(f"a.{suffix}"), "white").getpixel((0, 0)), expected, atol=1)
    Image.new(mode, (4, 4), "red").save(f"a.{suffix}", icc_profile=b"cut")
    with pytest.raises(InputError, match="damaged colour profile"):
        load_picture(Path(f"a.{suffix}"), "white")
